"""Percentile and BCa limits from fits to resampled datasets (Efron 1987)."""

import math
import numbers
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from estimax.distributions.sample import Sample
from estimax.inference.maximize import maximize
from estimax.intervals.base import Fitted, Interval, Statistic
from estimax.intervals.influence import gradient, influences
from estimax.intervals.resamples import resampler
from estimax.models.observations import Observations
from estimax.numerics.normal import normal_cdf, normal_quantile
from estimax.numerics.precision import is_traced
from estimax.numerics.trees import replace
from estimax.numerics.units import unit_of

OPTIONS = ["resamples", "kind", "parametric", "seed"]
MOST_RESAMPLES = 10_000_000
_ELEMENTS_AT_ONCE, _MOST_AT_ONCE = 2048, 32


class Refits(NamedTuple):
    """Each has a row for each resample, and a column for each of a statistic's values."""

    values: Array
    powers: tuple[Array, ...]
    """The sums of the squared and of the cubed influences, for parametric resamples."""


class Resampling(eqx.Module):
    """The bootstrap's options. Resample b depends on them, on b and on the dataset alone."""

    key: Any = 0
    """A JAX key or a whole number."""
    resamples: int = eqx.field(default=1999, static=True)
    kind: str = eqx.field(default="bca", static=True)
    parametric: bool | None = eqx.field(default=None, static=True)
    """By default, only for datasets of a single row, such as k successes in m trials."""
    occurrence: Any = None
    """How many identical datasets came before with this key. None if no other has the key."""
    refits: Refits | None = None
    """Present if the resamples have been fitted already."""

    def __check_init__(self) -> None:
        count = self.resamples
        if not isinstance(count, numbers.Integral) or not 2 <= int(count) <= MOST_RESAMPLES:
            raise ValueError(
                f"resamples must be a whole number from 2 to {MOST_RESAMPLES:,}, not {count!r}."
            )
        if self.kind not in ("bca", "percentile"):
            raise ValueError(f"kind must be 'bca' or 'percentile', not {self.kind!r}.")
        if self.parametric not in (None, False, True):
            raise ValueError(f"parametric must be True or False, not {self.parametric!r}.")

    def is_parametric(self, data: Observations) -> bool:
        is_single = len(data.values) == 1 and data.weights is None and data.censored is None
        return is_single if self.parametric is None else self.parametric


def read_options(method: str, options: dict[str, Any], tail: Any) -> Resampling | None:
    """From a user's keywords: `resamples`, `kind`, `parametric` and `seed`."""
    allowed = OPTIONS if method == "bootstrap" else []
    for name in sorted(options.keys() - allowed):
        raise TypeError(f"{method} takes no `{name}`. It takes {['level', 'side', *allowed]}.")
    if not allowed:
        return None
    resampling = Resampling(_seed(options.pop("seed", 0)), occurrence=np.int64(0), **options)
    # A limit beyond the most extreme resample would be too narrow.
    needed = 0 if is_traced(tail) else math.ceil(1 / min(tail, 1 - tail) - 1 - 1e-6)
    if resampling.resamples < needed:
        raise ValueError(
            f"This level needs resamples={needed} or more, not {resampling.resamples}."
        )
    return resampling


def _seed(seed: Any) -> Any:
    """A whole number, or the two words of a JAX key."""
    if isinstance(seed, numbers.Integral) and 0 <= int(seed) < 2**63:
        return np.int64(int(seed))
    if isinstance(seed, jax.Array):
        return jax.random.key_data(seed) if _is_key(seed) else seed
    raise ValueError(f"seed must be a JAX key or a whole number from 0 to 2⁶³ − 1, not {seed!r}.")


def _as_key(seed: Any) -> Array:
    if _is_key(seed):
        return seed
    return jax.random.wrap_key_data(seed) if jnp.ndim(seed) else jax.random.key(seed)


def _is_key(seed: Any) -> bool:
    return jnp.issubdtype(jnp.asarray(seed).dtype, jax.dtypes.prng_key)


def bootstrap(fitted: Fitted, tail: Array, options: Resampling | None = None) -> Interval:
    free = fitted.objective.free
    if not free:
        return Interval({})
    stderr, lower, upper = bootstrap_statistic(fitted, free_parameters(fitted), tail, options)
    return Interval({name: (lower[name], upper[name]) for name in free}, stderr)


