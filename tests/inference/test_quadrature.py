"""Posteriors of one or two parameters, against dense integration."""

import jax.numpy as jnp
import numpy as np
import pytest
from dense_posterior import Dense, line
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import estimax as ex

exhaustive = pytest.mark.exhaustive
RNG = np.random.default_rng(4)


def padded(*datasets, width=20):
    return np.array(
        [np.pad(np.array(x, float), (0, width - len(x)), constant_values=np.nan) for x in datasets]
    )


def summed(log_density, data):
    return sum(log_density(x) for x in data if not np.isnan(x))


def positive(centre=1.0, reach=12, count=700):
    return centre * np.exp(line(0, 0.5, reach, count))


WEIBULL_PRIOR = {"shape": ex.LogNormal(0, 1), "scale": ex.Gamma(2, 0.5)}
LIFETIMES = padded(
    [0.8, 2.9, 1.7, 5.2, 3.3], 3 * RNG.weibull(1.5, 20), [2.0], [], [3, 3, 3], [0, 1]
)


def dense_weibull(data):
    def log_density(shape, scale):
        prior = stats.lognorm(1).logpdf(shape) + stats.gamma(2, scale=2).logpdf(scale)
        return prior + summed(stats.weibull_min(shape, scale=scale).logpdf, data)

    return Dense(log_density, shape=positive(), scale=positive(3))


@pytest.fixture(scope="module")
def weibull():
    with pytest.warns(ex.EstimationWarning, match="1 INVALID_DATA"):
        return ex.posterior(ex.Weibull, LIFETIMES, WEIBULL_PRIOR)


@pytest.mark.parametrize("index", range(4))
def test_weibull_with_few_observations_or_none(weibull, index):
    assert weibull.method == "quadrature"
    dense = dense_weibull(LIFETIMES[index])
    dense.check(weibull, index)
    for name, limits in weibull.interval("hpd", 0.9).items():
        found = [limit[index] for limit in limits]
        np.testing.assert_allclose(found, dense.hpd(name, 0.9), 0, 0.002 * dense.std(name))


def test_no_observations_give_evidence_one_and_invalid_data_give_nan(weibull):
    assert weibull.log_evidence[3] == 0
    assert weibull.status.tolist() == [0, 0, 0, 0, 0, ex.Status.INVALID_DATA]
    results = [weibull.log_evidence, weibull.mean()["scale"], *weibull.interval("hpd")["shape"]]
    assert all(np.isnan(x).tolist() == [False] * 5 + [True] for x in results)


@exhaustive
def test_the_predictive_averages_over_the_posterior(weibull):
    dense, x = dense_weibull(LIFETIMES[0]), np.array([0.1, 2.5, 9.0])
    expected = [dense.expect(lambda k, s, v=v: stats.weibull_min.pdf(v, k, scale=s)) for v in x]
    found = weibull.predictive.log_prob(x[:, None])
    np.testing.assert_allclose(found[:, 0], np.log(expected), 0, 1e-3)
    assert np.isnan(found[:, 5]).all()


@exhaustive
def test_joint_questions_about_two_parameters(weibull):
    dense = dense_weibull(LIFETIMES[1])
    for limit, probability in zip(weibull.predictive_interval(0.9), [0.05, 0.95], strict=True):
        below = dense.expect(lambda k, s, x=limit[1]: stats.weibull_min.cdf(x, k, scale=s))
        assert below == pytest.approx(probability, abs=1e-4)
    draws = weibull.sample(1, 4000)
    assert draws["shape"].shape == (4000, 6)
    for name, values in draws.items():
        assert stats.kstest(values[:, 1], lambda x, k=name: dense.cdf(k, x)).pvalue > 0.001
    covariance = dense.expect(np.multiply) - dense.mean("shape") * dense.mean("scale")
    correlation = np.corrcoef(draws["shape"][:, 1], draws["scale"][:, 1])[0, 1]
    assert correlation == pytest.approx(
        covariance / dense.std("shape") / dense.std("scale"), abs=0.05
    )
    best = ex.fit_map(ex.Weibull, LIFETIMES[:3], WEIBULL_PRIOR).params
    np.testing.assert_allclose(weibull.mode()["shape"][:3], best["shape"], 1e-9)


CAUCHY_DATA = {
    "ordinary": [0.3, -1.2, 0.9, 2.0, 0.1],
    "two peaks": [-6, -5.5, 5, 6.5],
    "two distant peaks": [-300, -299, 500, 501],
    "three peaks": [-20, 0, 25],
    "outlier": [0.1, 0.5, -0.4, 1e6],
    "far from the prior": [1e4, 1e4 + 1, 1e4 - 2],
}


def cauchy_location(data):
    return ex.posterior(ex.Cauchy, data, ex.Cauchy(0, 10), fixed={"scale": 1})


def dense_cauchy(data):
    def log_density(loc):
        return stats.cauchy(0, 10).logpdf(loc) + summed(stats.cauchy(loc).logpdf, data)

    return Dense(log_density, loc=np.unique([line(x, 1, 1e9, 30_000) for x in [0, *data]]))


