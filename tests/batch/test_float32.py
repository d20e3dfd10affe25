"""float32 gives the statuses of float64, and the accuracy that docs/devices.md states.

Run the sweep with `-m exhaustive -s` to see each family's worst errors.
"""

import jax
import numpy as np
import pytest
import workloads
from families import CONTINUOUS, TWINS

import estimax as ex

pytestmark = pytest.mark.filterwarnings("ignore::estimax.EstimationWarning")
exhaustive = pytest.mark.exhaustive

ESTIMATE, STDERR, LOGLIK = 1e-3, 1e-2, 1e-2
"""In standard errors; relative; absolute."""


def errors(narrow, wide):
    """The worst of each kind over the OK datasets. The others must be those of float64."""
    np.testing.assert_array_equal(narrow["status"], wide["status"])
    ok = wide["status"] == ex.Status.OK
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a[~ok], b[~ok], 1e-6), narrow, wide)
    narrow, wide = jax.tree.map(lambda x: x[ok], (narrow, wide))
    names, scales = list(wide["params"]), wide["stderr"]
    return (
        max(np.max(abs(narrow["params"][k] - wide["params"][k]) / scales[k]) for k in names),
        max(np.max(abs(narrow["stderr"][k] / scales[k] - 1)) for k in names),
        np.max(abs(narrow["loglik"] - wide["loglik"])),
    )


def compare(call):
    found = errors(call(dtype="float32"), call(dtype="float64"))
    assert np.all(np.array(found) < [ESTIMATE, STDERR, LOGLIK]), found
    return found


def hard_datasets(name):
    """Ordinary ones, then short, empty, constant and invalid ones, and odd units and origins."""
    x, known = workloads.sample_of(name, 600, 50)
    x, rng = x.copy(), np.random.default_rng(1)
    x[200:300, 8:], x[300:330, 3:], x[330], x[331:340] = np.nan, np.nan, np.nan, x[331:340, :1]
    x[340:345, 0] += 1e-9
    x[345, 0], x[346, 0] = -1e-60, np.inf
    if name in CONTINUOUS and name != "beta":
        x[400:500] *= 10 ** rng.uniform(-45, 45, (100, 1))
        x[500:] += 10 ** rng.uniform(0, 7, (100, 1))
    return x, known


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name == "normal" else exhaustive) for name in TWINS],
)
def test_each_family(name):
    x, known = hard_datasets(name)
    found = compare(lambda **dtype: workloads.summary(ex.fit_mle(name, x, **known, **dtype)))
    print(name, *(f"{error:.0e}" for error in found))


def test_ordinary_data_are_fitted_in_float32_and_a_tiny_spread_is_not():
    x = hard_datasets("normal")[0][:200]
    x[0] = 1e9 + np.arange(50)
    narrow = ex.fit_mle(ex.Normal, x, dtype=np.float32).params["sigma"]
    assert narrow.dtype == np.float64
    gaps = abs(narrow / x.std(1) - 1)
    assert gaps[0] < 1e-14
    assert 1e-9 < np.median(gaps) < 1e-6


@pytest.mark.parametrize("dtype", ["float16", int, "single precision", None])
def test_other_precisions_are_refused(dtype):
    with pytest.raises(ValueError, match="dtype must be 'float64' or 'float32'"):
        ex.fit_mle(ex.Normal, [1.0, 2.0], dtype=dtype)


def lifetimes(**dtype):
    x, rng = workloads.sample_of("weibull")[0], np.random.default_rng(0)
    extras = {"censored": rng.random(x.shape) < 0.3, "weights": rng.random(x.shape)}
    return workloads.summary(ex.fit_mle(ex.Weibull, x.astype(np.float32), **extras, **dtype))


def long_datasets(**dtype):
    x = np.random.default_rng(0).gumbel(size=(3, 10_000))
    return workloads.summary(ex.fit_mle(ex.Gumbel, x, **dtype))


@exhaustive
@pytest.mark.parametrize(
    "call", [lifetimes, long_datasets, workloads.own_model, workloads.RARE["map"]]
)
def test_other_kinds_of_fit(call):
    print(*(f"{error:.0e}" for error in compare(call)))


@exhaustive
def test_a_regression_stays_in_float64():
    narrow, wide = (workloads.regression("logistic", dtype=x) for x in ("float32", "float64"))
    jax.tree.map(np.testing.assert_array_equal, narrow, wide)


@exhaustive
@pytest.mark.parametrize(
    "name", ["conjugate", "two-dimensional quadrature", "importance", "weibull profile", "test"]
)
def test_posteriors_intervals_and_tests(name):
    call = (workloads.COMMON | workloads.RARE)[name]
    narrow, wide = call(dtype="float32"), call(dtype="float64")
    if name == "importance":  # whose limits jump when a single draw crosses into another bin
        del narrow["limits"], wide["limits"]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), narrow, wide)


@pytest.mark.parametrize(
    "data",
    [
        {"family": "laplace", "n": 9, "loc": [0, 1e9], "scale": 1},
        {"family": "weibull", "n": 20, "shape": 2, "scale": 1},
    ],
)
@exhaustive
def test_a_study_tallies_every_replication(data):
    config = {"replications": 3000, "data": data, "methods": {"mle": {"interval": "wald"}}}
    narrow, wide = (ex.run_study(config | {"dtype": x}).summary for x in ("float32", "float64"))
    assert (narrow["value"][narrow["measure"] == "valid"] == 3000).all()
    counted = narrow["measure"].isin(["coverage", "miss_below", "miss_above", "failed"])
    np.testing.assert_array_equal(narrow["value"][counted], wide["value"][counted])
    np.testing.assert_allclose(narrow["value"], wide["value"], 1e-4, 1e-6)
    assert not narrow["value"].equals(wide["value"])
