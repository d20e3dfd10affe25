"""The ridge of a likelihood: the best fit for each value of one quantity."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.chart import Chart
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted
from estimax.numerics import vector
from estimax.numerics.derivatives import Derivatives, second_order
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.units import norm
from estimax.numerics.vector import Vector

_STAND_IN, _FAR_STAND_IN = 7.0, 20.0
"""How far from a support's centre, on a log scale, a search starts in place of an edge."""


class Ridge(NamedTuple):
    """Coordinates in which the quantity depends on the one marked by `axis` alone."""

    chart: Chart
    axis: Vector
    unit: Array
    """A natural length along the axis: 1 on a log scale, else a standard error."""
    warp: Callable[[Vector], Vector] | None = None
    """From these coordinates to the chart's, if they differ."""

    @property
    def is_logarithmic(self) -> Array:
        return (self.axis & self.chart.is_logarithmic).any()

    def along(self, v: Vector) -> Array:
        return vector.where(self.axis, v, 0.0).sum()

    def params(self, position: Vector) -> Params:
        return self.chart.params(self.warp(position) if self.warp else position)

    def loss_derivatives(self, objective: Objective, position: Vector) -> Derivatives:
        if self.warp is None:
            return self.chart.loss_derivatives(objective, position)
        return second_order(lambda position: -objective(self.params(position)), position)


def interior_chart(
    fitted: Fitted, params: Params | None = None, keeps_close: Array | bool = False
) -> Chart:
    """About `params` or the estimate, or near enough to an edge to lead there while slopes show.

    `keeps_close` is for an edge that may be a peak of its own, with another one further in.
    """
    distance = jnp.where(keeps_close, _FAR_STAND_IN, _STAND_IN)

    def stand_in(support: Support, x: Array) -> Array:
        if not (support.closed_below or support.closed_above):
            return x
        scale = replace(support, sums_to_one=False)
        step = jnp.where(x == support.lower, -distance, distance)
        x = jnp.where(support.at_edge(x), scale.move(jnp.asarray(support.centre), step), x)
        return x / x.sum() if support.sums_to_one else x

    params, free = params or fitted.estimate.params, fitted.objective.free
    inside = {name: stand_in(support, params[name]) for name, support in free.items()}
    chart = Chart.about(fitted.objective, params | inside)
    if fitted.objective.held or any(support.sums_to_one for support in free.values()):
        return chart
    return replace(chart, frozen=chart.vector(dict.fromkeys(free, False)))


def coordinate_units(fitted: Fitted, chart: Chart) -> Vector:
    """1 on a log scale, else the standard error."""
    stderr = dict(fitted.estimate.stderr)
    for name, basis in chart.bases.items():
        stderr[name] /= norm([basis.T])
    for name, unit in chart.units.items():
        stderr[name] /= unit
    units = chart.vector(dict(stderr))
    return vector.where(~chart.is_logarithmic & (units > 0) & (units < jnp.inf), units, 1.0)


def element_ridge(chart: Chart, axis: Vector, units: Vector) -> Ridge:
    """The ridge of the parameter, or element of one, that `axis` marks."""
    chart, unit = chart.isolating(axis), vector.where(axis, units, 0.0).sum()
    simplexes = [
        chart.vector({other: other == name for other in chart.supports})
        for name, support in chart.supports.items()
        if support.sums_to_one
    ]
    if not simplexes:
        return Ridge(chart, axis, unit)
    anchor = chart.vector(dict(chart.anchor))
    for members in simplexes:
        largest = jnp.argmax(vector.where(members & ~axis, anchor, 0.0).array)
        held = vector.where(members, vector.marking(largest, len(axis)), chart.frozen)
        chart = replace(chart, frozen=held)

    def keep_odds(position: Vector) -> Vector:
        """A share keeps its odds against the other shares as they move."""
        for members in simplexes:
            moves = Vector.map(jnp.exp, vector.where(members & ~axis, position, 0.0))
            shares = vector.where(members & ~axis, anchor, 0.0)
            growth = jnp.log((shares * moves).sum() / shares.sum())
            position = vector.where(members & axis, position + growth, position)
        return position

    return Ridge(chart, axis, unit, keep_odds)
