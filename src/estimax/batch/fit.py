"""The result of `fit_mle` and `fit_map`."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from estimax.batch.frames import describe, tidy_frame
from estimax.batch.job import Job
from estimax.batch.tiling import per_dataset
from estimax.distributions.base import Distribution
from estimax.inference.climb import Solver
from estimax.inference.maximize import maximize
from estimax.inference.objective import Estimate, Objective
from estimax.inference.problem import Problem
from estimax.intervals.base import Fitted, Limits
from estimax.intervals.methods import METHODS, check_level, choose_method, confidence_limits
from estimax.models.base import Likelihood
from estimax.numerics.precision import call_in_float64
from estimax.numerics.trees import Static, replace

if TYPE_CHECKING:
    import pandas as pd


class Fit:
    """Estimates for a batch of datasets. Every array has the batch's leading shape.

    Attributes:
        params: The estimate of each parameter, by name. Fixed parameters are included.
        stderr: Standard errors, from the curvature at the maximum.
        loglik: The log-likelihood at the estimate, with all constants.
        n: The number of observations used, each counted by its weight.
        status: An `estimax.Status` code for each dataset.
        method: The route taken: "closed_form", "conjugate", "newton", "lbfgs" or "optax".
        groups: The labels of the datasets, as a pandas index, if `groups=` was given.
        categories: What each element of a vector parameter stands for.
    """

    def __init__(self, job: Job, solver: Solver) -> None:
        self._job, self._solver = job, Static(solver)
        self._estimate, self._likelihood, route = job.map(_fit, job.problem, self._solver)
        self.params: dict[str, np.ndarray] = job.by_parameter(self._estimate.params)
        self.stderr: dict[str, np.ndarray] = job.by_parameter(self._estimate.stderr)
        self.loglik: np.ndarray = job.shaped(self._estimate.loglik)
        self.n: np.ndarray = job.shaped(self._estimate.n)
        self.status: np.ndarray = job.shaped(self._estimate.status)
        self.method: str = route.value
        self.groups, self.categories = job.groups, job.element_labels

    @functools.cached_property
    def cov(self) -> np.ndarray:
        """The covariance matrix of all the parameters' elements, in order. Computed on demand."""
        return self._job.shaped(self._revisit(_covariance, self._solver, self._job.problem.start))

    @property
    def aic(self) -> np.ndarray:
        """2k − 2 loglik, for k free parameters."""
        return np.asarray(2 * self._degrees_of_freedom - 2 * self.loglik)

    @property
    def bic(self) -> np.ndarray:
        """k log n − 2 loglik."""
        log_n = np.log(np.where(self.n > 0, self.n, np.nan))
        return np.asarray(self._degrees_of_freedom * log_n - 2 * self.loglik)

    @property
    def _degrees_of_freedom(self) -> int:
        model = self._job.model
        return sum(
            math.prod(model.shapes[k]) - model.supports[k].sums_to_one for k in self._job.free
        )

    @functools.cached_property
    def distribution(self) -> Distribution:
        """The fitted distributions. `trials` or `exposure` is the data's, if it was constant."""
        return call_in_float64(self._job.model.distribution, self.params, self._job.known)

    def interval(
        self, method: str | None = None, level: float = 0.95
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The (lower, upper) confidence limits of each free parameter.

        With no `method`, the one with the best coverage for the family is used.
        """
        method = choose_method(method, self._job.model)
        limits = self._revisit(
            _limits, Static(method), check_level(level), needs_data=METHODS[method].needs_data
        )
        return self._job.by_parameter(limits)

    def to_frame(self, interval: str | None = None, level: float = 0.95) -> "pd.DataFrame":
        """The dataset's labels, then `parameter, estimate, stderr, lower, upper, n, status`."""
        return tidy_frame(
            self._job, self._columns, self.interval(interval, level), self.n, self.status
        )

    def __repr__(self) -> str:
        kind = "MLE" if self._job.problem.prior is None else "MAP"
        title = f"{self._job.model.name} {kind} by {self.method}"
        return describe(title, self._job, self._columns, self.n, self.status)

    @property
    def _columns(self) -> dict[str, dict[str, np.ndarray]]:
        return {"estimate": self.params, "stderr": self.stderr}

    def _revisit(self, function: Any, *arguments: Any, needs_data: bool = False) -> Any:
        """Map `function(fitted, *arguments)` over the datasets.

        A fit keeps sufficient statistics where there are any. Otherwise it reads the caller's
        arrays again, and checks that they still give the same likelihood.
        """
        problem, likelihood = self._job.problem, per_dataset(self._likelihood)
        if likelihood is not None and not needs_data:
            problem = replace(problem, data=None)
        else:
            likelihood = None
        result, has_changed = self._job.map(
            _revisit, Static(function), problem, likelihood, per_dataset(self._estimate), arguments
        )
        if has_changed is not None and has_changed.any():
            raise RuntimeError("The data or the estimates were changed after the fit. Fit a copy.")
        return result


def _fit(problem: Problem, solver: Static) -> tuple[Estimate, Likelihood | None, Static]:
    objective = problem.objective()
    estimate, route = maximize(objective, solver.value, problem.start)
    n = estimate.n.astype(int) if problem.data.weights is None else estimate.n
    statistics = None if objective.likelihood.samples else objective.likelihood
    return estimate._replace(cov=None, n=n), statistics, Static(route)


def _revisit(
    function: Static,
    problem: Problem,
    likelihood: Likelihood | None,
    estimate: Estimate,
    arguments: tuple[Any, ...],
) -> tuple[Any, Array | None]:
    if likelihood is not None:
        objective, has_changed = Objective(likelihood, problem.prior, problem.fixed), None
    else:
        objective = problem.objective()
        tolerance = 1e-6 if problem.data.dtype == "float64" else 1e-3
        gap = abs(objective.likelihood(estimate.params) - estimate.loglik)
        is_same = gap <= tolerance * (abs(estimate.loglik) + estimate.n)
        has_changed = (estimate.status == 0) & ~(is_same & objective.likelihood.valid)
    fitted = Fitted(objective, estimate._replace(n=estimate.n.astype(float)), problem.data)
    return function.value(fitted, *arguments), has_changed


def _covariance(fitted: Fitted, solver: Static, start: Any) -> Array:
    return maximize(fitted.objective, solver.value, start)[0].cov


def _limits(fitted: Fitted, method: Static, level: Array) -> Limits:
    return confidence_limits(method.value, fitted, level)
