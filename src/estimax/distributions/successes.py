"""The sufficient statistics of coin flips, shared by Bernoulli, Binomial and Geometric."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import ClosedForm, Family
from estimax.numerics.elementary import xlog1py, xlogy
from estimax.numerics.saddle_point import deviance


class Successes(NamedTuple):
    successes: Array
    failures: Array
    peak: Array
    """The log-likelihood at the MLE."""

    @property
    def trials(self) -> Array:
        return self.successes + self.failures

    @staticmethod
    def of_flips(successes: Array, failures: Array) -> "Successes":
        """For data that record the outcome of each single trial."""
        p = successes / jnp.where(successes + failures > 0, successes + failures, 1)
        return Successes(successes, failures, xlogy(successes, p) + xlog1py(failures, -p))


class CoinFamily(Family):
    """A family whose likelihood is proportional to p^successes (1 − p)^failures."""

    p: Array

    def log_likelihood(self, summary: Successes) -> Array:
        lost = deviance(summary.successes, summary.trials * self.p)
        return summary.peak - lost - deviance(summary.failures, summary.trials * (1 - self.p))

    @classmethod
    def closed_form(cls, summary: Successes, fixed: Params) -> ClosedForm:
        p, q = summary.successes / summary.trials, summary.failures / summary.trials
        return ClosedForm({"p": p}, {"p": jnp.sqrt(p * q / summary.trials)})
