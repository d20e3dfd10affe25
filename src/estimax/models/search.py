"""Starting values for a likelihood of which nothing is known but the constraints.

A parameter is usually of order 1, or in the units of the observations or of a covariate, or in
their inverse. The search tries such values for one parameter at a time and keeps what helps. It
runs from several seeds, since a parameter in the wrong unit can hide the effect of the others.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.distributions.sample import Sample
from estimax.models.base import Likelihood
from estimax.numerics.elementary import log
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.vector import select

_MOST_COVARIATES, _MOST_STARTS = 3, 4
_LEAST_GAIN = 1e-3
"""Of the log-likelihood's size. A parameter that matters less than this stays where it is."""


class Levels(NamedTuple):
    """The sizes of one column of the data."""

    least: Array
    mean: Array
    greatest: Array
    spread: Array
    typical: Array
    """The geometric mean of the magnitudes that are not zero."""

    @staticmethod
    def of(sample: Sample, column: Array) -> "Levels":
        mean, spread = sample.holding(column).mean_and_std()
        typical = jnp.exp(sample.only(column != 0).average(log(jnp.abs(column))))
        return Levels(sample.min(column), mean, sample.max(column), spread, typical)


def data_columns(sample: Sample) -> tuple[Array, list[Array]]:
    """A number for each observation, and the first few covariates that are numbers."""
    response = sample.values if sample.values.ndim == 1 else sample.values.mean(1)
    return response, [x for x in sample.known.values() if x.ndim == 1][:_MOST_COVARIATES]


def searched_starts(
    likelihood: Likelihood, sample: Sample, suggested: Params, fixed: Params
) -> list[Start]:
    """`suggested` values are taken on trust where they are inside their supports."""
    supports, shapes = likelihood.model.supports, likelihood.model.shapes
    plain = {name: _plain(support, shapes[name]) for name, support in supports.items()}
    for name, value in suggested.items():
        plain[name] = jnp.where(supports[name].interior.contains(value), value, plain[name])
    plain |= {name: jnp.asarray(value, float) for name, value in fixed.items()}
    # The elements of a vector move together. That suits a mixture's means, but not coefficients.
    has_design = any(value.ndim > 1 for value in sample.known.values())
    sought = {
        name: support
        for name, support in supports.items()
        if name not in suggested | fixed
        and not (support.sums_to_one or (support.rank and has_design))
    }
    if not sought:
        return [Start(plain)]

    y, columns = data_columns(sample)
    response, covariates = Levels.of(sample, y), [Levels.of(sample, x) for x in columns]
    trials = {
        name: _candidates(replace(s, rank=0), response, covariates) for name, s in sought.items()
    }
    units = [1.0, *(unit for x in covariates for unit in (x.typical, 1 / x.typical))]
    if not covariates and len(sought) > 2:
        units.append(response.spread)
    # The order of the parameters decides which of two alike takes which role.
    seeds = [(unit, back) for unit in units for back in (False, True)[: 1 + (len(sought) > 2)]]

    def search(seed: tuple[Array, Array]) -> tuple[Params, Array]:
        first = plain | {k: _at_distance(s, seed[0], plain[k]) for k, s in sought.items()}
        return _search(likelihood, first, trials, seed[1])

    found, heights = lax.map(search, tuple(map(jnp.array, zip(*seeds, strict=True))))
    order = jnp.argsort(-heights)[:_MOST_STARTS]
    best = [Start({name: values[index] for name, values in found.items()}) for index in order]
    return [*best, Start(plain, slack=-jnp.inf)]


def _plain(support: Support, shape: tuple[int, ...]) -> Array:
    if support.sums_to_one:
        return jnp.full(shape, 1 / shape[0])
    # Unequal elements break the symmetry of a mixture.
    step = 1e-9 * jnp.arange(shape[0]) if shape else jnp.zeros(())
    return support.move(jnp.full(shape, support.centre, float), step)


def _at_distance(support: Support, distance: Array, otherwise: Array | float) -> Array:
    """The point this far from the edge of a half line."""
    if support.is_real_line or support.upper - support.lower < jnp.inf:
        return jnp.asarray(otherwise)
    distance = distance + jnp.zeros_like(otherwise)
    point = support.lower + distance if support.upper == jnp.inf else support.upper - distance
    return jnp.where(support.interior.contains(point), point, otherwise)


def _candidates(support: Support, y: Levels, covariates: list[Levels]) -> Array:
    if support.upper - support.lower < jnp.inf:
        return support.lower + (support.upper - support.lower) * jnp.array([0.2, 0.5, 0.8])
    if support.is_real_line:
        values = [-1.0, 1.0, y.least, y.mean, y.greatest, log(y.typical)]
        for x in covariates:
            values += [x.mean, log(x.typical), -1 / x.spread, 1 / x.spread]
        return jnp.array(values)
    values = [1.0, abs(y.mean), abs(y.greatest), y.spread, 1 / y.typical]
    values += [size for x in covariates for size in (x.typical, 1 / x.typical)]
    return _at_distance(support, jnp.array(values), support.centre)


def _search(
    likelihood: Likelihood, first: Params, trials: dict[str, Array], backwards: Array
) -> tuple[Params, Array]:
    """Each parameter in turn tries its candidates, then a third and thrice its distance out."""
    supports, names = likelihood.model.supports, list(trials)
    owners = jnp.array([i for i, name in enumerate(names) for _ in range(len(trials[name]) + 2)])
    values = jnp.concatenate([jnp.append(trials[name], jnp.zeros(2)) for name in names])
    factors = jnp.array([x for name in names for x in [0.0] * len(trials[name]) + [1 / 3, 3.0]])
    sweeps = 1 if len(names) <= 2 else 2

    def attempt(index: Array, best: tuple[Params, Array]) -> tuple[Params, Array]:
        (params, height), place = best, index % len(owners)
        place = jnp.where(backwards, len(owners) - 1 - place, place)
        moved, factor = dict(params), factors[place]
        for owner, name in enumerate(names):
            support, here = supports[name], params[name]
            scaled = here * factor if support.is_real_line else support.move(here, log(factor))
            value = jnp.where(factor > 0, scaled, values[place])
            is_taken = (index >= 0) & (owners[place] == owner) & support.interior.contains(value)
            moved[name] = jnp.where(is_taken, value, here)
        reached = likelihood(moved)
        gains = reached - height > _LEAST_GAIN * (likelihood.n + jnp.abs(reached))
        return select(gains & (reached < jnp.inf), (moved, reached), best)

    return lax.fori_loop(-1, sweeps * len(owners), attempt, (first, jnp.array(-jnp.inf)))
