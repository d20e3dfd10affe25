"""Following the ridge of a likelihood to where it has fallen by a set amount.

Each turn takes one value, gradient and Hessian. They give the profile's height, slope and
curvature, and the way the other coordinates bend with it. Near the ridge, the search moves to
where that parabola meets the goal, which triples the correct digits (Venzon and Moolgavkar 1988).
Off the ridge it first climbs back with the solver's own steps. A bracket, and a stride that
shrinks after a failure, make it safe.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.newton import Ending, NewtonState, Terrain, damped_newton
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted
from estimax.intervals.influence import inner_params
from estimax.intervals.profile_moves import Bracket, Goal, Outcome, Parabola, next_move
from estimax.intervals.ridge import Ridge
from estimax.numerics import vector
from estimax.numerics.derivatives import MOST_NESTED
from estimax.numerics.lanes import loop_while
from estimax.numerics.linalg import multiply
from estimax.numerics.trees import replace
from estimax.numerics.vector import Vector, select

_MOST_TURNS, _MOST_CLIMBS = 300, 40
_KINK_WIDTHS = [10.0**-power for power in range(1, 10)]


class Finding(NamedTuple):
    position: Vector
    """The limit if it was found, or else the furthest point within it that the search saw."""
    outcome: Array


class _Search(NamedTuple):
    finding: Finding
    furthest: Vector
    """Of the points within the limit."""
    base: Vector
    """Where the last move along the axis began."""
    base_loss: Array
    bracket: Bracket
    climber: NewtonState
    climbs: Array
    """The turns since the last move."""


def search_ridge(
    fitted: Fitted,
    ridge: Ridge,
    sign: Array,
    z: Array,
    is_wanted: Array,
    is_rival: Array | bool = False,
) -> Finding:
    """The point, below the estimate or above it by `sign`, where z²/2 has been lost."""
    objective, peak = fitted.objective, inner_params(fitted)
    is_wanted &= fitted.estimate.is_valid
    if len(ridge.axis) > MOST_NESTED:
        objective = replace(objective, likelihood=objective.likelihood.filled())
    loss = z * z / 2 - fitted.estimate.loglik - objective.log_prior(peak)
    tolerance = 1e-3 if objective.likelihood.samples else 1e-4
    goal = Goal(sign, loss, tolerance, tolerance**2, is_rival)
    if objective.has_kink:
        if ridge.warp or objective.prior or not objective.likelihood.closed_form(objective.fixed):
            return _sharpening(objective, ridge, goal, z * z / 2, peak, is_wanted)
        # The median is the best location at every scale, so no climb has to cross a kink.
        chart = replace(ridge.chart, frozen=~ridge.chart.is_logarithmic & ~ridge.axis)
        ridge, goal = ridge._replace(chart=chart), goal._replace(step_tolerance=1e-7)
    return _follow(objective, ridge, goal, ridge.chart.origin, is_wanted)


def _sharpening(
    objective: Objective, ridge: Ridge, goal: Goal, drop: Array, peak: Params, is_wanted: Array
) -> Finding:
    """A kink is rounded off and sharpened in stages, as in a fit."""

    def sharpen(last: Finding, width: Array) -> tuple[Finding, None]:
        rounded = objective.rounded(width)
        goes_on = last.outcome == Outcome.FOUND.value
        stage = Goal(goal.sign, drop - rounded(peak), width, 1e-3 * width, goal.is_rival & ~goes_on)
        start = select(goes_on, last.position, ridge.chart.origin)
        sharper = _follow(rounded, ridge, stage, start, is_wanted)
        # The narrowest widths can be below the last digit of a large location.
        return select((sharper.outcome != last.outcome) & (width < 1e-7), last, sharper), None

    return lax.scan(sharpen, _nothing(ridge), jnp.array(_KINK_WIDTHS))[0]


def _nothing(ridge: Ridge) -> Finding:
    return Finding(ridge.chart.origin, jnp.array(Outcome.LOST.value))


def _follow(
    objective: Objective, ridge: Ridge, goal: Goal, start: Vector, is_wanted: Array
) -> Finding:
    chart = replace(ridge.chart, frozen=ridge.chart.frozen | ridge.axis)
    likelihood = objective.likelihood
    terrain = Terrain(
        chart.is_logarithmic, chart.magnitude, likelihood.n, likelihood.eps, likelihood.longest_unit
    )
    terrain = terrain._replace(magnitude=lax.optimization_barrier(terrain.magnitude))
    newton: Any = damped_newton(terrain)
    fresh = newton.init(chart.origin)

    def turn(state: _Search, count: Array) -> _Search:
        here = state.finding.position
        loss, gradient, hessian = lax.optimization_barrier(ridge.loss_derivatives(objective, here))
        pull, curvature = chart.hold(gradient, hessian)
        step, climber = newton.update(pull, state.climber, here, value=loss, hessian=curvature)
        step, climber = lax.optimization_barrier((step, climber))
        best, column = climber.best, multiply(hessian, vector.where(ridge.axis, 1.0, 0.0))
        coupling = vector.where(chart.frozen, 0.0, column)
        bend = -best.curvature.solve(coupling)
        parabola = lax.optimization_barrier(
            Parabola(
                goal.loss - loss + best.decrement / 2,
                goal.sign * (ridge.along(gradient) + (coupling * best.step).sum()),
                ridge.along(column) + (coupling * bend).sum(),
                bend * goal.sign,
            )
        )
        move = next_move(best, parabola, state.bracket, ridge, goal, terrain, jnp.exp(-0.7 * count))
        moves = (
            move.is_due & (best.loss == loss) & jnp.isfinite(parabola.slope + parabola.curvature)
        )

        fails = (climber.ending == Ending.STUCK.value) | (state.climbs >= _MOST_CLIMBS)
        fails |= likelihood.is_past_every_peak(ridge.params(best.position))
        # A landing far below the ridge could climb back to some other one.
        fails |= (state.climbs == 0) & (loss > jnp.maximum(state.base_loss, goal.loss) + 30)
        moves, fails = lax.optimization_barrier((moves & ~fails, fails))

        shorter = (here - state.base) * 0.4
        stride = jnp.abs(ridge.along(shorter))
        outcome = jnp.where(moves, move.outcome, Outcome.SEARCHING.value)
        outcome = jnp.where(fails & ~(stride > 1e-4 * ridge.unit), Outcome.LOST.value, outcome)
        alone = ridge.params(vector.where(ridge.axis, best.position, 0.0))
        is_unbounded = likelihood.is_past_every_peak(alone) & (best.loss < goal.loss)
        outcome = jnp.where(is_unbounded, Outcome.ENDLESS.value, outcome)
        position = select(moves, move.position, select(fails, state.base + shorter, here + step))
        bracket = state.bracket._replace(stride=jnp.where(fails, stride, state.bracket.stride))
        is_further = (loss < goal.loss) & ~(goal.sign * ridge.along(here - state.furthest) < 0)
        return _Search(
            select(is_searching(state), Finding(position, outcome), state.finding),
            select(is_searching(state) & is_further, here, state.furthest),
            *select(moves, (here, loss, move.bracket), (state.base, state.base_loss, bracket)),
            *select(moves | fails, (fresh, 0), (climber, state.climbs + 1)),
        )

    def is_searching(state: _Search) -> Array:
        return state.finding.outcome == Outcome.SEARCHING.value

    inf, zero = jnp.array(jnp.inf), jnp.array(0)
    outcome = jnp.where(is_wanted, Outcome.SEARCHING.value, Outcome.LOST.value)
    bracket = Bracket(-inf, inf, zero > 0, jnp.where(ridge.is_logarithmic, 2.0, 8 * ridge.unit))
    first = _Search(Finding(start, outcome), start, start, inf, bracket, fresh, zero)
    end = loop_while(is_searching, turn, first, _MOST_TURNS)
    position, outcome = end.finding
    position = select(outcome == Outcome.FOUND.value, position, end.furthest)
    return Finding(position, jnp.where(is_searching(end), Outcome.LOST.value, outcome))
