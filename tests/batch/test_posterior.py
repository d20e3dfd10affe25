"""The public face of conjugate posteriors."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pairs import CASES, SCALAR_CASES
from scipy import stats

import estimax as ex

SEVEN_IN_TEN = [1] * 7 + [0] * 3


def coin(heads, flips, prior):
    return ex.posterior(
        ex.Binomial, np.array(heads, float), prior, trials=np.array(flips, float), axis=()
    )


def beta(a, b):
    """A batch of Beta posteriors."""
    a, b = np.broadcast_arrays(np.atleast_1d(a), b)
    return coin(0 * a, 0 * a, ex.Beta(a, b))


def test_textbook_results():
    post = ex.posterior(ex.Bernoulli, SEVEN_IN_TEN, ex.Beta(5, 5))
    assert (post.distribution.a, post.distribution.b, post.method) == (12, 8, "conjugate")
    assert post.mode()["p"] == pytest.approx(11 / 18)
    assert np.exp(post.predictive.log_prob(1)) == pytest.approx(0.6)
    assert ex.fit_mle(ex.Bernoulli, SEVEN_IN_TEN).params["p"] == pytest.approx(0.7)
    three_heads, one_head = ([1] * k + [np.nan] * (10 - k) for k in (3, 1))
    assert ex.fit_mle(ex.Bernoulli, three_heads).params["p"] == 1
    assert ex.posterior(ex.Bernoulli, three_heads, ex.Beta(2, 2)).predictive.p == pytest.approx(
        5 / 7
    )
    after = ex.posterior(ex.Bernoulli, one_head, ex.Beta(2, 2)).distribution
    assert (after.a, after.b) == (3, 2)
    assert ex.posterior(ex.Bernoulli, SEVEN_IN_TEN).distribution.a == 8


def test_the_map_at_the_boundary():
    heads, prior = np.array([0.0, 6, 3]), ex.Beta(0.5, 0.5)
    fit = ex.fit_map(ex.Binomial, heads, prior, trials=6, axis=())
    assert fit.status.tolist() == [ex.Status.BOUNDARY, ex.Status.BOUNDARY, ex.Status.OK]
    assert (
        fit.params["p"].tolist()
        == beta(0.5 + heads, 6.5 - heads).mode()["p"].tolist()
        == [0, 1, 0.5]
    )


SHAPES = st.floats(-0.9, 5).map(lambda x: 10**x)


@given(SHAPES, SHAPES, st.floats(0.5, 0.999))
def test_the_hpd_interval_is_the_shortest_with_its_probability(a, b, level):
    oracle = stats.beta(a, b)
    (lower,), (upper,) = beta(a, b).interval("hpd", level)["p"]
    below = np.linspace(0, 1 - level, 101)
    shortest = np.min(oracle.isf(below[::-1]) - oracle.ppf(below))
    assert upper - lower <= shortest * (1 + 1e-9) + 1e-15
    assert oracle.cdf(upper + 1e-15) - oracle.cdf(lower - 1e-15) >= level - 1e-9


def test_hpd_limits_have_equal_density_or_lie_on_an_edge():
    a, b = np.array([12, 1e6, 1.05, 0.5, 1, 3, 1]), np.array([8, 3, 1.1, 4, 5, 1, 1])
    (lower, upper), oracle = beta(a, b).interval("hpd")["p"], stats.beta(a, b)
    np.testing.assert_allclose(oracle.cdf(upper) - oracle.cdf(lower), 0.95, 1e-10)
    np.testing.assert_allclose(oracle.logpdf(lower)[:3], oracle.logpdf(upper)[:3], 0, 1e-8)
    assert (lower[3], lower[4], upper[5], lower[6]) == (0, 0, 1, pytest.approx(0.025))


def test_one_sided_limits_and_tail_probabilities():
    post, oracle = beta([12, 3], [8, 400]), stats.beta([12, 3], [8, 400])
    np.testing.assert_allclose(post.interval(side="lower")["p"], [oracle.ppf(0.05), [1, 1]])
    np.testing.assert_allclose(post.probability("p", above=0.5), oracle.sf(0.5), 1e-10)
    between = oracle.sf(0.4) - oracle.sf([0.7, 0.5])
    np.testing.assert_allclose(post.probability("p", above=0.4, below=[0.7, 0.5]), between, 1e-10)
    assert post.probability("p", above=-1).tolist() == [1, 1]


def test_draws_follow_the_posterior_and_are_seeded():
    post = beta([12, 12], 8)
    draws = post.sample(3, 2000)["p"]
    assert stats.kstest(draws.ravel(), stats.beta(12, 8).cdf).pvalue > 0.001
    assert abs(np.corrcoef(draws.T)[0, 1]) < 0.1
    assert np.array_equal(draws, post.sample(3, 2000)["p"])
    assert not np.array_equal(draws, post.sample(4, 2000)["p"])


def test_predictive_intervals_broadcast_over_the_known_values():
    trials = np.array([[10], [100], [1000]])
    limits = beta([12, 3], [8, 40]).predictive_interval(0.9, trials=trials)
    np.testing.assert_array_equal(limits, stats.betabinom(trials, [12, 3], [8, 40]).interval(0.9))


QUICK = ["binomial", "normal both"]
NAMES = [pytest.param(x, marks=() if x in QUICK else pytest.mark.exhaustive) for x in SCALAR_CASES]


@pytest.mark.parametrize("name", NAMES)
def test_limits_and_the_split_of_the_variance_match_dense_integration(name):
    case = CASES[name]
    dense, post = case.dense(), ex.posterior(case.family, case.data, case.prior, **case.keywords)
    dense.check(post)
    found = post.uncertainty(**case.known)
    if name in ("log_normal variance", "log_normal both"):
        assert found.aleatoric == found.epistemic == np.inf
        return
    mean = dense.expect(lambda *params: case.oracle(*params).mean())
    aleatoric = dense.expect(lambda *params: case.oracle(*params).var())
    epistemic = dense.expect(lambda *params: (case.oracle(*params).mean() - mean) ** 2)
    np.testing.assert_allclose(found, [aleatoric, epistemic, aleatoric + epistemic], 1e-4, 1e-12)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", SCALAR_CASES)
def test_the_predictive_distributions_match_dense_integration(name):
    case = CASES[name]
    dense, post = case.dense(), ex.posterior(case.family, case.data, case.prior, **case.keywords)
    predictive = post.predictive.given(**case.known)
    limits = np.array(post.predictive_interval(0.8, **case.known))
    below = [dense.expect(lambda *params, x=x: case.oracle(*params).cdf(x)) for x in limits]
    np.testing.assert_allclose(predictive.cdf(limits), below, 0, 1e-5)
    assert case.family.support.integer or below == pytest.approx([0.1, 0.9], abs=1e-5)
    drawn = (predictive.sample(1, 20_000)[:, None] <= limits).mean(0)
    np.testing.assert_allclose(drawn, below, 0, 0.015)
    assert predictive.variance() == pytest.approx(post.uncertainty(**case.known).total)
    for key, values in post.sample(1, 5000).items():
        assert stats.kstest(values, lambda x, key=key: dense.cdf(key, x)).pvalue > 0.001
        shortest = post.interval("hpd")[key]
        np.testing.assert_allclose(shortest, dense.hpd(key, 0.95), 0, 0.002 * dense.std(key))


def test_the_path_holds_the_posterior_after_each_observation():
    data = np.array([[1.2, 0.4, np.nan, 3.0], [0.5, np.inf, 1.0, 2.0]])
    prior = ex.NormalInverseGamma(0, 1, 2, 3)
    with pytest.warns(ex.EstimationWarning, match="1 of 2"):
        path = ex.posterior_path(ex.Normal, data, prior)
    prefixes = np.where(np.tri(4) == 1, data[:, None], np.nan)
    with pytest.warns(ex.EstimationWarning):
        expected = ex.posterior(ex.Normal, prefixes, prior)
    np.testing.assert_array_equal(path.status, expected.status)
    np.testing.assert_array_equal(path.n[0], [1, 2, 2, 3])
    np.testing.assert_allclose(path.log_evidence, expected.log_evidence, 1e-13)
    np.testing.assert_allclose(path.distribution.scale, expected.distribution.scale, 1e-13)


def test_updates_line_up_groups_and_categories():
    post = ex.posterior(ex.Categorical, ["x", "y", "z", "x"], groups=["a", "a", "b", "b"])
    post = post.update(["z", "z"], groups=["b", "b"])
    assert post.distribution.alpha.tolist() == [[2, 2, 1], [2, 1, 4]]
    assert (post.n.tolist(), post.groups.tolist(), post.categories) == (
        [2, 4],
        ["a", "b"],
        ["x", "y", "z"],
    )
    np.testing.assert_allclose(post.log_evidence, np.log([1 / 12, 1 / 60]))


def test_bayes_factors_and_model_probabilities():
    heads, flips = np.array([7, 0, 600]), np.array([10, 4, 1000])
    priors = {"fair": (50, 50), "any": (1, 1)}
    posts = {key: coin(heads, flips, ex.Beta(*np.tile(ab, (3, 1)).T)) for key, ab in priors.items()}
    fair, anything = (stats.betabinom.pmf(heads, flips, *ab) for ab in priors.values())
    np.testing.assert_allclose(ex.bayes_factor(*posts.values()), fair / anything, 1e-10)
    shares = ex.model_probabilities(posts, prior={"any": 1, "fair": 3})
    np.testing.assert_allclose(shares["fair"], 3 * fair / (3 * fair + anything), 1e-10)
    assert ex.model_probabilities(list(posts.values())).shape == (3, 2)
    other = ex.posterior(ex.Bernoulli, SEVEN_IN_TEN)
    with pytest.raises(ValueError, match="same data"):
        ex.bayes_factor(other, posts["any"])


def test_the_classifier_multiplies_each_features_predictive():
    features = [[1, 1], [1, 0], [1, 1], [0, 0], [0, 1]]
    classifier = ex.BayesClassifier(ex.Bernoulli, features, ["spam"] * 3 + ["ham"] * 2)
    ham, spam = 3 * np.array([1 / 4 * 2 / 4, 3 / 4]), 4 * np.array([4 / 5 * 3 / 5, 1 / 5])
    found = classifier.probabilities([[1, 1], [0, np.nan]])
    np.testing.assert_allclose(found, (np.array([ham, spam]) / (ham + spam)).T)
    assert classifier.predict([[1, 1], [0, np.nan]]).tolist() == ["spam", "ham"]
    with pytest.raises(ValueError, match="outside the support"):
        classifier.predict([[1, 7], [0, 0]])
    with pytest.raises(ValueError, match="2 features"):
        classifier.probabilities([1, 0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ex.posterior(ex.Normal, [1.0]), "needs a `prior=`"),
        (lambda: ex.posterior(ex.Bernoulli, [1], method="mcmc"), "method must be one of"),
        (lambda: ex.posterior(ex.Bernoulli, [1], draws=5000), "power of two"),
        (lambda: ex.posterior(ex.GEV, [1.0], {}, method="quadrature"), "one or two"),
        (lambda: ex.posterior(ex.Poisson, [1], {}, fixed={"rate": 1}), "needs a free parameter"),
        (lambda: ex.posterior_path(ex.Poisson, [1], ex.LogNormal(0, 1)), "not conjugate"),
        (lambda: ex.posterior_path(ex.Bernoulli, [[1], [0, 1]]), "Pad with NaN"),
        (lambda: beta(1, 1).interval("hpd", side="lower"), "has no side"),
        (lambda: beta(1, 1).probability("q", above=0), "not a free parameter"),
        (lambda: beta(1, 1).probability("p", above=[0, 1]), "above has shape"),
        (lambda: beta(1, 1).predictive_interval(exposure=2), "takes no `exposure`"),
        (lambda: beta(1, 1).sample(0.5), "key must be"),
    ],
)
def test_a_malformed_call_says_why(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_numerical_update_keeps_shuffled_groups_apart():
    counts, groups = np.array([9.0, 0, 7, 1, 8, 0]), np.array([1, 0, 1, 0, 1, 0])
    post = ex.posterior(ex.Poisson, counts, ex.Gamma(2, 1), groups=groups, method="numerical")
    counts[:], groups[:] = 3, 0  # the caller may reuse its arrays
    later = post.update([6, 2], groups=[1, 0])
    np.testing.assert_allclose(later.mean()["rate"], [(2 + 3) / 5, (2 + 30) / 5], 1e-4)


def test_a_posterior_can_be_pickled():
    post = pickle.loads(pickle.dumps(ex.posterior(ex.Bernoulli, [1, 0, 1])))
    assert post.update([1, 1, 1]).predictive.mean() == pytest.approx(6 / 8)
