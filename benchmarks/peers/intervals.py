"""Hand-tuned confidence limits at the 95% level, in NumPy and in Numba."""

import math

import numpy as np
from scipy import special, stats

from benchmarks.harness import in_blocks
from benchmarks.peers import numba_fits, numpy_fits
from benchmarks.peers.numba_fits import inline, over_rows
from benchmarks.peers.numpy_fits import dot, total

Z = float(special.ndtri(0.975))


def _profile_step(n, k, b, s0, s1, s2, target, goal, sign):
    """One Venzon-Moolgavkar step for the Weibull shape k (target 0) or log scale b (target 1).

    The data are centred logs y, and sⱼ = Σ (y − b)ʲ exp(k (y − b)).
    """
    loss = s0 - n * (np.log(k) - k * b)
    g0, g1 = s1 - n / k + n * b, k * (n - s0)
    h00, h01, h11 = s2 + n / k**2, n - s0 - k * s1, k * k * s0
    if target == 1:
        g0, g1, h00, h11 = g1, g0, h11, h00
    slope, curvature = sign * (g0 - h01 * g1 / h11), h00 - h01 * h01 / h11
    gap = goal - loss + g1 * g1 / (2 * h11)
    move = sign * 2 * gap / (slope + np.sqrt(np.maximum(slope * slope + 2 * curvature * gap, 0)))
    other, size = -(g1 + h01 * move) / h11, np.abs(move * slope) + np.abs(g1) / np.sqrt(h11)
    return (k + move, b + other, size) if target == 0 else (k + other, b + move, size)


def _numpy_sums(y, k, b):
    d = y - b[:, None]
    e = np.exp(k[:, None] * d)
    ed = e * d
    return total(e), total(ed), dot(ed, d)


@inline
def _numba_sums(y, k, b):
    s0 = s1 = s2 = 0.0
    for i in range(len(y)):
        d = y[i] - b
        e = math.exp(k * d)
        s0, s1, s2 = s0 + e, s1 + e * d, s2 + e * d * d
    return s0, s1, s2


def wilson(k, trials):
    centre, margin = k + Z * Z / 2, Z * np.sqrt(k * (1 - k / trials) + Z * Z / 4)
    return (centre - margin) / (trials + Z * Z), (centre + margin) / (trials + Z * Z)


def weibull_sandwich(x):
    """In the shape k and the log scale."""
    n, (k, scale, *_) = x.shape[1], numpy_fits.weibull(x)
    d = np.log(x / scale[:, None])
    e = np.exp(k[:, None] * d)
    ed = e * d
    of_k, of_offset = (1 / k)[:, None] + d - ed, k[:, None] * (e - 1)
    a, b, c = dot(ed, d) + n / k**2, k * total(ed), k * k * n
    first, mixed, second = dot(of_k, of_k), dot(of_k, of_offset), dot(of_offset, of_offset)
    k_margin, margin = (
        Z * np.sqrt(u * u * first + 2 * u * v * mixed + v * v * second) / (a * c - b * b)
        for u, v in ((c, b), (b, a))
    )
    return k - k_margin, k + k_margin, scale * (1 - margin), scale * (1 + margin)


def numpy_weibull_profile(x):
    n, (shape, scale, *_), y = x.shape[1], numpy_fits.weibull(x), np.log(x)
    centre = total(y) / n
    y, offset = y - centre[:, None], np.log(scale) - centre
    goal = n - n * (np.log(shape) - shape * offset) + Z * Z / 2
    at_peak, limits = _numpy_sums(y, shape, offset), []
    for target, sign in [(0, -1), (0, 1), (1, -1), (1, 1)]:
        k, b, _ = _profile_step(n, shape, offset, *at_peak, target, goal, sign)
        for _ in range(20):
            k, b, size = _profile_step(n, k, b, *_numpy_sums(y, k, b), target, goal, sign)
            if size.max() < 1e-3:
                break
        limits.append(np.exp(b + centre) if target else k)
    return limits


_numba_step = inline(_profile_step)


