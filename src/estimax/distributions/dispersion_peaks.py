"""The peaks of a likelihood of overdispersed counts, along its dispersion.

A count has 1 + dispersion · m times the variance that it has at the Poisson or multinomial limit,
where its sensitivity m is its mean, or its trials less one. So it speaks only of dispersions above
1 / m, and counts with unequal m can each favour their own peak, or the limit.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.distributions.grid_peaks import GridPoint, absent, two_highest
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log
from estimax.numerics.lanes import anywhere, redo_where
from estimax.numerics.vector import select

Refit = Callable[[Params, Array], tuple[Params, Array]]
"""(params, dispersion) → better parameters with that dispersion, and their log-likelihood."""

_GRID_POINTS, _SETTLING_STEPS = 32, 3
_GREATEST, _NEGLIGIBLE = 30.0, 0.02
"""The grid runs from this dispersion down to one that adds this share to the largest variance."""


class Residuals(NamedTuple):
    """Of each count, about some fit of the means."""

    sensitivity: Array
    excess: Array
    """Its Pearson statistic less what the limit expects, so that the mean is dispersion · m."""

    @staticmethod
    def of_counts(counts: Array, mean: Array) -> "Residuals":
        return Residuals(mean, ((counts - mean) ** 2 - counts) / mean)

    def dispersion(self, sample: Sample, assumed: Array | float) -> Array:
        """The moment estimate whose weights are best if the dispersion is the `assumed` one."""
        m, inflation = self.sensitivity, 1 + sample.narrow(assumed) * self.sensitivity
        weight = m / (inflation * inflation)
        return sample.sum(jnp.where(m > 0, weight * self.excess, 0)) / sample.sum(weight * m)


def has_rival_signs(
    sample: Sample, at_limit: Residuals, dispersed: Residuals, fitted: int = 1
) -> Array:
    """Whether the likelihood may have several peaks, by the residuals about two fits.

    At a peak, the moment estimate is about the dispersion that its weights assume. Their ratio
    falls steadily as that grows, unless there are several places where it is near one. Moments
    are no guide if the largest counts are few beside the number of `fitted` means.
    """
    largest = sample.max(at_limit.sensitivity)

    def ratio(residuals: Residuals, assumed: Array) -> Array:
        estimate = jnp.maximum(residuals.dispersion(sample, assumed), 0)
        return (1 + estimate * largest) / (1 + assumed * largest)

    def is_open(state: tuple[Array, Array, Array]) -> Array:
        return (state[0] < 5 * jnp.maximum(1, 1 / largest)) & (largest < jnp.inf) & (largest > 0)

    def check(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        assumed, least, has_signs = state
        here = ratio(dispersed, assumed)
        lingers = (least < 3) & (here > 0.3) & (here > 0.75 * least)
        return 3 * assumed, jnp.minimum(least, here), has_signs | (is_open(state) & lingers)

    m = dispersed.sensitivity
    leading = sample.sum(m) ** 2 / sample.sum(m * m)
    is_dominated = leading < jnp.minimum(3 * fitted, 0.9 * sample.n)
    first = 1 / largest, ratio(at_limit, jnp.zeros(())), is_dominated
    return lax.while_loop(lambda state: anywhere(is_open(state)), check, first)[2]


def dispersion_starts(
    usual: Params, refit: Refit, rough: Params, largest: Array, has_signs: Array, at_limit: bool
) -> list[Start]:
    """The two highest peaks on a grid of dispersions if there are signs, else the `usual` start.

    `rough` has the means to refit from, and `largest` bounds the sensitivities. If `usual` was
    worked out `at_limit`, it stands for a peak at that end of the grid.
    """
    usual, rough = jax.tree.map(lambda x: jnp.asarray(x, float), (usual, rough))
    spacing = log(_GREATEST * jnp.maximum(largest, 1) / _NEGLIGIBLE) / (_GRID_POINTS - 1)

    def point_at(index: Array, before: Params) -> GridPoint:
        params, height = refit(before, _GREATEST * jnp.exp(-spacing * jnp.maximum(index, 0)))
        is_on_grid = (index >= 0) & (index < _GRID_POINTS) & jnp.isfinite(height)
        params = select(at_limit & (index == _GRID_POINTS - 1), usual, params)
        return GridPoint(params, jnp.where(is_on_grid, height, -jnp.inf))

    indices, none = range(-_SETTLING_STEPS, _GRID_POINTS + 1), absent(usual)
    best, second = redo_where(
        has_signs, lambda: two_highest(point_at, indices, rough), (none, none)
    )
    is_found = ~jnp.isnan(jax.tree.leaves(best)[0]).any()
    return [Start(select(is_found, best, usual)), Start(second, jnp.inf)]
