"""Conjugate posteriors in parallel Numba."""

import math

import numba
import numpy as np

_compiled = numba.njit(fastmath=True, error_model="numpy", cache=True)
_parallel = numba.njit(fastmath=True, error_model="numpy", cache=True, parallel=True)


@_compiled
def _fraction(a, b, x):
    """The incomplete beta function over x^a (1 − x)^b / (a B(a, b)), as a continued fraction."""
    top_before, bottom_before, top, bottom = 1.0, 1.0, 1.0, 1 - (a + b) * x / (a + 1)
    for m in range(1, 1000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        top_before, bottom_before = top + even * top_before, bottom + even * bottom_before
        top, bottom = top_before + odd * top, bottom_before + odd * bottom
        if abs(top * bottom_before - top_before * bottom) < 1e-11 * abs(top * bottom_before):
            break
    return top / bottom


@_compiled
def _lower_limit(a, b, log_beta):
    """The logit of the 2.5% point, by Halley steps from Abramowitz and Stegun's 26.5.22."""
    z, left, right = 1.959963984540054, 1 / (2 * a - 1), 1 / (2 * b - 1)
    h, c = 2 / (left + right), (z * z - 3) / 6
    v = math.log(a / b) - 2 * (
        z * math.sqrt(h + c) / h - (right - left) * (c + 5 / 6 - 2 / (3 * h))
    )
    for _ in range(20):
        odds = math.exp(v)
        x = odds / (1 + odds)
        density = math.exp(a * v - (a + b) * math.log1p(odds) - log_beta)
        newton, bend = 0.025 / density - _fraction(a, b, x) / a, a - (a + b) * x
        v += newton / (1 + newton * bend / 2)
        if abs(newton * bend) < 2e-3:
            break
    return v


@_parallel
def beta_limits(heads, flips):
    lower, upper = np.empty(len(heads)), np.empty(len(heads))
    for i in numba.prange(len(heads)):
        a, b = heads[i] + 1, flips[i] - heads[i] + 1
        log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
        lower[i] = 1 / (1 + math.exp(-_lower_limit(a, b, log_beta)))
        upper[i] = 1 / (1 + math.exp(_lower_limit(b, a, log_beta)))
    return lower, upper


@_parallel
def dirichlet(counts, alpha):
    """The counts are small whole numbers, so their log gammas come from a table."""
    (rows, size), strength = counts.shape, alpha.sum()
    table = np.empty((size, int(counts.max()) + 1))
    for k in range(size):
        for count in range(table.shape[1]):
            rising = math.lgamma(alpha[k] + count) - math.lgamma(alpha[k])
            table[k, count] = rising - math.lgamma(count + 1)
    mean, sd, evidence = np.empty((rows, size)), np.empty((rows, size)), np.empty(rows)
    for i in numba.prange(rows):
        trials = counts[i].sum()
        total = trials + strength
        logs = math.lgamma(strength) + math.lgamma(trials + 1) - math.lgamma(total)
        for k in range(size):
            share = (counts[i, k] + alpha[k]) / total
            mean[i, k], sd[i, k] = share, math.sqrt(share * (1 - share) / (total + 1))
            logs += table[k, int(counts[i, k])]
        evidence[i] = logs
    return mean, sd, evidence
