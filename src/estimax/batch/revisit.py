"""Computing more from a batch that has been fitted."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from estimax.batch.checksum import checksum
from estimax.batch.devices import Placement
from estimax.batch.distinct import find_distinct
from estimax.batch.job import Job
from estimax.batch.rows import RaggedRows, Rows
from estimax.batch.tiling import map_datasets, per_dataset
from estimax.distributions.events import Events
from estimax.distributions.successes import Successes
from estimax.inference.maximize import maximize
from estimax.inference.objective import Estimate, Objective
from estimax.inference.problem import Problem
from estimax.intervals.base import Fitted
from estimax.models.base import Likelihood
from estimax.numerics.trees import Static, replace
from estimax.numerics.vector import select


@dataclasses.dataclass(frozen=True)
class FittedBatch:
    """A fit keeps sufficient statistics where there are any. Otherwise the caller's arrays are
    read again, with a check that they have not changed."""

    job: Job
    solver: Static
    estimate: Estimate
    """With a row for each dataset, and without `cov`."""
    likelihood: Likelihood | None
    checksums: np.ndarray

    def map(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        needs_data: bool = False,
        needs_cov: bool = False,
        fits_each: int = 1,
    ) -> Any:
        """`function(fitted, *arguments)` for each dataset. See `map_datasets`."""
        job, likelihood = self.job, None if needs_data else per_dataset(self.likelihood)
        problem = job.problem if likelihood is None else replace(job.problem, data=None)
        if needs_data and self._is_complete:
            problem = replace(problem, data=replace(problem.data, complete=True))
        solver, estimate = self.solver if needs_cov else None, per_dataset(self.estimate)
        result, checksums = job.map(
            _revisit,
            *(Static(function), problem, likelihood, estimate, solver, arguments),
            fits_each=fits_each,
        )
        if checksums is not None:
            self._compare(checksums)
        return result

    def check_unchanged(self) -> None:
        self._compare(self.job.map(checksum, self.job.problem.data))

    def _compare(self, checksums: np.ndarray) -> None:
        if not np.array_equal(checksums, self.checksums):
            raise RuntimeError("The data were changed after the fit. Fit a copy.")

    def map_distinct(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`map`, but datasets with equal counts share one result."""
        summary: Any = getattr(self.likelihood, "summary", None)
        problem = self.job.problem
        settings = jax.tree.leaves((problem.prior, problem.fixed, problem.start))
        is_alike = isinstance(summary, Successes | Events) and Rows not in map(type, settings)
        if not is_alike or self.job.placement.keeps_results:
            return self.map(function, *arguments)
        distinct = find_distinct([np.asarray(x) for x in summary[:2]], self.is_valid)
        if distinct is None:
            return self.map(function, *arguments)
        estimate, likelihood = jax.tree.map(
            lambda rows: rows[distinct.examples], (self.estimate, self.likelihood)
        )
        job = replace(self.job, shape=distinct.examples.shape, buckets=None)
        results = replace(self, job=job, estimate=estimate, likelihood=likelihood).map(
            function, *arguments
        )
        return jax.tree.map(distinct.spread, results)

    def repeated(self, dataset: int, count: int) -> "FittedBatch":
        """A batch of `count` copies of one dataset."""
        picked, buckets = np.full(count, dataset), self.job.buckets or []
        width = next((bucket.width for bucket in buckets if dataset in bucket.datasets), 0)
        problem = jax.tree.map(
            lambda x: x.subset(picked, width) if isinstance(x, Rows | RaggedRows) else x,
            self.job.problem,
        )
        results = {name: getattr(self, name) for name in ("estimate", "likelihood", "checksums")}
        job = replace(self.job, problem=problem, shape=(count,), buckets=None)
        return replace(self, job=job, **jax.tree.map(lambda rows: rows[picked], results))

    def map_sizes(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(n, *arguments)` once for each sample size, as an argument to `map`."""
        n, placement = np.asarray(self.estimate.n, float), Placement(self.job.placement.names)

        def at(sizes: np.ndarray) -> Any:
            return map_datasets(
                function, (Rows(sizes), *arguments), sizes.shape, None, 1, placement
            )

        if len(n) and n.min() == n.max():
            return jax.tree.map(lambda rows: rows[0], at(n[:1]))
        distinct = find_distinct([n], self.is_valid)
        if distinct is None:
            return per_dataset(at(n))
        return per_dataset(jax.tree.map(distinct.spread, at(n[distinct.examples])))

    @property
    def is_valid(self) -> np.ndarray:
        return np.asarray(self.estimate.is_valid)

    @property
    def _is_complete(self) -> bool:
        """Whether every row of every valid dataset is in use, so that they resample alike."""
        data = self.job.problem.data
        if data.weights is not None or data.length is not None:
            return False
        return bool(
            np.all(np.asarray(self.estimate.n) == data.values.shape[0], where=self.is_valid)
        )


def _revisit(
    function: Static,
    problem: Problem,
    likelihood: Likelihood | None,
    estimate: Estimate,
    solver: Static | None,
    arguments: tuple[Any, ...],
) -> tuple[Any, Array | None]:
    if likelihood is not None:
        objective, seen = Objective(likelihood, problem.prior, problem.fixed), None
    else:
        objective, seen = problem.objective(), checksum(problem.data)
        if problem.dtype == "float32":
            # What follows compares log-likelihoods, which must all have one precision.
            loglik = objective.likelihood(estimate.params)
            is_close = abs(loglik - estimate.loglik) <= 1e-3 * (abs(estimate.loglik) + estimate.n)
            estimate = estimate._replace(loglik=select(is_close, loglik, estimate.loglik))
    estimate = estimate._replace(n=estimate.n.astype(float))
    if solver is not None:
        estimate = estimate._replace(cov=maximize(objective, solver.value, problem.start)[0].cov)
    fitted = Fitted(objective, estimate, problem.data, problem.start)
    return function.value(fitted, *arguments), seen
