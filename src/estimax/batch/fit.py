"""The result of `fit_mle` and `fit_map`."""

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from estimax.batch.arrays import copied
from estimax.batch.checksum import checksum
from estimax.batch.frames import describe, tidy_frame
from estimax.batch.job import Job
from estimax.batch.limits import function_limits, parameter_interval
from estimax.batch.null_tests import compare_with_null
from estimax.batch.prediction import fitted_distribution, predicted_distribution, reads_in_place
from estimax.batch.revisit import FittedBatch
from estimax.distributions.base import Distribution
from estimax.inference.climb import Solver
from estimax.inference.maximize import maximize
from estimax.inference.objective import Estimate, Objective
from estimax.inference.problem import Problem
from estimax.intervals.base import Fitted, Statistic
from estimax.intervals.derived import Derived
from estimax.intervals.likelihood_ratio import LikelihoodRatio
from estimax.models.base import Likelihood
from estimax.numerics.trees import Static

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
        device: Where it was computed, such as "cpu" or "gpu:0 (NVIDIA L4)".
        groups: The labels of the datasets, as a pandas index, if `groups=` was given.
        categories: What each element of a vector parameter stands for.
    """

    def __init__(self, job: Job, solver: Solver) -> None:
        (estimate, likelihood, route), checksums = job.map(_fit, job.problem, Static(solver))
        self._job = job
        self._batch = FittedBatch(job, Static(solver), estimate, likelihood, checksums)
        self._estimate = job.shaped(estimate)._replace(
            params=job.by_parameter(estimate.params), stderr=job.by_parameter(estimate.stderr)
        )
        self.method: str = route.value
        self.groups, self.categories = job.groups, job.element_labels

    # The caller gets copies, so that editing one changes no later result.

    @functools.cached_property
    def params(self) -> dict[str, np.ndarray]:
        return {name: copied(value) for name, value in self._estimate.params.items()}

    @functools.cached_property
    def stderr(self) -> dict[str, np.ndarray]:
        return {name: copied(value) for name, value in self._estimate.stderr.items()}

    @functools.cached_property
    def loglik(self) -> np.ndarray:
        return copied(self._estimate.loglik)

    @functools.cached_property
    def n(self) -> np.ndarray:
        return copied(self._estimate.n)

    @functools.cached_property
    def status(self) -> np.ndarray:
        return copied(self._estimate.status)

    @property
    def device(self) -> str:
        return str(self._job.placement)

    @functools.cached_property
    def cov(self) -> np.ndarray:
        """The covariance matrix of all the parameters' elements, in order. Computed on demand."""
        return self._job.shaped(self._batch.map(_covariance, needs_cov=True))

    @property
    def aic(self) -> np.ndarray:
        """2k − 2 loglik, for k free parameters."""
        return np.asarray(2 * self._degrees_of_freedom - 2 * np.asarray(self._estimate.loglik))

    @property
    def bic(self) -> np.ndarray:
        """k log n − 2 loglik."""
        n, loglik = np.asarray(self._estimate.n), np.asarray(self._estimate.loglik)
        return np.asarray(
            self._degrees_of_freedom * np.log(np.where(n > 0, n, np.nan)) - 2 * loglik
        )

    @property
    def _degrees_of_freedom(self) -> int:
        model = self._job.model
        return sum(
            math.prod(model.shapes[k]) - model.supports[k].sums_to_one for k in self._job.free
        )

    @functools.cached_property
    def distribution(self) -> Distribution:
        """The fitted distributions. `trials` or `exposure` is the data's, if it was constant.

        With covariates there is one for each observation, laid out as the data were.
        """
        if reads_in_place(self._job):
            self._batch.check_unchanged()
        return fitted_distribution(self._job, self._estimate.params)

    def predict(self, **known: Any) -> Distribution:
        """The fitted distribution of new observations, given their `X`, `offset`, `trials`, ..."""
        return predicted_distribution(self._job, self._estimate.params, known)

    def interval(
        self, method: str | None = None, level: float = 0.95, *, side: str = "both", **options: Any
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The (lower, upper) confidence limits of each free parameter.

        With no `method`, the one with the best coverage for the family is used, and a MAP uses
        "profile". `side="lower"` gives a lower bound and `side="upper"` an upper bound. The
        bootstrap's options are `resamples=1999`, `kind="bca"` or "percentile", `parametric`
        and `seed=0`.
        """
        found = parameter_interval(self._batch, method, level, side, options)
        return self._job.by_parameter(found.limits)

    def derive(
        self,
        function: Statistic,
        method: str | None = None,
        level: float = 0.95,
        *,
        side: str = "both",
        **options: Any,
    ) -> Derived:
        """The `estimate`, `stderr`, `lower` and `upper` of a function of the parameters.

        `function` takes one dataset's dict of parameters, is written with `jax.numpy`, and returns
        a number or an array. `method` is "profile", "zero_failure", "wald", "sandwich" or
        "bootstrap". The default is "zero_failure" for censored data, and else "profile".
        """
        return self._job.shaped(
            function_limits(self._batch, function, method, level, side, options)
        )

    def likelihood_ratio_test(self, null: Mapping[str, Any]) -> LikelihoodRatio:
        """The `statistic`, `df` and `p_value` of the test that parameters have these values.

        A key is a parameter or an element, such as "coef[1]". A value may differ by dataset.
        """
        return self._job.shaped(compare_with_null(self._batch, null))

    def to_frame(
        self, interval: str | None = None, level: float = 0.95, **options: Any
    ) -> "pd.DataFrame":
        """The dataset's labels, then `parameter, estimate, stderr, lower, upper, n, status`.

        `stderr` is the one that the interval works with, such as the sandwich's.
        """
        side = options.pop("side", "both")
        limits, stderr = parameter_interval(self._batch, interval, level, side, options)
        job = self._job
        columns = self._columns | ({"stderr": job.by_parameter(stderr)} if stderr else {})
        return tidy_frame(
            job, columns, job.by_parameter(limits), self._estimate.n, self._estimate.status
        )

    def __repr__(self) -> str:
        kind = "MLE" if self._job.problem.prior is None else "MAP"
        title = f"{self._job.model.name} {kind} by {self.method}"
        return describe(title, self._job, self._columns, self._estimate.n, self._estimate.status)

    @property
    def _columns(self) -> dict[str, dict[str, np.ndarray]]:
        return {"estimate": self._estimate.params, "stderr": self._estimate.stderr}


def _fit(
    problem: Problem, solver: Static
) -> tuple[tuple[Estimate, Likelihood | None, Static], Array]:
    def fit(objective: Objective) -> tuple[Estimate, Likelihood | None, Static]:
        estimate, route = maximize(objective, solver.value, problem.start)
        n = estimate.n.astype(int) if problem.data.weights is None else estimate.n
        statistics = None if objective.likelihood.samples else objective.likelihood
        return estimate._replace(cov=None, n=n), statistics, Static(route)

    return problem.solve(fit, lambda result: result[0].status), checksum(problem.data)


def _covariance(fitted: Fitted) -> Array:
    return fitted.estimate.plain_cov(fitted.objective.likelihood.model.supports)
