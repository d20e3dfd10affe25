"""The maximum of a likelihood in which every observation is censored."""

from collections.abc import Collection
from typing import NamedTuple

from jax import Array

from estimax.inference.objective import Objective
from estimax.models.base import Model
from estimax.models.independent import Independent, IndependentLikelihood


class NoFailures(NamedTuple):
    """Where this `holds`, the likelihood rises to 1 as the parameter `name` runs to `edge`."""

    holds: Array
    name: str
    edge: float


def endless_limit(model: Model, fixed: Collection[str]) -> tuple[str, float] | None:
    """The only free parameter and its entry in `Family.endless_limits`, if it has one."""
    free = [name for name in model.supports if name not in fixed]
    limits = model.family.endless_limits if isinstance(model, Independent) else {}
    return next((limit for limit in limits.items() if [limit[0]] == free), None)


def no_failures(objective: Objective) -> NoFailures | None:
    """None unless the data may be censored, there is no prior, and there is an `endless_limit`."""
    likelihood = objective.likelihood
    if not isinstance(likelihood, IndependentLikelihood) or likelihood.failures is None:
        return None
    limit = None if objective.prior else endless_limit(likelihood.model, objective.fixed)
    return limit and NoFailures(likelihood.has_no_failures, *limit)
