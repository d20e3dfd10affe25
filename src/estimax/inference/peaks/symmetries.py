"""The changes of sign and of labels that often leave a user's likelihood nearly as it was."""

import functools
import itertools
import math
from collections import defaultdict

import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.inference.peaks.elements import Elements

_MOST_IMAGES, _MOST_PAIRED = 48, 6


def images(elements: Elements, flat: Array) -> Array:
    """Rows of the points that mirror `flat`, or swap its elements."""
    orders, is_mirrored = _symmetries(elements)
    sums = [0 if s.is_real_line else s.lower + s.upper for s in elements.supports]
    return jnp.where(is_mirrored, np.array([sums], float) - flat[orders], flat[orders])


@functools.lru_cache(maxsize=64)
def _symmetries(elements: Elements) -> tuple[np.ndarray, np.ndarray]:
    """For each image: the order of the elements, and which are mirrored within their support."""
    supports, size = elements.supports, elements.size
    linear = [i for i, s in enumerate(supports) if s.is_real_line]
    bounded = [i for i, s in enumerate(supports) if s.upper - s.lower < math.inf]
    bounded = [i for i in bounded if not supports[i].sums_to_one]
    mirrors = [linear, *([i] for i in linear + bounded)]
    mirrors += map(list, itertools.combinations((linear + bounded)[:_MOST_PAIRED], 2))

    alike = defaultdict(list)
    for index, support in enumerate(supports):
        alike[support.lower, support.upper, support.sums_to_one].append(index)
    groups = [group for group in alike.values() if 1 < len(group) <= _MOST_PAIRED]
    # The components of a mixture change places in every group, and a weight p becomes 1 − p.
    swaps = []
    for group in groups:
        for pair in itertools.combinations(range(len(group)), 2):
            for chosen in ([g for g in groups if len(g) == len(group)], [group]):
                order = list(range(size))
                for first, second in ([g[k] for k in pair] for g in chosen):
                    order[first], order[second] = second, first
                swaps += [(order, bounded), (order, [])]

    found = swaps + [(range(size), mirror) for mirror in mirrors if mirror]
    found = list(dict.fromkeys((tuple(a), tuple(i in b for i in range(size))) for a, b in found))
    table = np.array(found[:_MOST_IMAGES], int).reshape(-1, 2, size)
    return table[:, 0], table[:, 1] == 1
