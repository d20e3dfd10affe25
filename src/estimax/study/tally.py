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
RELATIVE_ERROR = slice(13, 16)
SQUARED_STDERR = slice(16, 19)
WIDTH = slice(19, 22)
FIRST_FAILED = 22  # the lowest replication that failed, or NEVER
RANKS = slice(23, 23 + RANK_BINS)
FIELDS = RANKS.stop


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


def tally(outcomes: Outcomes, weight: Array, null: Array, index: Array = NEVER) -> Array:
    """Sum outcomes that each occurred `weight` times, or with that probability.

    An interval that excludes `null` is a rejection, and `index` numbers the replications.
    """
    truth, estimate, stderr, lower, upper, status, rank = outcomes
    xp = estimate.__array_namespace__()
    valid = xp.where(status <= int(Status.BOUNDARY), weight, 0.0)
    covered, rejected = (lower <= truth) & (truth <= upper), (null < lower) | (upper < null)
    events = (True, covered, upper < truth, truth < lower, rejected)
    sums = [xp.sum(xp.where(event, valid, 0.0), axis=-1) for event in events]
    sums += [xp.sum(xp.where(status == int(code), weight, 0.0), axis=-1) for code in FAILURES]
    with np.errstate(all="ignore"):
        error = estimate - truth
        sums += _moments(error, valid, 4)
        sums += _moments(xp.where(truth == 0, xp.nan, error / truth), valid, 2)
        sums += _moments(stderr * stderr, valid, 2)
        sums += _moments(upper - lower, valid, 2)
    first_failed = xp.min(xp.where(weight > valid, index, NEVER), axis=-1, initial=NEVER)
    sums.append(first_failed.astype(float))
    ranks = xp.zeros((*sums[0].shape, RANK_BINS))
    if rank is not None:
        bins = xp.clip(xp.floor(rank * RANK_BINS), 0, RANK_BINS - 1)[..., None, :]
        ranks = xp.sum(xp.where(bins == xp.arange(RANK_BINS)[:, None], valid[..., None, :], 0), -1)
    return xp.concat([xp.stack(sums, axis=-1), ranks], axis=-1)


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


def _moments(values: Array, weight: Array, order: int) -> list[Array]:
    """Two passes over the values that are not NaN: one for the mean, one about it."""
    xp = values.__array_namespace__()
    weight = xp.where(xp.isnan(values), 0.0, weight)
    values = xp.where(weight > 0, values, 0.0)
    count = xp.sum(weight, axis=-1)
    mean = xp.sum(weight * values, axis=-1) / xp.where(count > 0, count, 1)
    deviation = values - mean[..., None]
    term, sums = weight * deviation, [count, mean]
    for _ in range(2, order + 1):
        term = term * deviation
        sums.append(xp.sum(term, axis=-1))
    return sums


def _pool(parts: np.ndarray) -> np.ndarray:
    """Move each part's sums to the common mean, by the binomial theorem, and add them."""
    counts, means = parts[..., 0], parts[..., 1]
    count = counts.sum(axis=0)
    mean = (counts * means).sum(axis=0) / np.where(count > 0, count, 1)
    shift = np.where(counts > 0, means - mean, 0.0)
    pooled = [count, mean]
    for power in range(2, parts.shape[-1]):
        moved = (comb(power, k) * parts[..., k] * shift ** (power - k) for k in range(2, power + 1))
        pooled.append(np.sum(sum(moved, counts * shift**power), axis=0))
    return np.stack(pooled, axis=-1)
