"""Performance measures and their Monte Carlo standard errors, from tallies.

The formulas are those of Morris, White and Crowther (2019), except that the error of the empirical
SE uses the estimates' kurtosis and so does not assume that they are normal.
"""

import numpy as np

from estimax.study import tally as fields

Measure = tuple[np.ndarray, np.ndarray]  # the value and its Monte Carlo standard error


def measures(tallies: np.ndarray, *, exact: bool = False) -> dict[str, Measure]:
    """Every measure, for each tally. Exact tallies hold probabilities and have no error."""
    with np.errstate(all="ignore"):
        found = _of_estimates(tallies, exact) | _of_intervals(tallies, exact)
    return {
        name: (value, np.where(np.isnan(value), np.nan, 0.0 if exact else mcse))
        for name, (value, mcse) in found.items()
    }


def share(count: np.ndarray, total: np.ndarray) -> Measure:
    """A proportion C of R, with the error √(C (1 − C) / R)."""
    with np.errstate(all="ignore"):
        value = np.minimum(count / total, 1)
        return value, np.sqrt(value * (1 - value) / total)


def _variance(count: np.ndarray, sum_of_squares: np.ndarray, exact: bool) -> np.ndarray:
    divisor = count if exact else count - 1
    return np.where(divisor > 0, np.maximum(sum_of_squares, 0) / divisor, np.nan)


def _mean(moments: np.ndarray, exact: bool) -> Measure:
    count, mean, m2 = np.moveaxis(moments[..., :3], -1, 0)
    return np.where(count > 0, mean, np.nan), np.sqrt(_variance(count, m2, exact) / count)


def _of_root(value: np.ndarray, mcse: np.ndarray) -> Measure:
    """The square root of a measure, by the delta method."""
    return np.sqrt(value), np.where(mcse == 0, 0, mcse / (2 * np.sqrt(value)))


def _of_estimates(tallies: np.ndarray, exact: bool) -> dict[str, Measure]:
    count, bias, m2, m3, m4 = np.moveaxis(tallies[..., fields.ERROR], -1, 0)
    empirical = np.sqrt(_variance(count, m2, exact))
    kurtosis = np.where(m2 > 0, np.maximum(count * (m4 / m2) / m2, 1), 1)
    relative_noise = np.sqrt((kurtosis - 1) / (4 * count))
    spread_of_squares = m4 - m2 * m2 / count + 4 * bias * (m3 + bias * m2)
    mse = (
        np.where(np.isinf(bias), np.inf, m2 / count + bias * bias),
        np.sqrt(_variance(count, spread_of_squares, exact) / count),
    )
    model, model_mcse = _of_root(*_mean(tallies[..., fields.SQUARED_STDERR], exact))
    ratio = model / empirical
    ratio_mcse = np.hypot(model_mcse / empirical, ratio * relative_noise)
    return {
        "bias": _mean(tallies[..., fields.ERROR], exact),
        "relative_bias": _mean(tallies[..., fields.RELATIVE_ERROR], exact),
        "empirical_se": (empirical, empirical * relative_noise),
        "model_se": (model, model_mcse),
        "relative_error_se_pct": (100 * (ratio - 1), 100 * ratio_mcse),
        "mse": mse,
        "rmse": _of_root(*mse),
    }


def _of_intervals(tallies: np.ndarray, exact: bool) -> dict[str, Measure]:
    valid, failed = tallies[..., fields.VALID], tallies[..., fields.FAILED].sum(axis=-1)
    total = valid + failed
    # With no interval or no truth there is no coverage, rather than a coverage of 0.
    counts = np.where(
        fields.has_coverage(tallies)[..., None], tallies[..., : fields.REJECTED], np.nan
    )
    rejected = np.where(tallies[..., fields.WIDTH.start] > 0, tallies[..., fields.REJECTED], np.nan)
    count_mcse = total * share(failed, total)[1]
    return {
        "coverage": share(counts[..., fields.COVERED], valid),
        "miss_below": share(counts[..., fields.BELOW], valid),
        "miss_above": share(counts[..., fields.ABOVE], valid),
        "width": _mean(tallies[..., fields.WIDTH], exact),
        "power": share(rejected, valid),
        "valid": (valid, count_mcse),
        "failed": (failed, count_mcse),
        "coverage_with_failures": share(counts[..., fields.COVERED], total),
    }
