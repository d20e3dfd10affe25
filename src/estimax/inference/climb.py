"""One climb from one start, and the status of where it ends."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.ascent import approach, ascend
from estimax.inference.chart import Chart, axis_blocks
from estimax.inference.newton import Ending, NewtonState, Terrain, damped_newton, is_moving
from estimax.inference.objective import Objective
from estimax.numerics import vector
from estimax.numerics.derivatives import second_order
from estimax.numerics.linalg import factorize
from estimax.numerics.status import Status
from estimax.numerics.vector import Vector, select

_NEWTON_STEPS, _FIRST_ORDER_STEPS = 200, 20_000
_GONE, _FAR = 70, 15
"""On a log scale: the distance at which a climb stops, and at which a stalled one has escaped."""
_KINK_WIDTHS = [10.0**-power for power in range(11)]


@dataclasses.dataclass(frozen=True)
class Solver:
    """With no `optimizer`, closed forms are used where they exist, and Newton steps elsewhere."""

    optimizer: optax.GradientTransformation | None = None
    max_steps: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.optimizer, optax.GradientTransformation | None):
            raise TypeError("optimizer must be an optax optimizer, such as optax.adam(0.1).")
        if self.max_steps is not None and (self.max_steps < 1 or self.max_steps % 1):
            raise ValueError(f"max_steps must be a positive whole number, not {self.max_steps!r}.")


class Summit(NamedTuple):
    params: Params
    """With limits such as 0 and inf in place."""
    spread: list[Params]
    """See `Chart.spread`."""
    value: Array
    """Of the objective."""
    loglik: Array
    status: Array

    @staticmethod
    def blank(objective: Objective, params: Params) -> "Summit":
        """A placeholder at `params`, for a loop to start with."""
        size = sum(jnp.size(params[name]) for name in objective.free)
        spread = [
            {name: jnp.zeros((len(block), *jnp.shape(value))) for name, value in params.items()}
            for block in axis_blocks(size)
        ]
        return Summit(
            params, spread, jnp.zeros(()), jnp.zeros(()), jnp.array(Status.NOT_CONVERGED.value)
        )


def climb(
    objective: Objective, start: Params, solver: Solver, floor: Array | float = -jnp.inf
) -> Summit:
    """Ascend from `start`, unless it is NaN or the objective there is below `floor`."""
    if not objective.has_kink:
        return _climb_smooth(objective, start, solver, floor)

    def sharpen(summit: Summit, width: Array) -> tuple[Summit, None]:
        sharper = _climb_smooth(objective.rounded(width), summit.params, solver, -jnp.inf)
        # The narrowest widths can be below the last digit of a large location.
        return select((sharper.status > Status.BOUNDARY) & (width < 1e-6), summit, sharper), None

    summit, _ = lax.scan(sharpen, Summit.blank(objective, start), jnp.array(_KINK_WIDTHS))
    chart = Chart.about(objective, summit.params)

    def expected_loss(position: Vector) -> Array:
        params = chart.params(position)
        return -objective(params) - objective.likelihood.kink_curvature(params, summit.params)

    loss, gradient, hessian = second_order(expected_loss, chart.origin)
    spread = chart.spread(chart.origin, factorize(chart.hold(gradient, hessian)[1]))
    loglik = jnp.where(summit.loglik < jnp.inf, -loss - objective.log_prior(chart.anchor), jnp.inf)
    return summit._replace(spread=spread, value=-loss, loglik=loglik)


def _climb_smooth(
    objective: Objective, start: Params, solver: Solver, floor: Array | float
) -> Summit:
    chart = Chart.about(objective, start)
    is_wanted = ~Vector.map(jnp.isnan, chart.vector(dict(start))).any() & objective.likelihood.valid
    is_wanted &= objective.is_identified
    position, is_near, max_steps = chart.origin, jnp.array(True), solver.max_steps
    if solver.optimizer is not None:
        position, is_near = _approach(objective, chart, solver.optimizer, is_wanted, max_steps)
        max_steps = None

    def measure(position: Vector) -> tuple[Vector, dict[str, Any]]:
        loss, gradient, hessian = chart.loss_derivatives(objective, position)
        gradient, hessian = chart.hold(gradient, hessian)
        return gradient, {"value": loss, "hessian": hessian}

    def is_running(state: NewtonState) -> Array:
        best = state.best
        is_hopeless = _has_gone(best.position, chart, _GONE).any() | (-best.loss < floor)
        is_hopeless |= objective.likelihood.is_past_every_peak(chart.params(best.position))
        is_hopeless &= jnp.isfinite(best.loss)
        return is_wanted & is_near & (state.ending == Ending.RUNNING.value) & ~is_hopeless

    eps = objective.likelihood.eps
    n, longest_unit = objective.likelihood.n, objective.likelihood.longest_unit
    newton = damped_newton(Terrain(chart.is_logarithmic, chart.magnitude, n, eps, longest_unit))
    state = ascend(newton, measure, position, is_running, max_steps or _NEWTON_STEPS)
    summit = _summit(objective, chart, start, state)
    return summit._replace(status=jnp.where(is_wanted, summit.status, Status.NO_ESTIMATE.value))


def _approach(
    objective: Objective,
    chart: Chart,
    optimizer: optax.GradientTransformation,
    is_wanted: Array,
    max_steps: int | None,
) -> tuple[Vector, Array]:
    """Let the user's optimizer do the climbing, in coordinates that suit any learning rate."""
    first_loss, gradient, hessian = chart.loss_derivatives(objective, chart.origin)
    curvature = factorize(chart.hold(gradient, hessian)[1])
    pivots = vector.where(
        chart.is_logarithmic, vector.maximum(curvature.pivots, 1.0), curvature.pivots
    )

    def position(whitened: Array) -> Vector:
        step = curvature.backward(Vector.of(whitened) / Vector.map(jnp.sqrt, pivots))
        return vector.where(chart.frozen, 0.0, step)

    def loss(whitened: Array) -> Array:
        return -objective(chart.params(position(whitened))) - first_loss

    found, is_near = approach(
        optimizer, loss, len(pivots), is_wanted, max_steps or _FIRST_ORDER_STEPS
    )
    # It may have run far down a slope. Newton steps then judge whether that slope has an end.
    end = position(found)
    has_left = _has_gone(end, chart, _FAR)
    return vector.where(has_left, end / abs(end) * _FAR, end), is_near | has_left.any()


