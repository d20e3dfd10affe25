"""The few sums from which every performance measure follows.

A tally is a float64 array whose last axis has the fields named by the slices below. Spreads are
kept as central moments, so they stay accurate however far the estimates are from the truth. The
same code runs on NumPy arrays and inside a compiled kernel.
"""

from math import comb
from typing import Any, NamedTuple

import numpy as np

from estimax.numerics.status import Status

Array = Any  # NumPy or JAX

FAILURES = (Status.NO_ESTIMATE, Status.INVALID_DATA, Status.NOT_CONVERGED)
RANK_BINS = 20
NEVER = 2**53

VALID, COVERED, BELOW, ABOVE, REJECTED = range(5)
FAILED = slice(5, 8)  # one count for each of FAILURES
# Moments are a count, a mean, and the sums of the second and higher powers of the deviations.
ERROR = slice(8, 13)
SQUARED_STDERR = slice(13, 16)
WIDTH = slice(16, 19)
RELATIVE_ERROR = slice(19, 22)
FIRST_FAILED = 22  # the lowest replication that failed, or NEVER
RANKS = slice(23, 23 + RANK_BINS)
FAILED_FITS = slice(RANKS.stop, RANKS.stop + 3)  # as FAILED, but of the method's whole fit
FIELDS = FAILED_FITS.stop


class Outcomes(NamedTuple):
    """What a method reported for a parameter. Replications run along the last axis.

    `rank` is the posterior probability below the truth. What a method does not report is NaN.
    """

    truth: Array
    estimate: Array
    stderr: Array
    lower: Array
    upper: Array
    status: Array
    rank: Array | None = None


def tally(
    outcomes: Outcomes,
    weight: Array,
    null: Array,
    index: Array = NEVER,
    fit_status: Array | None = None,
) -> Array:
    """Sum outcomes that each occurred `weight` times: a count, a probability, or true or false.

    An interval that excludes `null` is a rejection, and `index` numbers the replications. A truth
    that never varies may have length 1 along the last axis. `fit_status` is the status of the
    fit that the parameter is a part of.
    """
    truth, estimate, stderr, lower, upper, status, rank = outcomes
    xp = estimate.__array_namespace__()
    weight, is_constant = xp.asarray(weight), truth.shape[-1] == 1
    valid = (status <= int(Status.BOUNDARY)) & (weight > 0)
    with np.errstate(all="ignore"):
        error, divisor = estimate - truth, xp.where(truth == 0, xp.nan, truth)
        series = [
            error,
            stderr * stderr,
            upper - lower,
            *([] if is_constant else [error / divisor]),
        ]
        used = [valid & ~xp.isnan(values) for values in series]
        covered, rejected = (lower <= truth) & (truth <= upper), (null < lower) | (upper < null)
        events = [
            valid & event for event in (True, covered, upper < truth, truth < lower, rejected)
        ]
        events += [status == int(code) for code in FAILURES]
        whole = [(status if fit_status is None else fit_status) == int(code) for code in FAILURES]
        counts = _counts(events + used + whole, weight)
        sums, sizes = counts[: len(events)], counts[len(events) : -len(whole)]
        for values, chosen, size, order in zip(series, used, sizes, (4, 2, 2, 2), strict=False):
            sums += _moments(values, chosen, weight, size, order)
        if is_constant:
            size, mean, squares, *_ = sums[ERROR]
            scale = xp.where(truth == 0, 0.0, 1 / divisor)[..., 0]
            sums += [size * (scale != 0), mean * scale, squares * scale * scale]
    first_failed = xp.min(xp.where(~valid & (weight > 0), index, NEVER), axis=-1, initial=NEVER)
    sums.append(first_failed.astype(float))
    ranks = xp.zeros((*sums[0].shape, RANK_BINS))
    if rank is not None:
        bins = xp.clip(xp.floor(rank * RANK_BINS), 0, RANK_BINS - 1)
        ranks = xp.stack(_counts([valid & (bins == i) for i in range(RANK_BINS)], weight), axis=-1)
    failed_fits = xp.stack(counts[-len(whole) :], axis=-1)
    return xp.concat([xp.stack(sums, axis=-1), ranks, failed_fits], axis=-1)


def has_coverage(tallies: np.ndarray) -> np.ndarray:
    """False where there are valid fits, but no interval or no truth to compare it with."""
    return (tallies[..., VALID] == 0) | tallies[..., [COVERED, BELOW, ABOVE]].any(axis=-1)


def merge(tallies: np.ndarray) -> np.ndarray:
    """The tally of all the replications in the tallies along the first axis."""
    if len(tallies) == 1:
        return tallies[0]
    with np.errstate(all="ignore"):
        merged = tallies.sum(axis=0)
        for moments in (ERROR, RELATIVE_ERROR, SQUARED_STDERR, WIDTH):
            merged[..., moments] = _pool(tallies[..., moments])
    merged[..., FIRST_FAILED] = tallies[..., FIRST_FAILED].min(axis=0)
    return merged


def _counts(events: list[Array], weight: Array) -> list[Array]:
    """The total weight of each event. Plain counts share a pass, each in its bits of an integer."""
    xp = events[0].__array_namespace__()
    if weight.dtype != bool:
        return [xp.sum(xp.where(event, weight, 0.0), axis=-1) for event in events]
    bits, counts = events[0].shape[-1].bit_length() or 1, []
    for first in range(0, len(events), 63 // bits):
        group = events[first : first + 63 // bits]
        word = sum(xp.where(event, 1 << i * bits, 0) for i, event in enumerate(group))
        total = xp.sum(xp.where(weight, word, 0), axis=-1)
        counts += [(total >> i * bits & (1 << bits) - 1).astype(float) for i in range(len(group))]
    return counts


def _moments(values: Array, used: Array, weight: Array, count: Array, order: int) -> list[Array]:
    """Two passes over the used values: one for the mean, one about it."""
    xp = values.__array_namespace__()

    def total(terms: Array) -> Array:
        return xp.sum(xp.where(used, terms if weight.dtype == bool else weight * terms, 0), axis=-1)

    mean = total(values) / xp.where(count > 0, count, 1)
    term = deviation = values - mean[..., None]
    sums = [count, mean]
    for _ in range(2, order + 1):
        term = term * deviation
        sums.append(total(term))
    return sums


def _pool(parts: np.ndarray) -> np.ndarray:
    """Move each part's sums to the common mean, by the binomial theorem, and add them."""
    counts, means = parts[..., 0], parts[..., 1]
    count = counts.sum(axis=0)
    mean = (counts * means).sum(axis=0) / np.where(count > 0, count, 1)
    shift = np.where(counts > 0, means - mean, 0.0)
    shifts, pooled = [1.0, shift], [count, mean]
    for power in range(2, parts.shape[-1]):
        shifts.append(shifts[-1] * shift)
        moved = (comb(power, k) * parts[..., k] * shifts[power - k] for k in range(2, power + 1))
        pooled.append(np.sum(sum(moved, counts * shifts[power]), axis=0))
    return np.stack(pooled, axis=-1)
