"""Where a posterior's mass lies, and whether it has finite mass at all."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.numerical.axis import Axis, log_slope
from estimax.inference.numerical.peak_list import Peak, Peaks
from estimax.inference.numerical.peak_search import find_peaks, most_peaks
from estimax.inference.numerical.table import PANELS
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import over_points
from estimax.inference.priors import Term
from estimax.numerics.elementary import log
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.units import norm, unit_of

_PANELS_PER_PEAK = 10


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
    peaks: Peaks

    @property
    def peak(self) -> Peak:
        return self.peaks.highest

    @property
    def panels(self) -> int:
        """The size of a marginal's table."""
        peaks = most_peaks(self.objective)
        return PANELS if peaks is None else _PANELS_PER_PEAK * max(peaks, 16)

    @staticmethod
    def of(objective: Objective, peaks: Peaks | None = None) -> "Target":
        assert objective.prior is not None
        volume = _Volume(tuple(objective.free), tuple(objective.free.values()))
        terms = (*(term.on_parameters() for term in objective.prior.terms), volume)
        adjusted = replace(objective, prior=replace(objective.prior, terms=terms))
        return Target(adjusted, peaks or find_peaks(adjusted, objective))

    def log_density(self, free: Params) -> Array:
        """Overflow, which happens only far from the mass, counts as no density."""
        value = self.objective(free | self.objective.fixed)
        return jnp.where(value < jnp.inf, value, -jnp.inf)

    def over(self, function: Callable[[Any], Any], points: Any, cost: int = 1) -> Any:
        """See `over_points`."""
        return over_points(self.objective, function, points, cost)

    def far_height(self) -> Array:
        """The log density far out on a line through the peak along which it does not decay, as
        with an improper posterior. It is −inf if there is no such line."""
        free, anchor = self.objective.free, self.peak.params
        lines = []
        for name, support in free.items():
            width = jnp.where(self.peak.is_verified, unit_of(norm([self.peak.spread[name]])), 1)
            axis, unit = Axis.of(support, anchor[name]), jnp.abs(anchor[name]) + width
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
