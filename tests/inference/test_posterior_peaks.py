"""Posteriors with several peaks, against dense integration in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dense_posterior import Dense, line
from scipy import special, stats

import estimax as ex

exhaustive = pytest.mark.exhaustive


def around(places, widths, reach, count):
    """Cell edges that are dense about each place."""
    pairs = np.broadcast(places, widths)
    return np.unique([line(place, width, reach, count) for place, width in pairs])


def total(log_density, data):
    return sum(log_density(x) for x in data if not np.isnan(x))


def normal_mixture(weights, means, sds):
    """Its log density, in JAX and in SciPy."""
    parts = list(zip(np.log(weights), means, sds, strict=True))

    def in_jax(x):
        logs = [w + jax.scipy.stats.norm.logpdf(x, mean, sd) for w, mean, sd in parts]
        return jax.nn.logsumexp(jnp.array(logs), 0)

    return in_jax, lambda x: special.logsumexp([w + stats.norm.logpdf(x, *p) for w, *p in parts], 0)


def check_mode(mode, log_density, dense):
    """No cell of the grid is higher."""
    with np.errstate(all="ignore"):
        assert log_density(*mode) >= np.nanmax(log_density(*np.ix_(*dense.points.values()))) - 1e-6


def normal_means(means, n=20):
    return np.add.outer(means, np.linspace(-1, 1, n))


def dense_normal_mean(prior, data, edges):
    def log_density(mu):
        misfit = len(data) * (mu - data.mean()) ** 2 / 2
        return prior(mu) + stats.norm.logpdf(data, data.mean()).sum() - misfit

    return log_density, Dense(log_density, mu=edges)


def test_a_spike_and_slab_prior():
    prior, twin = normal_mixture([0.5, 0.5], [0, 0], [0.001, 1])
    data = normal_means([0.2, 0, 0.001, -0.02, 0.5, -0.7, 0.9, 1.2, 1.5, 4])
    post = ex.posterior(ex.Normal, data, {"mu": prior}, fixed={"sigma": 1})
    assert post.mean()["mu"][0] == pytest.approx(0.046, abs=5e-4)
    for index, row in enumerate(data):
        log_density, dense = dense_normal_mean(twin, row, line(0, 0.001, 10))
        dense.check(post, index)
        check_mode([post.mode()["mu"][index]], log_density, dense)


@exhaustive
@pytest.mark.parametrize("count", [2, 24])
def test_narrow_spikes_anywhere(count):
    rng = np.random.default_rng(count)
    places, widths = rng.uniform(-4, 4, count) * np.sqrt(count), 10 ** rng.uniform(-7, -2, count)
    prior, twin = normal_mixture(np.full(count + 1, 1 / (count + 1)), [*places, 1], [*widths, 9])
    data = normal_means(rng.choice(places, 12) + rng.normal(0, 0.8, 12), 4)
    post = ex.posterior(ex.Normal, data, {"mu": prior}, fixed={"sigma": 1})
    best = ex.fit_map(ex.Normal, data, {"mu": prior}, fixed={"sigma": 1}).params["mu"]
    edges = around(places, widths, 50, 40_000 // count)
    for index, row in enumerate(data):
        near = np.union1d(edges, line(row.mean(), 1, 10, 10_000))
        log_density, dense = dense_normal_mean(twin, row, near)
        dense.check(post, index)
        check_mode([best[index]], log_density, dense)


@exhaustive
def test_spikes_that_have_edges_or_that_the_function_does_not_mention():
    def prior(mu, np=jnp):
        box = np.where(np.abs(mu - 1) < 0.002, np.log(100.0), -np.inf)
        spike = -(((mu**3 + 5) / 0.01) ** 2) / 2 + np.log(300.0)
        return np.logaddexp(np.logaddexp(box, spike), -(mu**2) / 8)

    data = normal_means(np.linspace(-3, 3, 9), 4)
    post = ex.posterior(ex.Normal, data, {"mu": prior}, fixed={"sigma": 1})
    edges = around([0.998, 1.002, -(5 ** (1 / 3))], 0.001, 20, 40_000)
    for index, row in enumerate(data):
        dense_normal_mean(lambda mu: prior(mu, np), row, edges)[1].check(post, index)


@exhaustive
def test_a_spike_whose_place_is_traced():
    data = normal_means(0.2)

    @jax.jit
    def mean(data, place):
        prior = normal_mixture([0.5, 0.5], [place, 0], [1e-5, 1])[0]
        return ex.pure.posterior(ex.Normal, data, {"mu": prior}, fixed={"sigma": 1}).mean()["mu"]

    twin = normal_mixture([0.5, 0.5], [0.61, 0], [1e-5, 1])[1]
    dense = dense_normal_mean(twin, data, line(0.61, 1e-5, 10))[1]
    with jax.enable_x64():
        assert float(mean(data, 0.61)) == pytest.approx(dense.mean("mu"), abs=1e-4)


@exhaustive
def test_a_spike_beside_a_second_parameter_in_a_joint_function():
    spike, twin = normal_mixture([0.3, 0.7], [1.5, 0], [0.001, 3])
    rng = np.random.default_rng(1)
    data = rng.normal(rng.uniform(-1, 4, (6, 1)), rng.uniform(0.3, 2, (6, 1)), (6, 8))
    post = ex.posterior(ex.Normal, data, lambda x: spike(x["mu"]) - x["sigma"])
    for index, row in enumerate(data):

        def log_density(mu, sigma, row=row):
            squares = row.var() + (mu - row.mean()) ** 2
            return twin(mu) - sigma - 4 * (np.log(2 * np.pi * sigma**2) + squares / sigma**2)

        mu = around([1.5, row.mean()], [0.001, 0.3], 20, 2000)
        dense = Dense(log_density, mu=mu, sigma=np.geomspace(0.03, 30, 1000))
        dense.check(post, index)
        check_mode([post.mode()[name][index] for name in dense.edges], log_density, dense)


def squared(y, a, centre=0.0):
    return -((y - (a - centre) ** 2) ** 2 + np.log(2 * np.pi)) / 2


SQUARED = ex.CustomModel(squared, {"a": "real"})


@exhaustive
def test_a_mirrored_parameter():
    post = ex.posterior(SQUARED, [3, 5] * 15, ex.Normal(0, 10))
    assert post.probability("a", above=0) == pytest.approx(0.5, abs=1e-5)

    def log_density(a):
        return stats.norm(0, 10).logpdf(a) + 15 * (squared(3, a) + squared(5, a))

    Dense(log_density, a=np.linspace(-3, 3, 100_001)).check(post)


@exhaustive
def test_parameters_mirrored_about_any_centre():
    rng = np.random.default_rng(2)
    centres, roots = rng.normal(0, 10, 30), 10 ** rng.uniform(-0.3, 1.3, 30)
    data, means = rng.normal(roots[:, None] ** 2, 1, (30, 10)), rng.normal(0, 10, 30)
    post = ex.posterior(SQUARED, data, ex.Normal(means, 10), centre=np.tile(centres, (10, 1)).T)
    modes = post.mode()["a"]
    for index, (centre, root) in enumerate(zip(centres, roots, strict=True)):

        def log_density(a, index=index, centre=centre):
            prior = stats.norm(means[index], 10).logpdf(a)
            return prior + total(lambda y: squared(y, a, centre), data[index])

        dense = Dense(log_density, a=around([centre - root, centre + root], 0.1, 9, 20_000))
        dense.check(post, index)
        check_mode([modes[index]], log_density, dense)


def wave(y, w, t, np=jnp):
    return -2 * (y - np.sin(w * t)) ** 2


@exhaustive
def test_a_periodic_parameter_is_right_or_has_too_many_peaks():
    rng = np.random.default_rng(3)
    sds, means = np.array([1, 2, 3, 5, 7, 10, 300]), rng.normal(0, 3, 7)
    data = rng.normal(rng.uniform(-0.9, 0.9, (7, 1)), 0.5, (7, 40))
    model = ex.CustomModel(wave, {"w": "real"})
    with pytest.warns(ex.EstimationWarning, match="1 NOT_CONVERGED"):
        post = ex.posterior(model, data, ex.Normal(means, sds), t=1.0)
    draws, modes = post.sample(0, 2000)["w"], post.mode()["w"]
    for index, row in enumerate(data[:-1]):

        def log_density(w, index=index, row=row):
            prior = stats.norm(means[index], sds[index]).logpdf(w)
            return prior + len(row) * (wave(row.mean(), w, 1, np) - 2 * row.var())

        dense = Dense(log_density, w=np.linspace(-80, 80, 400_001))
        dense.check(post, index)
        check_mode([modes[index]], log_density, dense)
        assert stats.kstest(draws[:, index], lambda x, d=dense: d.cdf("w", x)).pvalue > 0.001
        for level in (0.5, 0.95):
            lower, upper = (limit[index] for limit in post.interval("hpd", level)["w"])
            assert dense.cdf("w", upper) - dense.cdf("w", lower) == pytest.approx(level, abs=1e-3)
            assert upper - lower < np.ptp(dense.hpd("w", level)) + 0.004 * dense.std("w")


@exhaustive
def test_frequencies_with_aliases_and_side_lobes():
    rng = np.random.default_rng(4)
    t = np.where(np.arange(16)[:, None] < 8, np.arange(1, 13), rng.uniform(0, 20, (16, 12)))
    data = rng.normal(np.sin(rng.uniform(0.3, 9.7, (16, 1)) * t), 0.5)
    post = ex.posterior(ex.CustomModel(wave, {"w": (0, 10)}), data, {}, t=t)
    for index in range(16):
        pairs = list(zip(data[index], t[index], strict=True))
        Dense(
            lambda w, pairs=pairs: sum(wave(y, w, t, np) for y, t in pairs),
            w=np.linspace(0, 10, 100_001),
        ).check(post, index)


def two_means(y, first, second, weight, np=jnp):
    parts = np.log(weight) - (y - first) ** 2 / 2, np.log(1 - weight) - (y - second) ** 2 / 2
    return np.logaddexp(*parts)


@exhaustive
def test_a_mixture_whose_labels_switch():
    rng = np.random.default_rng(5)
    gaps, weights = np.array([2, 4, 6, 12, 5, 9]), np.array([0.5, 0.5, 0.5, 0.5, 0.4, 0.3])
    data = rng.normal(3 + gaps[:, None] * (np.arange(16) < 9))
    model = ex.CustomModel(two_means, {"first": "real", "second": "real"})
    prior = {"first": ex.Normal(0, 10), "second": ex.Normal(2, 10)}
    post = ex.posterior(model, data, prior, weight=np.tile(weights, (16, 1)).T)
    draws, density = post.sample(0, 500), post.predictive.log_prob(4.0, weight=0.5)
    for index, row in enumerate(data):

        def log_density(first, second, row=row, weight=weights[index]):
            prior = stats.norm(0, 10).logpdf(first) + stats.norm(2, 10).logpdf(second)
            return prior + total(lambda y: two_means(y, first, second, weight, np), row)

        edges = line(3 + gaps[index] / 2, gaps[index] / 2, 60, 1200)
        dense = Dense(log_density, first=edges, second=edges)
        dense.check(post, index)
        gap = np.abs(draws["first"] - draws["second"])[:, index]
        expected = dense.expect(lambda a, b: np.abs(a - b))
        assert gap.mean() == pytest.approx(expected, abs=4 * gap.std() / np.sqrt(500))
        expected = dense.expect(lambda a, b: np.exp(two_means(4, a, b, 0.5, np)))
        assert density[index] == pytest.approx(np.log(expected), abs=1e-3)


def dense_cauchy(data, scale=0.5):
    def log_density(loc):
        misfit = total(lambda y: np.log(np.pi * scale * (1 + ((y - loc) / scale) ** 2)), data)
        return stats.norm(0, 5000).logpdf(loc) - misfit

    places = np.unique(np.round(data[~np.isnan(data)] / 5) * 5)
    return log_density, Dense(log_density, loc=around(places, 2, 4e4, 12_000))


@exhaustive
def test_clusters_of_heavy_tailed_data():
    rng = np.random.default_rng(6)
    data = np.full((20, 30), np.nan)
    data[0, :5] = -0.2, 0, 0.2, 299.8, 300.2
    for row in data[1:]:
        places = rng.choice([-1, 1], 3) * 10 ** rng.uniform(0.5, 3.7, 3)
        sizes = rng.choice([2, 4, 9]) + rng.integers(-1, 2, 3)
        row[: sizes.sum()] = rng.normal(np.repeat(places, sizes), 0.3)
    post = ex.posterior(ex.Cauchy, data, ex.Normal(0, 5000), fixed={"scale": 0.5})
    assert post.std()["loc"][0] == pytest.approx(0.665, abs=1e-3)
    for index, row in enumerate(data):
        dense_cauchy(row)[1].check(post, index)


@exhaustive
def test_a_prior_that_favours_the_smaller_cluster():
    data = np.array([[-0.2, 0, 0.2, 0.1, 39.8, 40.2, 40], [-0.2, 0, 0.2, 0.1, -90, -91, 200]])
    prior = ex.Normal([60, -150], [10, 15])
    found = ex.fit_map(ex.Cauchy, data, prior, fixed={"scale": 0.5}).params["loc"]
    grid = np.linspace(-200, 250, 450_001)
    for index, row in enumerate(data):
        heights = stats.norm(prior.mu[index], prior.sigma[index]).logpdf(grid)
        heights += total(stats.cauchy(grid, 0.5).logpdf, row)
        assert found[index] == pytest.approx(grid[heights.argmax()], abs=1e-3)


@exhaustive
def test_a_prior_in_conflict_with_the_data():
    rng = np.random.default_rng(7)
    means, sds = np.array([6, 7, 8, 9, 10, 12, 15, 20]), rng.uniform(0.05, 0.5, 8)
    data = rng.normal(means[:, None], sds[:, None], (8, 12))
    post = ex.posterior(ex.Normal, data, {"mu": ex.Normal(0, 1), "sigma": ex.Cauchy(0, 1)})
    for index, row in enumerate(data):

        def log_density(mu, sigma, row=row):
            squares = row.var() + (mu - row.mean()) ** 2
            prior = stats.norm.logpdf(mu) + stats.halfcauchy.logpdf(sigma)
            return prior - 6 * (np.log(2 * np.pi * sigma**2) + squares / sigma**2)

        mu = around([0, row.mean()], [2, 0.02], 30, 1500)
        Dense(log_density, mu=mu, sigma=np.geomspace(0.01, 300, 1500)).check(post, index)


@exhaustive
def test_overdispersed_counts_with_uneven_exposures():
    rng = np.random.default_rng(8)
    exposure = np.array([[2, 2, 3, 3, 500], *10 ** rng.uniform(0, [1, 1, 4, 4, 4], (7, 5))])
    counts = rng.poisson(2 * exposure * np.where(exposure < 20, rng.gamma(0.5, 2, (8, 5)), 1))
    counts[0] = 0, 9, 0, 14, 1000
    prior = {"mu": ex.LogNormal(0, 1), "size": ex.LogNormal(5, 3)}
    post = ex.posterior(ex.NegativeBinomial, counts, prior, exposure=exposure)
    for index, pairs in enumerate(np.stack([counts, exposure], -1)):

        def log_density(mu, size, pairs=pairs):
            logs = stats.lognorm(1).logpdf(mu) + stats.lognorm(3, scale=np.exp(5)).logpdf(size)
            for y, t in pairs:
                logs = logs - special.betaln(size, y + 1) - np.log(size + y)
                logs = logs - size * np.log1p(mu * t / size) - y * np.log1p(size / (mu * t))
            return logs

        mu = pairs[:, 0].sum() / pairs[:, 1].sum() * np.exp(line(0, 0.005, 7, 1500))
        dense = Dense(log_density, mu=mu, size=np.exp(np.linspace(-7, 25, 2500)))
        assert post.log_evidence[index] == pytest.approx(dense.log_evidence, abs=2e-4)
        found = [limit[index] for limit in post.interval(level=0.9)["size"]]
        np.testing.assert_allclose(dense.cdf("size", found), [0.05, 0.95], 0, 1e-4)
        assert post.std()["mu"][index] == pytest.approx(dense.std("mu"), 1e-3)


@exhaustive
def test_importance_sampling_covers_both_labellings():
    data = np.random.default_rng(9).normal(8.0 * (np.arange(30) < 10))
    parameters = {"first": "real", "second": "real", "weight": "probability"}
    prior = {"first": ex.Normal(0, 6), "second": ex.Normal(2, 6), "weight": ex.Beta(1, 1)}
    post = ex.posterior(ex.CustomModel(two_means, parameters), data, prior)

    def log_density(first, second, weight):
        prior = stats.norm(0, 6).logpdf(first) + stats.norm(2, 6).logpdf(second)
        return prior + total(lambda y: two_means(y, first, second, weight, np), data)

    edges = np.linspace(-2, 10, 181)
    dense = Dense(log_density, first=edges, second=edges, weight=np.linspace(0, 1, 41))
    assert post.method == "importance" and post.status == 0
    assert post.log_evidence == pytest.approx(dense.log_evidence, abs=0.01)
    for name in parameters:
        assert post.mean()[name] == pytest.approx(dense.mean(name), abs=0.02 * dense.std(name))
    for x in (-0.2, 0.2, 4, 8):
        assert post.probability("first", below=x) == pytest.approx(dense.cdf("first", x), abs=0.01)


def exact_spike_and_slab(design, y):
    """The evidence, the mean and the mode of a regression with sigma 1, over every subset."""
    size, parts = design.shape[1], []
    for subset in np.ndindex(*[2] * size):
        variances = np.where(subset, 4, 1e-6)
        law = stats.multivariate_normal(cov=np.eye(len(y)) + design * variances @ design.T)
        precision = design.T @ design + np.diag(1 / variances)
        mass = law.logpdf(y) - size * np.log(2)
        height = mass + np.linalg.slogdet(precision)[1] / 2
        parts.append((mass, height, np.linalg.solve(precision, design.T @ y)))
    masses, heights, means = map(np.array, zip(*parts, strict=True))
    return special.logsumexp(masses), special.softmax(masses) @ means, means[heights.argmax()]


@exhaustive
@pytest.mark.parametrize("size", [2, 3, 7])
def test_spike_and_slab_coefficients_are_right_or_have_too_many_peaks(size):
    rng = np.random.default_rng(size)
    design = rng.normal(0.5, 1, (25, size))
    data = rng.normal(rng.choice([0, 0.6, 2], (6, size)) @ design.T)
    prior = {"coef": normal_mixture([0.5, 0.5], [0, 0], [0.001, 2])[0]}
    arguments = ex.Regression(ex.Normal), data, prior
    evidence, mean, mode = zip(*(exact_spike_and_slab(design, y) for y in data), strict=True)
    best = ex.fit_map(*arguments, X=design, fixed={"sigma": 1})
    np.testing.assert_allclose(best.params["coef"], mode, 0, 1e-4)
    if size == 7:
        with pytest.warns(ex.EstimationWarning, match="6 NOT_CONVERGED"):
            ex.posterior(*arguments, X=design, fixed={"sigma": 1})
        return
    post = ex.posterior(*arguments, X=design, fixed={"sigma": 1})
    np.testing.assert_allclose(post.log_evidence, evidence, 0, 1e-4 if size == 2 else 0.02)
    np.testing.assert_allclose(post.mean()["coef"], mean, 0, 1e-4 if size == 2 else 0.01)


@exhaustive
def test_a_heavy_tailed_prior_holds_some_coefficients_and_not_others():
    rng = np.random.default_rng(10)
    design = rng.normal(0.5, 1, (25, 2))
    data = rng.normal(np.column_stack([np.linspace(0.3, 1.4, 8), np.full(8, 3)]) @ design.T)
    arguments = ex.Regression(ex.Normal), data, {"coef": ex.Cauchy(0, 0.002)}
    post = ex.posterior(*arguments, X=design, fixed={"sigma": 1})
    modes = post.mode()["coef"]
    for index, y in enumerate(data):

        def log_density(first, second, y=y):
            (a, b), (_, c) = design.T @ design
            pulls = y @ design
            squares = y @ y + a * first**2 + 2 * b * first * second + c * second**2
            logs = stats.cauchy(0, 0.002).logpdf(first) + stats.cauchy(0, 0.002).logpdf(second)
            return (
                logs + pulls[0] * first + pulls[1] * second - (squares + 25 * np.log(2 * np.pi)) / 2
            )

        dense = Dense(log_density, first=line(0, 0.002, 4, 4000), second=np.linspace(1, 5, 400))
        assert post.log_evidence[index] == pytest.approx(dense.log_evidence, abs=1e-4)
        assert post.mean()["coef"][index, 0] == pytest.approx(dense.mean("first"), abs=1e-4)
        check_mode(modes[index], log_density, dense)


@exhaustive
def test_a_joint_prior_with_two_separate_peaks():
    def prior(x, np=jnp):
        narrow = ((x["mu"] - 1.3) ** 2 + (x["sigma"] - 0.7) ** 2) / 0.003**2
        return np.logaddexp(10 - narrow / 2, -(x["mu"] ** 2) / 8 - x["sigma"])

    data = np.random.default_rng(11).normal([[0.5], [1], [2], [5]], 0.8, (4, 8))
    post = ex.posterior(ex.Normal, data, prior)
    for index, row in enumerate(data):

        def log_density(mu, sigma, row=row):
            squares = row.var() + (mu - row.mean()) ** 2
            logs = prior({"mu": mu, "sigma": sigma}, np)
            return logs - 4 * (np.log(2 * np.pi * sigma**2) + squares / sigma**2)

        sigma = 0.7 * np.exp(line(0, 0.005, 4, 2000))
        dense = Dense(log_density, mu=line(1.3, 0.003, 15, 3000), sigma=sigma)
        dense.check(post, index)
        check_mode([post.mode()[name][index] for name in dense.edges], log_density, dense)
