"""Profile likelihoods by NumPy and SciPy alone."""

import numpy as np
from scipy import optimize, stats

DROP = stats.chi2.ppf(0.95, 1) / 2


def highest(function, low, high, vectorized=False):
    """The maximum of a function of one variable, from a grid and then Brent's method."""
    points = 2001 if vectorized else 201
    grid = np.linspace(low, high, points)
    with np.errstate(all="ignore"):
        best = np.nanargmax(function(grid) if vectorized else [function(x) for x in grid])
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, points - 1)]
    options = {"bounds": bounds, "method": "bounded", "options": {"xatol": 1e-11}}
    return -optimize.minimize_scalar(lambda x: -function(x), **options).fun


def padded(*datasets, width=32):
    return np.array(
        [np.pad(np.array(x, float), (0, width - len(x)), constant_values=np.nan) for x in datasets]
    )
