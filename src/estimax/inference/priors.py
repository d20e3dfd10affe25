"""A prior: a product of terms, each a density on some of the parameters."""

import abc
from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import block_diag

from estimax.distributions.base import Distribution, Params
from estimax.distributions.category_counts import share_estimate
from estimax.distributions.dirichlet import Dirichlet
from estimax.distributions.family import ClosedForm, correlation_of
from estimax.distributions.inverse_gamma import InverseGamma, RootInverseGamma
from estimax.distributions.multivariate_normal import MultivariateNormal
from estimax.distributions.multivariate_normal_inverse_gamma import (
    MultivariateNormalInverseGamma,
    appended,
)
from estimax.distributions.normal_inverse_gamma import NormalInverseGamma
from estimax.numerics.derivatives import with_two_slopes
from estimax.numerics.elementary import log1mexp
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.units import unit_of


class Term(eqx.Module):
    names: tuple[str, ...] = eqx.field(static=True)
    """The parameters that the term is a density of."""

    @abc.abstractmethod
    def log_density(self, params: Params) -> Array:
        """For parameters inside the support."""

    def log_prob(self, params: Params) -> Array:
        """For any parameters."""
        return self.log_density(params)

    def narrow(self, supports: dict[str, Support]) -> dict[str, Support]:
        return supports

    def on_parameters(self) -> "Term":
        """The term as a density of the parameters themselves, as integration needs it."""
        return self


class _OnSigma(Term):
    """A density of sigma², times the Jacobian that makes it one of sigma."""

    term: Term

    def log_density(self, params: Params) -> Array:
        return self.term.log_density(params) + jnp.log(2 * params["sigma"])

    def narrow(self, supports: dict[str, Support]) -> dict[str, Support]:
        return self.term.narrow(supports)


class FunctionTerm(Term):
    """A user's log density: of one parameter's value, or of the dict of all if `is_joint`."""

    function: Callable[[Any], Array] = eqx.field(static=True)
    is_joint: bool = eqx.field(static=True)

    def argument(self, params: Mapping[str, Any]) -> Any:
        return params if self.is_joint else params[self.names[0]]

    def log_density(self, params: Params) -> Array:
        return jnp.sum(self.function(self.argument(params)))


class DistributionTerm(Term):
    """A distribution of one parameter. A scalar one applies to each element of a vector."""

    distribution: Distribution

    def point(self, params: Params) -> Array:
        """The argument of the distribution's density."""
        return params[self.names[0]]

    def params_at(self, point: Array) -> Params:
        """The inverse of `point`. It takes leading axes."""
        return {self.names[0]: point}

    def marginals(self) -> dict[str, Distribution]:
        """The scalar distribution of each parameter, or of each of its elements."""
        return {self.names[0]: self.distribution.marginal()}

    def log_density(self, params: Params) -> Array:
        return jnp.sum(self.distribution.log_density(self.point(params)))

    def log_prob(self, params: Params) -> Array:
        return jnp.sum(self.distribution.log_prob(self.point(params)))

    def narrow(self, supports: dict[str, Support]) -> dict[str, Support]:
        name = self.names[0]
        return supports | {name: supports[name].narrowed_to(self.distribution.support)}

    def log_mass(self, support: Support, value: Array) -> Array | float:
        """The log probability of `support`, for a parameter shaped like `value`."""
        own = self.distribution
        if own.support.rank or (own.support.lower, own.support.upper) == (
            support.lower,
            support.upper,
        ):
            return 0.0
        low, high = (jnp.full(jnp.shape(value), edge) for edge in (support.lower, support.upper))
        above = own.log_survival(low) if support.lower > own.support.lower else 0.0
        if support.upper < own.support.upper:
            above += log1mexp(own.log_survival(high) - above)
        return jnp.sum(above)

    def peak(self) -> ClosedForm:
        """The mode, with the standard deviations of the normal approximation there."""
        mode = self.params_at(self.distribution._mode())
        if isinstance(self.distribution, Dirichlet):
            return share_estimate(mode["p"], jnp.maximum(self.distribution.alpha - 1, 1e-300).sum())
        if isinstance(self.distribution, MultivariateNormal):
            cov = block_diag(self.distribution.cov, jnp.zeros((1, 1)))  # sigma is fixed
            return ClosedForm(mode, {"coef": self.distribution._std()}, correlation_of(cov))

        def stderr(name: str) -> Array:
            unit = unit_of(self.marginals()[name]._std())

            def along(step: Array) -> Array:
                return self.log_density(mode | {name: mode[name] + step * unit})

            return unit * jnp.sqrt(-1 / with_two_slopes(along, jnp.zeros_like(mode[name]))[2])

        return ClosedForm(mode, {name: stderr(name) for name in self.names})


