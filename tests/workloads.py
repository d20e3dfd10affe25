"""One call for each kind of kernel. Each takes `device=`, and returns a pytree of arrays."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import regressions
from families import TWINS

import estimax as ex
from estimax.distributions.registry import FAMILIES

DATASETS = 150
PRIORS = {"shape": ex.LogNormal(0, 1), "scale": ex.Gamma(2, 0.5)}


@functools.cache
def sample_of(name, datasets=DATASETS, n=30):
    """Datasets of random members of a family, and the keywords that go with them."""
    twin, rng = TWINS[name], np.random.default_rng(0)
    params = twin.members(rng, datasets)
    if name == "dirichlet_multinomial":  # which SciPy cannot draw
        x = np.array([rng.multinomial(20, rng.dirichlet(alpha, n)) for alpha in params["alpha"]])
    else:
        members = (twin.member(params, i) for i in range(datasets))
        x = np.array([member.rvs(size=n, random_state=rng) for member in members])
    return x.astype(float), twin.known | ({"categories": 3} if name == "categorical" else {})


def summary(fit):
    return {"params": fit.params, "stderr": fit.stderr, "loglik": fit.loglik, "status": fit.status}


def fit(name, **options):
    x, known = sample_of(name)
    return ex.fit_mle(name, x, **known, **options)


def family_fit(name, **options):
    return summary(fit(name, **options))


def interval(name, method, **options):
    return fit(name, **options).interval(
        method, **{"resamples": 99} if method == "bootstrap" else {}
    )


def regression(name, is_shared=True, **options):
    rng = np.random.default_rng(0)
    X = regressions.design(rng, *[DATASETS] * (not is_shared), 80, 3)
    y = regressions.draw(rng, name, np.broadcast_to(X @ [0.2, 0.4, -0.3], (DATASETS, 80)))
    known = {"trials": 7} if name == "binomial" else {}
    return summary(ex.fit_mle(f"{name}_regression", y, X=X, **known, **options))


def _projected(y, X, coef):
    return -0.5 * (y - jnp.dot(X, coef)) ** 2


OWN_MODEL = ex.CustomModel(_projected, {"coef": ex.vector(2, "real")})


def own_model(**options):
    rng = np.random.default_rng(0)
    X, y = regressions.design(rng, 30, 2), rng.normal(size=(DATASETS, 30))
    return summary(ex.fit_mle(OWN_MODEL, y, X=X, **options))


def posterior(name, prior, method=None, **options):
    x, known = sample_of(name)
    post = ex.posterior(name, x[:20], prior, method=method, draws=1024, **known, **options)
    return {"evidence": post.log_evidence, "mean": post.mean(), "limits": post.interval()}


def draws(**options):
    post = ex.posterior(ex.Poisson, sample_of("poisson")[0], ex.Gamma(2, 1), **options)
    return post.sample(0, 3), post.predictive.mean(), post.interval("hpd")


def study(data, methods, replications=500, **options):
    config = {"replications": replications, "data": data, "methods": methods}
    dtype = options.pop("dtype", "float64")
    return ex.run_study(config | {"dtype": dtype}, **options).summary["value"].to_numpy()


def family_study(name, **options):
    """It runs the family's sampler too."""
    params = TWINS[name].members(np.random.default_rng(0), 1)
    truth = {key: value[0].tolist() for key, value in params.items()}
    data = {"family": name, "n": 30, **truth, **TWINS[name].known}
    return study(data, {"mle": {"interval": "wald"}}, **options)


def sampler(name):
    """A function of a key, for lowering."""
    params = TWINS[name].members(np.random.default_rng(0), 1)
    return jax.jit(lambda key: FAMILIES[name](**params, **TWINS[name].known).sample(key, (8,)))


call = functools.partial
COMMON = {
    "closed form": call(family_fit, "normal"),
    "newton": call(family_fit, "weibull"),
    "profile": call(interval, "exponential", "profile"),
    "exact interval": call(interval, "bernoulli", "clopper_pearson"),
    "bootstrap": call(interval, "exponential", "bootstrap"),
    "regression": call(regression, "logistic"),
    "own model": own_model,
    "conjugate": draws,
    "quadrature": call(posterior, "bernoulli", ex.LogitNormal(0, 1)),
    "study": call(family_study, "exponential"),
    "study of counts": call(family_study, "bernoulli"),
}
RARE = {
    **{f"{name} fit": call(family_fit, name) for name in TWINS},
    **{f"{name} regression": call(regression, name, False) for name in regressions.NAMES},
    **{f"weibull {m}": call(interval, "weibull", m) for m in ["profile", "sandwich", "bootstrap"]},
    **{f"bernoulli {m}": call(interval, "bernoulli", m) for m in ["wilson", "jeffreys", "mid_p"]},
    "garwood": call(interval, "poisson", "garwood"),
    "t and chi-square": call(interval, "normal", "exact"),
    "goodman": call(interval, "multinomial", "goodman"),
    "map": lambda **o: summary(ex.fit_map("weibull", sample_of("weibull")[0], PRIORS, **o)),
    "optax": call(family_fit, "gamma", optimizer=optax.adam(0.1)),
    "test": lambda **o: fit("gamma", **o).likelihood_ratio_test({"shape": 2}).statistic,
    "two-dimensional quadrature": call(posterior, "weibull", PRIORS),
    "importance": call(posterior, "weibull", PRIORS, "importance"),
    **{f"{name} study": call(family_study, name) for name in ["gamma", "negative_binomial"]},
    "exact study": call(study, {"family": "poisson", "n": 5, "rate": 2}, {"mle": {}}, "exact"),
}
