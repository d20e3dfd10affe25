"""Everything that an estimator is told about one dataset."""

import equinox as eqx

from estimax.distributions.base import Params
from estimax.inference.objective import Objective
from estimax.inference.priors import Prior
from estimax.models.base import Model
from estimax.models.observations import Observations


class Problem(eqx.Module):
    model: Model = eqx.field(static=True)
    data: Observations
    prior: Prior | None = None
    fixed: Params = eqx.field(default_factory=dict)
    start: Params = eqx.field(default_factory=dict)

    def objective(self) -> Objective:
        return Objective(self.model.likelihood(self.data), self.prior, self.fixed)
