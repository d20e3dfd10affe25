"""Weighted medians by bisection on counts, which is several times faster than XLA's sort."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.numerics.vector import select

_HALVINGS = 4


class _Cut(NamedTuple):
    at: Array
    weight: Array
    """Of the observations at or below the cut."""


def _bracket(sample: Sample, share: float) -> tuple[Array, Array]:
    """Observations either side of the lowest median, with under `share` of the weight between."""
    x, n = lax.optimization_barrier(sample.masked(sample.values, jnp.inf)), sample.n
    whole = Sample(x, weights=None if sample.weights is None else sample.frequencies)

    def narrow(ends: tuple[_Cut, _Cut]) -> tuple[_Cut, _Cut]:
        low, high = ends
        for _ in range(_HALVINGS):
            at = sample.narrow(low.at / 2 + high.at / 2).astype(float)
            at = jnp.where(at < high.at, at, low.at)
            middle = _Cut(at, whole.sum((x <= sample.narrow(at)).astype(x.dtype)))
            low, high = select(middle.weight >= n / 2, (low, middle), (middle, high))
        # Moving both ends onto observations skips the gaps, and ends the search on ties.
        has_moved = (low.at > ends[0].at) | (low.weight > ends[0].weight)
        above = jnp.where(has_moved, whole.min(jnp.where(x > low.at, x, jnp.inf)), low.at)
        below = whole.max(jnp.where(x <= high.at, x, -jnp.inf))
        return low._replace(at=above), high._replace(at=below)

    def is_open(ends: tuple[_Cut, _Cut]) -> Array:
        low, high = ends
        is_wide = (low.at < high.at) & (high.weight - low.weight >= share * n)
        return is_wide & jnp.isfinite(low.at / 2 + high.at / 2)

    ends = _Cut(whole.min(x), jnp.zeros(())), _Cut(sample.max(x), n)
    low, high = lax.while_loop(is_open, narrow, ends)
    return low.at, high.at


def rough_median(sample: Sample) -> Array:
    """A point near the median, for a start. It is exact if most of the data share one value."""
    low, high = _bracket(sample, 0.15)
    return low / 2 + high / 2


def median_range(sample: Sample) -> tuple[Array, Array]:
    """The lowest and the highest median."""
    x, low = sample.values, _bracket(sample, 0)[0]
    splits_evenly = sample.sum((x <= low) * 1.0) <= sample.n / 2 * (1 + 1e-14)
    return low, jnp.where(splits_evenly, sample.min(jnp.where(x > low, x, jnp.inf)), low)


def median(sample: Sample) -> Array:
    low, high = median_range(sample)
    return low / 2 + high / 2
