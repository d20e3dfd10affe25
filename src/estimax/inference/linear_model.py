"""The conjugate updates and predictives of a normal linear regression."""

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.multivariate_normal import MultivariateNormal
from estimax.distributions.multivariate_normal_inverse_gamma import MultivariateNormalInverseGamma
from estimax.distributions.normal import Normal
from estimax.distributions.student_t import StudentT
from estimax.models.regression.linear import LinearLikelihood


def learn_coefficients(
    prior: Normal | MultivariateNormal, data: LinearLikelihood, fixed: Params
) -> MultivariateNormal:
    if isinstance(prior, Normal):
        ones = jnp.ones(data.model.shapes["coef"])
        prior = MultivariateNormal.of(mu=prior.mu * ones, root=jnp.diag(prior.sigma * ones))
    return data.ridge_fit(prior.scaled(1 / fixed["sigma"]))[0].scaled(fixed["sigma"])


def learn_coefficients_and_variance(
    prior: MultivariateNormalInverseGamma, data: LinearLikelihood, _: Params
) -> MultivariateNormalInverseGamma:
    coef, squares = data.ridge_fit(prior.at_unit_variance)
    shape, scale = prior.shape + data.n / 2, prior.scale + squares / 2
    return prior.of(mu=coef.mu, root=coef.root, shape=shape, scale=scale)


def after_coefficients(post: MultivariateNormal, given: Params) -> Normal:
    mean, spread = _linear_predictor(post, given)
    return Normal.of(mu=mean, sigma=jnp.hypot(spread, given["sigma"]))


def after_coefficients_and_variance(
    post: MultivariateNormalInverseGamma, given: Params
) -> StudentT:
    mean, spread = _linear_predictor(post.at_unit_variance, given)
    scale = jnp.sqrt((1 + spread**2) * post.scale / post.shape)
    return StudentT.of(df=2 * post.shape, loc=mean, scale=scale)


def _linear_predictor(coef: MultivariateNormal, given: Params) -> tuple[Array, Array]:
    eta = coef.along(given["X"])
    return eta.mu + given.get("offset", 0.0), eta.sigma
