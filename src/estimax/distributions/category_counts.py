"""The sufficient statistics of Categorical and Multinomial data."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import ClosedForm, Family, correlation_of
from estimax.numerics.elementary import xlogy
from estimax.numerics.saddle_point import deviance


class CategoryCounts(NamedTuple):
    counts: Array
    peak: Array
    """The log-likelihood at the MLE."""

    @staticmethod
    def of_labels(counts: Array) -> "CategoryCounts":
        """For data that record the category of each single trial."""
        shares = lax.optimization_barrier(counts / jnp.where(counts.any(), counts.sum(), 1))
        return CategoryCounts(counts, sum_categories(xlogy(counts, shares)))


def sum_categories(terms: Array) -> Array:
    """The sum over the last axis. The barrier lets costly terms vectorise however short it is."""
    return lax.optimization_barrier(terms).sum(-1)


def share_estimate(p: Array, total: Array) -> ClosedForm:
    """Shares of `total` trials, with their multinomial covariance."""
    covariance = (jnp.diag(p) - jnp.outer(p, p)) / total
    return ClosedForm({"p": p}, {"p": jnp.sqrt(p * (1 - p) / total)}, correlation_of(covariance))


class CategoryFamily(Family):
    """A family whose likelihood is proportional to Π p^counts."""

    p: Array

    def log_likelihood(self, summary: CategoryCounts) -> Array:
        return summary.peak - sum_categories(
            deviance(summary.counts, summary.counts.sum() * self.p)
        )

    @classmethod
    def closed_form(cls, summary: CategoryCounts, fixed: Params) -> ClosedForm:
        total = summary.counts.sum()
        return share_estimate(summary.counts / total, total)