def bootstrap_statistic(
    fitted: Fitted, statistic: Statistic, tail: Array, options: Resampling | None
) -> tuple[Any, Any, Any]:
    """The standard error, the lower limit and the upper limit of each of the statistic's values."""
    options, data, model = options or Resampling(), fitted.data, fitted.objective.likelihood.model
    assert data is not None
    estimate, unravel = ravel_pytree(statistic(fitted.estimate.params))
    sample, _ = model.clean(data)
    is_parametric = options.is_parametric(data)
    found = options.refits or refit(fitted, statistic, options, 0, options.resamples)
    values, powers = jax.tree.map(jnp.transpose, found)
    tails = jnp.broadcast_to(tail, (2, len(estimate)))
    if options.kind == "bca":
        if is_parametric:
            squares, cubes = (jnp.mean(power, 1) for power in powers)
        else:
            squares, cubes = _influence_powers(fitted, _flat(statistic), sample, centred=True)
        acceleration = jnp.where(squares > 0, cubes / (6 * squares * jnp.sqrt(squares)), 0)
        tails = _corrected_tails(tail, _median_bias(values, estimate), acceleration)
    lower = jax.vmap(_order_statistic)(values, tails[0])
    upper = -jax.vmap(_order_statistic)(-values, tails[1])
    blank = jnp.where(is_parametric | (sample.n > 1), 0, jnp.nan)
    return unravel(_spread(values) + blank), unravel(lower + blank), unravel(upper + blank)


def refit(
    fitted: Fitted, statistic: Statistic, options: Resampling, first: Array | int, count: int
) -> Refits:
    """The statistic of `count` resamples, numbered from `first`."""
    data, model, flat = fitted.data, fitted.objective.likelihood.model, _flat(statistic)
    assert data is not None
    is_parametric = options.is_parametric(data)
    resample = resampler(fitted, _as_key(options.key), options.occurrence, is_parametric)

    def one(number: Array) -> Refits:
        again = resample(number)
        objective = replace(fitted.objective, likelihood=model.likelihood(again))
        found, _ = maximize(objective, start=fitted.start)
        powers = _influence_powers(fitted, flat, model.clean(again)[0]) if is_parametric else ()
        return Refits(jnp.where(found.is_valid, flat(found.params), jnp.nan), powers)

    # Only a few resamples exist at any time.
    chunk = max(min(_ELEMENTS_AT_ONCE // data.values.size, _MOST_AT_ONCE), 1)
    numbers = first + jnp.arange(-(-count // chunk) * chunk).reshape(-1, chunk)
    return jax.tree.map(
        lambda x: x.reshape(numbers.size, -1)[:count], lax.map(jax.vmap(one), numbers)
    )


def free_parameters(fitted: Fitted) -> Statistic:
    return lambda params: {name: params[name] for name in fitted.objective.free}


def _flat(statistic: Statistic) -> Statistic:
    return lambda params: ravel_pytree(statistic(params))[0]


def _spread(values: Array) -> Array:
    """The standard deviation of the resamples that have an estimate."""
    unit = unit_of(jnp.nanmax(jnp.abs(values), 1))
    spread = unit * jnp.nanstd(values / unit[:, None], 1, ddof=1)
    return jnp.where(jnp.isinf(values).any(1), jnp.inf, spread)


def _influence_powers(
    fitted: Fitted, statistic: Statistic, sample: Sample, centred: bool = False
) -> tuple[Array, Array]:
    """The sums of the squared and of the cubed influences, in a unit that suits the fit."""
    influence = influences(fitted, statistic, sample) / gradient(fitted, statistic)[1][None]
    if centred:
        influence -= sample.average(influence)[None]
    return sample.sum(influence**2), sample.sum(influence**3)


def _median_bias(values: Array, estimate: Array) -> Array:
    """The normal score of the estimate among the resamples' values. Ties count half."""
    estimate = estimate[:, None]
    slack = jnp.where(jnp.isinf(estimate), 0, 4e-15 * jnp.abs(estimate))
    below = jnp.where(values < estimate - slack, 1, jnp.where(values <= estimate + slack, 0.5, 0))
    count = jnp.sum(jnp.where(jnp.isnan(values), 0.0, 1.0), 1)
    return normal_quantile(jnp.clip(below.sum(1), 0.5, count - 0.5) / count)


def _corrected_tails(tail: Array, bias: Array, acceleration: Array) -> Array:
    """Φ(z₀ + (z₀ + z) / (1 − a (z₀ + z))), and its mirror image for the upper limit."""
    bias, acceleration = jnp.stack([bias, -bias]), jnp.stack([acceleration, -acceleration])
    shifted = bias + normal_quantile(tail)
    return normal_cdf(bias + shifted / jnp.maximum(1 - acceleration * shifted, 0))


def _order_statistic(values: Array, tail: Array) -> Array:
    """Number ⌊(B + 1) · tail⌋ from the bottom.

    A resample with no estimate could have lain anywhere, so it counts as lowest. If the limit
    falls among those, it is NaN.
    """
    rank = jnp.clip(jnp.floor((len(values) + 1) * tail + 1e-6), 1, len(values))
    is_failed, largest = jnp.isnan(values), jnp.finfo(values.dtype).max
    ordered = Sample(jnp.where(is_failed, -largest, jnp.clip(values, -largest, largest)))
    value = ordered.ranked(rank)
    value = jnp.where(jnp.abs(value) == largest, value * jnp.inf, value)
    return jnp.where(rank > is_failed.sum(), value, jnp.nan)
