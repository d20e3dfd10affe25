"""What a family adds so that it can be fitted to data."""

from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Distribution, Params
from estimax.distributions.sample import Sample
from estimax.numerics.trees import replace

SLACK = 3.0
"""The log-likelihood that a climb from a well-placed start can still gain."""


class ClosedForm(NamedTuple):
    """An exact maximum, with the standard error of each parameter's estimate."""

    params: Params
    stderr: Params
    correlation: Array | None = None
    """Over all the parameters' elements in order. None when the estimates are uncorrelated."""
    loglik: Array | None = None
    """If it is known without another pass over the data."""


def correlation_of(covariance: Array) -> Array:
    """NaN for an element that does not vary."""
    inverse = 1 / jnp.sqrt(jnp.diagonal(covariance))
    return inverse[:, None] * covariance * inverse[None, :]


class Start(NamedTuple):
    """A point for the solver to climb from.

    NaN means that there is nothing to find from here. A parameter on an edge of its support is
    held there, as at a limiting family.
    """

    params: Params
    slack: float | Array = SLACK
    """The start is dropped if it lies this far below a maximum found from an earlier one."""


class Family(Distribution):
    """A distribution whose parameters can be estimated: data → summary → estimate.

    A subclass gives a `closed_form` or a `guess`. The rest is optional, and buys speed.
    """

    summarizes_censoring: ClassVar[bool] = False
    """Whether `summarize` itself takes account of `sample.censored`."""
    has_concentration: ClassVar[bool] = False
    """Whether scaling all parameters together changes the spread and leaves the mean."""
    endless_limits: ClassVar[dict[str, float]] = {}
    """The limit of each parameter at which, with the others held, nothing ever fails.

    P(X > x) rises to 1 on the way there, for every x.
    """

    @classmethod
    def summarize(cls, sample: Sample) -> Any:
        """Sufficient statistics, or else whatever is worth computing just once."""
        return sample

    def log_likelihood(self, summary: Any) -> Array:
        """The log-likelihood of the data behind `summary`, with all constants."""
        return summary.sum(self.over(summary).log_density(summary.values))

    def units(self) -> Params:
        """The step in which to move each parameter on the real line, where 1 may not do."""
        return {}

    def localize(self, summary: Any) -> Any:
        """A summary that is cheaper to differentiate, and right to second order at this member."""
        return summary

    def log_terms(self, sample: Sample) -> Array:
        """Each observation's log density, or its log survival probability if it is censored."""
        x = sample.values
        if sample.censored is None:
            return self.log_density(x)
        density = self.log_density(jnp.where(sample.censored, self._stand_in(), x))
        return jnp.where(sample.censored, self.log_survival(x), density)

    def _stand_in(self) -> Array:
        mode = lax.stop_gradient(self._mode())
        support = self.support if self.support.integer else self.support.interior
        is_inside = support.contains(mode)
        return jnp.where(is_inside[..., None] if support.rank else is_inside, mode, support.centre)

    def over(self, sample: Sample) -> Self:
        """This distribution with the sample's known values, in the sample's precision."""
        params = {name: sample.narrow(getattr(self, name)) for name in self.parameter_supports()}
        return replace(self, **params, **sample.known)

    @classmethod
    def closed_form(cls, summary: Any, fixed: Params) -> ClosedForm | None:
        """The MLE given the `fixed` parameters, if it has a closed form."""
        return None

    @classmethod
    def guess(cls, summary: Any, fixed: Params) -> Params:
        """A rough estimate of every parameter."""
        exact = cls.closed_form(summary, fixed)
        if exact is None:
            raise NotImplementedError(f"{cls.__name__} needs a `guess` or a `closed_form`.")
        return exact.params

    @classmethod
    def screen(cls, summary: Any, guess: Params) -> Params:
        """`guess`, made NaN if the MLE cannot exist, or put on the edge where the MLE lies.

        It applies only with no prior, no censoring and nothing fixed.
        """
        return guess

    @classmethod
    def starts(cls, summary: Any, fixed: Params, screened: bool) -> list[Start]:
        """Where to climb from. A likelihood with several peaks needs more than the guess."""
        guess = cls.guess(summary, fixed)
        return [Start(cls.screen(summary, guess) if screened else guess)]

    @classmethod
    def is_past_every_peak(cls, params: Params, n: Array) -> Array:
        """Whether a climb that gets here can only run on to an unbounded likelihood."""
        return jnp.asarray(False)

    def draw_summary(self, key: Array, n: Array) -> Any | None:
        """The summary of n draws, drawn directly, or None if the family has no such short cut.

        Its log-likelihood is right only up to a constant.
        """
        return None