def _has_gone(position: Vector, chart: Chart, distance: float) -> Vector:
    return chart.is_logarithmic & (abs(position) > distance)


def _summit(objective: Objective, chart: Chart, start: Params, state: NewtonState) -> Summit:
    best, ending = state.best, state.ending
    at_peak, on_plateau = ending == Ending.PEAK.value, ending == Ending.PLATEAU.value
    gave_up = (ending == Ending.RUNNING.value) | (ending == Ending.STUCK.value)

    # The direction in which the maximum lies, if it is at a limit and not at this point.
    drifting = is_moving(best, state.unit) & on_plateau
    escaping = _has_gone(best.position, chart, _FAR) & gave_up
    heading = vector.where(drifting, best.step, vector.where(escaping, best.position, 0.0))
    has_escaped = escaping.any()
    is_unbounded = has_escaped & ~(best.decrement < 1e-4)

    position = best.position + vector.where(at_peak | on_plateau, best.step, 0.0)
    inside, heading = lax.optimization_barrier((chart.params(position), heading))
    ahead = chart.params(position + heading / jnp.maximum(abs(heading).max(), 1e-300))
    is_adrift = (is_moving(best, state.unit) & ~chart.is_logarithmic).any()
    params, is_allowed = dict(inside), ~(is_adrift & (on_plateau | (has_escaped & ~is_unbounded)))
    for name, support in chart.supports.items():
        # A start on an edge stays there, and must not be taken for the point just inside.
        limit = jnp.where(
            support.at_edge(start[name]), start[name], support.limit(inside[name], ahead[name])
        )
        params[name] = limit / limit.sum() if support.sums_to_one else limit
        is_allowed &= support.contains(params[name]) & ~(is_unbounded & jnp.isinf(limit).any())

    params = lax.optimization_barrier(params)
    on_edge = chart.vector(
        {name: s.at_edge(params[name]) for name, s in chart.supports.items()}
    ).any()
    found = jnp.where(on_edge, Status.BOUNDARY.value, Status.OK.value)
    is_missing = (ending == Ending.RIDGE.value) | ~is_allowed
    is_missing |= objective.likelihood.is_past_every_peak(inside)
    # With a scale held at zero, the best location can lie within the last digit of the start.
    is_pinned = (chart.frozen | (abs(best.step) < chart.magnitude * 1e-17)).all()
    is_pinned &= jnp.isfinite(best.loss)
    is_verified = at_peak | ((on_plateau | has_escaped | is_pinned) & on_edge)
    status = jnp.where(is_verified, found, Status.NOT_CONVERGED.value)
    status = jnp.where(is_missing, Status.NO_ESTIMATE.value, status)

    value = -best.loss + jnp.where(at_peak, best.decrement / 2, 0)
    log_prior = objective.log_prior(inside)
    is_priors_rise = objective.log_prior(ahead) > log_prior + 1e-6
    loglik = jnp.where(is_unbounded & ~jnp.asarray(is_priors_rise), jnp.inf, value - log_prior)
    return Summit(params, chart.spread(position, best.curvature), value, loglik, status)
