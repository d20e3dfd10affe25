"""Random regression problems, and their fits by statsmodels."""

import warnings

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats

NAMES = ["linear", "logistic", "probit", "binomial", "poisson", "negative_binomial", "gamma"]


def design(rng, *shape):
    X = rng.normal(size=shape)
    X[..., 0] = 1
    return X


def draw(rng, name, eta, trials=7, spread=2.0):
    if name == "linear":
        return eta + spread * rng.normal(size=eta.shape)
    if name in ("logistic", "probit", "binomial"):
        p = special.ndtr(eta) if name == "probit" else special.expit(eta)
        return rng.binomial(trials if name == "binomial" else 1, p).astype(float)
    mean = np.exp(eta)
    if name != "poisson":
        mean = rng.gamma(spread, mean / spread)
    return mean if name == "gamma" else rng.poisson(mean).astype(float)


def log_terms(name, y, eta, other=None, trials=7):
    """By SciPy. `other` is sigma, size or shape."""
    if name == "linear":
        return stats.norm.logpdf(y, eta, other)
    if name in ("logistic", "probit", "binomial"):
        log_cdf, m = special.log_ndtr if name == "probit" else special.log_expit, trials
        m = m if name == "binomial" else 1
        return np.log(special.comb(m, y)) + y * log_cdf(eta) + (m - y) * log_cdf(-eta)
    if name == "gamma":
        return stats.gamma.logpdf(y, other, scale=np.exp(eta) / other)
    if name == "poisson" or other == np.inf:
        return stats.poisson.logpmf(y, np.exp(eta))
    return stats.nbinom.logpmf(y, other, other / (other + np.exp(eta)))


def statsmodels_fit(name, y, X, size=None, trials=7, offset=None):
    """Coefficients, and standard errors from observed information at unit dispersion."""
    links, families = sm.families.links, sm.families
    family = {
        "linear": families.Gaussian,
        "logistic": families.Binomial,
        "probit": lambda: families.Binomial(links.Probit()),
        "binomial": families.Binomial,
        "poisson": families.Poisson,
        "negative_binomial": lambda: families.NegativeBinomial(alpha=1 / size),
        "gamma": lambda: families.Gamma(links.Log()),
    }[name]()
    response = np.column_stack([y, trials - y]) if name == "binomial" else y
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = sm.GLM(response, X, family, offset=offset)
        coef = model.fit(tol=1e-13, tol_criterion="params", maxiter=300).params
        return coef, np.sqrt(np.diag(np.linalg.inv(-model.hessian(coef, 1.0, observed=True))))


def is_separated(X, can_fall, can_rise):
    """Whether some direction moves η, and only in the ways that raise each term for ever."""
    Q = np.linalg.qr(X)[0]
    signed, pinned = Q * (1.0 * can_rise - can_fall)[:, None], ~(can_fall | can_rise)
    solution = optimize.linprog(
        -signed.sum(0),
        A_ub=-signed,
        b_ub=np.zeros(len(X)),
        A_eq=Q * pinned[:, None],
        b_eq=np.zeros(len(X)),
        bounds=(-1, 1),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    return -solution.fun > 1e-6
