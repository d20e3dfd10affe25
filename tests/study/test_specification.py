"""Reading a study: the forms that people type, and mistakes reported before any work."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import COINS, coins

import estimax as ex
from estimax.study import grid, values
from estimax.study.jobs import _padded_sizes, prepare
from estimax.study.specification import as_study

NORMAL = {"family": "normal", "n": 5, "mu": 0, "sigma": 1}
BETA = {"family": "beta", "a": 1, "b": 1}


def fingerprints(study):
    return [job.fingerprint for job in prepare(as_study(study))]


def test_files_as_people_save_and_type_them(tmp_path):
    text = """
        Seed = 3
        REPLICATIONS = 2e3
        level = "0.95"
        [Data]
        Family = " Bernoulli "
        N = [20.0, "40"]
        P = { Start = 0.05, stop = 0.3, step = 0.25 }
        [METHODS.wald]
        Estimator = "MLE"
        interval = "Wald"
    """
    path = tmp_path / "study.toml"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert fingerprints(path) == fingerprints(coins())
    assert list(prepare(as_study(path))[0].labels) == ["n", "p"]


def test_python_objects_mean_the_same_as_text():
    study = coins(data={"family": ex.Bernoulli, "n": range(20, 41, 20), "p": np.array([0.05, 0.3])})
    assert fingerprints(ex.Study(**study)) == fingerprints(coins())
    assert fingerprints(ex.Study(**study).to_dict()) == fingerprints(coins())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COINS.format(replications="100,000").encode(), "line 3.*replications = 100,000"),
        (COINS.format(replications=1).replace('"wald"', "“wald”").encode(), "straight quotes"),
        (COINS.format(replications=1).encode("utf-16"), "Save it again as UTF-8"),
        (b"", "replications: is missing"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, text, message):
    (tmp_path / "study.toml").write_bytes(text)
    with pytest.raises(ValueError, match=f"study.toml: .*{message}|{message}"):
        ex.run_study(tmp_path / "study.toml")


def method(**settings):
    return {"methods": {"m": settings}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"replication": 5}, "replication: unknown key.*Did you mean 'replications'"),
        ({"replications": 0}, 'replications: takes "exact" or whole numbers'),
        ({"replications": "exact", "target_mcse": 0.01}, "target_mcse: has no meaning"),
        ({"replications": 10**12}, "pass the limit"),
        ({"seed": -1}, "seed: .*greater than or equal to 0"),
        ({"level": 95}, "level: .*Write 95% as 0.95"),
        ({"keep_replicates": True}, "needs a folder"),
        ({"methods": {}}, "methods: is empty"),
        ({"methods": {"interval": "wald"}}, "methods.interval: must be a table"),
        ({"data": {"family": "bernouli"}}, "data.family: .*Did you mean 'bernoulli'"),
        ({"data": {"q": 1}}, "data.q: unknown key.*Choose from: family, n, p"),
        ({"data": {"p": [0, 5]}}, r"data.p: takes numbers in \[0, 1\], not 5"),
        ({"data": {"p": "0,5"}}, "data.p: must be a number such as 0.5"),
        ({"data": {"p": [0.5, 0.5]}}, "data.p: has the same value twice"),
        ({"data": {"p": []}}, "data.p: is an empty list"),
        ({"data": {"P": 0.5}}, "data.p: is given twice"),
        ({"data": {"n": 2.5}}, "data.n: takes whole numbers"),
        ({"data": {"p": {"start": 0, "stop": 1}}}, "data.p: a range needs either steps"),
        ({"data": {"p": {"start": 0, "stop": 1, "step": 0}}}, "data.p.step: must lead"),
        ({"data": {"p": {"start": 0, "stop": 1, "steps": 10**12}}}, "limit is 100,000"),
        ({"data": {"n": range(1, 1000), "p": np.linspace(0, 1, 1000)}}, "limit is 100,000"),
        ({"data": {"p": ex.Normal(0, 1)}}, "data.p: .*normal does not give"),
        ({"data": {"p": BETA}, "replications": "exact"}, '"exact" needs .* fixed truth'),
        ({"data": {"n": 10**12}, "replications": "exact"}, "data.n: gives over 2,000,000"),
        ({"data": {"n": 10**9}} | method(interval="sandwich"), "data.n: a dataset may hold"),
        ({"data": {"censor_at": 1}}, "data.censor_at: unknown key"),
        (method(interval="wilsen"), "methods.m.interval: .*Did you mean 'wilson'.*jeffreys"),
        (method(interval="garwood"), "methods.m.interval: unknown interval for a fit of bern"),
        (method(estimator="bayes"), "methods.m.estimator: .*mle, map, posterior"),
        (method(estimator="posterior", interval="wald"), "Choose from: equal_tailed, hpd"),
        (method(estimator="map"), "methods.m.prior: is missing"),
        (method(prior=BETA), 'methods.m.prior: needs estimator = "map"'),
        (method(estimator="map", prior={"a": 1, "b": 1}), "methods.m.prior.family: is missing"),
        (method(estimator="map", prior=BETA | {"a": 0}), "methods.m.prior.a: takes numbers"),
        (method(estimator="map", prior=ex.Poisson(1)), "methods.m: prior: Poisson cannot"),
        (method(family="poisson"), "methods.m.truth: is missing"),
        (method(family="poisson", truth={"rate": "q"}), "methods.m.truth.rate: unknown entry"),
        (method(truth={"mu": 1}), "methods.m.truth.mu: unknown key"),
        (method(resamples=99), 'methods.m.resamples: applies only to interval = "bootstrap"'),
        (method(interval="bootstrap", resamples=9), "methods.m.resamples: This level needs"),
        (method(interval="bootstrap") | {"replications": "exact"}, "more than the total count"),
    ],
)
def test_a_mistake_is_reported_with_its_key(changes, message):
    with pytest.raises(ValueError, match=message):
        ex.run_study(coins(**changes))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"family": "normal", "n": 5, "mu": 0}, "data.sigma: is missing"),
        ({"family": "categorical", "n": 5, "p": [0.5, 0.6]}, "data.p: must be .*sum to 1"),
        ({"family": "weibull", "n": 5, "coef": [1]}, "data.family: Regression takes"),
        ({"family": "poisson", "coef": [1], "X": [[1, 2]]}, "data.coef: needs 2 values"),
        (NORMAL | {"contamination": 0.1}, "data.contamination: must be like"),
    ],
)
def test_a_mistake_leaves_no_folder(tmp_path, data, message):
    with pytest.raises(ValueError, match=message):
        ex.run_study(coins() | {"data": data}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_vector_is_one_value_and_a_list_of_vectors_is_an_axis():
    def labels(p):
        data, _ = ex.Study(**coins(data={"family": "categorical", "n": 5, "p": p})).parsed()
        return [point.labels for point in grid.points(data)]

    assert labels([0.2, 0.8]) == [{}]
    assert labels([[0.2, 0.8], [1, 0]]) == [{"p": "[0.2, 0.8]"}, {"p": "[1, 0]"}]


def regression(prior):
    data = {"family": "linear_regression", "n": 8, "coef": [1, 2, 3], "sigma": 1}
    return ex.Study(replications=1, data=data, **method(estimator="posterior", prior=prior))


def priors_of(study):
    return [point.value for point in grid.points(study.parsed()[1]["m"]["prior"])]


@pytest.mark.parametrize(
    ("sigma", "expected"),
    [
        ([[0.5], [1], [3]], [(0.5,), (1,), (3,)]),
        ({"start": 1, "stop": 3, "steps": 3}, [1, 2, 3]),
        ([[0.5, 1, 3]], [(0.5, 1, 3)]),
        ([10, 2, 2], [(10, 2, 2)]),
    ],
)
def test_the_prior_of_a_vector_has_a_form_for_an_axis_and_one_for_a_vector(sigma, expected):
    study = regression({"coef": {"family": "normal", "mu": 0, "sigma": sigma}})
    assert [prior["coef"].fields["sigma"] for prior in priors_of(study)] == expected


def test_a_list_that_could_be_either_is_refused():
    forms = r"prior\.coef\.sigma: .*\[\[0\.5\], \[1\], \[3\]\].*\[\[0\.5, 1, 3\]\]"
    with pytest.raises(ValueError, match=forms):
        regression({"coef": {"family": "normal", "mu": 0, "sigma": [0.5, 1, 3]}})
    joint = {"family": "normal_inverse_gamma", "mu": 0, "kappa": 1, "shape": 2, "scale": 1}
    with pytest.raises(ValueError, match=r"prior\.kappa: could be"):
        regression(joint | {"kappa": [1, 2, 3]})
    assert len(priors_of(regression(joint | {"shape": [1, 2, 3]}))) == 3


def test_a_distribution_with_a_vector_is_one_prior_and_is_stored_as_one():
    study = regression({"coef": ex.Normal(0, [0.5, 1, 3]), "sigma": ex.Gamma([1, 2], 1)})
    assert [prior["coef"].fields["sigma"] for prior in priors_of(study)] == [(0.5, 1, 3)] * 2
    assert priors_of(ex.Study(**study.to_dict())) == priors_of(study)


@given(st.integers(-50, 50), st.integers(1, 200))
def test_a_range_holds_the_numbers_that_one_would_type(first, count):
    expected = tuple((first + i) / 100 for i in range(count + 1))
    ends = {"start": expected[0], "stop": expected[-1]}
    assert values.numeric("x", ends | {"steps": count + 1}).values == expected
    assert values.numeric("x", ends | {"step": 0.01}).values == expected


def test_a_logarithmic_range_of_counts_is_rounded():
    raw = {"start": 1, "stop": 1000, "steps": 7, "log": True}
    assert values.numeric("n", raw, values.AT_LEAST_ONE).values == (1, 3, 10, 32, 100, 316, 1000)


@given(st.lists(st.integers(1, 10**7), min_size=1, max_size=300))
def test_any_sample_sizes_share_a_few_kernels(sizes):
    padded = _padded_sizes(sizes)
    assert len(set(padded.values())) <= 8
    assert all(size == n or (size > n and is_padded) for n, (size, is_padded) in padded.items())
