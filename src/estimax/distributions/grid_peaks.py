"""The two highest peaks of a profile likelihood that is known on a grid."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.numerics.vector import select


class GridPoint(NamedTuple):
    params: Params
    height: Array
    """−inf off the grid, which makes its neighbour a peak. NaN, which does not."""


def absent(params: Params) -> Params:
    return jax.tree.map(lambda value: value * jnp.nan, params)


def two_highest(
    point_at: Callable[[Array, Params], GridPoint], indices: range, first: Params
) -> tuple[Params, Params]:
    """`point_at` takes an index and the parameters of the point before. A missing peak is NaN."""

    def advance(index: Array, state: tuple[GridPoint, Array, GridPoint, GridPoint]) -> tuple:
        last, has_risen, best, second = state
        here = point_at(index, last.params)
        is_higher_peak = has_risen & (here.height <= last.height) & (last.height > second.height)
        second = select(is_higher_peak, last, second)
        best, second = select(second.height > best.height, (second, best), (best, second))
        return here, here.height > last.height, best, second

    none = GridPoint(absent(first), jnp.array(-jnp.inf))
    state = GridPoint(first, jnp.array(jnp.nan)), jnp.array(False), none, none
    _, _, best, second = lax.fori_loop(indices.start, indices.stop, advance, state)
    return best.params, second.params
