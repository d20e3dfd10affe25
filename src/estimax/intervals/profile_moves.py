"""Where a profile search goes next, once it is near the ridge."""

import enum
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.inference.newton import Foothold, Terrain
from estimax.intervals.ridge import Ridge
from estimax.numerics import vector
from estimax.numerics.elementary import log
from estimax.numerics.vector import Vector

_FLAT = 1e-6
"""The curvature on a log scale below which a coordinate has all but reached its limit."""


class Outcome(enum.IntEnum):
    SEARCHING = 0
    FOUND = 1
    ENDLESS = 2
    """The likelihood never falls far enough."""
    LOST = 3


class Goal(NamedTuple):
    sign: Array
    """−1 for the lower limit and 1 for the upper. Distances times this are positive outward."""
    loss: Array
    """The negative of the objective at the limit."""
    step_tolerance: Array | float
    """The last step, in standard errors, which is taken unchecked. Its error is the cube."""
    gain_tolerance: Array | float
    """What the other coordinates may have left to gain."""
    is_rival: Array | bool = False
    """Whether the search starts at a limit already found, and ends unless it fits better there."""


class Bracket(NamedTuple):
    inner: Array
    outer: Array
    has_been_inside: Array
    stride: Array
    """The longest move to try next."""


class Parabola(NamedTuple):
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


class Move(NamedTuple):
    is_due: Array
    """False while the other coordinates should climb further first."""
    position: Vector
    bracket: Bracket
    outcome: Array


def next_move(
    here: Foothold,
    parabola: Parabola,
    bracket: Bracket,
    ridge: Ridge,
    goal: Goal,
    terrain: Terrain,
    leeway: Array,
) -> Move:
    """`leeway` is how far below the ridge a move may start, in addition to a share of the gap."""
    at, gap, gain = goal.sign * ridge.along(here.position), parabola.gap, here.decrement
    is_concave, is_inside = here.curvature.health.min() > -1e-6, here.loss < goal.loss
    is_sure = is_concave & (gain < 0.1 * jnp.abs(gap))
    is_sure, crossing = lax.optimization_barrier((is_sure, parabola.crossing))

    # A search that starts from a stand-in for an edge can begin short of the interval.
    is_short = (gap < 0) & (parabola.slope <= 0) & ~bracket.has_been_inside
    inner = jnp.where(is_inside | (is_sure & ((gap > 0) | is_short)), at, bracket.inner)
    outer = jnp.where(is_sure & (gap < 0) & ~is_short, at, bracket.outer)
    # An outer end may have been judged from a lower ridge.
    outer = jnp.where((gap > 0) & (outer - at < 1e-6 * ridge.unit), jnp.inf, outer)
    length = jnp.clip(jnp.where(is_short, jnp.inf, crossing), -bracket.stride, bracket.stride)
    goes_astray = (at + length < inner) | (at + length > outer)
    length = jnp.where(goes_astray, (jnp.where(length > 0, outer, inner) - at) / 2, length)

    is_close, is_settled = _has_converged(here, parabola, crossing, ridge, goal, terrain)
    is_found = is_close & is_concave & is_settled
    is_endless = is_inside & _is_level(at, parabola, ridge, is_sure)
    is_near = is_concave & (gain < 0.1 * jnp.abs(gap) + leeway)
    outcome = jnp.where(is_endless, Outcome.ENDLESS.value, Outcome.SEARCHING.value)
    outcome = jnp.where(is_found, Outcome.FOUND.value, outcome)
    is_due = is_found | is_endless | (is_near & ~is_close)
    length = jnp.where(is_found, crossing, length)
    if goal.is_rival is not False:
        noise = 1e-6 + 16 * terrain.eps * (jnp.abs(goal.loss) + terrain.n)
        is_no_better = goal.is_rival & ~bracket.has_been_inside & (here.loss > goal.loss - noise)
        is_due = jnp.where(is_no_better, is_concave & (gain < 1e-3) & (gap + gain < noise), is_due)
        outcome = jnp.where(is_no_better, Outcome.LOST.value, outcome)
    is_due, outcome, length = lax.optimization_barrier((is_due, outcome, length))
    shift = _backed_off(here, here.step + parabola.bend * length, terrain)
    stride = jnp.maximum(bracket.stride, 2.5 * jnp.abs(length))
    return Move(
        is_due,
        here.position + vector.where(ridge.axis, goal.sign * length, shift),
        Bracket(inner, outer, bracket.has_been_inside | is_inside, stride),
        outcome,
    )


def _has_converged(
    here: Foothold, parabola: Parabola, crossing: Array, ridge: Ridge, goal: Goal, terrain: Terrain
) -> tuple[Array, Array]:
    """Along the axis, and across it."""
    steepness = jnp.maximum(parabola.slope, jnp.sqrt(jnp.abs(parabola.curvature)))
    noise = 4 * terrain.eps * (jnp.abs(goal.loss) + terrain.n)
    # No parameter can be placed more finely than its own last digit.
    grain = 4e-16 * ridge.along(terrain.magnitude) * steepness
    rounding = (here.curvature.diagonal * terrain.magnitude * terrain.magnitude).sum() * 2e-31
    distance = jnp.abs(crossing) * jnp.maximum(steepness, 1 / ridge.unit)
    # On the way to a limit, Newton's estimate of the gain that is left is only half of it.
    units = vector.where(terrain.is_logarithmic, 1.0, terrain.longest_unit)
    is_drifting = (abs(here.step) > 0.02 * units).any()
    allowed_gain = goal.gain_tolerance * jnp.where(is_drifting, 1e-3, 1)
    return (
        distance < goal.step_tolerance + jnp.minimum(noise + grain, 0.05),
        here.decrement < allowed_gain + jnp.minimum(noise + rounding, 1e-2),
    )


def _is_level(at: Array, parabola: Parabola, ridge: Ridge, is_sure: Array) -> Array:
    """Whether the profile is so flat that no float is far enough out to close the gap."""
    far = jnp.where(ridge.is_logarithmic, 8, 1e4) * ridge.unit
    slope = parabola.slope * jnp.where(ridge.is_logarithmic, 1, at)
    is_flattening = (parabola.curvature <= 0) | (slope <= 0)
    is_level = is_sure & (at > far) & is_flattening & (700 * jnp.abs(slope) < parabola.gap)
    return is_level | (at > jnp.where(ridge.is_logarithmic, 250, 1e30) * ridge.unit)


def _backed_off(here: Foothold, shift: Vector, terrain: Terrain) -> Vector:
    """`shift`, except that a coordinate at its limit backs off to where it shows a slope again."""
    curvature = abs(here.curvature.diagonal)
    depth = vector.minimum(Vector.map(lambda h: log(2 * _FLAT / h), curvature), abs(here.position))
    back = vector.where(here.position > 0, -depth, depth)
    return vector.where(terrain.is_logarithmic & (curvature < _FLAT), back, shift)
