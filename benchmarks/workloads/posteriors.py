"""Posteriors: conjugate ones beside SciPy and Numba, and others beside NumPy grids and NumPyro."""

from functools import partial

import jax
import numpy as np

import estimax as ex
from benchmarks.harness import Peer, Workload, numpy_peers
from benchmarks.peers import numba_posteriors, posteriors
from estimax.numerics.threads import core_count

_NUTS_DATASETS = 2


def beta_intervals(scale):
    rng, count = np.random.default_rng(0), int(1_000_000 * scale)
    flips = rng.integers(10, 5000, count).astype(float)
    heads = rng.binomial(flips.astype(int), rng.random(count)).astype(float)

    def run():
        return ex.posterior(ex.Binomial, heads, trials=flips, axis=()).interval()["p"]

    peers = numpy_peers("SciPy", posteriors.beta_limits, 4096, heads, flips)
    peers.append(Peer("Numba", "tuned", lambda: numba_posteriors.beta_limits(heads, flips)))
    return Workload(f"{count:,} posteriors", run, peers)


def beta_hpd(scale):
    rng, count = np.random.default_rng(0), int(50_000 * scale)
    heads, tails = rng.integers(2, 500, (2, count)).astype(float)

    def run():
        return ex.posterior(ex.Binomial, heads, trials=heads + tails, axis=()).interval("hpd")["p"]

    peers = numpy_peers("SciPy", posteriors.beta_hpd, 4096, heads + 1, tails + 1)
    return Workload(f"{count:,} posteriors", run, peers)


def _regression_data(count, n, k):
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(n), rng.normal(size=(n, k - 1))]
    return rng, X, np.broadcast_to(X @ np.linspace(-0.5, 0.5, k), (int(count), n))


def linear(scale):
    rng, X, eta = _regression_data(20_000 * scale, 200, 5)
    y = rng.normal(eta)

    def run():
        post = ex.posterior("linear_regression", y, ex.NormalInverseGamma(0, 0.1, 2, 2), X=X)
        return post.mean()["coef"], post.std()["coef"], post.log_evidence

    peers = numpy_peers("NumPy", partial(posteriors.linear, X), 512, y)
    return Workload(f"{len(y):,} × 200 × 5", run, peers)


def logistic(scale):
    rng, X, eta = _regression_data(100 * scale, 50, 4)
    y = 1.0 * (rng.logistic(eta) > 0)

    def run():
        post = ex.posterior("logistic_regression", y, ex.Normal(0, 2), X=X)
        return post.mean()["coef"], post.std()["coef"]

    def agree(ours, theirs):
        np.testing.assert_allclose((np.array(ours) - theirs) / ours[1], 0, 0, 0.1)

    peers = numpy_peers("NumPy", partial(posteriors.logistic_by_importance, X), 1, y)
    return Workload(f"{len(y):,} × 50 × 4, by 8,192 draws", run, peers, agree)


def dirichlet(scale):
    rng, count = np.random.default_rng(0), int(100_000 * scale)
    counts = rng.multinomial(200, rng.dirichlet(np.ones(20), count)).astype(float)

    def run():
        post = ex.posterior(ex.Multinomial, counts, ex.Dirichlet(posteriors.ALPHA), axis=())
        return post.mean()["p"], post.std()["p"], post.log_evidence

    peers = numpy_peers("NumPy", posteriors.dirichlet, 2048, counts)
    peers.append(
        Peer("Numba", "tuned", lambda: numba_posteriors.dirichlet(counts, posteriors.ALPHA))
    )
    return Workload(f"{count:,} × 20", run, peers)


def _summaries(post):
    parts = post.mean(), post.std(), post.interval()
    columns = [(parts[0][name], parts[1][name], *parts[2][name]) for name in parts[0]]
    return [*(column for own in columns for column in own), post.log_evidence]


def _agree(ours, theirs):
    """A grid to the accuracy that estimax promises. A sampler, which has no evidence, roughly."""
    is_grid = len(theirs) == len(ours)
    for number, other in enumerate(theirs[: len(ours) - 1]):
        mine, sd = (ours[i][: len(other)] for i in (number, number // 4 * 4 + 1))
        np.testing.assert_allclose((other - mine) / sd, 0, 0, 0.002 if is_grid else 0.5)
    if is_grid:
        np.testing.assert_allclose(theirs[-1], ours[-1], 0, 1e-4)


def _nuts(model, names, *arrays):
    """NumPyro's usual 500 warm-up steps and 1,000 draws, compiled once for all the datasets."""
    from numpyro.infer import MCMC, NUTS

    @jax.jit
    def chain(key, *data):
        sampler = MCMC(NUTS(model), num_warmup=500, num_samples=1000, progress_bar=False)
        sampler.run(key, *data)
        return sampler.get_samples()

    def run():
        with jax.enable_x64():
            rows = zip(*(array[:_NUTS_DATASETS] for array in arrays), strict=True)
            chains = [jax.device_get(chain(jax.random.key(i), *row)) for i, row in enumerate(rows)]
        tables = [np.array([draws[name] for draws in chains]) for name in names]
        parts = [(x.mean(1), x.std(1), *np.quantile(x, posteriors.TAILS, 1)) for x in tables]
        return [column for own in parts for column in own]

    run()
    # The time is scaled as if each core ran its own chains.
    return Peer("NumPyro NUTS", "loop", run, _NUTS_DATASETS * core_count() / len(arrays[0]))


def logit_normal(scale):
    import numpyro
    import numpyro.distributions as dist

    rng, count = np.random.default_rng(0), int(100_000 * scale)
    flips = rng.integers(20, 5000, count).astype(float)
    heads = rng.binomial(flips.astype(int), rng.uniform(0.05, 0.95, count)).astype(float)
    prior = ex.LogitNormal(0, 1.5)

    def model(heads, flips):
        logit = numpyro.sample("logit", dist.Normal(0, 1.5))
        numpyro.deterministic("p", jax.nn.sigmoid(logit))
        numpyro.sample("heads", dist.Binomial(flips, logits=logit), obs=heads)

    def run():
        return _summaries(ex.posterior(ex.Binomial, heads, prior, trials=flips, axis=()))

    peers = numpy_peers("NumPy grid", posteriors.logit_normal_grid, 1024, heads, flips)
    return Workload(f"{count:,} counts", run, [*peers, _nuts(model, ["p"], heads, flips)], _agree)


def weibull(scale):
    import numpyro
    import numpyro.distributions as dist

    x = 3 * np.random.default_rng(0).weibull(1.5, (int(10_000 * scale), 50))
    prior = {"shape": ex.LogNormal(0, 1), "scale": ex.Gamma(2, 0.5)}

    def model(x):
        shape = numpyro.sample("shape", dist.LogNormal(0, 1))
        numpyro.sample("x", dist.Weibull(numpyro.sample("scale", dist.Gamma(2, 0.5)), shape), obs=x)

    peers = [
        *numpy_peers("NumPy grid", posteriors.weibull_grid, 64, x),
        _nuts(model, list(prior), x),
    ]
    return Workload(
        f"{len(x):,} × 50", lambda: _summaries(ex.posterior(ex.Weibull, x, prior)), peers, _agree
    )


WORKLOADS = {
    "beta_intervals": beta_intervals,
    "beta_hpd": beta_hpd,
    "dirichlet": dirichlet,
    "linear": linear,
    "logistic": logistic,
    "logit_normal": logit_normal,
    "weibull": weibull,
}
