"""Each family's SciPy twin, and how to draw random members of it."""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy import stats

from estimax.distributions.registry import FAMILIES


@dataclasses.dataclass
class Twin:
    scipy: Callable
    """From estimax's fields to a frozen SciPy distribution."""
    ranges: dict
    """For each parameter, the range of ordinary values. A list of ranges makes a vector."""
    known: dict = dataclasses.field(default_factory=dict)
    powers: dict | None = None
    """Multiplying the data by c multiplies each parameter by c to this power."""

    def members(self, rng, count):
        """Random parameters: uniform over ranges that span zero, and otherwise log-uniform."""

        def draw(span):
            if isinstance(span, list):
                return np.stack([draw(part) for part in span], -1)
            return (
                np.exp(rng.uniform(*np.log(span), count))
                if span[0] > 0
                else rng.uniform(*span, count)
            )

        params = {name: draw(span) for name, span in self.ranges.items()}
        if "p" in params and params["p"].ndim == 2:
            params["p"] /= params["p"].sum(-1, keepdims=True)
        return params

    def member(self, params, index):
        return self.scipy(**{name: value[index] for name, value in params.items()}, **self.known)


def log_prob(frozen, x):
    if hasattr(frozen, "logpmf"):
        return frozen.logpmf(x)
    return frozen.logpdf(x.T if np.ndim(x) == 2 and hasattr(frozen, "alpha") else x)


PLACE = {"loc": (-5, 5), "scale": (0.1, 10)}
STRETCH = {"loc": 1, "scale": 1}
SHARES, SHAPES = [(0.1, 1)] * 3, [(0.5, 20)] * 3

TWINS = {
    "bernoulli": Twin(lambda p: stats.bernoulli(p), {"p": (0.1, 0.9)}),
    "binomial": Twin(lambda p, trials: stats.binom(trials, p), {"p": (0.05, 0.95)}, {"trials": 12}),
    "geometric": Twin(lambda p: stats.geom(p, -1), {"p": (0.01, 0.8)}),
    "categorical": Twin(lambda p: stats.rv_discrete(values=(range(len(p)), p)), {"p": SHARES}),
    "multinomial": Twin(
        lambda p, trials: stats.multinomial(trials, p), {"p": SHARES}, {"trials": 9}
    ),
    "poisson": Twin(
        lambda rate, exposure: stats.poisson(rate * exposure), {"rate": (0.2, 300)}, {"exposure": 2}
    ),
    "negative_binomial": Twin(
        lambda mu, size: stats.nbinom(size, size / (size + mu)), {"mu": (1, 300), "size": (0.3, 10)}
    ),
    "beta_binomial": Twin(
        lambda a, b, trials: stats.betabinom(trials, a, b),
        {"a": (0.3, 10), "b": (0.3, 10)},
        {"trials": 40},
    ),
    "dirichlet_multinomial": Twin(
        lambda alpha, trials: stats.dirichlet_multinomial(alpha, trials),
        {"alpha": [(0.5, 5)] * 3},
        {"trials": 20},
    ),
    "normal": Twin(
        lambda mu, sigma: stats.norm(mu, sigma),
        {"mu": (-5, 5), "sigma": (0.1, 10)},
        powers={"mu": 1, "sigma": 1},
    ),
    "log_normal": Twin(
        lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu)),
        {"mu": (-5, 5), "sigma": (0.05, 3)},
        powers={"sigma": 0},
    ),
    "exponential": Twin(
        lambda rate: stats.expon(0, 1 / rate), {"rate": (0.1, 10)}, powers={"rate": -1}
    ),
    "gamma": Twin(
        lambda shape, rate: stats.gamma(shape, 0, 1 / rate),
        {"shape": (0.1, 300), "rate": (0.1, 10)},
        powers={"shape": 0, "rate": -1},
    ),
    "inverse_gamma": Twin(
        lambda shape, scale: stats.invgamma(shape, 0, scale),
        {"shape": (0.3, 300), "scale": (0.1, 10)},
        powers={"shape": 0, "scale": 1},
    ),
    "weibull": Twin(
        lambda shape, scale: stats.weibull_min(shape, 0, scale),
        {"shape": (0.2, 30), "scale": (0.1, 10)},
        powers={"shape": 0, "scale": 1},
    ),
    "beta": Twin(lambda a, b: stats.beta(a, b), {"a": (0.3, 100), "b": (0.5, 100)}),
    "dirichlet": Twin(lambda alpha: stats.dirichlet(alpha), {"alpha": SHAPES}),
    "cauchy": Twin(lambda loc, scale: stats.cauchy(loc, scale), PLACE, powers=STRETCH),
    "student_t": Twin(
        lambda df, loc, scale: stats.t(df, loc, scale),
        {"df": (0.7, 6)} | PLACE,
        powers={"df": 0} | STRETCH,
    ),
    "logistic": Twin(lambda loc, scale: stats.logistic(loc, scale), PLACE, powers=STRETCH),
    "laplace": Twin(lambda loc, scale: stats.laplace(loc, scale), PLACE, powers=STRETCH),
    "gumbel": Twin(lambda loc, scale: stats.gumbel_r(loc, scale), PLACE, powers=STRETCH),
    "gev": Twin(
        lambda loc, scale, shape: stats.genextreme(-shape, loc, scale),
        PLACE | {"shape": (-0.4, 0.8)},
        powers=STRETCH | {"shape": 0},
    ),
}
assert TWINS.keys() == FAMILIES.keys()
SCALAR = [name for name, family in FAMILIES.items() if not family.support.rank]
CONTINUOUS = [name for name in SCALAR if not FAMILIES[name].support.integer]
