"""The conjugate table. A row gives the update and the predictive; all else follows from those."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp

from estimax.distributions.base import Distribution, Params
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.beta import Beta
from estimax.distributions.beta_binomial import BetaBinomial
from estimax.distributions.beta_geometric import BetaGeometric
from estimax.distributions.beta_prime import BetaPrime
from estimax.distributions.binomial import Binomial
from estimax.distributions.categorical import Categorical
from estimax.distributions.category_counts import CategoryCounts
from estimax.distributions.dirichlet import Dirichlet
from estimax.distributions.dirichlet_multinomial import DirichletMultinomial
from estimax.distributions.events import Events
from estimax.distributions.exponential import Exponential
from estimax.distributions.family import Family
from estimax.distributions.gamma import Gamma, LogMoments
from estimax.distributions.geometric import Geometric
from estimax.distributions.inverse_gamma import InverseGamma
from estimax.distributions.log_normal import LogNormal
from estimax.distributions.log_student_t import LogStudentT
from estimax.distributions.multinomial import Multinomial
from estimax.distributions.multivariate_normal import MultivariateNormal
from estimax.distributions.multivariate_normal_inverse_gamma import MultivariateNormalInverseGamma
from estimax.distributions.negative_binomial import NegativeBinomial
from estimax.distributions.normal import Moments, Normal
from estimax.distributions.normal_inverse_gamma import NormalInverseGamma
from estimax.distributions.poisson import Poisson
from estimax.distributions.student_t import StudentT
from estimax.distributions.successes import Successes
from estimax.inference import linear_model as linear
from estimax.inference.objective import Objective
from estimax.inference.priors import DistributionTerm, VarianceTerm
from estimax.models.base import Model
from estimax.models.independent import IndependentLikelihood
from estimax.models.regression.model import Regression
from estimax.numerics.trees import replace


class Pair(NamedTuple):
    family: type[Family]
    free: tuple[str, ...]
    prior: type[Distribution]
    update: Callable[[Any, Any, Params], Distribution]
    """(prior, summary, fixed) → posterior."""
    predictive: Callable[[Any, Params], Distribution]
    """(posterior, fixed) → the distribution of the next observation. It takes a batch."""
    is_regression: bool = False
    """If so, `update` takes the likelihood for a summary, and `predictive` finds `X` in `fixed`."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A row is pickled by its key, since its functions have no names."""
        return _pair_with, self[:3]


def _pair_with(*key: Any) -> Pair:
    return next(pair for pair in PAIRS if pair[:3] == key)


def _add_successes(prior: Beta, data: Successes, _: Params) -> Beta:
    return Beta.of(a=prior.a + data.successes, b=prior.b + data.failures)


def _add_counts(prior: Dirichlet, data: CategoryCounts, _: Params) -> Dirichlet:
    return Dirichlet.of(alpha=prior.alpha + data.counts)


def _add_events(prior: Gamma, data: Events, _: Params) -> Gamma:
    return Gamma.of(shape=prior.shape + data.events, rate=prior.rate + data.exposure)


def _add_gamma_draws(prior: Gamma, data: LogMoments, fixed: Params) -> Gamma:
    return Gamma.of(
        shape=prior.shape + data.n * fixed["shape"], rate=prior.rate + data.n * data.mean
    )


def _learn_mean(prior: Normal, data: Moments, fixed: Params) -> Normal:
    ratio = jnp.sqrt(data.n) * (prior.sigma / fixed["sigma"])
    mu = _blend(prior.mu, 1.0, data.mean, ratio**2)
    return Normal.of(mu=mu, sigma=prior.sigma / jnp.hypot(1, ratio))


def _learn_variance(prior: InverseGamma, data: Moments, fixed: Params) -> InverseGamma:
    squares = data.n * data.mean_square_about(fixed["mu"])
    return InverseGamma.of(shape=prior.shape + data.n / 2, scale=prior.scale + squares / 2)


def _learn_both(prior: NormalInverseGamma, data: Moments, _: Params) -> NormalInverseGamma:
    kappa = prior.kappa + data.n
    squares = data.n * (data.variance + prior.kappa / kappa * (data.mean - prior.mu) ** 2)
    mu, shape = _blend(prior.mu, prior.kappa, data.mean, data.n), prior.shape + data.n / 2
    return NormalInverseGamma.of(mu=mu, kappa=kappa, shape=shape, scale=prior.scale + squares / 2)


