"""The sufficient statistics of Categorical and Multinomial data."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import ClosedForm, Family
from estimax.numerics.elementary import xlogy
from estimax.numerics.saddle_point import deviance


class CategoryCounts(NamedTuple):
    counts: Array
    peak: Array
    """The log-likelihood at the MLE."""

    @staticmethod
    def of_labels(counts: Array) -> "CategoryCounts":
        """For data that record the category of each single trial."""
        return CategoryCounts(counts, xlogy(counts, counts / counts.sum()).sum(where=counts > 0))


def share_estimate(p: Array, total: Array) -> ClosedForm:
    """Shares of `total` trials, with their multinomial covariance."""
    covariance = (jnp.diag(p) - jnp.outer(p, p)) / total
    return ClosedForm({"p": p}, {"p": p * (1 - p) / total}, covariance)


class CategoryFamily(Family):
    """A family whose likelihood is proportional to Π p^counts."""

    p: Array

    def log_likelihood(self, summary: CategoryCounts) -> Array:
        return summary.peak - deviance(summary.counts, summary.counts.sum() * self.p).sum()

    @classmethod
    def closed_form(cls, summary: CategoryCounts, fixed: Params) -> ClosedForm:
        total = summary.counts.sum()
        return share_estimate(summary.counts / total, total)
