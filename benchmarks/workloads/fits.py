"""MLE and MAP for every family: estimates, standard errors and log-likelihood."""

import functools

import jax.numpy as jnp
import numpy as np
from scipy import stats

import estimax as ex
from benchmarks.harness import Peer, Workload, in_blocks
from benchmarks.peers import numba_fits, numpy_fits
from benchmarks.peers.jax_solvers import batched_lbfgs, batched_optimistix

BLOCK_ELEMENTS, LOOPED = 50_000, 20

# The source of the data, the number of datasets and of observations, and the data keywords.
CASES = {
    "normal": (ex.Normal(3, 2), 100_000, 100, {}),
    "weibull": (ex.Weibull(1.5, 2), 40_000, 50, {}),
    "log_normal": (ex.LogNormal(1, 0.5), 40_000, 100, {}),
    "exponential": (ex.Exponential(2), 40_000, 100, {}),
    "laplace": (ex.Laplace(3, 2), 40_000, 100, {}),
    "bernoulli": (ex.Bernoulli(0.3), 40_000, 100, {}),
    "geometric": (ex.Geometric(0.2), 40_000, 100, {}),
    "binomial": (ex.Binomial(0.3, 20), 40_000, 100, {"trials": 20}),
    "poisson": (ex.Poisson(6), 40_000, 100, {}),
    "categorical": (ex.Categorical([0.1, 0.2, 0.3, 0.15, 0.25]), 40_000, 100, {"categories": 5}),
    "multinomial": (ex.Multinomial([0.2, 0.3, 0.5], 20), 10_000, 100, {}),
    "gamma": (ex.Gamma(2.5, 2), 40_000, 100, {}),
    "inverse_gamma": (ex.InverseGamma(3, 2), 40_000, 100, {}),
    "beta": (ex.Beta(2, 5), 40_000, 100, {}),
    "dirichlet": (ex.Dirichlet([2, 3, 5, 4]), 10_000, 100, {}),
    "negative_binomial": (ex.NegativeBinomial(20, 2), 10_000, 100, {}),
    "beta_binomial": (ex.BetaBinomial(2, 3, 40), 10_000, 100, {"trials": 40}),
    "dirichlet_multinomial": (ex.DirichletMultinomial([1, 2, 3], 30), 5_000, 100, {}),
    "gumbel": (ex.Gumbel(3, 2), 20_000, 100, {}),
    "logistic": (ex.Logistic(3, 2), 20_000, 100, {}),
    "cauchy": (ex.Cauchy(3, 2), 20_000, 100, {}),
    "student_t": (ex.StudentT(2, 3, 2), 5_000, 200, {}),
    "gev": (ex.GEV(3, 2, 0.3), 5_000, 200, {}),
}

SCIPY_FITS = {
    "weibull": lambda x: stats.weibull_min.fit(x, floc=0)[::2],
    "gamma": lambda x: stats.gamma.fit(x, floc=0)[:1],
    "inverse_gamma": lambda x: stats.invgamma.fit(x, floc=0)[::2],
    "beta": lambda x: stats.beta.fit(x, floc=0, fscale=1)[:2],
    "gumbel": stats.gumbel_r.fit,
    "logistic": stats.logistic.fit,
    "cauchy": stats.cauchy.fit,
    "student_t": stats.t.fit,
    "gev": lambda x: stats.genextreme.fit(x, -0.1, loc=np.median(x), scale=2)[1:],
}


def weibull_loss(theta, x):
    z = jnp.exp(theta[0]) * (jnp.log(x) - theta[1])
    return jnp.sum(jnp.exp(z) - z - theta[0])


def weibull_prior_loss(theta, x):
    return weibull_loss(theta, x) + theta[0] + theta[0] ** 2 / 2 - theta[1] + jnp.exp(theta[1]) / 2


def weibull_start(x):
    return jnp.array([0, jnp.log(x.mean())])


def cauchy_prior_loss(theta, x):
    return jnp.sum(0.5 * ((x - theta[0]) / jnp.exp(theta[1])) ** 2 + theta[1]) + jnp.log1p(
        theta[0] ** 2
    )


LBFGS_FITS = {
    "weibull": (weibull_loss, weibull_start, lambda t: tuple(jnp.exp(t))),
    "weibull_with_priors": (weibull_prior_loss, weibull_start, lambda t: tuple(jnp.exp(t))),
    "normal_with_cauchy_prior": (
        cauchy_prior_loss,
        lambda x: jnp.array([x.mean(), jnp.log(x.std())]),
        lambda t: (t[0], jnp.exp(t[1])),
    ),
}


def outputs(fit):
    return [*fit.params.values(), *fit.stderr.values(), fit.loglik]


def peers(name, x, known):
    numpy_fit = functools.partial(getattr(numpy_fits, name), **known)
    rows, few = max(BLOCK_ELEMENTS // x[0].size, 1), x[:LOOPED]
    found = [
        Peer("blocked NumPy", "tuned", lambda: in_blocks(numpy_fit, 4 * rows, x)),
        Peer("finely blocked NumPy", "tuned", lambda: in_blocks(numpy_fit, rows, x)),
        Peer("NumPy", "array", np.errstate(all="ignore")(lambda: numpy_fit(x))),
    ]
    if hasattr(numba_fits, name):
        found.append(Peer("Numba", "tuned", lambda: getattr(numba_fits, name)(x, **known)))
    if name in SCIPY_FITS:
        # SciPy's simplex search stops at about four digits.
        loop = lambda: np.array([SCIPY_FITS[name](row) for row in few]).T  # noqa: E731
        found.append(Peer("SciPy", "loop", loop, len(few) / len(x), 1e-3))
    if name in LBFGS_FITS:
        part = x[:4096]
        for *label, solver in [
            ("optax", "lbfgs", batched_lbfgs),
            ("Optimistix", "library", batched_optimistix),
        ]:
            run = functools.partial(solver(*LBFGS_FITS[name]), part)
            found.append(Peer(*label, run, len(part) / len(x), 1e-6))
    return found


def draw(source, datasets, n, scale):
    x = source.sample(0, (max(int(datasets * scale), 1), n))
    return x.astype(np.int64) if source.support.integer else x


def mle(name, scale):
    source, datasets, n, known = CASES[name]
    x = draw(source, datasets, n, scale)
    return Workload(
        f"{len(x):,} × {n}", lambda: outputs(ex.fit_mle(name, x, **known)), peers(name, x, known)
    )


def weibull_map(scale):
    x = draw(ex.Weibull(1.5, 2), 40_000, 50, scale)
    prior = {"shape": ex.LogNormal(0, 1), "scale": ex.Gamma(2, 0.5)}
    return Workload(
        f"{len(x):,} × 50",
        lambda: outputs(ex.fit_map(ex.Weibull, x, prior=prior)),
        peers("weibull_with_priors", x, {}),
    )


def cauchy_prior_map(scale):
    x = draw(ex.Normal(2, 2), 100_000, 50, scale)
    return Workload(
        f"{len(x):,} × 50",
        lambda: outputs(ex.fit_map(ex.Normal, x, prior={"mu": ex.Cauchy(0, 1)})),
        peers("normal_with_cauchy_prior", x, {}),
    )


WORKLOADS = {name: functools.partial(mle, name) for name in CASES} | {
    "weibull_map": weibull_map,
    "cauchy_prior_map": cauchy_prior_map,
}
