"""Peaks of a prior that are too narrow for a rule that suits the rest of the posterior."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.inference.numerical.peak_list import Peak, Peaks
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements
from estimax.inference.peaks.prior import MOST_COMBINATIONS, PriorPeaks

_NEAR = 20.0
"""In a posterior peak's own sds."""


def is_near_spike(objective: Objective, peak: Peak) -> Array:
    return _spikes(objective, peak)[0].any()


def covers_spikes(objective: Objective, peaks: Peaks) -> Array:
    """Whether the spikes near the posterior's peaks have all led to peaks of their own."""
    is_near, is_on = jax.vmap(lambda peak: _spikes(objective, peak))(peaks.found)
    is_verified = peaks.found.is_verified[:, None]
    if PriorPeaks.of(objective).combinations > MOST_COMBINATIONS:
        return ~(is_near & is_verified).any()
    return ~(_spikes(objective, peaks.highest)[0] & ~(is_on & is_verified).any(0)).any()


def _spikes(objective: Objective, peak: Peak) -> tuple[Array, Array]:
    """For each of the prior's peaks: whether it is a spike near `peak`, and whether it holds it."""
    elements, profiles = Elements.free_in(objective), PriorPeaks.of(objective).profiles
    known = [
        (element, value, width)
        for element, profile in enumerate(profiles)
        if not profile.is_concave
        for value, width in zip(profile.values, profile.widths, strict=True)
    ]
    owners, values, widths = np.reshape(known, (-1, 3)).T
    owners, rows = owners.astype(int), jnp.repeat(values[:, None], elements.size, 1)
    steps = jax.vmap(elements.steps, (None, 0))(elements.flat(peak.params), rows)
    gaps, units = jnp.abs(steps[np.arange(len(rows)), owners]), peak.units(elements)[owners]
    # The lattice's nodes spread out with distance.
    is_narrow = 0.1 * units + 0.04 * gaps > widths
    return is_narrow & (gaps < _NEAR * units), gaps < 5 * widths
