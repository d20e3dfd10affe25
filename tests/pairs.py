"""A small dataset for every conjugate pair, with its densities written in SciPy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dense_posterior import Dense, line
from scipy import stats

import estimax as ex


class Case(NamedTuple):
    family: Any
    prior: Any
    data: list
    oracle: Callable
    """(free parameters) → the SciPy distribution of an observation."""
    log_prior: Callable
    """A density of the free parameters themselves."""
    edges: dict
    options: dict = {}  # noqa: RUF012
    known: dict = {}  # noqa: RUF012

    @property
    def keywords(self):
        return self.options | self.known

    def log_prob(self, x, *params):
        member = self.oracle(*params)
        return (
            member.logpmf(x)
            if hasattr(member, "logpmf") and self.family.support.integer
            else member.logpdf(x)
        )

    def dense(self):
        def log_density(*params):
            return self.log_prior(*params) + sum(self.log_prob(x, *params) for x in self.data)

        return Dense(log_density, **self.edges)


def _share(family, data, oracle, **known):
    edges = {"p": np.linspace(0, 1, 20_001)}
    return Case(
        family, ex.Beta(2.5, 3), data, oracle, stats.beta(2.5, 3).logpdf, edges, known=known
    )


def _rate(family, data, oracle, options, **known):
    log_prior, edges = stats.gamma(3, scale=1 / 2).logpdf, {"rate": np.exp(line(0, 1, 12, 20_000))}
    return Case(family, ex.Gamma(3, 2), data, oracle, log_prior, edges, options, known)


def _log_sigma_prior(sigma):
    return stats.invgamma(3, scale=2).logpdf(sigma**2) + np.log(2 * sigma)


def _normal(family, data, oracle):
    def log_joint_prior(mu, sigma):
        return stats.norm(1, sigma / np.sqrt(0.5)).logpdf(mu) + _log_sigma_prior(sigma)

    name = family.family_name()
    return {
        f"{name} mean": Case(
            *(family, ex.Normal(1, 2), data, lambda mu: oracle(mu, 0.7), stats.norm(1, 2).logpdf),
            *({"mu": line(1, 1, 20, 20_000)}, {"fixed": {"sigma": 0.7}}),
        ),
        f"{name} variance": Case(
            *(family, ex.InverseGamma(3, 2), data, lambda sd: oracle(0.4, sd), _log_sigma_prior),
            *({"sigma": np.exp(line(0, 1, 8, 20_000))}, {"fixed": {"mu": 0.4}}),
        ),
        f"{name} both": Case(
            *(family, ex.NormalInverseGamma(1, 0.5, 3, 2), data, oracle, log_joint_prior),
            {"mu": line(1, 1, 60, 1200), "sigma": np.exp(line(0, 0.5, 4, 1200))},
        ),
    }


WAITS = [0.4, 2.1, 0.9, 1.3, 3.5]
SCALAR_CASES = {
    "bernoulli": _share(ex.Bernoulli, [1, 0, 1, 1, 1], stats.bernoulli),
    "binomial": _share(ex.Binomial, [3, 0, 5, 4, 2], lambda p: stats.binom(6, p), trials=6),
    "geometric": _share(ex.Geometric, [3, 0, 5, 1, 2], lambda p: stats.geom(p, -1)),
    "poisson": _rate(ex.Poisson, [3, 0, 5, 1, 2], lambda r: stats.poisson(2 * r), {}, exposure=2),
    "exponential": _rate(ex.Exponential, WAITS, lambda r: stats.expon(0, 1 / r), {}),
    "gamma": _rate(
        ex.Gamma, WAITS, lambda r: stats.gamma(2.5, 0, 1 / r), {"fixed": {"shape": 2.5}}
    ),
    **_normal(ex.Normal, WAITS, stats.norm),
    **_normal(ex.LogNormal, WAITS, lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu))),
}
ALPHA = np.array([1.5, 2, 3])
COUNTS = [[2, 0, 1], [0, 0, 3], [1, 1, 1], [3, 0, 0], [0, 1, 2]]
CASES = SCALAR_CASES | {
    "categorical": Case(
        ex.Categorical, ex.Dirichlet(ALPHA), [0, 2, 2, 1, 2], None, None, {}, {"categories": 3}
    ),
    "multinomial": Case(ex.Multinomial, ex.Dirichlet(ALPHA), COUNTS, None, None, {}),
}
