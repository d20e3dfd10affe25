"""The trapezoid rule on a fixed, stretched lattice about the peak.

For a smooth density its error falls exponentially with the number of nodes, so it is the fast
route. It estimates its own error, and what it cannot resolve goes to the adaptive rule.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.inference.numerical.peak import hidden_heights
from estimax.inference.numerical.table import DEGREE, NODES, WEIGHTS, Marginal, Table
from estimax.inference.numerical.view import View
from estimax.numerics.elementary import log, log1p
from estimax.numerics.units import unit_of

_STEPS, _OUTER_STEPS, _INNER_STEPS = 40, 60, 40
_PANELS, _STENCIL = 20, 8
_SOFTNESS, _DEEPEST = 20.0, 1e6


class _Rule(NamedTuple):
    z: np.ndarray
    """The nodes, in standard deviations: evenly spaced near the peak, and reaching 8,000."""
    log_weights: np.ndarray
    edges: np.ndarray
    to_panels: np.ndarray
    """Interpolates from the nodes to the panels' nodes."""
    log_panel_weights: np.ndarray
    """The rule's weight at the panels' nodes, as a step in t."""


@functools.cache
def _rule(steps: int) -> _Rule:
    even = np.linspace(-3.4, 3.4, steps + 1)
    t_of = np.polynomial.Polynomial([0, 1, 0, 0, 0, 0, 0, 2.65**-7])
    t, step_of = t_of(even), t_of.deriv() * (even[1] - even[0])
    edges, fine = t[:: steps // _PANELS], np.linspace(even[0], even[-1], 100_001)
    wanted = edges[:-1, None] + np.diff(edges)[:, None] * (NODES + 1) / 2
    places = np.interp(wanted.ravel(), t_of(fine), fine)
    to_panels = np.zeros((steps + 1, len(places)))
    for column, place in enumerate((places - even[0]) / (even[1] - even[0])):
        first = int(np.clip(place - _STENCIL / 2 + 1, 0, steps + 1 - _STENCIL))
        stencil = np.arange(first, first + _STENCIL)
        for node in stencil:
            others = stencil[stencil != node]
            to_panels[node, column] = np.prod((place - others) / (node - others))
    log_weights = np.log(2 * np.cosh(t) * step_of(even))
    return _Rule(2 * np.sinh(t), log_weights, edges, to_panels, np.log(step_of(places)))


def on_lattice(views: list[View]) -> list[Marginal]:
    """Every element's marginal, from one lattice that lies along the parameters' own axes."""
    view, rule = views[0], _rule(_STEPS)
    positions = [_positions(view, rule) for view in views]
    if view.dimension == 1:
        logs = (
            view.target.over(view.log_density, x) for view, x in zip(views, positions, strict=True)
        )
        return [_marginal(view, rule, x, 0.0) for view, x in zip(views, logs, strict=True)]
    if len(views) > view.dimension:
        # Three shares have no two axes in common.
        return [on_sheared_lattice(view) for view in views]

    def row(outer: Array) -> Array:
        return jax.vmap(view.log_density, (None, 0))(outer, positions[1])

    top = view.target.peak.height
    logs = view.target.over(row, positions[0], _STEPS) - top
    heights, parts = jnp.exp(logs), _parts(rule) * np.exp(rule.log_weights)[:, None]
    # Whole numbers vectorise. They show a hidden peak even where the heights underflow.
    coarse = jnp.maximum(logs, -2e9).astype(jnp.int32)
    marginals = []
    for index, sums in enumerate([heights @ parts, jnp.einsum("ij,ik->jk", heights, parts)]):
        totals = jnp.where(sums[:, 0] > 0, log(sums[:, 0]), coarse.max(1 - index))
        totals += top + log(views[1 - index].scales()[0].unit)
        marginals.append(_marginal(views[index], rule, totals, _row_errors(sums)))
    return marginals


def on_sheared_lattice(view: View) -> Marginal:
    """The outer element's marginal, from a finer lattice that follows the correlation."""
    rule, inner_rule, scale = _rule(_OUTER_STEPS), _rule(_INNER_STEPS), view.scales()[1]

    def row(outer: Array) -> Array:
        inner = jnp.clip(scale.shear * outer + scale.unit * inner_rule.z, *scale.last)
        return jax.vmap(view.log_density, (None, 0))(outer, inner)

    logs = view.target.over(row, _positions(view, rule), _INNER_STEPS)
    logs += inner_rule.log_weights[None]
    top = jnp.maximum(logs.max(-1), -1e300)
    sums = jnp.exp(logs - top[:, None]) @ _parts(inner_rule)
    return _marginal(view, rule, top + log(sums[:, 0] * scale.unit), _row_errors(sums))


def _positions(view: View, rule: _Rule) -> Array:
    scale = view.scales()[0]
    return jnp.clip(scale.unit * rule.z, *scale.last)


def _parts(rule: _Rule) -> np.ndarray:
    """Columns that sum all the nodes, the even less the odd, and the far ones."""
    return np.stack([np.ones_like(rule.z), (-1.0) ** np.arange(len(rule.z)), abs(rule.z) > 300], 1)


def _row_errors(sums: Array) -> Array:
    """The even and odd nodes differ by about the square root of the whole rule's error."""
    total, alternating, far = sums.T
    return jnp.where(total > 0, (alternating / total) ** 2 + far / total, 0)


def _marginal(view: View, rule: _Rule, logs: Array, row_errors: Array | float) -> Marginal:
    """From the outer element's log density at the nodes, and its relative errors."""
    scale, positions = view.scales()[0], _positions(view, rule)
    is_inside = (positions > scale.last[0]) & (positions < scale.last[1])
    logs = jnp.where(is_inside, logs + rule.log_weights, -jnp.inf)
    top = logs.max()
    heights = jnp.exp(logs - top)
    weights, deviations = heights / heights.sum(), view.deviation(positions)
    shift = jnp.sum(weights * deviations)
    size = unit_of(view.deviation(scale.unit))
    squares = weights * ((deviations - shift) * (1 / size)) ** 2

    # Interpolating the log of the depth keeps a distant cliff from ringing into the mass.
    depths = jnp.minimum(top - logs, _DEEPEST)
    soft = log1p(depths / _SOFTNESS)
    inner = _SOFTNESS * (1 - jnp.exp(soft @ rule.to_panels)) - rule.log_panel_weights
    inner = inner.reshape(-1, DEGREE + 1)
    masses = jnp.exp(inner) @ WEIGHTS * (np.diff(rule.edges) / 2)

    importance = weights + 0.1 * squares / squares.sum()
    is_remote = (positions < scale.remote[0]) | (positions > scale.remote[1])
    is_remote |= np.abs(rule.z) >= rule.z[-3]
    # A kink's eighth differences add up to at least 480 times the error that it causes.
    misfit = jnp.abs(soft @ np.diff(np.eye(len(soft)), 8)) * (depths + _SOFTNESS)[4:-4] / 480
    error = (
        jnp.abs(masses.sum() / heights.sum() - 1)
        + jnp.sum(importance * (row_errors + 10.0 * is_remote))
        + jnp.sum(importance[4:-4] * misfit)
    )
    hidden = hidden_heights(logs) - top
    hides_peak = jnp.where(depths[1:-1] > 6, hidden > -14, hidden > 1000).any()
    return Marginal(
        Table.of(scale.unit, jnp.asarray(rule.edges), inner, masses).padded(view.target.panels),
        shift,
        size * jnp.sqrt(squares.sum()),
        top + log(heights.sum() * scale.unit),
        jnp.where(hides_peak, jnp.inf, error),
        jnp.zeros(()),
    )
