"""The result of `posterior`."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from estimax.batch.datasets import Layout, read_datasets
from estimax.batch.failures import warn_of_failures
from estimax.batch.frames import describe, tidy_frame
from estimax.batch.job import Job, make_job
from estimax.batch.tiling import per_dataset
from estimax.distributions.base import Distribution
from estimax.inference.posterior import Belief, infer
from estimax.inference.priors import Prior
from estimax.inference.problem import Problem
from estimax.intervals.base import Limits
from estimax.intervals.credible import CREDIBLE_METHODS
from estimax.intervals.methods import check_level, match_name
from estimax.numerics.precision import call_in_float64
from estimax.numerics.trees import Static, replace

if TYPE_CHECKING:
    import pandas as pd


class Posterior:
    """Posteriors for a batch of datasets. Every array has the batch's leading shape.

    Attributes:
        log_evidence: The log marginal likelihood of all the data seen, with all constants.
        n: The number of observations used, each counted by its weight.
        status: An `estimax.Status` code for each dataset.
        method: The route taken.
        groups: The labels of the datasets, as a pandas index, if `groups=` was given.
        categories: What each element of a vector parameter stands for.
    """

    def __init__(self, job: Job, layout: Layout) -> None:
        self._job, self._layout = job, layout
        self._belief = job.map(_infer, job.problem)
        self.log_evidence: np.ndarray = job.shaped(self._belief.log_evidence)
        self.n: np.ndarray = job.shaped(self._belief.n)
        self.status: np.ndarray = job.shaped(self._belief.status)
        self.method: str = self._belief.method
        self.groups, self.categories = job.groups, job.element_labels

    @functools.cached_property
    def distribution(self) -> Distribution:
        """The posterior as a distribution of the prior's family."""
        return self._job.shaped(self._belief.term.distribution)

    @functools.cached_property
    def predictive(self) -> Distribution:
        """The distribution of one more observation. Its methods take `trials=` or `exposure=`."""
        return call_in_float64(self._belief.pair.predictive, self.distribution, self._job.fixed)

    def mean(self) -> dict[str, np.ndarray]:
        return self._each(type(self._belief).mean)

    def std(self) -> dict[str, np.ndarray]:
        return self._each(type(self._belief).std)

    def mode(self) -> dict[str, np.ndarray]:
        """The MAP estimate: the joint mode, in the parameters that the prior is stated on."""
        return self._each(type(self._belief).mode)

    def interval(
        self, method: str | None = None, level: float = 0.95
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The (lower, upper) credible limits of each free parameter; "equal_tailed" by default."""
        method = match_name(
            method or "equal_tailed", list(CREDIBLE_METHODS), "interval method for a posterior"
        )
        return self._each(_limits, Static(method), check_level(level))

    def update(self, data: Any, *, groups: Any = None, **keywords: Any) -> "Posterior":
        """The posterior after `data` too. It takes the data keywords of `posterior`.

        `axis` stays as it was unless given. Groups that `groups` leaves out are unchanged.
        """
        job, axis = self._job, keywords.pop("axis", self._layout.axis)
        categories = keywords.pop("categories", self._layout.categories)
        layout = Layout(axis, groups, categories, job.groups)
        prior = Prior((job.shaped(self._belief.term),))
        datasets = read_datasets(job.model, data, keywords, layout)
        later_job = make_job(datasets, prior, job.fixed, None, job.problem.data.dtype)
        if later_job.shape == job.shape and groups is None:
            later_job = replace(later_job, groups=job.groups)
        later = Posterior(later_job, layout)
        later.log_evidence += self.log_evidence
        later.n = np.asarray(later.n + self.n)
        warn_of_failures(later.status, stacklevel=2)
        return later

    def to_frame(self, interval: str | None = None, level: float = 0.95) -> "pd.DataFrame":
        """As `Fit.to_frame`, with the posterior mean as `estimate` and its sd as `stderr`."""
        columns = {"estimate": self.mean(), "stderr": self.std()}
        return tidy_frame(self._job, columns, self.interval(interval, level), self.n, self.status)

    def __repr__(self) -> str:
        title = f"{self._job.model.name} posterior by {self.method}"
        return describe(
            title, self._job, {"mean": self.mean(), "sd": self.std()}, self.n, self.status
        )

    def _each(self, function: Any, *arguments: Any) -> dict[str, Any]:
        return self._job.by_parameter(
            self._job.map(function, per_dataset(self._belief), *arguments)
        )


def _infer(problem: Problem) -> Belief:
    belief = infer(problem.objective())
    return replace(belief, n=belief.n.astype(int)) if problem.data.weights is None else belief


def _limits(belief: Belief, method: Static, level: Array) -> Limits:
    return CREDIBLE_METHODS[method.value](belief, (1 - level) / 2)
