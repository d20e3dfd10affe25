"""Small studies, and ways to read their results, for the tests of the study layer."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

COINS = """
seed = 3
replications = {replications}
[data]
family = "bernoulli"
n = [20, 40]
p = [0.05, 0.3]
[methods.wald]
interval = "wald"
"""


def coins(**changes):
    """The study in `COINS`. Every test that uses it shares one small kernel."""
    data = {"family": "bernoulli", "n": [20, 40], "p": [0.05, 0.3]} | changes.pop("data", {})
    methods = {"wald": {"interval": "wald"}}
    return {"seed": 3, "replications": 2000, "data": data, "methods": methods} | changes


def pick(results, measure, **where):
    """The value and the Monte Carlo error in the one matching row of the summary."""
    rows = results.summary
    for column, wanted in (where | {"measure": measure}).items():
        rows = rows[rows[column] == wanted]
    (row,) = rows.itertuples()
    return row.value, row.mcse


def assert_near(results, measure, expected, **where):
    value, mcse = pick(results, measure, **where)
    assert abs(value - expected) <= 4 * mcse + 1e-12, (measure, where, value, expected)


def assert_same_summary(one, other):
    pd.testing.assert_frame_equal(one.summary, other.summary, rtol=1e-12, atol=1e-15)
    pd.testing.assert_frame_equal(one.failures, other.failures)
    counted = one.summary["measure"].isin(["valid", "failed", "coverage", "power"])
    np.testing.assert_array_equal(one.summary["value"][counted], other.summary["value"][counted])


def start(cache, *arguments, **environment):
    """Python in another process. The processes of a test run share compiled kernels."""
    settings = {"JAX_COMPILATION_CACHE_DIR": str(cache), **environment}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | settings | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
