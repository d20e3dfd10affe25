"""Following the ridge of a likelihood along one coordinate, to where it has fallen by a set drop.

Each turn takes one value, gradient and Hessian. They give the profile's height, slope and
curvature, and the way the other coordinates bend with it. Near the ridge, the search moves to
where that parabola meets the drop, which triples the correct digits (Venzon and Moolgavkar 1988).
Off the ridge it first climbs back with the solver's own steps. A bracket and a stride that shrinks
after a failure make it safe.
"""

import enum
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.chart import Chart
from estimax.inference.newton import Ending, NewtonState, Terrain, damped_newton, is_moving
from estimax.inference.objective import Objective
from estimax.numerics import vector
from estimax.numerics.derivatives import second_order
from estimax.numerics.linalg import Matrix
from estimax.numerics.trees import replace
from estimax.numerics.vector import Vector, select

_MOST_TURNS, _MOST_CLIMBS = 300, 40
_FLAT = 1e-6
"""The curvature on a log scale below which a coordinate has all but reached its limit."""


class Outcome(enum.IntEnum):
    SEARCHING = 0
    FOUND = 1
    ENDLESS = 2
    """The likelihood never falls far enough."""
    LOST = 3


class Ridge(NamedTuple):
    """Coordinates in which the quantity of interest depends on the one marked by `axis` alone."""

    chart: Chart
    params: Callable[[Vector], Params]
    axis: Vector
    unit: Array
    """A natural length along the axis: 1 on a log scale, else a standard error."""
    is_logarithmic: Array

    def along(self, v: Vector) -> Array:
        return vector.where(self.axis, v, 0.0).sum()


class Goal(NamedTuple):
    sign: Array
    """−1 for the lower limit and 1 for the upper."""
    loss: Array
    """The negative of the objective at the limit."""
    step_tolerance: Array | float
    """The last step, in standard errors, which is taken unchecked. Its error is the cube."""
    gain_tolerance: Array | float
    """What the other coordinates may have left to gain."""


class Finding(NamedTuple):
    position: Vector
    """The limit if it was found, or else as far as the search got."""
    outcome: Array


class Search(NamedTuple):
    """Distances along the axis are signed so that outward is positive."""

    position: Vector
    base: Vector
    """Where the last move along the axis began."""
    base_loss: Array
    climber: NewtonState
    inner: Array
    outer: Array
    has_been_inside: Array
    stride: Array
    climbs: Array
    turns: Array
    outcome: Array


class _Parabola(NamedTuple):
    """The profile loss near one point."""

    gap: Array
    """What it has yet to rise; negative beyond the limit."""
    slope: Array
    curvature: Array
    bend: Vector
    """The change in the other coordinates for a unit move outward."""

    @property
    def crossing(self) -> Array:
        """The move that closes the gap while rising. Infinite if there is none."""
        rise = self.slope + jnp.sqrt(jnp.maximum(self.slope**2 + 2 * self.curvature * self.gap, 0))
        return jnp.where(rise > 0, 2 * self.gap / rise, jnp.where(self.gap < 0, -jnp.inf, jnp.inf))


