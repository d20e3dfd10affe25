"""The ratio of the beta kernel to its tail: xᵃ yᵇ / (B(a, b) Iₓ(a, b)), with y = 1 − x.

It is computed below the centre, x ≤ (a + 1) / (a + b + 2), by a continued fraction. Where that
would be slow, which is near the centre when both shapes are large, quadrature takes over, so the
time is bounded. Neither subtracts large numbers, however lopsided the shapes.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.numerics.elementary import log, log1p_minus_x

_TERMS_PER_PASS = 2
_MOST_CENTRAL_TERMS = 100
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_NEGLIGIBLE_LOG = 45


class BetaPoint(NamedTuple):
    """A point of Beta(a, b), with the quantities that rounding would spoil if derived from x."""

    a: Array
    b: Array
    x: Array
    y: Array
    gap: Array
    """a − (a + b) x, the slope of the log kernel on the logit scale."""

    def mirrored(self, where: Array) -> "BetaPoint":
        """The same point, seen as 1 − x under Beta(b, a) where asked."""
        mirror = (self.b, self.a, self.y, self.x, -self.gap)
        return BetaPoint(*(jnp.where(where, *pair) for pair in zip(mirror, self, strict=True)))

    @property
    def is_past_centre(self) -> Array:
        """Whether x > (a + 1) / (a + b + 2)."""
        return self.gap < self.x - self.y

    @property
    def curvature(self) -> Array:
        """(a + b) x y, minus the second derivative of the log kernel on the logit scale."""
        return (self.a + self.b) * self.x * self.y


def kernel_to_tail_ratio(point: BetaPoint, wanted: Array | bool = True) -> Array:
    """The ratio at each point. No time is spent on those that are not `wanted`."""
    central, geometric = _terms_needed(lax.stop_gradient(point))
    slow = wanted & (central > _MOST_CENTRAL_TERMS)
    terms = jnp.where(wanted & (central <= _MOST_CENTRAL_TERMS), jnp.maximum(central, geometric), 0)
    ratio = _continued_fraction(point, terms)
    return lax.cond(slow.any(), lambda: jnp.where(slow, _quadrature(point), ratio), lambda: ratio)


def _terms_needed(point: BetaPoint) -> tuple[Array, Array]:
    """Two counts of terms, the larger of which brings the continued fraction to 4e-16.

    The first rules for large shapes: it goes as 1 / z² at z standard deviations, and as the cube
    root of the curvature at the centre. The second rules for a small b. The constants are fitted
    to lie above the observed counts.
    """
    spread = point.curvature + 1
    central_rate = 0.11 * (1 + point.y / 2) * jnp.exp(log(spread) / -3)
    rate = 0.002 * point.gap * point.gap / spread + central_rate
    return 7 + 1 / rate, 1 / (0.095 * jnp.sqrt(point.y) + 0.0073 * point.a * point.y)


def _continued_fraction(point: BetaPoint, terms: Array) -> Array:
    """β₀ + α₁ / (β₁ + α₂ / (β₂ + ...)), the form of DiDonato and Morris (1992), where

    αₘ = (a + m − 1)(a + b + m − 1) m (b − m) x² / (a + 2m − 1)²,
    βₘ = m + m (b − m) x / (a + 2m − 1) + (a + m)(gap + 1 + m (1 + y)) / (a + 2m + 1).

    It is summed from the far end, so the loop carries a single array. Level m is multiplied by
    (a + 2m − 1) / (a + 1), which leaves one division a term and cannot overflow.
    """
    a, b, x, y, gap = point
    unit = 1 / (a + 1)
    a_scaled, x_scaled = a * unit, x * unit

    def add_terms(state: tuple[Array, Array]) -> tuple[Array, Array]:
        done, rest = state
        for offset in range(_TERMS_PER_PASS):
            m = done - offset
            scale, next_scale = a_scaled + (2 * m - 1) * unit, a_scaled + (2 * m + 1) * unit
            coupling = m * (b - m) * x_scaled
            numerator = (a_scaled + (m - 1) * unit) * (a + b + (m - 1)) * x * coupling * next_scale
            drift = (a_scaled + m * unit) * (gap + 1 + m * (1 + y))
            rest = numerator / ((m * scale + coupling) * next_scale + (drift + rest) * scale)
        # Each point starts at its own depth, so that its result does not depend on its neighbours.
        return done - _TERMS_PER_PASS, jnp.where(terms > done - _TERMS_PER_PASS, rest, 0)

    deepest = _TERMS_PER_PASS * jnp.ceil(jnp.max(terms, initial=0) / _TERMS_PER_PASS)
    _, rest = lax.while_loop(lambda state: state[0] > 0, add_terms, (deepest, jnp.zeros_like(x)))
    return a_scaled * (gap + 1) + rest


def _quadrature(point: BetaPoint) -> Array:
    """Gauss–Legendre over the density at x − x y w, for w from 0 to where it is negligible."""
    a, b, x, y, gap = point
    reach = 2 * _NEGLIGIBLE_LOG / (gap + jnp.sqrt(gap**2 + 2 * _NEGLIGIBLE_LOG * point.curvature))
    nodes, weights = jnp.asarray([(_NODES + 1) / 2, _WEIGHTS / 2], x.dtype)

    def add_node(index: Array, total: Array) -> Array:
        w = reach * nodes[index]
        log_kernel = a * log1p_minus_x(-y * w) + b * log1p_minus_x(x * w) - gap * w
        return total + weights[index] * jnp.exp(log_kernel) / ((1 - y * w) * (1 + x * w))

    return 1 / (reach * lax.fori_loop(0, len(_NODES), add_node, jnp.zeros_like(x)))
