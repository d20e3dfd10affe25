"""A marginal by adaptive quadrature, with a second adaptive quadrature inside it if need be."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.inference.numerical.axis import log_stretch_slope, stretch, unstretch
from estimax.inference.numerical.panels import Heights, Panels, integrate, log_sum
from estimax.inference.numerical.table import PANELS, WEIGHTS, Marginal, panel_nodes
from estimax.inference.numerical.view import Features, Scale, View
from estimax.numerics.units import unit_of

_OUTER_TOLERANCE, _INNER_TOLERANCE = 3e-5, 1e-5
_LADDER = 4.0 ** np.arange(-28, 20)
_DIVERGENT_SHARE = 1e-3
_FLANK, _MOST_INNER_RIVALS = 7.0, 12
"""The half width of a feature's first panel, in its own units."""


class Ruler(NamedTuple):
    """A view whose units are measured from the density itself, which may have no curvature."""

    view: View
    scales: list[Scale]
    features: list[Features]

    @staticmethod
    def of(view: View) -> "Ruler":
        scales, peak = view.scales(), view.target.peak
        # A step of one unit along each coordinate, in both directions.
        directions = jnp.eye(view.dimension).at[0, 1:].set(scales[-1].shear)
        directions *= jnp.array([scale.unit for scale in scales])[:, None]
        steps = np.array([-_LADDER, _LADDER])[None, :, :, None] * directions[:, None, None]
        logs = view.target.over(lambda x: view.log_density(*x), steps.reshape(-1, view.dimension))
        is_near = logs.reshape(steps.shape[:-1]) > peak.height - 1.5
        rungs = jnp.argmin(is_near.at[..., -1].set(False), -1).max(-1)
        factors = jnp.where(peak.height > -jnp.inf, jnp.asarray(_LADDER)[rungs] / 4, 1)
        units = [
            jnp.minimum(s.unit * k, s.remote[1] / 30) for s, k in zip(scales, factors, strict=True)
        ]
        scales = [s._replace(unit=u) for s, u in zip(scales, units, strict=True)]
        return Ruler(view, scales, view.features())

    def inner_position(self, outer: Array, t: Array) -> Array:
        return self._inner_centre(outer) + self.scales[1].unit * stretch(t)

    def conditional(self, outer: Array, floor: Array) -> Panels:
        """The integral over the inner coordinate at one outer position."""
        scale = self.scales[1]

        def integrand(t: Array) -> Heights:
            inner = self.inner_position(outer, t)
            logs = self.view.target.over(lambda x: self.view.log_density(outer, x), inner, 17)
            return Heights(logs + log_stretch_slope(t) + jnp.log(scale.unit))

        features = self._inner_features(outer)
        breaks = _breaks(scale, self._inner_centre(outer), features, is_outer=False)
        capacity = max(4 * len(breaks), PANELS)
        return integrate(integrand, breaks, _INNER_TOLERANCE, floor, capacity)

    def _inner_features(self, outer: Array) -> Features:
        """The nearest rival peaks, each followed along its own ridge, and the prior's peaks."""
        (across, inner), count = self.features, len(self.view.target.peaks.is_rival)
        gaps = outer - across.position[:count]
        reach = _FLANK * across.unit[:count]
        shifts = inner.shear[:count] * jnp.clip(gaps, -reach, reach)
        inner = inner._replace(position=inner.position.at[:count].add(shifts))
        if count <= _MOST_INNER_RIVALS:
            return inner
        distances = jnp.abs(gaps) / jnp.where(reach > 0, reach, self.scales[0].unit)
        nearness = -jnp.nan_to_num(distances.astype(jnp.float32), nan=jnp.inf)
        nearest = lax.top_k(nearness, _MOST_INNER_RIVALS)[1]
        return jax.tree.map(lambda x: jnp.append(x[nearest], x[count:]), inner)

    def _inner_centre(self, outer: Array) -> Array:
        scale = self.scales[1]
        return jnp.clip(scale.shear * outer, *scale.remote)


