"""Simulation-based calibration.

When the truth is drawn from the prior, the posterior probability below it is uniform, unless the
posterior is wrong (Cook, Gelman and Rubin 2006).
"""

import math

import numpy as np


def uniformity_p_value(counts: np.ndarray) -> np.ndarray:
    """Pearson's test that the bins along the last axis, an even number, are equally likely."""
    with np.errstate(invalid="ignore"):
        expected = counts.mean(axis=-1, keepdims=True)
        half = np.sum((counts - expected) ** 2 / expected, axis=-1) / 2
    # For odd degrees of freedom the chi-square tail is a finite sum, so nothing needs compiling.
    powers = np.arange(counts.shape[-1] // 2 - 1) + 0.5
    series = sum(half**power / math.gamma(power + 1) for power in powers)
    return np.minimum(np.array([math.erfc(h**0.5) for h in half]) + np.exp(-half) * series, 1)
