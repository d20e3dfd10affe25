"""Damped Newton steps as an optax transformation, which also judges what it has found.

Progress is measured by the Newton decrement gᵀH⁻¹g: the squared distance to the peak in standard
errors, which does not depend on the units of data or parameters.
"""

import enum
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array, lax

from estimax.numerics import vector
from estimax.numerics.linalg import SINGULAR, Factor, Matrix, factorize
from estimax.numerics.vector import Vector, select

_LONGEST_LOG_STEP = 8.0


class Ending(enum.IntEnum):
    RUNNING = 0
    PEAK = 1
    """The gradient vanishes and the curvature is negative in every direction."""
    PLATEAU = 2
    """Nothing is left to gain, yet the steps do not shrink: the maximum is at a limit."""
    RIDGE = 3
    """The gradient vanishes, and so does the curvature in some direction."""
    STUCK = 4


class Terrain(NamedTuple):
    """What the steps need to know about the coordinates."""

    is_logarithmic: Vector
    magnitude: Vector
    n: Array
    eps: float
    """The machine precision of the passes over the data."""
    longest_unit: float = jnp.inf


class Foothold(NamedTuple):
    """The best point so far, and the quadratic that fits the loss there."""

    position: Vector
    loss: Array
    decrement: Array
    step: Vector
    """The full Newton step."""
    curvature: Factor


class NewtonState(NamedTuple):
    best: Foothold
    trial: Vector
    """The step from `best` that is being tried."""
    unit: Vector
    """A natural length for each coordinate: 1 on a log scale, else the first standard error."""
    radius: Array
    ending: Array


def damped_newton(terrain: Terrain) -> optax.GradientTransformationExtraArgs:
    """Gradient steps preconditioned by the curvature. `update` needs `value` and `hessian`.

    A step is kept within a trust radius and shortened until the loss falls. Each update costs one
    evaluation, whether it tries a new step or a shorter one.
    """

    def init(position: Any) -> NewtonState:
        size, inf = len(position), jnp.array(jnp.inf)
        best = Foothold(position, inf, inf, position, factorize(jnp.eye(size)))
        return NewtonState(
            best, position, position + 1.0, jnp.array(2.0), jnp.array(Ending.RUNNING.value)
        )

    def update(
        gradient: Any, state: Any, params: Any = None, *, value: Array, hessian: Matrix, **_: Any
    ) -> tuple[Vector, NewtonState]:
        # XLA makes a loop for each output, and would repeat in each what these barriers share.
        value, gradient, hessian = lax.optimization_barrier((value, gradient, hessian))
        curvature = factorize(hessian)
        pull = curvature.forward(-gradient)
        plain = pull / curvature.pivots
        here = Foothold(params, value, (pull * plain).sum(), curvature.backward(plain), curvature)
        here, plain = lax.optimization_barrier((here, plain))

        is_first = jnp.isinf(state.best.loss)
        unit = select(is_first, _units(curvature, terrain), state.unit)
        reach = vector.where(
            terrain.is_logarithmic, 1.0, unit * jnp.sqrt(jnp.maximum(terrain.n, 1))
        )
        tried = (abs(state.trial) / reach).max()

        radius = jnp.maximum(state.radius, 4 * tried)
        onward = _next_step(here, plain, state, reach * radius, terrain)
        advanced = NewtonState(here, onward, unit, radius, _judge(here, state.best, unit, terrain))

        is_stuck = is_first | ((abs(state.trial) / unit).max() < 1e-14)
        ending = jnp.where(is_stuck, Ending.STUCK.value, Ending.RUNNING.value)
        retreated = NewtonState(state.best, state.trial * 0.25, unit, 0.25 * tried, ending)

        is_better = lax.optimization_barrier(_is_better(here, state.best, terrain))
        state = select(is_better, advanced, retreated)
        return state.best.position + state.trial - params, state

    return optax.GradientTransformationExtraArgs(init, update)  # pyright: ignore[reportArgumentType]


