"""The function that an estimator maximises, and the result."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.priors import Prior
from estimax.models.base import Likelihood
from estimax.numerics.status import Status
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.units import unit_of


class Estimate(NamedTuple):
    """One dataset's MLE or MAP. Every float but `n` is NaN unless the status is valid."""

    params: Params
    """All of them, fixed ones included."""
    stderr: Params
    """From the curvature at the maximum: 0 if fixed or on a finite edge, inf on an infinite one."""
    cov: Array
    """Over all the parameters' elements, in order, each measured in its entry of `units`."""
    loglik: Array
    n: Array
    status: Array

    @property
    def is_valid(self) -> Array:
        return self.status <= Status.BOUNDARY

    def units(self, names: Iterable[str]) -> Array:
        """For each element of the parameters: 1, unless its variance might not fit a float."""
        return unit_of(jnp.concatenate([jnp.ravel(self.stderr[name]) for name in names]))

    def plain_cov(self, names: Iterable[str]) -> Array:
        """The covariance in the parameters' own units, given their names in order."""
        units = self.units(names)
        return units[:, None] * self.cov * units[None, :]


class Objective(eqx.Module):
    """One dataset's log-likelihood, plus the log prior if there is one."""

    likelihood: Likelihood
    prior: Prior | None = None
    fixed: Params = eqx.field(default_factory=dict)
    held: tuple[tuple[str, int], ...] = eqx.field(default=(), static=True)
    """Elements of free vector parameters that a climb leaves as they start."""

    def __call__(self, params: Params) -> Array:
        return self.likelihood(params) + self.log_prior(params)

    def log_prior(self, params: Params) -> Array | float:
        if self.prior is None:
            return 0.0
        penalty = self.likelihood.log_jeffreys(params) if self.prior.is_firth else 0.0
        return self.prior.log_density(params) + penalty

    @property
    def is_identified(self) -> Array:
        """False if the data are known to leave a parameter open, and no prior settles it."""
        terms = self.prior.terms if self.prior else ()
        settled = {*self.fixed, *(name for term in terms for name in term.names)}
        flags = [flag for name, flag in self.likelihood.unidentified.items() if name not in settled]
        return ~jnp.array(flags, bool).any()

    @property
    def free(self) -> dict[str, Support]:
        """The parameters to estimate, each in the part of its support that the prior allows."""
        supports = self.likelihood.model.supports
        for term in self.prior.terms if self.prior else ():
            supports = term.narrow(supports)
        return {name: support for name, support in supports.items() if name not in self.fixed}

    @property
    def bases(self) -> dict[str, Array]:
        """The likelihood's, for the free parameters that no prior has put on another scale."""
        linear = {name for name, support in self.free.items() if support.is_real_line}
        return {name: basis for name, basis in self.likelihood.bases.items() if name in linear}

    @property
    def is_valid(self) -> Array:
        """Whether the data are in the support, and no fixed value or prior setting is missing."""
        valid = self.likelihood.valid
        for setting in jax.tree.leaves((self.prior, self.fixed)):
            valid &= ~jnp.isnan(setting).any()
        return valid

    @property
    def is_degenerate(self) -> Array:
        """Whether a parameter is fixed on an edge, such as sigma = 0."""
        supports = self.likelihood.model.supports
        return jnp.array([supports[k].at_edge(x).any() for k, x in self.fixed.items()], bool).any()

    @property
    def has_kink(self) -> bool:
        return self.likelihood.has_kink or (self.prior is not None and self.prior.has_kink)

    def rounded(self, width: Array) -> Self:
        """See `Distribution.rounded`."""
        prior = self.prior and self.prior.map_distributions(lambda t: t.distribution.rounded(width))
        return replace(self, likelihood=self.likelihood.rounded(width), prior=prior)
