"""Regressions and a user's own model. Every side gives coef, its stderr and the log-likelihood."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import statsmodels.api as sm
from scipy import optimize, special
from threadpoolctl import threadpool_limits

import estimax as ex
from benchmarks.harness import Peer, Workload, in_blocks
from benchmarks.peers import regression_numba, regression_numpy
from benchmarks.peers.regression_numpy import LOG_2PI, OwnDesigns, SharedDesign

TRIALS = 20
DRAWS = {
    "linear": lambda rng, eta: rng.normal(eta),
    "logistic": lambda rng, eta: rng.binomial(1, special.expit(eta)),
    "probit": lambda rng, eta: rng.binomial(1, special.ndtr(0.6 * eta)),
    "binomial": lambda rng, eta: rng.binomial(TRIALS, special.expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(1 + eta / 2)),
    "negative_binomial": lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(1 + eta / 2))),
    "gamma": lambda rng, eta: rng.gamma(3, np.exp(eta)),
}
STATSMODELS = {
    "linear": lambda y, X: sm.OLS(y, X).fit(),
    "logistic": lambda y, X: sm.Logit(y, X).fit(disp=0),
    "probit": lambda y, X: sm.Probit(y, X).fit(disp=0),
    "binomial": lambda y, X: sm.GLM(np.c_[y, TRIALS - y], X, sm.families.Binomial()).fit(),
    "poisson": lambda y, X: sm.Poisson(y, X).fit(disp=0),
    "negative_binomial": lambda y, X: sm.NegativeBinomial(y, X).fit(disp=0),
    "gamma": lambda y, X: sm.GLM(y, X, sm.families.Gamma(sm.families.links.Log())).fit(),
}


def one_blas_thread(function, *arguments):
    """The blocks already run on every core."""
    with threadpool_limits(1):
        return function(*arguments)


def regression(name, size, n, k, is_shared, scale):
    rng, size = np.random.default_rng(0), max(int(size * scale), 64)
    X = rng.normal(size=(1 if is_shared else size, n, k))
    X[..., 0] = 1
    eta = np.broadcast_to(X @ (np.linspace(-1, 1, k) * np.sqrt(2.5 / k)), (size, n))
    y = DRAWS[name](rng, eta).astype(float)
    known = {"trials": TRIALS} if name == "binomial" else {}
    by_numpy = partial(getattr(regression_numpy, "logistic" if known else name), **known)

    def ours():
        fit = ex.fit_mle(f"{name}_regression", y, X=X[0] if is_shared else X, **known)
        return fit.params["coef"], fit.stderr["coef"], fit.loglik

    def whole():
        return by_numpy(SharedDesign(X[0]) if is_shared else OwnDesigns(X), y)

    def blocked():
        if is_shared:
            return in_blocks(partial(by_numpy, SharedDesign(X[0])), 2**16 // n, y)
        return in_blocks(lambda X, y: by_numpy(OwnDesigns(X), y), 2**15 // n, X, y)

    def loop():
        fits = [STATSMODELS[name](y[i], X[i % len(X)]) for i in range(30)]
        results = [(fit.params[:k], fit.bse, fit.llf) for fit in fits]
        return [np.array([coef for coef, _, _ in results])]

    peers = [
        Peer("blocked NumPy", "tuned", partial(one_blas_thread, blocked)),
        Peer("NumPy", "array", whole),
        # Its default stopping rules leave it less precise.
        Peer("statsmodels", "loop", partial(one_blas_thread, loop), 30 / size, tolerance=1e-3),
    ]
    if name in ("linear", "logistic"):
        peers.append(Peer("Numba", "tuned", lambda: regression_numba.fit(X, y, name == "logistic")))
    return Workload(f"{size:,} × {n:,} × {k}", ours, peers)


def michaelis_menten(y, x, vmax, km, sigma):
    return -0.5 * (((y - vmax * x / (km + x)) / sigma) ** 2 + LOG_2PI) - jnp.log(sigma)


def own_model(scale):
    """Every side starts from the same values."""
    rng, size, x = np.random.default_rng(0), int(50_000 * scale), np.geomspace(0.2, 20, 48)
    y = rng.normal(10 * x / (2 + x), 0.5, (size, len(x)))
    start = {"vmax": 10, "km": 2, "sigma": 0.5}
    model = ex.CustomModel(michaelis_menten, dict.fromkeys(start, "positive"), start=start)
    by_numpy = partial(regression_numpy.michaelis_menten, x)

    def ours():
        fit = ex.fit_mle(model, y, x=x)
        pairs = (np.column_stack([part["vmax"], part["km"]]) for part in (fit.params, fit.stderr))
        return *pairs, fit.loglik

    def loop():
        fit = partial(optimize.curve_fit, lambda x, vmax, km: vmax * x / (km + x), x, p0=[10, 2])
        return [np.array([fit(row)[0] for row in y[:200]])]

    peers = [
        Peer("blocked NumPy", "tuned", lambda: in_blocks(by_numpy, 1024, y)),
        Peer("NumPy", "array", lambda: by_numpy(y)),
        Peer("curve_fit", "loop", loop, 200 / size, tolerance=1e-4),
    ]
    return Workload(f"{size:,} × {len(x)}", ours, peers)


WORKLOADS = {
    **{name: partial(regression, name, 20_000, 200, 5, True) for name in DRAWS},
    "logistic_own_designs": partial(regression, "logistic", 10_000, 200, 5, False),
    "linear_own_designs": partial(regression, "linear", 10_000, 200, 5, False),
    "logistic_50_coefficients": partial(regression, "logistic", 1_000, 1000, 50, True),
    "own_model": own_model,
}