@pytest.mark.parametrize("data", CAUCHY_DATA.values(), ids=list(CAUCHY_DATA))
@exhaustive
def test_heavy_tails_and_several_peaks(data):
    dense, post = dense_cauchy(data), cauchy_location(padded(data))
    dense.check(post, 0)
    lower, upper = post.interval("hpd")["loc"]
    np.testing.assert_allclose(
        [*lower, *upper], dense.hpd("loc", 0.95), 0, 0.002 * dense.std("loc")
    )


@given(st.lists(st.floats(-100, 100), min_size=2, max_size=5))
@exhaustive
def test_any_few_cauchy_observations(data):
    dense_cauchy(data).check(cauchy_location(padded(data)), 0)


@exhaustive
def test_moments_that_do_not_exist_are_not_numbers():
    post = cauchy_location(padded([]))
    assert post.status == 0 and np.isnan(post.mean()["loc"]) and np.isnan(post.std()["loc"])
    limits = np.ravel(post.interval(level=0.999)["loc"])
    np.testing.assert_allclose(limits, stats.cauchy(0, 10).interval(0.999), 1e-4)


@exhaustive
def test_an_update_equals_one_call_and_ignores_later_changes_to_the_data():
    data = padded([0.3, -1.2, 0.9, 2.0, 0.1] * 4)
    whole, buffer = cauchy_location(data), data.copy()
    post = cauchy_location(buffer[:, :10])
    buffer[:] = 99
    post = post.update(data[:, 10:])
    assert post.n == 20
    np.testing.assert_allclose(post.log_evidence, whole.log_evidence, 1e-12)
    np.testing.assert_allclose(post.interval()["loc"], whole.interval()["loc"], 1e-12)


def test_tail_probabilities_and_the_density():
    data = CAUCHY_DATA["two peaks"]
    dense, post = dense_cauchy(data), cauchy_location(padded(data))
    np.testing.assert_allclose(post.probability("loc", above=0), 1 - dense.cdf("loc", 0), 0, 1e-5)
    between = dense.cdf("loc", 6) - dense.cdf("loc", -5)
    np.testing.assert_allclose(post.probability("loc", above=-5, below=6), between, 0, 1e-5)
    grid = np.linspace(-10, 10, 7)[:, None]
    expected = stats.cauchy(0, 10).logpdf(grid) + summed(stats.cauchy(grid).logpdf, data)
    found = post.marginals()["loc"].log_prob(grid)
    np.testing.assert_allclose(found, expected - dense.log_evidence, 0, 1e-3)


@exhaustive
def test_a_large_batch_keeps_a_digest_and_answers_the_same():
    data = np.tile(padded(*CAUCHY_DATA.values()), (700, 1))
    small, large = cauchy_location(data[:6]), cauchy_location(data)
    assert large._beliefs.stored is None
    for question in (
        lambda post: post.std()["loc"],
        lambda post: post.interval()["loc"][0],
        lambda post: post.interval("hpd", 0.8)["loc"][1],
        lambda post: post.predictive.log_prob(1.0),
    ):
        np.testing.assert_allclose(question(large), np.tile(question(small), 700), 1e-6)


def uniform_on_2_to_5(x):
    return jnp.where((x >= 2) & (x <= 5), -np.log(3), -jnp.inf)


@exhaustive
def test_a_prior_with_jumps_and_a_mode_on_its_edge():
    data = padded([3.1, 4.0, 2.2], [6, 7, 6.5, 8, 5.5], [], [-30, -31], [2.0] * 20)
    post = ex.posterior(ex.Normal, data, {"mu": uniform_on_2_to_5}, fixed={"sigma": 1})
    for index, row in enumerate(data):

        def log_density(mu, row=row):
            return 0 * mu - np.log(3) + summed(stats.norm(mu).logpdf, row)

        dense = Dense(log_density, mu=np.linspace(2, 5, 100_001))
        dense.check(post, index)
        if index != 2:
            found = [limit[index] for limit in post.interval("hpd")["mu"]]
            np.testing.assert_allclose(found, dense.hpd("mu", 0.95), 0, 0.002 * dense.std("mu"))


@exhaustive
def test_a_cut_off_prior_is_normalised_and_a_flat_one_needs_enough_data():
    data = padded([1.0, 2.5, 0.3, 1.8, 4.0], [1.0, 2.5], [1.0], [], [2.0, 2.0, 2.0])
    with pytest.warns(ex.EstimationWarning):
        post = ex.posterior(ex.Normal, data, {"sigma": ex.Cauchy(0, 2)})
    assert post.status[:3].tolist() == [0, 0, 0] and (post.status[3:] > ex.Status.BOUNDARY).all()
    for index in range(2):

        def log_density(mu, sigma, row=data[index]):
            return stats.halfcauchy(0, 2).logpdf(sigma) + summed(stats.norm(mu, sigma).logpdf, row)

        dense = Dense(log_density, mu=line(2, 1, 1e7, 2000), sigma=positive(1, 16, 1500))
        dense.check(post, index, moments=index == 0)
    assert np.isfinite(post.mean()["sigma"][1]) and post.std()["sigma"][1] == np.inf


