"""The sufficient statistics of a Poisson process, shared by Poisson and Exponential."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import ClosedForm, Family
from estimax.numerics.saddle_point import deviance


class Events(NamedTuple):
    events: Array
    exposure: Array
    peak: Array
    """The log-likelihood at the MLE."""


class RateFamily(Family):
    """A family whose likelihood is proportional to rate^events exp(−rate · exposure)."""

    rate: Array

    def log_likelihood(self, summary: Events) -> Array:
        return summary.peak - deviance(summary.events, self.rate * summary.exposure)

    @classmethod
    def closed_form(cls, summary: Events, fixed: Params) -> ClosedForm:
        rate = summary.events / summary.exposure
        return ClosedForm({"rate": rate}, {"rate": jnp.sqrt(summary.events) / summary.exposure})
