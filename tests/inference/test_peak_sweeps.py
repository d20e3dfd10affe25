"""No OK or BOUNDARY fit of 10,000 small datasets is beaten by an independent dense search."""

import dense_search
import numpy as np
import pytest
import uneven_data
from families import TWINS, log_prob
from regressions import log_terms
from scipy import special

import estimax as ex
from estimax.distributions.registry import FAMILIES
from estimax.models.regression.model import REGRESSIONS

pytestmark = [
    pytest.mark.exhaustive,
    pytest.mark.filterwarnings("ignore::estimax.EstimationWarning", "ignore::RuntimeWarning"),
]

DATASETS = 10_000
OWN_SEARCH = ["negative_binomial", "beta_binomial", "dirichlet_multinomial", "student_t", "gev"]
GLMS = {
    "logistic": ("logit", None),
    "probit": ("probit", None),
    "binomial": ("logit", "trials"),
    "binomial_probit": ("probit", "trials"),
    "poisson": ("log", "exposure"),
}
assert {f"{x}_regression" for x in (*GLMS, "linear", "gamma", OWN_SEARCH[0])} == REGRESSIONS.keys()


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def assert_unbeaten(fit, searched, reached=None, shortfall=0.02):
    """The search must itself come within `shortfall` of nearly every fit, or it shows nothing."""
    is_valid = fit.status <= ex.Status.BOUNDARY
    gaps = (searched - (fit.loglik if reached is None else reached))[is_valid]
    assert is_valid.mean() > 0.4
    assert (fit.status == ex.Status.NOT_CONVERGED).mean() < 0.001
    assert not np.flatnonzero(is_valid)[gaps > 1e-5].tolist()
    assert (gaps[gaps > -np.inf] > -shortfall).sum() > 0.9 * np.isfinite(fit.loglik).sum()


@pytest.mark.parametrize("width", [1, 2, 3])
def test_negative_binomial_counts(rng, width):
    y, X, exposure = uneven_data.overdispersed_counts(rng, DATASETS, width)
    if width == 1:
        fit = ex.fit_mle(ex.NegativeBinomial, y, exposure=exposure)
    else:
        fit = ex.fit_mle("negative_binomial_regression", y, X=X, exposure=exposure)
    assert_unbeaten(fit, dense_search.negative_binomial(y, X, exposure))


@pytest.mark.parametrize("categories", [2, 3])
def test_overdispersed_shares(rng, categories):
    counts = uneven_data.overdispersed_shares(rng, DATASETS, categories)
    if categories == 2:
        fit = ex.fit_mle(ex.BetaBinomial, counts[..., 0], trials=counts.sum(2))
    else:
        fit = ex.fit_mle(ex.DirichletMultinomial, counts)
    assert_unbeaten(fit, dense_search.dirichlet_multinomial(counts))


@pytest.mark.parametrize(
    ("name", "fixed"),
    [
        ("student_t", {}),
        ("student_t", {"df": 0.6}),
        ("student_t", {"scale": 0.3}),
        ("cauchy", {"scale": 0.3}),
    ],
)
def test_heavy_tails(rng, name, fixed):
    x, df = uneven_data.clustered(rng, DATASETS), {"df": 1} if name == "cauchy" else {}
    assert_unbeaten(ex.fit_mle(name, x, fixed=fixed), dense_search.student_t(x, **fixed, **df))


def test_gev(rng):
    x = uneven_data.clustered(rng, DATASETS)
    assert_unbeaten(ex.fit_mle(ex.GEV, x), dense_search.gev(x))


@pytest.mark.parametrize(("name", "width"), [*((name, 2) for name in GLMS), ("logistic", 3)])
def test_firths_penalty(rng, name, width):
    link, keyword = GLMS[name]
    y, X, amount = uneven_data.glm_responses(rng, DATASETS, width, link, keyword == "trials")
    fit = ex.fit_map(f"{name}_regression", y, "firth", X=X, **{keyword: amount} if keyword else {})
    reached = dense_search.firth_height(link, y, X, amount, fit.params["coef"])
    assert_unbeaten(fit, dense_search.firth(link, y, X, amount, rng), reached)


@pytest.mark.parametrize("name", [*GLMS, "linear", "gamma"])
def test_other_regressions(rng, name):
    link, keyword = GLMS.get(name, ("log", None))
    y, X, amount = uneven_data.glm_responses(rng, DATASETS, 2, link, keyword == "trials")
    y = y if name in GLMS else y + rng.gamma(1, size=y.shape)
    fit = ex.fit_mle(f"{name}_regression", y, X=X, **{keyword: amount} if keyword else {})
    used = ~np.isnan(y)
    reach = np.nanmax(y, 1)[:, None, None] if name == "linear" else 3
    axes = reach * np.linalg.qr(X * used[..., None])[0]

    def height(points):
        eta = axes[..., 0] * points[..., :1] + axes[..., 1] * points[..., 1:2]
        if name in GLMS:
            return dense_search.glm_terms(link, y, amount, eta)[0].sum(-1, where=used)
        return log_terms(name, y, eta, np.exp(points[..., 2:])).sum(-1, where=used)

    centre = np.zeros((DATASETS, 2 if name in GLMS else 3))
    assert_unbeaten(fit, dense_search.evolve(height, centre, rng), shortfall=1)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in OWN_SEARCH])
def test_other_families(rng, name):
    twin, supports = TWINS[name], FAMILIES[name].parameter_supports()
    truth = twin.members(rng, DATASETS)
    known = {key: np.ceil(uneven_data.amounts(rng, DATASETS)[0][:, :6]) for key in twin.known}
    columns = {key: value[:, None] for key, value in truth.items()}
    x = FAMILIES[name](**columns, **known).sample(1, () if known else (6,))
    x = x if known else np.moveaxis(x[:, :, 0], 0, 1)
    options = {"categories": 3} if name == "categorical" else known if x.ndim == 2 else {}
    sizes = np.cumsum([value[0].size for value in truth.values()])

    def height(points):
        params = {}
        for (key, value), step in zip(truth.items(), np.split(points, sizes[:-1], -1), strict=True):
            value, support = value.reshape(DATASETS, -1), supports[key]
            moved = value + step if support.is_real_line else value * np.exp(step)
            if support.upper == 1:
                moved /= moved.sum(-1, keepdims=True) if support.rank else 1 - value + moved
            params[key] = moved
        if name == "categorical":
            return np.log(np.take_along_axis(params["p"], x.astype(int)[None], -1)).sum(-1)
        if name == "multinomial":
            constant = special.gammaln(x.sum(2) + 1).sum(1) - special.gammaln(x + 1).sum((1, 2))
            return constant + special.xlogy(x.sum(1), params["p"]).sum(-1)
        if name == "dirichlet":
            alpha = params["alpha"]
            constant = special.gammaln(alpha.sum(-1)) - special.gammaln(alpha).sum(-1)
            return 6 * constant + ((alpha - 1) * np.log(x).sum(1)).sum(-1)
        return log_prob(twin.scipy(**params, **known), x).sum(-1)

    searched = dense_search.evolve(height, np.zeros((DATASETS, sizes[-1])), rng)
    assert_unbeaten(ex.fit_mle(name, x, **options), searched, shortfall=1)
