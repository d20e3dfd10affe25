"""Where a posterior's mass lies, and whether it has finite mass at all."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.climb import Solver, climb
from estimax.inference.numerical.axis import Axis, log_slope
from estimax.inference.objective import Objective
from estimax.inference.priors import Term
from estimax.inference.starts import starting_points
from estimax.numerics.derivatives import MOST_NESTED
from estimax.numerics.elementary import log
from estimax.numerics.status import Status
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.vector import select

RIVAL_DEPTH = 25.0
"""How far below the highest peak another may lie and still hold some of the mass."""
_MOST_CLIMB_STEPS = 60
_MOST_TERMS_AT_ONCE = 2**18


class _Volume(Term):
    """The Jacobian that makes a posterior a density on the unconstrained scales."""

    supports: tuple[Support, ...] = eqx.field(static=True)

    def log_density(self, params: Params) -> Array:
        logs = (
            log(params[name]) if support.sums_to_one else log_slope(support, params[name])
            for name, support in zip(self.names, self.supports, strict=True)
        )
        return sum(map(jnp.sum, logs), jnp.zeros(()))


class Target(NamedTuple):
    """The unnormalised posterior on the unconstrained scales, and its highest known peaks."""

    objective: Objective
    peak: "Peak"

    @staticmethod
    def of(objective: Objective, peak: "Peak | None" = None) -> "Target":
        assert objective.prior is not None
        volume = _Volume(tuple(objective.free), tuple(objective.free.values()))
        terms = (*(term.on_parameters() for term in objective.prior.terms), volume)
        adjusted = replace(objective, prior=replace(objective.prior, terms=terms))
        return Target(adjusted, peak or _find_peak(adjusted, objective))

    def log_density(self, free: Params) -> Array:
        """Overflow, which happens only far from the mass, counts as no density."""
        value = self.objective(free | self.objective.fixed)
        return jnp.where(value < jnp.inf, value, -jnp.inf)

    def over(self, function: Callable[[Any], Any], points: Any, cost: int = 1) -> Any:
        """`vmap`, in pieces if need be. `function` makes `cost` passes over the data."""
        size = max(jnp.size(leaf) for leaf in jax.tree.leaves(self.objective.likelihood))
        count, at_once = len(jax.tree.leaves(points)[0]), _MOST_TERMS_AT_ONCE // (size * cost)
        if at_once >= count:
            return jax.vmap(function)(points)
        piece = max(k for k in range(1, max(at_once, 1) + 1) if count % k == 0)
        return lax.map(function, points, batch_size=piece)

    def far_height(self) -> Array:
        """The log density far out on a line through the peak along which it does not decay, as
        with an improper posterior. It is −inf if there is no such line."""
        free, anchor = self.objective.free, self.peak.params
        lines = []
        for name, support in free.items():
            axis, unit = Axis.of(support, anchor[name]), jnp.abs(anchor[name]) + 1
            remote = jnp.stack([axis.reach(side, unit)[0] + 0 * unit for side in (-1, 1)])
            shrink = 1e-10 if support.is_real_line else 0.7
            steps = jnp.stack([shrink * remote, remote], 1)
            # Axes: the element that moves, the side, nearer or farther, the parameter's own.
            steps = jnp.eye(unit.size).reshape(-1, 1, 1, *unit.shape) * steps[None]
            steps = steps.reshape(-1, *unit.shape)
            points = {k: jnp.broadcast_to(x, (len(steps), *x.shape)) for k, x in anchor.items()}
            points[name] = jax.vmap(support.move, (None, 0))(anchor[name], steps)
            # On a linear scale, the density must fall faster than 1 / distance.
            lines.append((points, jnp.full(len(steps), math.log(shrink) * support.is_real_line)))
        points, needed = jax.tree.map(lambda *parts: jnp.concatenate(parts), *lines)
        near, far = self.over(self.log_density, points).reshape(-1, 2).T
        # At a great depth, rounding alone can make the two heights equal.
        is_level = (far - near > needed[::2] - 1e-6) & (far > self.peak.height - 1e9)
        return jnp.where(is_level, far, -jnp.inf).max()


class Peak(NamedTuple):
    params: Params
    """The free ones, strictly inside their supports."""
    spread: Params
    """See `Chart.spread`."""
    height: Array
    status: Array
    rival: Params
    """The next highest peak, or this one if no other is known."""
    rival_height: Array


def _find_peak(adjusted: Objective, objective: Objective) -> Peak:
    free, solver = objective.free, Solver(max_steps=_MOST_CLIMB_STEPS)
    starts = [start.params for start in starting_points(objective, {}, RIVAL_DEPTH)]
    if sum(jnp.size(starts[0][name]) for name in free) > MOST_NESTED:
        adjusted = replace(adjusted, likelihood=adjusted.likelihood.filled())

    def from_start(start: Params) -> Peak:
        summit = climb(adjusted, start, solver)
        inside = jnp.array([s.interior.contains(summit.params[k]).all() for k, s in free.items()])
        value = jnp.where(inside.all() & jnp.isfinite(summit.value), summit.value, -jnp.inf)
        params = select(value > -jnp.inf, summit.params, start)
        spread = jax.tree.map(lambda *blocks: jnp.concatenate(blocks), *summit.spread)
        return Peak(params, spread, value, summit.status, params, value)

    summits = lax.map(from_start, jax.tree.map(lambda *x: jnp.array(x, float), *starts))
    is_verified = summits.status == Status.OK.value
    values = jnp.where(is_verified | ~is_verified.any(), summits.height, -jnp.inf)
    best = jax.tree.map(lambda x: x[jnp.argmax(values)], summits)

    def is_apart(params: Params) -> Array:
        gaps = [(params[k] - best.params[k]) ** 2 > jnp.sum(best.spread[k] ** 2, 0) for k in free]
        return jnp.array([gap.any() for gap in gaps]).any()

    others = jnp.where(jax.vmap(is_apart)(summits.params), summits.height, -jnp.inf)
    second = jax.tree.map(lambda x: x[jnp.argmax(others)], summits.params)
    params, spread, rival = (
        {name: part[name] for name in free}
        for part in (best.params, best.spread, select(others.max() > -jnp.inf, second, best.params))
    )
    return Peak(params, spread, best.height, best.status, rival, others.max())


def hidden_heights(logs: Array, is_wary: bool = True) -> Array:
    """For each inner point of a row of log densities, how high a peak beside it might rise.

    A narrow peak that the points miss still shows as a local maximum, however deep. After a
    steep drop a neighbour may belong to another peak, so one that `is_wary` allows for far more.
    """
    left, middle, right = logs[..., :-2], logs[..., 1:-1], logs[..., 2:]
    drop = middle - jnp.minimum(left, right)
    is_summit = (middle >= left) & (middle > right) & (drop < jnp.inf)
    rise = jnp.where(is_wary & (drop > 30), 100 * drop, drop)
    return jnp.where(is_summit, middle + rise, -jnp.inf)
