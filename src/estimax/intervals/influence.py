"""How far each observation moves an estimate, to first order."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.sample import Sample
from estimax.intervals.base import Fitted, Statistic
from estimax.numerics.units import unit_of


def inner_params(fitted: Fitted) -> Params:
    """The estimate, moved off any edge to where derivatives exist."""
    params = fitted.estimate.params
    return params | {name: s.nudge(params[name]) for name, s in fitted.objective.free.items()}


def response(fitted: Fitted, statistic: Statistic) -> Callable[[Array], Any]:
    """The statistic's change for a change of all the elements, in the `Estimate.units`."""
    params, split = inner_params(fitted), _splitter(fitted)
    units = fitted.estimate.units(fitted.objective.likelihood.model.supports)
    return lambda change: jax.jvp(statistic, (params,), (split(change * units),))[1]


def finite_covariance(fitted: Fitted) -> Array:
    """The estimate's covariance, with a parameter at infinity taken as known."""
    return jnp.where(jnp.isinf(fitted.estimate.cov), 0, fitted.estimate.cov)


def gradient(fitted: Fitted, statistic: Statistic) -> tuple[Array, Array]:
    """The statistic's slopes along a last axis, and the unit that they are measured in."""
    variances = jnp.diagonal(finite_covariance(fitted))
    slopes = jax.vmap(response(fitted, statistic), out_axes=-1)(jnp.eye(len(variances)))
    unit = unit_of(jnp.where(variances > 0, jnp.abs(slopes), 0).sum(-1))
    return slopes / unit[..., None], unit


def influences(fitted: Fitted, statistic: Statistic, sample: Sample) -> Any:
    """∇statisticᵀ · covariance · score, for each observation along the first axis."""
    model = fitted.objective.likelihood.model
    score_along = response(fitted, lambda params: model.log_terms(params, sample))
    shifts = jax.vmap(score_along, out_axes=1)(finite_covariance(fitted))
    return jax.vmap(response(fitted, statistic))(shifts)


def sandwich_stderr(fitted: Fitted, statistic: Statistic) -> Any:
    """The root of the summed squared influences (HC0). One observation shows no spread: NaN."""
    assert fitted.data is not None
    sample, _ = fitted.objective.likelihood.model.clean(fitted.data)
    root_n = jnp.where(sample.n > 1, jnp.sqrt(sample.n), jnp.nan)
    return jax.tree.map(
        lambda influence: root_n * sample.root_mean_square(influence),
        influences(fitted, statistic, sample),
    )


def _splitter(fitted: Fitted) -> Callable[[Array], Params]:
    def split(elements: Array) -> Params:
        params, first = {}, 0
        for name in fitted.objective.likelihood.model.supports:
            like = fitted.estimate.params[name]
            params[name] = elements[first : first + like.size].reshape(like.shape)
            first += like.size
        return params

    return split