def follow(
    objective: Objective, ridge: Ridge, goal: Goal, start: Vector, is_wanted: Array
) -> Finding:
    chart = replace(ridge.chart, frozen=ridge.chart.frozen | ridge.axis)
    samples = objective.likelihood.samples
    eps = float(jnp.finfo(samples[0].values.dtype if samples else float).eps)
    terrain = Terrain(chart.is_logarithmic, chart.magnitude, objective.likelihood.n, eps)
    newton = damped_newton(terrain)

    def turn(state: Search) -> Search:
        here = state.position
        loss, gradient, hessian = second_order(lambda x: -objective(ridge.params(x)), here)
        pull, curvature = chart.hold(gradient, hessian)
        step, climber = newton.update(pull, state.climber, here, value=loss, hessian=curvature)
        best = climber.best
        column = _column(hessian, ridge.axis)
        coupling = vector.where(chart.frozen, 0.0, column)
        bend = -best.curvature.solve(coupling)
        parabola = _Parabola(
            goal.loss - loss + best.decrement / 2,
            goal.sign * (ridge.along(gradient) + (coupling * best.step).sum()),
            ridge.along(column) + (coupling * bend).sum(),
            bend * goal.sign,
        )
        climbed = state._replace(
            position=here + step, climber=climber, climbs=state.climbs + 1, turns=state.turns + 1
        )
        fresh = climbed._replace(climber=newton.init(here * 0.0), climbs=0 * state.climbs)
        moved, may_move = _move(fresh, climber, parabola, ridge, goal, terrain)
        may_move &= (best.loss == loss) & jnp.isfinite(parabola.slope + parabola.curvature)

        is_past = objective.likelihood.is_past_every_peak(ridge.params(best.position))
        alone = ridge.params(vector.where(ridge.axis, best.position, 0.0))
        is_endless = objective.likelihood.is_past_every_peak(alone) & (best.loss < goal.loss)
        has_failed = (
            (climber.ending == Ending.STUCK.value) | (state.climbs >= _MOST_CLIMBS) | is_past
        )
        # A landing far above the ridge could climb back to some other one.
        has_failed |= (state.climbs == 0) & (loss > jnp.maximum(state.base_loss, goal.loss) + 30)
        state = select(may_move, moved, climbed)
        state = select(has_failed, _retreat(fresh, here, ridge), state)
        return state._replace(outcome=jnp.where(is_endless, Outcome.ENDLESS.value, state.outcome))

    inf, zero = jnp.array(jnp.inf), jnp.array(0)
    outcome = jnp.where(is_wanted, Outcome.SEARCHING.value, Outcome.LOST.value)
    stride = jnp.where(ridge.is_logarithmic, 2.0, 8 * ridge.unit)
    climber = newton.init(start * 0.0)
    end = lax.while_loop(
        lambda state: (state.outcome == Outcome.SEARCHING.value) & (state.turns < _MOST_TURNS),
        turn,
        Search(start, start, inf, climber, -inf, inf, zero > 0, stride, zero, zero, outcome),
    )
    return Finding(select(end.outcome == Outcome.FOUND.value, end.position, end.base), end.outcome)


def _column(matrix: Matrix, axis: Vector) -> Vector:
    if not axis.is_unrolled:
        return Vector([jnp.sum(jnp.asarray(matrix), 1, where=axis.array[None, :])])
    size = len(axis)
    rows = (Vector([matrix[max(i, j)][min(i, j)] for j in range(size)]) for i in range(size))
    return Vector([vector.where(axis, row, 0.0).sum() for row in rows])


