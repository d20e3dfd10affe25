"""Studies of counts, exact and simulated, against sums over SciPy's probabilities."""

import numpy as np
import pytest
from scipy import stats
from studies import assert_near, coins, pick

import estimax as ex
from estimax.study import compiled
from estimax.study.count_tables import CountLaw

Z = stats.norm.ppf(0.975)
WALD = {"wald": {"interval": "wald"}}


def exact(data, methods=WALD):
    return ex.run_study({"replications": "exact", "data": data, "methods": methods})


def assert_exact(results, truth, chance, estimate, stderr, limits=(0, 1), **where):
    lower, upper = np.clip([estimate - Z * stderr, estimate + Z * stderr], *limits)
    mean = chance @ estimate
    expected = {
        "bias": mean - truth,
        "empirical_se": np.sqrt(chance @ (estimate - mean) ** 2),
        "coverage": chance @ ((lower <= truth) & (truth <= upper)),
        "width": chance @ (upper - lower),
    }
    for measure, value in expected.items():
        assert pick(results, measure, **where) == pytest.approx((value, 0), abs=1e-12), measure


@pytest.mark.parametrize(
    ("law", "reference"),
    [
        (CountLaw(6, 0.7, 20), stats.binom(20, 0.3)),
        (CountLaw(999_999, 1e-6, 1e6), stats.binom(10**6, 1 - 1e-6)),
        (CountLaw(0, 1, 5), stats.binom(5, 0)),
        (CountLaw(5, 0, 5), stats.binom(5, 1)),
        (CountLaw(1e5, 1), stats.poisson(1e5)),
        (CountLaw(99, 100), stats.nbinom(1, 0.01)),
    ],
)
def test_tables_hold_all_the_probability(law, reference):
    least, chance = law.table()
    expected = reference.pmf(least + np.arange(len(chance)))
    np.testing.assert_allclose(chance, expected, rtol=1e-8)
    assert reference.cdf(least - 1) + reference.sf(least + len(chance) - 1) < 1e-16


def test_reference_coverages(reference_cases):
    cases = [case for case in reference_cases if case["kind"] == "coverage"]
    methods = {case["method"]: {"interval": case["method"]} for case in cases}
    sizes, ps = (sorted({case[key] for case in cases}) for key in ("n", "p"))
    results = exact({"family": "binomial", "n": sizes, "p": ps}, methods)
    for case in cases:
        value, _ = pick(results, "coverage", n=case["n"], p=case["p"], method=case["method"])
        assert value == pytest.approx(case.get("recomputed", case["coverage"]), abs=1e-12)
        assert value == pytest.approx(case["coverage"], abs=0.51 * 10.0 ** -case["digits"])


def test_simulation_agrees_with_enumeration():
    study = coins(replications=200_000, data={"n": [20, 40, 5000]})
    simulated, enumerated = ex.run_study(study), ex.run_study(study | {"replications": "exact"})
    assert pick(enumerated, "coverage", n=20, p=0.05)[0] == pytest.approx(0.6389, abs=5e-5)
    assert pick(enumerated, "coverage", n=40, p=0.05)[0] == pytest.approx(0.8681, abs=5e-5)
    assert list(simulated.summary) == ["n", "p", "method", "parameter", "measure", "value", "mcse"]
    found = simulated.summary[enumerated.summary["measure"] != "valid"]
    gap = (found["value"] - enumerated.summary["value"][found.index]).abs()
    assert (gap <= 4 * found["mcse"] + 2e-5).all()
    assert simulated.failures["count"].tolist() == [0] * 18


def test_exact_poisson_and_geometric():
    k = np.arange(3000)
    results = exact({"family": "poisson", "n": 4, "exposure": 0.5, "rate": 1.5})
    assert_exact(results, 1.5, stats.poisson.pmf(k, 3), k / 2, np.sqrt(k) / 2, (None, np.inf))
    p = 3 / (3 + k)
    results = exact({"family": "geometric", "n": 3, "p": 0.1})
    assert_exact(results, 0.1, stats.nbinom.pmf(k, 3, 0.1), p, np.sqrt(p * p * (1 - p) / 3))


def test_exact_categories_have_binomial_margins():
    results = exact({"family": "categorical", "n": 60, "p": [0.2, 0, 0.5, 0.3]})
    k = np.arange(61)
    stderr = np.sqrt(k * (60 - k) / 60**3)
    for i, p in enumerate([0.2, 0, 0.5, 0.3]):
        assert_exact(results, p, stats.binom.pmf(k, 60, p), k / 60, stderr, parameter=f"p[{i}]")


def test_settings_are_axes_over_the_same_datasets():
    bayes = {"estimator": "posterior", "prior": {"family": "beta", "a": [1, 4], "b": 2}}
    methods = {"wald": {"interval": "wald"}, "bayes": bayes | {"level": [0.5, 0.9]}}
    results = ex.run_study(coins(data={"n": 20, "p": 0.3}, methods=methods))
    assert results.axes == ("n", "p", "prior.a", "level")
    mean_count = 20 * (0.3 + pick(results, "bias", method="wald")[0])
    k = np.arange(21)
    for a, level in [(1, 0.5), (4, 0.9)]:
        where = {"prior.a": a, "level": level}
        assert pick(results, "bias", **where)[0] == pytest.approx((mean_count + a) / (22 + a) - 0.3)
        lower, upper = stats.beta.interval(level, k + a, 22 - k)
        coverage = stats.binom.pmf(k, 20, 0.3) @ ((lower <= 0.3) & (upper >= 0.3))
        assert_near(results, "coverage", coverage, **where)


def test_power_and_one_sided_intervals():
    method = {"interval": "wald", "side": "lower", "level": 0.975, "null": {"p": 0.2}}
    results = exact({"family": "binomial", "trials": 30, "p": 0.4}, {"m": method})
    k = np.arange(31)
    lower = k / 30 - Z * np.sqrt(k * (30 - k) / 30**3)
    assert pick(results, "power")[0] == pytest.approx(stats.binom.pmf(k, 30, 0.4) @ (lower > 0.2))
    assert pick(results, "miss_below")[0] == 0


def test_failed_counts_are_reported_and_can_be_replayed():
    data = {"family": "poisson", "n": 3, "exposure": [0, 1], "rate": 2}
    results = ex.run_study({"replications": 100, "data": data, "methods": WALD})
    assert results.failures["count"].tolist() == [100, 0, 0, 0, 0, 0]
    assert results.failures["first_failed"].fillna(-1).tolist() == [0, 0, 0, -1, -1, -1]
    assert pick(results, "coverage_with_failures", exposure=0)[0] == 0


def test_target_mcse_stops_each_cell_in_its_own_time():
    results = ex.run_study(coins(target_mcse=0.002, replications=50_000))
    assert pick(results, "valid", n=20, p=0.05)[0] == 50_000
    coverage, mcse = pick(results, "coverage", n=40, p=0.3)
    assert 0.0018 < mcse <= 0.002
    assert pick(results, "valid", n=40, p=0.3)[0] >= coverage * (1 - coverage) / 0.002**2


def test_a_thousand_cells_need_few_kernels():
    grid = {"n": list(range(10, 1010, 20)), "p": {"start": 0.04, "stop": 0.8, "steps": 20}}
    before = compiled._entry.cache_info().misses
    assert len(ex.run_study(coins(data=grid, replications=10)).summary) == 1000 * 15
    assert compiled._entry.cache_info().misses - before <= 3
