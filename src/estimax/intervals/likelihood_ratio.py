"""Likelihood-ratio tests of null values."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.inference.maximize import maximize
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted
from estimax.intervals.influence import inner_params
from estimax.intervals.peaks import climb_each, highest, stacked
from estimax.intervals.ridge import interior_chart
from estimax.intervals.separation import at_supremum
from estimax.models.base import Model
from estimax.numerics.incomplete_gamma import gamma_sf
from estimax.numerics.trees import replace


class LikelihoodRatio(NamedTuple):
    statistic: Any
    """Twice the log-likelihood lost under the null. NaN if either fit failed."""
    df: Any
    p_value: Any


def null_target(
    key: str, model: Model, free: Sequence[str], labels: Sequence[Any] | None = None
) -> tuple[str, int | None]:
    """The parameter that a key such as "shape" or "coef[1]" names, and the element if any."""
    match = re.fullmatch(r"(\w+)\[(.*)\]", str(key))
    name = match[1] if match else key
    if name not in free:
        raise ValueError(f"null: {key!r} is not a free parameter. Choose from {list(free)}.")
    if not match:
        return name, None
    if not model.shapes[name] or model.supports[name].sums_to_one:
        raise ValueError(f"null: {name!r} can be tested only as a whole, not as {key!r}.")
    for choices in (labels or (), range(model.shapes[name][0])):
        if match[2] in (spelled := [str(choice) for choice in choices]):
            return name, spelled.index(match[2])
    raise ValueError(f"null: {name!r} has no element {match[2]!r}.")


def likelihood_ratio_test(fitted: Fitted, null: Mapping[str, Any]) -> LikelihoodRatio:
    """The test that parameters, or elements such as "coef[1]", have the values in `null`.

    The p-value is chi-square's. If just one value is on an edge, such as `size = inf`, it is from
    the equal mixture of df and df − 1 degrees of freedom (Self and Liang 1987). A MAP fit compares
    the log posteriors.
    """
    objective, estimate, model = (
        fitted.objective,
        fitted.estimate,
        fitted.objective.likelihood.model,
    )
    whole, elements, df, edges = {}, {}, 0, 0
    for key, value in null.items():
        name, index = null_target(key, model, list(objective.free))
        value, support = jnp.asarray(value, float), objective.free[name]
        if index is None:
            whole[name] = value = jnp.broadcast_to(value, model.shapes[name])
        else:
            elements[name, index] = value
        df += math.prod(value.shape) - support.sums_to_one
        edges += support.at_edge(value).sum()

    restricted = replace(objective, fixed=objective.fixed | whole)
    peak = estimate.loglik + objective.log_prior(inner_params(fitted))
    lost = peak - _null_peak(fitted, restricted, elements)
    # A null that beats the estimate by more than rounding shows that the fit found a lower peak.
    noise = 1e-9 + 16 * objective.likelihood.eps * (jnp.abs(peak) + estimate.n)
    statistic = jnp.where(lost > noise - 1e-9, 2 * lost, jnp.where(lost > -10 * noise, 0, jnp.nan))
    for name, value in whole.items():
        is_ruled_out = ~objective.free[name].contains(value) & ~jnp.isnan(value).any()
        statistic = jnp.where(is_ruled_out & estimate.is_valid, jnp.inf, statistic)

    fewer = gamma_sf((df - 1) / 2, statistic / 2) if df > 1 else 0.0
    p_value = gamma_sf(df / 2, statistic / 2)
    p_value = jnp.where((edges == 1) & (statistic > noise), (p_value + fewer) / 2, p_value)
    return LikelihoodRatio(statistic, jnp.asarray(df), p_value)


def _null_peak(fitted: Fitted, restricted: Objective, elements: dict[Any, Array]) -> Array:
    if not elements:
        null = Fitted(restricted, maximize(restricted, start=fitted.start)[0])
        null = null if fitted.supremum is None else at_supremum(null)
        return null.estimate.loglik + restricted.log_prior(inner_params(null))
    starts = stacked([interior_chart(fitted).anchor | restricted.fixed])
    for (name, index), value in elements.items():
        starts[name] = starts[name].at[:, index].set(value)
    held = replace(restricted, held=tuple(elements))
    return highest(climb_each(held, starts, fitted.estimate.is_valid), fitted.is_separated).value
