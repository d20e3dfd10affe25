"""What is known of a prior's peaks before any data are seen."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements
from estimax.inference.peaks.function_priors import Profile, function_peaks, mentioned_numbers
from estimax.inference.priors import FunctionTerm
from estimax.numerics.precision import is_traced

MOST_LANDMARKS, MOST_COMBINATIONS = 16, 32
_MOST_SEARCHED = 200
_NO_PEAKS = Profile(np.zeros(0), np.zeros(0), True)


class PriorPeaks(NamedTuple):
    """Of the prior's functions. A distribution has one peak, and knows where it is."""

    profiles: list[Profile]
    """One for each free element."""
    joint: np.ndarray
    """Rows of all the free elements."""
    probes: Array | np.ndarray | None
    """If the peaks above may not be all: values at which any element may have one."""

    @staticmethod
    def of(objective: Objective) -> "PriorPeaks":
        model, elements = objective.likelihood.model, Elements.free_in(objective)
        profiles, joint, probes = [_NO_PEAKS] * elements.size, np.zeros((0, elements.size)), []
        for term in objective.prior.terms if objective.prior else ():
            if not isinstance(term, FunctionTerm):
                continue
            own = {k: s for k, s in objective.free.items() if k in term.names}
            others = {k: s for k, s in model.supports.items() if k not in own and term.is_joint}
            free, fixed = Elements.of(own, model.shapes), Elements.of(others, model.shapes)
            if not 0 < free.size <= _MOST_SEARCHED:
                continue
            numbers = mentioned_numbers(term, Elements(free.parameters + fixed.parameters))
            if is_traced(numbers) or any(support.sums_to_one for support in own.values()):
                probes.append(numbers)
                continue
            found = function_peaks(term, free, fixed)
            places = [index for index, name in enumerate(elements.names) if name in own]
            for index, profile in zip(places, found.profiles, strict=True):
                if len(profile.values) <= MOST_LANDMARKS:
                    profiles[index] = profile
                else:
                    probes.append(profile.values)
            rows = np.full((len(found.joint), elements.size), np.nan)
            rows[:, places] = found.joint
            joint = np.concatenate([joint, rows])
            is_plain = not len(rows) and all(profile.is_concave for profile in found.profiles)
            probes += [] if found.is_separable or is_plain else [np.zeros(0)]
        peaks = PriorPeaks(profiles, joint, None)
        if peaks.combinations > MOST_COMBINATIONS:
            probes.append(np.unique(np.concatenate([profile.values for profile in profiles])))
        return peaks._replace(probes=jnp.concatenate(probes) if probes else None)

    @property
    def combinations(self) -> int:
        """How many peaks the posterior may have, with each element at a prior's or the data's."""
        return math.prod(1 + len(x.values) for x in self.profiles if not x.is_concave)
