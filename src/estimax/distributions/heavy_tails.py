"""Starting values for Cauchy and Student t, whose sample moments say little."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import Family, Start
from estimax.distributions.grid_peaks import absent
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log, log1p
from estimax.numerics.gamma_functions import digamma
from estimax.numerics.lanes import redo_where
from estimax.numerics.vector import select

_MOST_CANDIDATES, _MOST_CLUSTERS, _PIVOTS, _STEPS = 64, 5, 16, 36
FEW = 24
"""Among fewer observations than this, two or three can make a peak."""
_DEPTH = 8.0
"""A cluster that fits this much worse than the best has no bearing on an interval."""


def typical_distance(sample: Sample, centre: Array) -> Array:
    """The geometric mean distance from `centre` of the observations not on it, or else 0."""
    distances = jnp.abs(sample.values - sample.narrow(centre))
    away = sample.only(distances > 0)
    return jnp.where(away.n > 0, jnp.exp(away.average(log(distances))), 0)


def cluster_starts(
    family: type[Family], sample: Sample, guess: Params, fixed: Params, has_signs: Array | bool
) -> list[Start]:
    """The peaks that the likeliest clusters of observations make, if there are signs of any.

    With a small fixed scale, or less than one degree of freedom, each cluster can have its own.
    """

    def search() -> Params:
        points = _likeliest(family, sample, guess, fixed)
        if "df" in guess and "df" not in fixed:
            mean, std = sample.mean_and_std()
            points += [{"df": df, "loc": mean, "scale": std} | fixed for df in (1.5, 30.0)]
        points = jax.tree.map(lambda *values: jnp.array(values, float), *points)
        return _distinct(jax.lax.map(lambda point: _reweighted(sample, point, fixed), points))

    count = _MOST_CLUSTERS + 2 * ("df" in guess and "df" not in fixed)
    none = {name: jnp.full(count, jnp.nan) for name in guess}
    peaks = search() if has_signs is True else redo_where(jnp.asarray(has_signs), search, none)
    return [Start({name: values[i] for name, values in peaks.items()}) for i in range(count)]


def is_crowded(sample: Sample, distance: Array) -> Array:
    """Whether many observations lie far closer to one of the first than the typical `distance`."""

    def near(centre: Array) -> Array:
        return sample.sum((jnp.abs(sample.values - centre) < sample.narrow(0.15 * distance)) * 1.0)

    return jnp.max(jax.lax.map(near, _spread_out(sample, _PIVOTS))) > 0.2 * sample.n


def _spread_out(sample: Sample, count: int) -> Array:
    """Up to `count` of the observations in use, taken evenly from first to last."""
    size = len(sample.values)
    if size <= count:
        return sample.masked(sample.values, jnp.nan)
    if sample.used is None and sample.weights is None:
        return sample.values[np.arange(count) * size // count]
    ranks = jnp.cumsum(sample.frequencies > 0)
    return sample.values[jnp.searchsorted(ranks, 1 + jnp.arange(count) * ranks[-1] // count)]


def _likeliest(family: type[Family], sample: Sample, guess: Params, fixed: Params) -> list[Params]:
    """Narrow members on the observations that they fit best, apart from each other, or NaN."""

    def centred(loc: Array) -> tuple[Params, Array]:
        # Among few observations a pair is a cluster. Among many, its spike is not the highest.
        gaps = jnp.abs(sample.values - sample.narrow(loc))
        on_pair = sample.only(gaps > 0).min(gaps), 1.8 / sample.n
        scale, df = select(sample.n < FEW, on_pair, (guess["scale"] / 10, 0.4))
        params = {"loc": loc, "scale": scale} | ({"df": df} if "df" in guess else {}) | fixed
        return params, family.of(**params).log_likelihood(sample)

    members, heights = jax.lax.map(centred, _spread_out(sample, _MOST_CANDIDATES).astype(float))
    is_left, chosen = heights > jnp.nanmax(heights) - _DEPTH, []
    for _ in range(_MOST_CLUSTERS):
        index = jnp.argmax(jnp.where(is_left, heights, -jnp.inf))
        member = {name: values[index] for name, values in members.items()}
        chosen.append(select(is_left.any(), member, absent(member)))
        is_left &= jnp.abs(members["loc"] - member["loc"]) > 1.01 * member["scale"]
    return chosen


def _reweighted(sample: Sample, params: Params, fixed: Params) -> Params:
    """Fixed-point steps toward the nearest peak. NaN if the scale collapses on an observation."""

    def step(_: Array, state: tuple[Params, Array]) -> tuple[Params, Array]:
        params, n = state[0], sample.n
        df, loc, scale = params.get("df", 1.0), params["loc"], params["scale"]
        z = (sample.values.astype(float) - loc) * (1 / scale)
        weights = 1 / (df + z * z)
        total = sample.sum(weights)
        shift = 0.0 if "loc" in fixed else sample.sum(weights * z) / total
        # The weighted squares need no sum of their own, since (df + z²) · weight = 1.
        squares = jnp.maximum(n - df * total, 0)
        growth = jnp.sqrt(jnp.maximum(squares / total - shift**2, 0))
        moved = params | {"loc": loc + scale * shift, "scale": scale * growth}
        if "df" in params and "df" not in fixed:
            gain = n * (digamma((df + 1) / 2) - digamma(df / 2)) + (1 + 1 / df) * squares
            loss = n / df + sample.sum(log1p(z * z * (1 / df)))
            stride = jnp.minimum(0.6 + df * df / 4, 300)
            moved["df"] = jnp.minimum(df * jnp.exp(stride * log(gain / loss)), 1e3)
        return moved | fixed, growth

    steps = _STEPS // 3 if "scale" in fixed else _STEPS
    params, growth = jax.lax.fori_loop(0, steps, step, (params, jnp.ones(())))
    return select((growth > 0.97) | ("scale" in fixed), params, absent(params))


def _distinct(peaks: Params) -> Params:
    """With NaN for each peak that repeats an earlier one."""
    loc, scale = peaks["loc"], peaks["scale"]
    gaps = jnp.abs(loc[:, None] - loc[None]) + jnp.abs(scale[:, None] - scale[None])
    is_repeat = jnp.tril(gaps < 0.02 * scale[None], -1).any(1)
    return select(is_repeat, absent(peaks), peaks)