class VarianceTerm(DistributionTerm):
    """A distribution of sigma². Its mode is that of the variance, reported as `sigma`."""

    def point(self, params: Params) -> Array:
        return params["sigma"] ** 2

    def on_parameters(self) -> Term:
        return _OnSigma(self.names, self)

    def params_at(self, point: Array) -> Params:
        return {"sigma": jnp.sqrt(point)}

    def marginals(self) -> dict[str, Distribution]:
        assert isinstance(self.distribution, InverseGamma)
        return {"sigma": RootInverseGamma.of(**vars(self.distribution))}


class MeanAndVarianceTerm(DistributionTerm):
    """A NormalInverseGamma distribution of (mu, sigma²)."""

    def point(self, params: Params) -> Array:
        return jnp.stack([params["mu"], params["sigma"] ** 2], -1)

    def on_parameters(self) -> Term:
        return _OnSigma(self.names, self)

    def params_at(self, point: Array) -> Params:
        return {"mu": point[..., 0], "sigma": jnp.sqrt(point[..., 1])}

    def marginals(self) -> dict[str, Distribution]:
        assert isinstance(self.distribution, NormalInverseGamma)
        sigma = VarianceTerm(("sigma",), self.distribution.of_variance)
        return {"mu": self.distribution.of_mean} | sigma.marginals()


class CoefficientsAndVarianceTerm(DistributionTerm):
    """A MultivariateNormalInverseGamma distribution of (coef, sigma²)."""

    distribution: MultivariateNormalInverseGamma  # pyright: ignore[reportIncompatibleVariableOverride]

    def point(self, params: Params) -> Array:
        return appended(params["coef"], jnp.asarray(params["sigma"]) ** 2)

    def on_parameters(self) -> Term:
        return _OnSigma(self.names, self)

    def params_at(self, point: Array) -> Params:
        return {"coef": point[..., :-1], "sigma": jnp.sqrt(point[..., -1])}

    def marginals(self) -> dict[str, Distribution]:
        sigma = VarianceTerm(("sigma",), self.distribution.of_variance)
        return {"coef": self.distribution.of_mean} | sigma.marginals()

    def peak(self) -> ClosedForm:
        mode = self.params_at(self.distribution._mode())
        coef = self.distribution.at_unit_variance.scaled(mode["sigma"])
        of_sigma = mode["sigma"] ** 2 / (2 * jnp.sqrt(self.distribution.scale))
        stderr = {"coef": coef._std(), "sigma": of_sigma}
        return ClosedForm(mode, stderr, block_diag(correlation_of(coef.cov), jnp.ones((1, 1))))


class Prior(eqx.Module):
    """Parameters that no term names have a flat prior."""

    terms: tuple[Term, ...]
    is_firth: bool = eqx.field(default=False, static=True)
    """Whether an `Objective` adds Firth's penalty, which depends on the design."""

    def log_density(self, params: Params) -> Array:
        return sum((term.log_density(params) for term in self.terms), jnp.zeros(()))

    def log_prob(self, params: Params) -> Array:
        return sum((term.log_prob(params) for term in self.terms), jnp.zeros(()))

    @property
    def distribution_terms(self) -> list[DistributionTerm]:
        return [term for term in self.terms if isinstance(term, DistributionTerm)]

    def log_mass(self, free: dict[str, Support], params: Params) -> Array | float:
        """What the distributions lose by being cut off at the parameters' supports."""
        terms = self.distribution_terms
        return sum(t.log_mass(free[t.names[0]], params[t.names[0]]) for t in terms)

    def is_normalised(self, free: Collection[str]) -> bool:
        """Whether every free parameter has a distribution, rather than a function or nothing."""
        return set(free) <= {name for term in self.distribution_terms for name in term.names}

    @property
    def has_kink(self) -> bool:
        return any(term.distribution.has_kink for term in self.distribution_terms)

    def map_distributions(self, function: Callable[[DistributionTerm], Any]) -> Self:
        """The prior with each term's distribution replaced by `function(term)`."""
        terms = (
            replace(term, distribution=function(term))
            if isinstance(term, DistributionTerm)
            else term
            for term in self.terms
        )
        return replace(self, terms=tuple(terms))