def _blend(a: Any, weight_of_a: Any, b: Any, weight_of_b: Any) -> Any:
    """A weighted mean, taken from the heavier end so that the lighter one costs no digits."""
    shift = (b - a) / (weight_of_a + weight_of_b)
    return jnp.where(weight_of_a > weight_of_b, a + weight_of_b * shift, b - weight_of_a * shift)


def _normal_rows(family: type[Family], t: type[Distribution]) -> list[Pair]:
    def after_mean(post: Normal, fixed: Params) -> Distribution:
        return family.of(mu=post.mu, sigma=jnp.hypot(post.sigma, fixed["sigma"]))

    def after_variance(post: InverseGamma, fixed: Params) -> Distribution:
        return t.of(df=2 * post.shape, loc=fixed["mu"], scale=jnp.sqrt(post.scale / post.shape))

    def after_both(post: NormalInverseGamma, _: Params) -> Distribution:
        mean = post.of_mean
        return t.of(df=mean.df, loc=mean.loc, scale=mean.scale * jnp.sqrt(1 + post.kappa))

    return [
        Pair(family, ("mu",), Normal, _learn_mean, after_mean),
        Pair(family, ("sigma",), InverseGamma, _learn_variance, after_variance),
        Pair(family, ("mu", "sigma"), NormalInverseGamma, _learn_both, after_both),
    ]


def _waiting_time(post: Gamma, fixed: Params) -> BetaPrime:
    return BetaPrime.of(a=fixed.get("shape", jnp.ones(())), b=post.shape, scale=post.rate)


PAIRS = [
    Pair(Bernoulli, ("p",), Beta, _add_successes, lambda post, _: Bernoulli.of(p=post._mean())),
    Pair(Binomial, ("p",), Beta, _add_successes, lambda post, _: BetaBinomial.of(**vars(post))),
    Pair(Geometric, ("p",), Beta, _add_successes, lambda post, _: BetaGeometric.of(**vars(post))),
    Pair(
        Categorical, ("p",), Dirichlet, _add_counts, lambda post, _: Categorical.of(p=post._mean())
    ),
    Pair(
        Multinomial,
        ("p",),
        Dirichlet,
        _add_counts,
        lambda post, _: DirichletMultinomial.of(**vars(post)),
    ),
    Pair(
        Poisson,
        ("rate",),
        Gamma,
        _add_events,
        lambda post, _: NegativeBinomial.of(mu=post._mean(), size=post.shape),
    ),
    Pair(Exponential, ("rate",), Gamma, _add_events, _waiting_time),
    Pair(Gamma, ("rate",), Gamma, _add_gamma_draws, _waiting_time),
    *_normal_rows(Normal, StudentT),
    *_normal_rows(LogNormal, LogStudentT),
    *(
        Pair(Normal, ("coef",), prior, linear.learn_coefficients, linear.after_coefficients, True)
        for prior in (Normal, MultivariateNormal)
    ),
    Pair(
        Normal,
        ("coef", "sigma"),
        MultivariateNormalInverseGamma,
        linear.learn_coefficients_and_variance,
        linear.after_coefficients_and_variance,
        is_regression=True,
    ),
]


def pairs_for(model: Model) -> list[Pair]:
    if isinstance(model, Regression):
        return [pair for pair in PAIRS if pair.is_regression and pair.family is model.family]
    return [pair for pair in PAIRS if not pair.is_regression and model.is_sample_of(pair.family)]


def find_pair(objective: Objective) -> Pair | None:
    """The row for this likelihood and prior, if there is one. It looks at no values."""
    likelihood, terms = objective.likelihood, objective.prior.terms if objective.prior else ()
    if isinstance(likelihood, IndependentLikelihood) and likelihood.censored is not None:
        return None
    if len(terms) != 1 or not isinstance(term := terms[0], DistributionTerm):
        return None
    if term.names == ("sigma",) and not isinstance(term, VarianceTerm):
        return None
    for pair in pairs_for(likelihood.model):
        if pair.free == term.names == tuple(objective.free) and pair.prior is type(
            term.distribution
        ):
            return pair
    return None


def updated_term(pair: Pair, objective: Objective) -> DistributionTerm:
    """The prior's one term, holding the posterior distribution instead."""
    assert objective.prior
    (term,) = objective.prior.distribution_terms
    likelihood: Any = objective.likelihood
    data = likelihood if pair.is_regression else likelihood.summary
    posterior = pair.update(term.distribution, data, objective.fixed)
    return replace(term, distribution=posterior)
