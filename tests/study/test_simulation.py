"""The fused route: known results, reproducibility, and users' own code."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import assert_near, assert_same_summary, coins, pick

import estimax as ex
from estimax.study.jobs import prepare
from estimax.study.simulated import Simulated
from estimax.study.source import no_chance


def test_weibull_shape_in_small_samples():
    coverages = {"wald": 0.952, "transformed_wald": 0.903, "profile": 0.927, "sandwich": 0.877}
    data = {"family": "weibull", "n": 10, "shape": 1.5, "scale": 1}
    methods = {name: {"interval": name} for name in coverages}
    results = ex.run_study({"replications": 100_000, "data": data, "methods": methods})
    for name, coverage in coverages.items():
        where = {"method": name, "parameter": "shape"}
        assert pick(results, "coverage", **where)[0] == pytest.approx(coverage, abs=0.005)
        assert pick(results, "bias", **where)[0] == pytest.approx(0.254, abs=0.005)
    replay = results.replay(77)
    shape, _, scale = stats.weibull_min.fit(replay.data, floc=0)
    assert replay.fits["estimate"][:2].tolist() == pytest.approx([shape, scale], rel=1e-4)


CENSORED = {
    "replications": 3000,
    "data": {"family": "exponential", "n": [3, 4], "rate": 1, "censor_at": 0.5},
    "methods": {"mle": {"interval": "wald"}},
}


def test_kept_replicates_give_the_same_measures_by_summarize(tmp_path):
    results = ex.run_study(CENSORED | {"keep_replicates": True}, tmp_path, report=False)
    rows = pd.read_parquet(tmp_path / "replicates").sort_values(["n", "replication"])
    assert rows["replication"].tolist() == [*range(3000)] * 2
    assert (rows["status"] == "BOUNDARY").mean() == pytest.approx(0.18, abs=0.02)
    again = ex.summarize(rows, "truth", by="n").set_index(["n", "measure"])
    own = results.summary.set_index(["n", "measure"])[["value", "mcse"]]
    pd.testing.assert_frame_equal(again.loc[own.index], own, rtol=1e-11)
    first = rows[rows["replication"] < 1000].reset_index(drop=True)
    pd.testing.assert_frame_equal(results.sample, first)

    replay = ex.load_results(tmp_path).replay(2999, n=3)
    events = np.sum(~replay.keywords["censored"])
    assert rows["estimate"].iloc[2999] == pytest.approx(events / replay.data.sum())
    with pytest.raises(ValueError, match="picks 2 cells"):
        results.replay(0)


def test_results_do_not_depend_on_the_tile_and_it_shrinks_when_memory_runs_out(monkeypatch):
    expected, run = ex.run_study(CENSORED), Simulated._run

    def with_little_memory(self, task, tile, device):
        if tile > 16:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: out of memory")
        return run(self, task, tile, device)

    monkeypatch.setattr(Simulated, "_run", with_little_memory)
    assert_same_summary(ex.run_study(CENSORED), expected)


def test_the_kernel_lowers_for_cuda_with_no_call_to_the_host(x64):
    job = prepare(ex.Study(**CENSORED))[0]
    kernel = jax.jit(functools.partial(job.route.kernel, 4096))
    arguments = (job.numbers, no_chance(job.route.scenario.layout), np.zeros(2, int))
    assert "callback" not in jax.export.export(kernel, platforms=["cuda"])(*arguments).mlir_module()


def test_datasets_do_not_depend_on_the_methods_or_on_other_cells():
    def mean(x):
        return {"p": x.mean()}

    alone = coins(data={"n": 40, "p": 0.3}, methods={"own": mean})
    results, among_others = ex.run_study(alone), ex.run_study(coins())
    for measure in ("bias", "empirical_se"):
        assert pick(results, measure) == pytest.approx(pick(among_others, measure, n=40, p=0.3))
    assert np.isnan(pick(results, "coverage")[0])
    assert pick(ex.run_study(alone | {"seed": 4}), "bias") != pick(results, "bias")


def test_a_users_generator_and_estimator_with_failures():
    def uniform(key, n, top):
        return top * jax.random.uniform(key, (n,))

    def largest(x, level, stretch):
        top = jnp.where(x[0] < 0.2, jnp.nan, x.max())
        upper = top / (1 - level) ** (1 / len(x))
        return {"top": {"estimate": stretch * top, "lower": top, "upper": upper}}

    methods = {"largest": {"estimator": largest, "settings": {"stretch": [1, 1.25]}}}
    data = {"generator": uniform, "n": 4, "top": 2}
    results = ex.run_study({"replications": 20_000, "data": data, "methods": methods})
    where = {"settings.stretch": 1.25}
    assert_near(results, "failed", 2000, **where)
    assert_near(results, "miss_below", (0.05 - 0.1 * 0.05**0.75) / 0.9, **where)
    plain = pick(results, "bias", **{"settings.stretch": 1})[0]
    assert pick(results, "bias", **where)[0] == pytest.approx(1.25 * (plain + 2) - 2)
    first = results.failures["first_failed"][0]
    assert (results.sample["status"] == "NO_ESTIMATE").argmax() == first
    replay = results.replay(first)
    assert replay.data[0] < 0.2
    assert replay.fits["status"].tolist() == ["NO_ESTIMATE"] * 2


def test_calibration_passes_a_right_update_and_fails_an_off_by_one():
    def update(x, slip):
        return {"mu": ex.Normal((x.sum() + slip * x[0]) / (len(x) + 1), (len(x) + 1) ** -0.5)}

    data = {"family": "normal", "n": 6, "mu": ex.Normal(0, 1), "sigma": 1}
    methods = {
        "built_in": {"estimator": "posterior", "prior": ex.Normal(0, 1), "fixed": {"sigma": 1}},
        "right": {"estimator": update, "settings": {"slip": 0}},
        "skips_one": {"estimator": update, "settings": {"slip": -1}},
    }
    results = ex.run_study({"replications": 10_000, "data": data, "methods": methods})
    p = {name: pick(results, "calibration_p_value", method=name)[0] for name in methods}
    assert p["built_in"] == pytest.approx(p["right"])
    assert p["right"] > 0.001
    assert p["skips_one"] < 1e-6
    assert results.ranks.groupby("method")["count"].sum().tolist() == [10_000] * 3
    assert_near(results, "coverage", 0.95, method="built_in")


def test_data_outside_the_fitted_support_are_invalid():
    data = {"family": "cauchy", "n": 2, "loc": 0, "scale": 1}
    methods = {"m": {"family": "exponential", "truth": {"rate": 1}, "interval": "none"}}
    results = ex.run_study({"replications": 4000, "data": data, "methods": methods})
    counts = results.failures.set_index("status")["count"]
    assert counts["INVALID_DATA"] == pytest.approx(3000, abs=110)
    assert pick(results, "valid")[0] + counts.sum() == 4000


def test_a_large_array_in_a_users_code_is_part_of_the_study():
    def bias(population):
        def draw(key, n, mu):
            return jax.jit(lambda key: jax.random.choice(key, population, (n,)))(key)

        data, methods = {"generator": draw, "n": 4, "mu": 0}, {"mean": lambda x: {"mu": x.mean()}}
        return pick(ex.run_study({"replications": 100, "data": data, "methods": methods}), "bias")[
            0
        ]

    population = np.linspace(-1, 1, 500)
    assert bias(population + 10) - bias(population) == pytest.approx(10)


def test_the_true_and_the_assumed_prior_have_their_own_columns():
    prior = {"family": "beta", "a": [1, 5], "b": 2}
    methods = {"bayes": {"estimator": "posterior", "prior": prior, "interval": "none"}}
    data = {"family": "bernoulli", "n": 10, "prior": prior}
    results = ex.run_study({"replications": 4000, "data": data, "methods": methods})
    assert_near(results, "bias", 0, **{"data.prior.a": 5, "prior.a": 5})
    assert pick(results, "bias", **{"data.prior.a": 1, "prior.a": 5})[0] > 0.1