@exhaustive
def test_improper_posteriors_fail():
    with pytest.warns(ex.EstimationWarning, match="3 NO_ESTIMATE"):
        haldane = ex.posterior(
            ex.Binomial,
            [0, 5, 0, 2],
            lambda x: -jnp.log(x["p"] * (1 - x["p"])),
            trials=[5, 5, 0, 5],
            axis=(),
        )
    assert haldane.mean()["p"][3] == pytest.approx(0.4)
    # The likelihood levels off as the size grows, however far below its peak.
    counts = np.random.default_rng(0).negative_binomial(1, 0.05, (2, 200))
    with pytest.warns(ex.EstimationWarning, match="2 NO_ESTIMATE"):
        ex.posterior(ex.NegativeBinomial, counts, {"mu": ex.Gamma(1, 0.1)})


@exhaustive
def test_kinks_in_the_likelihood_and_the_prior():
    data = padded([0.3, -1.2, 0.9, 2.0, 0.1], RNG.laplace(1, 2, 20), [])
    post = ex.posterior(ex.Laplace, data, {"loc": ex.Laplace(0, 1), "scale": ex.Gamma(3, 2)})
    for index, row in enumerate(data):

        def log_density(loc, scale, row=row):
            prior = stats.laplace.logpdf(loc) + stats.gamma(3, scale=0.5).logpdf(scale)
            return prior + summed(stats.laplace(loc, scale).logpdf, row)

        Dense(log_density, loc=line(0, 1, 30, 3000), scale=positive()).check(post, index)


@exhaustive
def test_strongly_correlated_parameters_and_extreme_units():
    data = padded([0.8, 2.9, 1.7, 5.2, 3.3], RNG.gamma(300, 0.01, 20), [0.001, 2, 40])
    units = np.array([[1], [1e-8], [1e9]])
    prior = {"shape": ex.LogNormal(1, 3), "rate": ex.LogNormal(-np.log(units[:, 0]), 3)}
    post = ex.posterior(ex.Gamma, data * units, prior)
    for index, (unit,) in enumerate(units):

        def log_density(shape, rate, row=data[index] * unit, unit=unit):
            logs = stats.lognorm(3, scale=np.e).logpdf(shape) + stats.lognorm(
                3, scale=1 / unit
            ).logpdf(rate)
            return logs + summed(stats.gamma(shape, scale=1 / rate).logpdf, row)

        shape, rate, reach = [(2, 1, 12), (300, 100, 3), (0.2, 0.01, 18)][index]
        edges = {"shape": positive(shape, reach, 1500), "rate": positive(rate / unit, reach, 1500)}
        Dense(log_density, **edges).check(post, index)


@exhaustive
def test_censoring_leaves_the_conjugate_route():
    prior, seen, later = ex.Normal(0, 3), [1.2, 0.4, 2.2], [1.0, 3.0]
    post = ex.posterior(ex.Normal, seen, prior, fixed={"sigma": 1}).update(later, censored=[0, 1])

    def log_density(mu):
        exact = summed(stats.norm(mu).logpdf, [*seen, 1.0])
        return stats.norm(0, 3).logpdf(mu) + exact + stats.norm(mu).logsf(3)

    assert (post.method, post.n) == ("quadrature", 5)
    Dense(log_density, mu=line(1, 1, 20)).check(post)


@exhaustive
def test_a_narrow_second_peak_that_no_start_suggests():
    def mixture(mu):
        return jnp.logaddexp(-((mu / 0.01 - 300) ** 2) / 2, -((mu / 0.02 + 200) ** 2) / 2)

    def log_density(mu):
        prior = special.logsumexp([-((mu / 0.01 - 300) ** 2) / 2, -((mu / 0.02 + 200) ** 2) / 2], 0)
        return prior + stats.norm(mu, 5).logpdf(0.5)

    post = ex.posterior(ex.Normal, [0.5], {"mu": mixture}, fixed={"sigma": 5})
    Dense(log_density, mu=np.linspace(-5, 5, 200_001)).check(post)


def two_spikes(y, mu, place, width):
    return jnp.logaddexp(*(-((z - y) ** 2) / 2 for z in (mu, (mu - place) / width)))


def test_a_second_peak_is_found_wherever_the_density_rises_toward_it_at_a_node():
    """Each peak's mass is known, so the evidence shows one that is missed."""
    rng = np.random.default_rng(0)
    place = rng.choice([-1, 1], 2000) * np.exp(rng.uniform(np.log(5), np.log(300), 2000))
    width = np.exp(rng.uniform(np.log(2.5), np.log(5), 2000))
    model = ex.CustomModel(two_spikes, {"mu": "real"}, start={"mu": 0.0})
    post = ex.posterior(model, np.zeros(2000), {}, place=place, width=width, axis=())
    np.testing.assert_allclose(post.log_evidence, np.log((1 + width) * np.sqrt(2 * np.pi)), 0, 1e-4)
