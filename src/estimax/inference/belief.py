"""What every route to a posterior gives, for one dataset."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, Params


class Belief(eqx.Module):
    """A posterior of the free parameters. Its values are NaN unless `status` is OK."""

    log_evidence: Array
    n: Array
    status: Array
    has_simple_marginals: ClassVar[bool] = False
    """Whether each marginal density has at most one interior peak or trough."""

    @property
    @abc.abstractmethod
    def method(self) -> str:
        """The name of the route taken."""

    @property
    def has_several_peaks(self) -> Array | None:
        """None if the route rules them out."""
        return None

    @abc.abstractmethod
    def marginals(self) -> dict[str, Distribution]:
        """The scalar distribution of each free parameter, or of each of its elements."""

    @abc.abstractmethod
    def mode(self) -> Params:
        """The joint mode, in the parameters that the prior is stated on."""

    @abc.abstractmethod
    def draw(self, key: Array, count: int) -> Params:
        """Joint draws of the free parameters, along a new first axis."""

    def mean(self) -> Params:
        return {name: marginal._mean() for name, marginal in self.marginals().items()}

    def std(self) -> Params:
        return {name: marginal._std() for name, marginal in self.marginals().items()}

    def cdf(self, values: dict[str, Any]) -> Params:
        """P(parameter ≤ value), for each free parameter that `values` names."""
        marginals = self.marginals()
        return {name: marginals[name].cdf(x) for name, x in values.items() if name in marginals}

    def probability(self, name: str, above: Array | None, below: Array | None) -> Array:
        """P(above < parameter ≤ below), where None is no bound. A small one keeps its digits."""
        marginal = self.marginals()[name]
        support, blank = marginal.support, 0 * self.log_evidence

        def survival(x: Array) -> Array:
            is_outside = (x <= support.lower) | (x >= support.upper)
            inside = jnp.exp(marginal.log_survival(jnp.where(is_outside, support.centre, x)))
            return jnp.where(is_outside, x <= support.lower, inside)

        if above is None or below is None:
            return blank + (marginal.cdf(below) if above is None else survival(above))
        low, high = marginal.cdf(above), marginal.cdf(below)
        between = jnp.where(low < 0.5, high - low, survival(above) - survival(below))
        return blank + jnp.maximum(between, 0)
