"""One element's marginal, from weighted draws."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.inference.numerical.axis import Axis, unstretch
from estimax.inference.numerical.table import DEGREE, NODES, PANELS, Table, Tabulated
from estimax.numerics.elementary import log
from estimax.numerics.units import unit_of

_HEAVIEST_TERM = 0.2


def histogram(axis: Axis, draws: Array, weights: Array) -> Tabulated:
    """A moment that rests on a single draw is NaN: it may not exist."""
    anchor = axis.anchor
    draws = jnp.where(weights > 1e-14, draws, anchor)
    positions = axis.position(draws)
    unit = weights @ jnp.abs(positions)
    t = unstretch(positions / unit)
    low, width = t.min(), (t.max() - t.min()) / PANELS
    bins = jnp.minimum(((t - low) / width).astype(jnp.int32), PANELS - 1)
    masses = jax.ops.segment_sum(weights, bins, PANELS)
    slopes = jnp.clip(jnp.gradient(log(masses + 1e-12)), -2, 2)  # pyright: ignore[reportArgumentType]
    edges = low + width * np.arange(PANELS + 1)
    table = Table.of(unit, edges, slopes[:, None] * NODES[None] / 2, masses)

    def expect(values: Array) -> Array:
        terms = weights * values
        is_steady = jnp.abs(terms).max() <= _HEAVIEST_TERM * jnp.abs(terms).sum()
        return jnp.where(is_steady, terms.sum(), jnp.nan)

    mean = anchor + expect(draws - anchor)
    size = unit_of(weights @ jnp.abs(draws - anchor))
    return Tabulated(axis, table, mean, size * jnp.sqrt(expect(((draws - mean) / size) ** 2)))


def uneven_table(axis: Axis, draws: Array, weights: Array, *, panels: int) -> Table:
    """Bins with equally many draws, which are narrow on each of several peaks."""
    positions = jnp.nan_to_num(axis.position(draws), posinf=0, neginf=0)
    unit = weights @ jnp.abs(positions)
    t = unstretch(positions / unit)
    edges = jnp.sort(t)[np.linspace(0, len(t) - 1, panels + 1).astype(int)]
    masses = jax.ops.segment_sum(weights, jnp.searchsorted(edges[1:-1], t, "right"), panels)
    return Table.of(unit, edges, jnp.zeros((panels, DEGREE + 1)), masses)
