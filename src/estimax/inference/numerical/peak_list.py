"""A posterior's peaks, and how much each one matters."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.numerical.axis import log_slope
from estimax.inference.peaks.elements import Elements
from estimax.numerics.status import Status
from estimax.numerics.units import norm
from estimax.numerics.vector import select

_NEGLIGIBLE = math.log(1e-8)
"""As a share of the mass or of a variance."""


class Peak(NamedTuple):
    params: Params
    """The free ones, strictly inside their supports."""
    spread: Params
    """See `Chart.spread`."""
    height: Array
    status: Array

    @property
    def is_verified(self) -> Array:
        return self.status == Status.OK.value

    def deviations(self, elements: Elements) -> Array:
        """Each element's sd by the curvature, or NaN."""
        sds = elements.flat({k: norm([x]) for k, x in self.spread.items()})
        return jnp.where(self.is_verified & (sds > 0) & (sds < jnp.inf), sds, jnp.nan)

    def units(self, elements: Elements) -> Array:
        """The same on the unconstrained scales, with a rough size for NaN."""
        slopes = elements.flat({k: log_slope(s, self.params[k]) for k, s, _ in elements.parameters})
        units, size = self.deviations(elements) * jnp.exp(-slopes), abs(elements.flat(self.params))
        return jnp.where(units > 0, units, 0.01 * jnp.where(elements.is_linear, size + 0.1, 1))


class Peaks(NamedTuple):
    highest: Peak
    found: Peak
    """On a first axis, in no order. Spare ones are at a height of −inf."""
    shares: Array
    """Roughly, the log of each one's share of the mass."""
    weights: Array
    """The same, or of its share of a variance if that is more. The highest peak has −inf."""
    is_complete: Array
    """False if there are signs of more peaks that matter."""

    @property
    def is_rival(self) -> Array:
        return self.weights > _NEGLIGIBLE


class PeakList(NamedTuple):
    """The greatest of the separate peaks that have been climbed, in a fixed number of slots."""

    found: Peak
    best: Array
    """The slot of the highest verified peak, or of the highest if none is verified."""
    is_scanned: Array
    """For each slot, whether a scan has already set out from it."""

    @staticmethod
    def blank(elements: Elements, start: Array, slots: int) -> "PeakList":
        params = elements.params(start)
        spread = {name: jnp.zeros((elements.size, *x.shape)) for name, x in params.items()}
        peak = Peak(params, spread, jnp.array(-jnp.inf), jnp.array(Status.NOT_CONVERGED.value))
        found = jax.tree.map(lambda x: jnp.broadcast_to(x, (slots, *x.shape)), peak)
        return PeakList(found, jnp.array(0), jnp.zeros(slots, bool))

    @property
    def highest(self) -> Peak:
        return self.peak(self.best)

    def peak(self, slot: Array) -> Peak:
        return jax.tree.map(lambda x: x[slot] if len(x) > 1 else x[0], self.found)

    def including(self, elements: Elements, peak: Peak, is_first: Array) -> "PeakList":
        """With `peak` in place of its own earlier copy, or else of the least, if it is better."""
        slots = jnp.arange(len(self.is_scanned))
        is_same = jax.vmap(lambda other: _coincide(elements, peak, other))(self.found)
        masses = jax.vmap(lambda other: _log_mass(elements, other))(self.found)
        masses = jnp.where(slots == self.best, jnp.inf, masses)
        slot = jnp.where(is_same.any(), is_same.argmax(), masses.argmin())
        slot = jnp.where(is_first, self.best, slot)
        is_best = is_first | _beats(peak, self.highest)
        is_greater = _log_mass(elements, peak) > masses.min()
        is_better = jnp.where(is_same.any(), _beats(peak, self.peak(slot)), is_greater)
        is_replaced = (slots == slot) & (is_best | is_better)
        return PeakList(
            jax.vmap(select, (0, None, 0))(is_replaced, peak, self.found),
            jnp.where(is_best, slot, self.best),
            self.is_scanned & (is_same | ~is_replaced),
        )

    def weigh(self, elements: Elements) -> tuple[Array, Array]:
        """See `Peaks.shares` and `Peaks.weights`."""
        highest, found = self.highest, self.found
        masses = jax.vmap(lambda x: _log_mass(elements, x))(found)
        # One whose width is not known may be as wide as the highest, and more.
        like_highest = found.height - highest.height + _log_mass(elements, highest) + 5
        masses = jnp.where(found.is_verified, masses, like_highest)
        shares = masses - masses.max()
        gaps = jax.vmap(elements.flat)(found.params) - elements.flat(highest.params)[None]
        distances = jnp.hypot(gaps, jnp.nan_to_num(highest.deviations(elements))[None])
        moments = shares[:, None] + 2 * jnp.log(distances + 1e-307)
        return shares, jnp.fmax(shares, (moments - moments.max(0, keepdims=True)).max(1))


def _coincide(elements: Elements, peak: Peak, other: Peak) -> Array:
    here, there = elements.flat(peak.params), elements.flat(other.params)
    sds = jnp.fmin(peak.deviations(elements), other.deviations(elements))
    sds = jnp.where(sds > 0, sds, 1e-3 * abs(here) + 1e-9)
    return (abs(there - here) <= sds / 2).all() & (other.height > -jnp.inf)


def _beats(peak: Peak, other: Peak) -> Array:
    is_higher = peak.height > other.height + 1e-9
    is_alike = peak.is_verified == other.is_verified
    return jnp.where(is_alike, is_higher, peak.is_verified) & (peak.height > -jnp.inf)


def _log_mass(elements: Elements, peak: Peak) -> Array:
    return peak.height + jnp.log(peak.units(elements)).sum()