def _breaks(scale: Scale, centre: Array | float, features: Features, is_outer: bool) -> Array:
    """The first panels' edges. A feature is in the middle of one, where halving puts a node."""

    def t_of(position: Array) -> Array:
        return unstretch((position - centre) / scale.unit)

    ends, middles = t_of(scale.last), t_of(features.position)
    left, right = (t_of(features.position + side * _FLANK * features.unit) for side in (-1, 1))
    halves = jnp.minimum(middles - left, right - middles)
    # The other breaks serve a feature that is wide and near the peak.
    middles = jnp.where((halves > 1.5) & (jnp.abs(middles) < 2), jnp.nan, middles)
    inner = [
        jnp.array([-2.5, 0, 2.5]),
        middles - halves,
        jnp.where(halves > 0, middles + halves, jnp.nan),
    ]
    # The outer rule looks as closely as the lattice did, as far as that reached.
    inner += [jnp.array([-9.5, -4.5, 4.5, 9.5]), t_of(scale.remote)] * is_outer
    breaks = jnp.concatenate([ends, *inner])
    return jnp.sort(jnp.clip(jnp.where(jnp.isnan(breaks), ends[1], breaks), *ends))


def by_adaptive_panels(view: View) -> Marginal:
    """The outer element's marginal."""
    ruler = Ruler.of(view)
    scale = ruler.scales[0]
    size = jnp.abs(view.deviation(scale.unit))

    def integrand(t: Array) -> Heights:
        positions = scale.unit * stretch(t)
        log_squares = 2 * jnp.log1p(jnp.abs(view.deviation(positions)) / size)
        log_slope = log_stretch_slope(t) + jnp.log(scale.unit)
        if view.dimension == 1:
            logs = view.target.over(view.log_density, positions)
            return Heights(logs + log_slope, log_squares=log_squares)
        # A row needs no accuracy if it can add nothing to the mass or the variance.
        typical = view.target.peak.height + jnp.log(ruler.scales[1].unit * scale.unit)
        rows = jax.vmap(ruler.conditional)(positions, typical - log_slope - log_squares - 10)
        logs, errors = jax.vmap(lambda row: (row.total, row.total_error))(rows)
        return Heights(logs + log_slope, errors + log_slope, log_squares)

    breaks = _breaks(scale, 0.0, ruler.features[0], is_outer=True)
    panels = integrate(integrand, breaks, _OUTER_TOLERANCE, -np.inf, view.target.panels)
    edges, ordered = panels.ordered()
    positions = scale.unit * stretch(panel_nodes(edges))
    log_weights = (
        ordered.logs + jnp.log(jnp.diff(edges)[:, None] * WEIGHTS[None] / 2) - panels.total
    )
    unit = unit_of(size)
    centres = positions[:, len(WEIGHTS) // 2, None]
    remote = [centres < scale.remote[0], centres > scale.remote[1]]
    shift, std = _moments(view.deviation(positions) / unit, log_weights, remote)
    return Marginal(
        panels.table(scale.unit),
        unit * shift,
        unit * std,
        panels.total,
        jnp.exp(panels.total_error - panels.total),
        jnp.exp(log_sum(jnp.where(remote[0] | remote[1], log_weights, -jnp.inf))),
    )


def _moments(deviations: Array, log_weights: Array, remote: list[Array]) -> tuple[Array, Array]:
    """The mean and the sd. One that draws on the `remote` ends of the range is infinite."""

    def absolute_terms(values: Array, power: int) -> tuple[Array, list[Array]]:
        logs = log_weights + power * jnp.log(jnp.abs(values))
        shares = jnp.exp(logs - log_sum(logs))
        return jnp.exp(logs), [jnp.sum(shares * side) > _DIVERGENT_SHARE for side in remote]

    terms, (falls, rises) = absolute_terms(deviations, 1)
    beyond = jnp.where(falls, -jnp.inf, 0) + jnp.where(rises, jnp.inf, 0)
    mean = jnp.where(falls | rises, beyond, jnp.sum(jnp.sign(deviations) * terms))
    squares, (left, right) = absolute_terms(deviations - jnp.where(falls | rises, 0, mean), 2)
    variance = jnp.where(left | right, jnp.inf, squares.sum())
    return mean, jnp.where(jnp.isnan(mean), jnp.nan, jnp.sqrt(variance))