@inline
def _numba_limit(y, k, b, at_peak, target, goal, sign):
    s0, s1, s2 = at_peak
    for _ in range(20):
        k, b, size = _numba_step(len(y), k, b, s0, s1, s2, target, goal, sign)
        if size < 1e-3 and s0 != at_peak[0]:
            break
        s0, s1, s2 = _numba_sums(y, k, b)
    return k, b


@over_rows(4)
def _numba_limits(row, _):
    n, y = len(row) - 2, np.log(row[2:])
    centre = numba_fits.total(y) / n
    y -= centre
    k, b = row[0], math.log(row[1]) - centre
    goal, at_peak = n - n * (math.log(k) - k * b) + Z * Z / 2, _numba_sums(y, k, b)
    return (
        _numba_limit(y, k, b, at_peak, 0, goal, -1.0)[0],
        _numba_limit(y, k, b, at_peak, 0, goal, 1.0)[0],
        math.exp(centre + _numba_limit(y, k, b, at_peak, 1, goal, -1.0)[1]),
        math.exp(centre + _numba_limit(y, k, b, at_peak, 1, goal, 1.0)[1]),
    )


def numba_weibull_profile(x):
    return _numba_limits(np.column_stack([*numba_fits.weibull(x)[:2], x]))


def clopper_pearson(k, m):
    lower = special.betaincinv(np.maximum(k, 1), m - k + 1, 0.025)
    upper = special.betaincinv(k + 1, np.maximum(m - k, 1), 0.975)
    return np.where(k == 0, 0, lower), np.where(k == m, 1, upper)


def clopper_pearson_by_table(k, m):
    width = m.max() + 1
    codes = m * width + k
    seen = np.flatnonzero(np.bincount(codes))
    table = np.empty((2, seen[-1] + 1))
    table[:, seen] = in_blocks(clopper_pearson, 1024, seen % width, seen // width)
    return table[0].take(codes), table[1].take(codes)


def normal_exact(fit, n):
    """From a fit's mu and sigma."""
    mu, sigma = fit[:2]
    margin = sigma * (stats.t.ppf(0.975, n - 1) / math.sqrt(n - 1))
    low, high = np.sqrt(n / stats.chi2.ppf([0.975, 0.025], n - 1))
    return mu - margin, mu + margin, sigma * low, sigma * high


def _bca(values, estimate, influence):
    resamples = values.shape[1]
    bias = special.ndtri(np.count_nonzero(values < estimate[:, None], 1) / resamples)
    squares = influence * influence
    acceleration = dot(squares, influence) / (6 * total(squares) ** 1.5)
    values.sort(1)
    for z in (-Z, Z):
        share = special.ndtr(bias + (bias + z) / (1 - acceleration * (bias + z)))
        rank = np.clip((share * resamples).astype(int), 0, resamples - 1)
        yield values[np.arange(len(values)), rank]


def resample_rows(n, resamples):
    return np.random.default_rng(0).integers(0, n, (resamples, n))


def normal_bootstrap(x, resamples):
    """Each resample's two moments are a matrix product with its counts."""
    n = x.shape[1]
    places = resample_rows(n, resamples) + n * np.arange(resamples)[:, None]
    shares = np.bincount(places.ravel(), minlength=places.size).reshape(resamples, n).T / n

    def block(x):
        mu, sigma = numpy_fits.normal(x)[:2]
        d = x - mu[:, None]
        shifts = d @ shares
        sigmas = np.sqrt((d * d) @ shares - shifts * shifts)
        low, high = _bca(shifts, 0 * mu, d)
        return mu + low, mu + high, *_bca(sigmas, sigma, d * d - sigma[:, None] ** 2)

    return in_blocks(block, 32, x)


def weibull_bootstrap(x, resamples, fit):
    """Percentile limits, by `fit` on gathered resamples, one dataset at a time."""
    rows, rank = resample_rows(x.shape[1], resamples), (resamples + 1) // 40
    ends = [np.sort(fit(values[rows])[:2], 1)[:, [rank - 1, -rank]].ravel() for values in x]
    return list(np.transpose(ends))