def _units(curvature: Factor, terrain: Terrain) -> Vector:
    diagonal = abs(curvature.diagonal)
    stderr = Vector.map(lambda h: jnp.where(h > 0, jnp.sqrt(1 / h), 1), diagonal)
    return vector.where(terrain.is_logarithmic, 1.0, vector.minimum(stderr, terrain.longest_unit))


def _is_better(here: Foothold, best: Foothold, terrain: Terrain) -> Array:
    is_sound = jnp.isfinite(here.loss + here.curvature.pivots.sum()) & ~jnp.isnan(here.decrement)
    noise = 16 * terrain.eps * (jnp.abs(here.loss) + terrain.n)
    # Near a peak, the gradient still shows progress that rounding hides in the loss.
    is_closing_in = (
        (here.curvature.health.min() > SINGULAR)
        & (here.decrement < best.decrement)
        & (jnp.maximum(best.decrement, here.loss - best.loss) < 1e-4)
    )
    return is_sound & ((here.loss <= best.loss + noise) | is_closing_in)


def _next_step(
    here: Foothold, step: Vector, state: NewtonState, limit: Vector, terrain: Terrain
) -> Vector:
    limit = vector.where(terrain.is_logarithmic, vector.minimum(limit, _LONGEST_LOG_STEP), limit)
    curvature = here.curvature
    # At a saddle the gradient may vanish; the way out is along the negative curvature.
    kick = vector.maximum(abs(step), 0.05 * limit)
    step = vector.where(curvature.health < -1e-6, vector.where(step < 0, -kick, kick), step)
    # Clipping before the back-substitution lets other coordinates converge beside a flat one.
    step = curvature.backward(vector.minimum(vector.maximum(step, -limit), limit))
    # Along an exponential slope every Newton step has one length, so double the stride.
    repeats = abs(here.step - state.best.step) < 0.2 * abs(here.step)
    strides = (
        repeats & terrain.is_logarithmic & (abs(step) > 0.2) & (abs(step) < 2 * abs(state.trial))
    )
    # A coordinate with nothing left to gain waits for the others.
    strides &= curvature.pivots > 1e-12
    step = vector.where(strides & (step * state.trial > 0), 2 * state.trial, step)
    step = lax.optimization_barrier(step)
    return step / jnp.maximum((abs(step) / limit).max(), 1)


def is_moving(foothold: Foothold, unit: Vector) -> Vector:
    return ~(abs(foothold.step) < 0.02 * unit)


def _judge(here: Foothold, before: Foothold, unit: Vector, terrain: Terrain) -> Array:
    eps, decrement, health = terrain.eps, here.decrement, here.curvature.health.min()
    moving = is_moving(here, unit)
    # No parameter can come closer to the peak than its own last digit.
    rounding = (here.curvature.diagonal * terrain.magnitude * terrain.magnitude).sum() * 4 * eps**2
    at_noise_floor = (decrement < eps**0.5) & (decrement > 0.5 * before.decrement)
    # On a flat peak, a step of no statistical weight can still change the curvature.
    is_short = ~(terrain.is_logarithmic & (abs(here.step) > 0.002)).any()
    is_close = is_short & (decrement <= 5 * eps + jnp.minimum(rounding, 1e-2)) | at_noise_floor
    # Beside a curved ridge, the Hessian is as far from singular as the point is from the ridge.
    is_clear = decrement <= 1e-4 * health**2 + jnp.minimum(rounding, 1e-2)
    is_peak = ~moving.any() & is_close & is_clear

    is_level = decrement < eps**0.64
    keeps_pace = (moving & (abs(here.step) > 0.4 * abs(before.step))).any()
    # Rounding in the gradient would end a long enough slope in a false peak.
    is_faint = decrement < jnp.minimum(100 * jnp.sqrt(rounding), 1e-6)
    is_plateau = (is_level | is_faint) & keeps_pace & jnp.isfinite(before.loss)

    regular = jnp.where(is_peak, Ending.PEAK.value, jnp.where(is_plateau, Ending.PLATEAU.value, 0))
    singular = jnp.where(is_level & (health > -1e-6), Ending.RIDGE.value, Ending.RUNNING.value)
    return jnp.where(health > SINGULAR, regular, singular)
