"""Starting values for a likelihood of which nothing is known but the constraints.

A parameter is usually of order 1, or in the units of the observations or of a covariate, or in
their inverse. The search tries such values for one parameter at a time, and keeps the best.
"""

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.distributions.sample import Sample
from estimax.models.base import Likelihood
from estimax.numerics.supports import Support
from estimax.numerics.vector import select

_SWEEPS = 2


def searched_starts(
    likelihood: Likelihood, sample: Sample, suggested: Params, fixed: Params
) -> list[Start]:
    """`suggested` values are taken on trust where they are inside their supports."""
    supports, shapes = likelihood.model.supports, likelihood.model.shapes
    plain = {name: _plain(support, shapes[name]) for name, support in supports.items()}
    for name, value in suggested.items():
        plain[name] = jnp.where(supports[name].interior.contains(value), value, plain[name])
    plain |= fixed
    open_names = [k for k, s in supports.items() if k not in suggested | fixed and not s.rank]
    if not open_names:
        return [Start(plain)]
    levels = _levels(sample)
    trials = {name: _candidates(supports[name], levels) for name in open_names}
    return [Start(_search(likelihood, plain, trials)), Start(plain, slack=-jnp.inf)]


def _plain(support: Support, shape: tuple[int, ...]) -> Array:
    if not shape:
        return jnp.asarray(support.centre, float)
    if support.sums_to_one:
        return jnp.full(shape, 1 / shape[0])
    # Unequal elements break the symmetry of a mixture.
    return support.move(jnp.full(shape, support.centre), 1e-9 * jnp.arange(shape[0]))


def _levels(sample: Sample) -> list[tuple[Array, Array, Array, Array, Array]]:
    """The least, mean, greatest, spread and geometric mean of each scalar column of the data."""
    columns = [x for x in (sample.values, *sample.known.values()) if x.ndim == 1]
    levels = []
    for column in columns:
        mean, variance = sample.holding(column).moments()
        typical = jnp.exp(sample.only(column != 0).average(jnp.log(jnp.abs(column))))
        levels.append((sample.min(column), mean, sample.max(column), jnp.sqrt(variance), typical))
    return levels


def _candidates(support: Support, levels: list[tuple[Array, ...]]) -> Array:
    if support.upper - support.lower < jnp.inf:
        shares = jnp.array([0.1, 0.3, 0.5, 0.7, 0.9])
        return support.lower + (support.upper - support.lower) * shares
    if support.is_real_line:
        places = [x for low, mean, high, sd, _ in levels for x in (low, mean, high)]
        logs = [jnp.log(level[4]) for level in levels[:1]]
        slopes = [sign / level[3] for level in levels[1:] for sign in (-1, 1)]
        return jnp.array([0.0, -1.0, 1.0, *places, *logs, *slopes])
    sizes = [x for _, mean, _, sd, typical in levels for x in (abs(mean), sd, typical, 1 / typical)]
    distances = jnp.array([1.0, 0.3, 3.0, *sizes])
    return support.lower + distances if support.upper == jnp.inf else support.upper - distances


def _search(likelihood: Likelihood, params: Params, trials: dict[str, Array]) -> Params:
    supports = likelihood.model.supports
    owners = [index for index, values in enumerate(trials.values()) for _ in range(len(values))]
    values = jnp.concatenate(list(trials.values()))

    def attempt(best: tuple[Params, Array], trial: tuple[Array, Array]) -> tuple[tuple, None]:
        (params, height), (owner, value) = best, trial
        moved, beside = dict(params), dict(params)
        for index, name in enumerate(trials):
            support = supports[name]
            is_taken = (owner == index) & support.interior.contains(value)
            step = jnp.where(value == 0, 1, value) / 2 if support.is_real_line else 0.5
            moved[name] = jnp.where(is_taken, value, params[name])
            beside[name] = jnp.where(is_taken, support.move(value, jnp.array(step)), params[name])
        reached = likelihood(moved)
        # A value so extreme that changing it makes no difference gives the solver no way back.
        is_flat = jnp.abs(likelihood(beside) - reached) < 1e-4 * likelihood.n
        is_better = (reached > height) & (reached < jnp.inf) & ~is_flat
        return select(is_better, (moved, reached), best), None

    first = {name: jnp.asarray(value, float) for name, value in params.items()}, jnp.array(-jnp.inf)
    return lax.scan(attempt, first, (jnp.array(owners * _SWEEPS), jnp.tile(values, _SWEEPS)))[0][0]
