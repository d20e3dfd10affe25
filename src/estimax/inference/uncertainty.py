"""The predictive variance in two parts: Var(x) = E[Var(x | θ)] + Var(E[x | θ])."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, Params
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.beta_prime import BetaPrime
from estimax.distributions.binomial import Binomial
from estimax.distributions.categorical import Categorical
from estimax.distributions.exponential import Exponential
from estimax.distributions.gamma import Gamma
from estimax.distributions.geometric import Geometric
from estimax.distributions.inverse_gamma import InverseGamma
from estimax.distributions.log_normal import LogNormal
from estimax.distributions.multinomial import Multinomial
from estimax.distributions.normal import Normal
from estimax.distributions.poisson import Poisson
from estimax.inference.belief import Belief
from estimax.inference.posterior import ConjugateBelief
from estimax.inference.predictive import Mixture
from estimax.numerics.elementary import expm1

Parts = tuple[Array, Array]
Marginals = dict[str, Any]


class Uncertainty(NamedTuple):
    """For categorical data, each part is that of every category's 0-or-1 indicator."""

    aleatoric: Any
    """The noise in the data, which more data would not remove: E[Var(x | θ)]."""
    epistemic: Any
    """What comes from not knowing the parameters: Var(E[x | θ])."""
    total: Any


def _mean_square(distribution: Distribution) -> Array:
    return distribution._variance() + distribution._mean() ** 2


def _of_shares(post: Marginals, given: Params) -> Parts:
    share, trials = post["p"], given.get("trials", 1)
    return trials * share._variance() * (share.a + share.b), trials**2 * share._variance()


def _of_failures(post: Marginals, _: Params) -> Parts:
    odds = BetaPrime.of(a=post["p"].b, b=post["p"].a, scale=1.0)
    return odds._mean() + _mean_square(odds), odds._variance()


def _of_events(post: Marginals, given: Params) -> Parts:
    exposure = given.get("exposure", 1)
    return exposure * post["rate"]._mean(), exposure**2 * post["rate"]._variance()


def _of_waits(post: Marginals, given: Params) -> Parts:
    wait = InverseGamma.of(shape=post["rate"].shape, scale=post["rate"].rate)
    shape = given.get("shape", 1)
    return shape * _mean_square(wait), shape**2 * wait._variance()


def _noise(post: Marginals, given: Params) -> Array:
    return post["sigma"].base._mean() if "sigma" in post else given["sigma"] ** 2


def _of_normal(post: Marginals, given: Params) -> Parts:
    return _noise(post, given), post["mu"]._variance() if "mu" in post else jnp.zeros(())


def _of_log_normal(post: Marginals, given: Params) -> Parts:
    if "sigma" in post:
        return jnp.asarray(jnp.inf), jnp.asarray(jnp.inf)
    mean = LogNormal.of(mu=post["mu"].mu + given["sigma"] ** 2 / 2, sigma=post["mu"].sigma)
    return _mean_square(mean) * expm1(given["sigma"] ** 2), mean._variance()


_CLOSED_FORMS: dict[Any, Callable[[Marginals, Params], Parts]] = {
    **dict.fromkeys([Bernoulli, Binomial, Categorical, Multinomial], _of_shares),
    **dict.fromkeys([Exponential, Gamma], _of_waits),
    Geometric: _of_failures,
    Poisson: _of_events,
    Normal: _of_normal,
    LogNormal: _of_log_normal,
}


def split_uncertainty(belief: Belief, predictive: Distribution, given: Params) -> Uncertainty:
    """`given` holds the fixed parameters and the new observation's known values."""
    if isinstance(predictive, Mixture):
        if isinstance(predictive.members, Categorical):
            p = predictive.members.p
            predictive = Mixture(Multinomial.of(p=p, trials=jnp.ones(len(p))), predictive.weights)
        parts = predictive.split_variance()
    elif "X" in given:
        noise = _noise(belief.marginals(), given)
        parts = noise, jnp.where(jnp.isinf(noise), noise, predictive._variance() - noise)
    else:
        assert isinstance(belief, ConjugateBelief)
        parts = _CLOSED_FORMS[belief.pair.family](belief.marginals(), given)
    aleatoric, epistemic = (part + 0 * belief.log_evidence for part in parts)
    return Uncertainty(aleatoric, epistemic, aleatoric + epistemic)
