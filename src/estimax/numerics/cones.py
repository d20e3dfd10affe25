"""Directions that a set of linear inequalities leaves open."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.numerics.lanes import loop_while
from estimax.numerics.linalg import factorize
from estimax.numerics.vector import Vector, select

_LEAST_ANGLE = 1e-9
"""Directions closer than this count as equal."""


class _Combination(NamedTuple):
    """Positive multiples of independent rows. A place that is not in use holds zeros."""

    rows: Array
    weights: Array
    is_best: Array
    """Whether no other multiples of these rows come closer to the target."""


def open_direction(rows: Array, target: Array, is_wanted: Array) -> Array:
    """The unit d closest to `target` with `rows` d ≤ 0, or zero if none has `target` · d > 0.

    It is what remains of `target` after the closest non-negative combination of the rows, which
    the active-set method of Lawson and Hanson finds.
    """
    rows, target, size = _unit(rows), _unit(target), len(target)

    def remainder(state: _Combination) -> Array:
        return target - state.weights @ state.rows

    def is_left(state: _Combination) -> Array:
        return jnp.linalg.norm(remainder(state)) > _LEAST_ANGLE * (1 + state.weights.sum())

    def is_running(state: _Combination) -> Array:
        rest = remainder(state)
        slack = _LEAST_ANGLE * jnp.linalg.norm(rest) + 1e-14 * (1 + state.weights.sum())
        return is_wanted & (~state.is_best | (is_left(state) & ((rows @ rest).max() > slack)))

    def exchange(state: _Combination, _: Array) -> _Combination:
        steepest = rows[jnp.argmax(rows @ remainder(state))]
        joined = state.rows.at[jnp.argmin(state.weights)].set(steepest)
        chosen = jnp.where(state.is_best, joined, state.rows)
        change = _least_squares(chosen, target) - state.weights
        room = jnp.where(change < 0, state.weights / -change, jnp.inf)
        share = jnp.minimum(room.min(), 1)
        stays = room > share
        weights = jnp.where(stays, state.weights + share * change, 0)
        moved = _Combination(chosen * stays[:, None], weights, stays.all())
        return select(is_running(state), moved, state)

    empty = _Combination(jnp.zeros((size, size)), jnp.zeros(size), jnp.array(True))
    end = loop_while(is_running, exchange, empty, 20 * size)
    return jnp.where(is_wanted & is_left(end) & ~is_running(end), _unit(remainder(end)), 0)


def _least_squares(rows: Array, target: Array) -> Array:
    """The multiples of `rows` whose sum is closest to `target`."""
    factor = factorize(rows @ rows.T + jnp.diag(~rows.any(1) * 1.0))
    weights = jnp.zeros(len(rows))
    # Refinement wins back the digits that the normal equations lose.
    for _ in range(3):
        weights += factor.solve(Vector.of(rows @ (target - weights @ rows))).array
    return weights


def _unit(vectors: Array) -> Array:
    lengths = jnp.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / jnp.where(lengths > 0, lengths, 1)