def _move(
    state: Search,
    climber: NewtonState,
    parabola: _Parabola,
    ridge: Ridge,
    goal: Goal,
    terrain: Terrain,
) -> tuple[Search, Array]:
    """The state after a move along the axis or a verdict, and whether it is time for one."""
    best, gap, move = climber.best, parabola.gap, parabola.crossing
    at, gain = goal.sign * ridge.along(best.position), best.decrement
    is_concave = best.curvature.health.min() > -1e-6
    is_inside = best.loss < goal.loss
    is_sure = is_concave & (gain < 0.1 * jnp.abs(gap))

    # A search that starts from a stand-in for an edge can begin short of the interval.
    is_short = (gap < 0) & (parabola.slope <= 0) & ~state.has_been_inside
    inner = jnp.where(is_inside | (is_sure & ((gap > 0) | is_short)), at, state.inner)
    outer = jnp.where(is_sure & (gap < 0) & ~is_short, at, state.outer)
    # An outer end may have been judged from a lower ridge.
    outer = jnp.where((gap > 0) & (outer - at < 0.01 * move), jnp.inf, outer)
    wanted = jnp.clip(jnp.where(is_short, jnp.inf, move), -state.stride, state.stride)
    goes_astray = (at + wanted < inner) | (at + wanted > outer)
    wanted = jnp.where(goes_astray, (jnp.where(wanted > 0, outer, inner) - at) / 2, wanted)

    steepness = jnp.maximum(parabola.slope, jnp.sqrt(jnp.abs(parabola.curvature)))
    noise = 4 * terrain.eps * (jnp.abs(goal.loss) + terrain.n)
    # No parameter can be placed more finely than its own last digit.
    grain = 4e-16 * ridge.along(terrain.magnitude) * steepness
    is_close = jnp.abs(move) * jnp.maximum(steepness, 1 / ridge.unit) < (
        goal.step_tolerance + jnp.minimum(noise + grain, 0.05)
    )
    rounding = (best.curvature.diagonal * terrain.magnitude * terrain.magnitude).sum() * 2e-31
    # On the way to a limit, Newton's estimate of the gain that is left is only half of it.
    tolerance = goal.gain_tolerance * jnp.where(is_moving(best, climber.unit).any(), 1e-3, 1)
    is_found = is_close & is_concave & (gain < tolerance + jnp.minimum(noise + rounding, 1e-2))
    is_near = is_concave & (gain < 0.1 * jnp.abs(gap) + jnp.exp(-0.7 * state.turns))
    is_endless = is_inside & _is_level(at, parabola, ridge, is_sure)

    wanted = jnp.where(is_found, move, wanted)
    shift = _carried_along(best.position, best.step + parabola.bend * wanted, climber, terrain)
    outcome = jnp.where(is_endless, Outcome.ENDLESS.value, Outcome.SEARCHING.value)
    moved = state._replace(
        position=best.position + vector.where(ridge.axis, goal.sign * wanted, shift),
        base=best.position,
        base_loss=best.loss,
        inner=inner,
        outer=outer,
        has_been_inside=state.has_been_inside | is_inside,
        stride=jnp.maximum(state.stride, 2.5 * jnp.abs(wanted)),
        outcome=jnp.where(is_found, Outcome.FOUND.value, outcome),
    )
    return moved, is_found | is_endless | (is_near & ~is_close)


def _is_level(at: Array, parabola: _Parabola, ridge: Ridge, is_sure: Array) -> Array:
    """Whether the profile is so flat that no float is far enough out to close the gap."""
    far = jnp.where(ridge.is_logarithmic, 8, 1e4) * ridge.unit
    slope = parabola.slope * jnp.where(ridge.is_logarithmic, 1, at)
    is_flattening = (parabola.curvature <= 0) | (slope <= 0)
    is_level = is_sure & (at > far) & is_flattening & (700 * jnp.abs(slope) < parabola.gap)
    return is_level | (at > jnp.where(ridge.is_logarithmic, 250, 1e30) * ridge.unit)


def _carried_along(
    position: Vector, shift: Vector, climber: NewtonState, terrain: Terrain
) -> Vector:
    """`shift`, except that a coordinate at its limit backs off to where it shows a slope again."""
    curvature = abs(climber.best.curvature.diagonal)
    depth = vector.minimum(Vector.map(lambda h: jnp.log(2 * _FLAT / h), curvature), abs(position))
    back = vector.where(position > 0, -depth, depth)
    return vector.where(terrain.is_logarithmic & (curvature < _FLAT), back, shift)


def _retreat(state: Search, here: Vector, ridge: Ridge) -> Search:
    """Try a shorter move from `base`."""
    shorter = (here - state.base) * 0.4
    stride = jnp.abs(ridge.along(shorter))
    outcome = jnp.where(stride > 1e-7 * ridge.unit, Outcome.SEARCHING.value, Outcome.LOST.value)
    return state._replace(position=state.base + shorter, stride=stride, outcome=outcome)
