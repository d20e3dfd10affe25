"""Where a likelihood may have other peaks, with all parameters free or with some of them held.

A model says that it can have several peaks by listing several starts, and a user's own always can.
For any other, nothing here is compiled.
"""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import SLACK, Start
from estimax.inference.chart import Chart
from estimax.inference.conjugate import find_pair
from estimax.inference.objective import Objective
from estimax.inference.peaks.scan import is_of_unknown_shape
from estimax.inference.starts import scanned_starts, suggested_starts
from estimax.intervals.base import Fitted
from estimax.intervals.influence import inner_params
from estimax.intervals.peaks import climb_each, is_present, member, stacked, unless_absent
from estimax.models.custom import CustomModel
from estimax.numerics import vector
from estimax.numerics.lanes import anywhere, redo_where
from estimax.numerics.linalg import factorize
from estimax.numerics.status import Status
from estimax.numerics.trees import replace
from estimax.numerics.vector import Vector

_DISTANCES = np.append(0, 0.5 * 1.35 ** np.arange(15))
"""Of the points of a scan, in standard errors."""
_NEAREST_TRIED = 3.0
_DEPTH = 2 * SLACK
"""A peak matters to an interval further below the highest than it does to a fit."""


def has_rivals(objective: Objective) -> bool:
    """Whether the model can have several peaks, with nothing held or with any one parameter."""
    if is_of_unknown_shape(objective):
        return True
    blank = {name: jnp.ones(shape) for name, shape in objective.likelihood.model.shapes.items()}
    held = [_holding(objective, blank, [name]) for name in objective.free]
    return find_pair(objective) is None and any(
        jax.eval_shape(_rival_starts, each, 0.0) for each in (objective, *held) if each.free
    )


class Rivals(NamedTuple):
    """Every list has NaN in place of a point that this dataset does not need."""

    objective: Objective
    floor: Array
    """The height below which a peak does not matter."""
    starts: list[Params]
    """With nothing held."""

    @staticmethod
    def of(fitted: Fitted, floor: Array) -> "Rivals":
        objective = fitted.objective
        starts = suggested_starts(objective, {}, _DEPTH)
        if is_of_unknown_shape(objective):
            starts += scanned_starts(objective, inner_params(fitted))
        return Rivals(objective, floor, _promising(objective, starts, floor))

    def peaks(self, fitted: Fitted) -> Params:
        """The estimate and then each other peak above the floor, stacked."""
        estimate = fitted.estimate
        if not self.starts:
            return stacked([estimate.params])
        summits = climb_each(self.objective, stacked(self.starts), estimate.is_valid)
        counts = (summits.status <= Status.BOUNDARY) & (summits.value > self.floor)
        if isinstance(self.objective.likelihood.model, CustomModel):
            # A peak exactly as high is the same fit with other labels, signs or aliases.
            top = estimate.loglik + self.objective.log_prior(inner_params(fitted))
            counts &= jnp.abs(summits.value - top) > 1e-8 + 1e-13 * jnp.abs(top)
        peaks = jax.vmap(unless_absent)(counts, summits.params)
        peaks = {k: jnp.concatenate([estimate.params[k][None], x]) for k, x in peaks.items()}
        is_same = True
        for name in self.objective.free:
            x = peaks[name].reshape(len(counts) + 1, -1)
            error = jnp.nan_to_num(estimate.stderr[name].ravel(), posinf=0)
            is_same &= jnp.isclose(x[:, None], x[None], 1e-9, 0.01 * error[None, None]).all(-1)
        return jax.vmap(unless_absent)(~jnp.tril(is_same, -1).any(1), peaks)

    def holding(self, names: Collection[str], params: Params) -> list[Params]:
        """The model's starts if the parameters `names` have their values in `params`."""
        return _rival_starts(_holding(self.objective, params, names), self.floor)

    def around(self, chart: Chart) -> list[Params]:
        """Starts for other peaks than the chart's anchor, with its frozen coordinates held."""
        if not self.starts:
            return []
        has_signs = jnp.array([is_present(start) for start in self.starts]).any()
        absent = unless_absent(jnp.array(False), chart.anchor)
        has_signs &= is_present(chart.anchor)
        return redo_where(has_signs, lambda: _scan(self.objective, chart), [absent, absent])


def _holding(objective: Objective, params: Params, names: Collection[str]) -> Objective:
    return replace(objective, fixed=objective.fixed | {name: params[name] for name in names})


def _rival_starts(objective: Objective, floor: Array | float) -> list[Params]:
    starts = suggested_starts(objective, {}, _DEPTH) if objective.free else []
    return _promising(objective, starts, floor)


def _promising(objective: Objective, starts: list[Start], floor: Array | float) -> list[Params]:
    """The starts that could climb above `floor`, unless there is only one."""
    if len(starts) < 2:
        return []
    points = stacked([start.params for start in starts])
    is_listed = jax.vmap(is_present)(points)

    def could_climb() -> Array:
        slacks = jnp.array([jnp.maximum(start.slack, SLACK) for start in starts])
        return ~(lax.map(lambda point: objective(point), points) < floor - slacks)

    is_kept = redo_where(is_listed[1:].any(), could_climb, jnp.zeros(len(starts), bool))
    return [unless_absent(is_kept[i], member(points, i)) for i in range(len(starts))]


def _scan(objective: Objective, chart: Chart) -> list[Params]:
    """Along the axes of the peak at the anchor: the highest other summit, and far point."""
    _, gradient, hessian = chart.loss_derivatives(objective, chart.origin)
    curvature, size = factorize(chart.hold(gradient, hessian)[1]), len(chart.frozen)
    pivots = vector.maximum(curvature.pivots, vector.where(chart.is_logarithmic, 1.0, 0.0))
    errors = Vector.map(lax.rsqrt, pivots)

    def point(index: Array) -> tuple[Params, Array]:
        ray, place = jnp.divmod(index, len(_DISTANCES))
        distance = jnp.asarray(_DISTANCES)[place] * jnp.where(ray < size, 1, -1)
        axis = vector.marking(ray % size, size) & ~chart.frozen
        step = curvature.backward(vector.where(axis, errors * distance, 0.0))
        return chart.params(vector.where(chart.frozen, 0.0, step)), axis.any()

    def height(index: Array) -> Array:
        params, moves = point(index)
        return lax.cond(anywhere(moves), lambda: objective(params), lambda: jnp.array(jnp.nan))

    heights = lax.map(height, jnp.arange(2 * size * len(_DISTANCES))).reshape(2 * size, -1)
    has_risen = jnp.diff(heights, prepend=jnp.inf) > 1e-9
    is_far = np.broadcast_to(_DISTANCES > _NEAREST_TRIED, heights.shape)

    def best(is_eligible: Array) -> Params:
        eligible = jnp.where(is_eligible & jnp.isfinite(heights), heights, -jnp.inf)
        return unless_absent(eligible.max() > -jnp.inf, point(jnp.argmax(eligible))[0])

    return [best(has_risen), best(jnp.asarray(is_far))]
