"""The solver on 10,000 random datasets per family: sizes 3 to 1,000, scales 1e-8 to 1e8."""

import dataclasses
import warnings

import numpy as np
import pytest
from families import TWINS, log_prob
from scipy import optimize

import estimax as ex
from estimax.distributions.registry import FAMILIES

pytestmark = pytest.mark.exhaustive

DATASETS, CHECKED = 10_000, 60
WIDER = {
    "negative_binomial": {"mu": (0.05, 1e6), "size": (0.03, 1e3)},
    "beta_binomial": {"a": (0.03, 1e3), "b": (0.03, 1e3)},
    "dirichlet_multinomial": {"alpha": [(0.05, 300)] * 3},
    "gamma": {"shape": (0.03, 1e8)},
    "inverse_gamma": {"shape": (0.1, 1e8)},
    "weibull": {"shape": (0.05, 1e4)},
    "beta": {"a": (0.05, 1e6), "b": (0.2, 1e6)},
    "dirichlet": {"alpha": [(0.2, 1e5)] * 3},
    "student_t": {"df": (0.5, 100)},
    "gev": {"shape": (-0.8, 1.5)},
}


def random_fit(name):
    rng, twin = np.random.default_rng(7), TWINS[name]
    twin = dataclasses.replace(twin, ranges=twin.ranges | WIDER.get(name, {}))
    table = FAMILIES[name](**twin.members(rng, DATASETS), **twin.known).sample(7, 1000)
    if twin.powers:
        table *= 10 ** rng.uniform(-8, 8, DATASETS)
    sizes = np.exp(rng.uniform(np.log(3), np.log(1001), DATASETS)).astype(int)
    datasets = [table[:size, i] for i, size in enumerate(sizes)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ex.EstimationWarning)
        return datasets, ex.fit_mle(name, datasets, **twin.known)


def scipy_peak(name, x, best, rng):
    """Where a simplex search of SciPy's likelihood ends, from a random start near `best`."""
    twin, sizes = TWINS[name], np.cumsum([np.size(value) for value in best.values()])

    def params(theta):
        steps = dict(zip(best, np.split(theta, sizes[:-1]), strict=True))
        moved = {
            key: best[key] * np.exp(step).reshape(np.shape(best[key]))
            for key, step in steps.items()
        }
        if "loc" in best:
            moved["loc"] = best["loc"] + best["scale"] * steps["loc"][0]
        return moved | ({"shape": best["shape"] + steps["shape"][0] / 3} if name == "gev" else {})

    def loss(theta):
        return np.nan_to_num(
            -log_prob(twin.scipy(**params(theta), **twin.known), x).sum(), nan=1e300, posinf=1e300
        )

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = optimize.minimize(
            loss,
            rng.normal(0, 0.5, sizes[-1]),
            method="Nelder-Mead",
            options={"fatol": 1e-7, "maxfev": 600},
        )
    return params(found.x), -found.fun, found.success


def is_regular(name, params, n):
    """False on the slopes where a likelihood is unbounded."""
    if name == "gev":
        return -1 < params["shape"] < 3
    return name != "student_t" or params["df"] > 1.5 / (n - 1)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_solver_rarely_gives_up_and_never_lies(name):
    datasets, fit = random_fit(name)
    assert (fit.status != ex.Status.INVALID_DATA).all()
    assert (fit.status == ex.Status.NOT_CONVERGED).sum() < 0.001 * (
        fit.status != ex.Status.NO_ESTIMATE
    ).sum()
    assert (fit.status[fit.n > 100] <= ex.Status.BOUNDARY).mean() > 0.99
    if fit.method == "closed_form":
        return
    rng, given_up = np.random.default_rng(8), 0
    for i in rng.choice(np.flatnonzero(fit.status == ex.Status.OK), CHECKED, replace=False):
        best = {key: value[i] for key, value in fit.params.items()}
        params, height, settled = scipy_peak(name, datasets[i], best, rng)
        if not (settled and is_regular(name, params, fit.n[i])):
            given_up += 1
        else:
            # SciPy's own density loses digits in proportion to a large shape.
            noise = (
                1e-14
                * fit.n[i]
                * sum(
                    np.sum(best[k]) for k in ("shape", "a", "b", "alpha", "mu", "size") if k in best
                )
            )
            assert height < fit.loglik[i] + 1e-6 + 20 * abs(noise), (i, best, params)
    assert given_up <= CHECKED // 10
