"""Adaptive quadrature on a line: halve the worst panel until the error is small.

It copes with kinks, jumps, several peaks and heavy tails. Everything is held as logarithms.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.inference.numerical.peak import hidden_heights
from estimax.inference.numerical.table import (
    DEGREE,
    NODES,
    WEIGHTS,
    Table,
    roughness,
)

_LOWEST, _NARROWEST, _NUMBERS = -1e300, 1e-11, 9
_BOTH_HALVES = np.concatenate([(NODES + 1) / 4, (NODES[1:] + 3) / 4])


class Heights(NamedTuple):
    """What an integrand gives for a row of points."""

    logs: Array
    log_errors: Array | float = -np.inf
    """If the integrand is itself an integral."""
    log_squares: Array | float = 0.0
    """The function whose expectation should be accurate too."""


class Panels(NamedTuple):
    """In no order. Spare ones have no width."""

    low: Array
    high: Array
    top: Array
    hidden: Array
    """The mass that a peak between the nodes might have."""
    mass: Array
    inherited: Array
    """The error that comes from the integrand."""
    moment: Array
    error: Array
    moment_error: Array
    logs: Array

    @staticmethod
    def unpack(packed: Array) -> "Panels":
        """The loop holds one array, with a column for each panel, which compiles much faster."""
        return Panels(*packed[:_NUMBERS], packed[_NUMBERS:].T)  # pyright: ignore[reportCallIssue]

    @property
    def total(self) -> Array:
        return log_sum(self.mass)

    @property
    def total_error(self) -> Array:
        return log_sum(jnp.concatenate([self.error, self.inherited]))

    def ordered(self) -> tuple[Array, "Panels"]:
        """The edges, and the panels from left to right with the spare ones last."""
        order = jnp.argsort(self.low)
        panels = jax.tree.map(lambda x: x[order], self)
        return jnp.append(panels.low, self.high.max()), panels

    def table(self, unit: Array) -> Table:
        edges, panels = self.ordered()
        return Table.of(unit, edges, panels.logs, jnp.exp(panels.mass - self.mass.max()))


def log_sum(logs: Array) -> Array:
    top = jnp.maximum(logs.max(), _LOWEST)
    return top + jnp.log(jnp.exp(logs - top).sum())


def integrate(
    integrand: Callable[[Array], Heights],
    breaks: Array,
    tolerance: float,
    floor: Array | float,
    capacity: int,
) -> Panels:
    """Integrate from the first of `breaks` to the last, to a `tolerance` that is relative to the
    larger of the integral and exp(`floor`). With no floor, the tails get extra care.

    Spare breaks repeat the last. Each of the others takes two panels of the `capacity`.
    """
    assert 2 * (len(breaks) - 1) <= capacity
    first, has_floor = jnp.sum(breaks < breaks[-1], dtype=int), not isinstance(floor, float)

    def next_panel(count: Array, panels: Panels) -> tuple[Array, Array]:
        """The panel to halve, and whether any needs it. Each of the first is halved once."""
        total, width = jnp.maximum(panels.total, floor), panels.high - panels.low
        scores = panels.error - total
        if not has_floor:
            scores += 0.4 * jnp.minimum(panels.top.max() - panels.top, 40)
            scores = jnp.fmax(scores, panels.moment_error - log_sum(panels.moment) - 2)
        scores = jnp.exp(scores) + jnp.where(panels.hidden > total + 1, 2 * tolerance, 0)
        # Until some mass is found, search the widest panel.
        scores = jnp.where(total > -jnp.inf, jnp.where(width > _NARROWEST, scores, 0), width)
        is_first = count < 2 * first
        index = jnp.where(is_first, count - first, jnp.argmax(scores))
        return index, (is_first | (scores.sum() > tolerance)) & (count < capacity)

    def halve(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        count, index, _, packed = state
        low, high = packed[:2, index]
        heights = integrand(low + (high - low) * _BOTH_HALVES)
        left, right = _measure(low, high, heights, is_wary=not has_floor)[..., None]
        slots = jnp.arange(capacity)[None]
        packed = jnp.where(slots == index, left, jnp.where(slots == count, right, packed))
        return count + 1, *next_panel(count + 1, Panels.unpack(packed)), packed

    edges = breaks[np.minimum(np.arange(capacity) + np.array([[0], [1]]), len(breaks) - 1)]
    packed = jnp.pad(edges, ((0, _NUMBERS + DEGREE - 1), (0, 0)), constant_values=-jnp.inf)
    state = first, jnp.array(0), jnp.array(True), packed
    return Panels.unpack(lax.while_loop(lambda state: state[2], halve, state)[3])


def _measure(low: Array, high: Array, heights: Heights, is_wary: bool) -> Array:
    """The two halves of a panel, each packed as a row."""
    logs, log_half = heights.logs, jnp.log((high - low) / 4)
    # A resolved peak may stand a little above its nodes; only a sharp one is suspect.
    hidden = hidden_heights(logs, is_wary)
    hidden = jnp.where(hidden > logs[1:-1] + 2, hidden + 8 + log_half, -jnp.inf)
    hidden = jnp.pad(hidden, 1, constant_values=-jnp.inf)
    rows = jnp.stack(
        [logs, hidden, logs, heights.log_errors + 0 * _BOTH_HALVES, logs + heights.log_squares]
    )
    halves = jnp.stack([rows[:, : DEGREE + 1], rows[:, DEGREE:]])
    tops = halves.max(-1)
    offsets = jnp.maximum(tops[:, 2:], _LOWEST)
    values = jnp.exp(halves[:, 2:] - offsets[..., None])
    sums = jnp.concatenate([values @ WEIGHTS, roughness(values[:, ::2])], 1)
    sums = jnp.log(sums) + jnp.concatenate([offsets, offsets[:, ::2]], 1) + log_half
    ends = jnp.array([[low, (low + high) / 2], [(low + high) / 2, high]])
    return jnp.concatenate([ends, tops[:, :2], sums, halves[:, 0]], 1)
