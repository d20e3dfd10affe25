"""Limits and tests for a regression whose likelihood rises for ever in some direction.

Such data have no estimate, but the likelihood has a supremum, and that is all a profile needs.
"""

import jax
import jax.numpy as jnp

from estimax.distributions.base import Params
from estimax.inference.objective import Objective
from estimax.inference.starts import starting_points
from estimax.intervals.base import Fitted
from estimax.intervals.peaks import climb_each, highest, stacked
from estimax.models.base import Model
from estimax.models.regression.likelihood import RegressionLikelihood
from estimax.models.regression.model import Regression
from estimax.numerics.cones import open_direction
from estimax.numerics.status import Status
from estimax.numerics.vector import select


def can_separate(model: Model) -> bool:
    return isinstance(model, Regression) and model.family.support.integer


def at_supremum(fitted: Fitted) -> Fitted:
    """`fitted`, with a stand-in for the estimate if the data are separated.

    The stand-in has the supremum for its height. Its parameters are only a start for searches,
    which would see no slope from further out.
    """
    objective, estimate = fitted.objective, fitted.estimate
    if not (can_separate(objective.likelihood.model) and _has_flat_prior(objective)):
        return fitted
    is_separated = (estimate.status == Status.NO_ESTIMATE.value) & objective.is_identified
    is_separated &= objective.likelihood.n > 0
    first, *others = (start.params for start in starting_points(objective, {}))
    first = first | {
        name: jnp.where(support.interior.contains(first[name]), first[name], support.centre)
        for name, support in objective.free.items()
    }
    summit = highest(climb_each(objective, stacked([first, *others]), is_separated), is_separated)
    stand_in = estimate._replace(
        params=first,
        loglik=summit.value - objective.log_prior(first),
        status=jnp.full_like(estimate.status, Status.BOUNDARY.value),
    )
    fitted = fitted._replace(supremum=summit.params)
    return fitted._replace(estimate=select(fitted.is_separated, stand_in, estimate))


def endless_direction(fitted: Fitted, gradient: Params) -> Params:
    """A change that follows `gradient`, and loses no likelihood however long it is. Or zero."""
    likelihood = fitted.objective.likelihood
    assert isinstance(likelihood, RegressionLikelihood)
    sample, design = likelihood.sample, likelihood.design
    most = sample.known.get("trials", likelihood.response.family.support.upper)
    # A success keeps its row's η from falling for ever, and a failure keeps it from rising.
    successes = sample.weighted(sample.values) > 0
    failures = sample.weighted(most - sample.values) > 0
    if "size" in fitted.objective.free:  # a size near 0 gives nothing but zeros, at any mean
        failures &= successes.any()
    rows = jnp.vstack([design.axes.T * failures[:, None], -design.axes.T * successes[:, None]])
    direction = open_direction(rows, gradient["coef"] @ design.basis, fitted.is_separated)
    return jax.tree.map(jnp.zeros_like, gradient) | {"coef": design.coefficients(direction)}


def _has_flat_prior(objective: Objective) -> bool:
    """Whether the coefficients are free, with nothing but the data to hold them back."""
    prior = objective.prior
    if prior is not None and (prior.is_firth or any("coef" in t.names for t in prior.terms)):
        return False
    return "coef" in objective.free
