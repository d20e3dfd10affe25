"""Everything that an estimator is told about one dataset."""

from collections.abc import Callable

import equinox as eqx
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.objective import Objective
from estimax.inference.priors import Prior
from estimax.inference.single_precision import Result, in_single_precision
from estimax.models.base import Model
from estimax.models.observations import Observations
from estimax.numerics.trees import replace


class Problem(eqx.Module):
    model: Model = eqx.field(static=True)
    data: Observations
    prior: Prior | None = None
    fixed: Params = eqx.field(default_factory=dict)
    start: Params = eqx.field(default_factory=dict)
    dtype: str = eqx.field(default="float64", static=True)

    def objective(self, dtype: str = "float64") -> Objective:
        likelihood = self.model.likelihood(replace(self.data, dtype=dtype))
        return Objective(likelihood, self.prior, self.fixed)

    def solve(
        self, estimator: Callable[[Objective], Result], status_of: Callable[[Result], Array]
    ) -> Result:
        """`estimator(objective)`, with its passes over the data in `dtype`."""
        if self.dtype == "float64" or not self.model.allows_float32:
            return estimator(self.objective())
        return in_single_precision(estimator, self.objective, status_of)
