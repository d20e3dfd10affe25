"""Likelihood-ratio tests of null values."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.climb import Summit
from estimax.inference.maximize import maximize
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted
from estimax.intervals.influence import inner_params
from estimax.intervals.peaks import climb_each, highest, stacked
from estimax.intervals.ridge import interior_chart
from estimax.intervals.rivals import Rivals, has_rivals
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
    """The height of the best fit with the `restricted` parameters and the `elements` held."""
    held = replace(restricted, held=tuple(elements))

    def best_from(starts: list[Params]) -> Summit:
        points = stacked([start | restricted.fixed for start in starts])
        for (name, index), value in elements.items():
            points[name] = points[name].at[:, index].set(value)
        return highest(climb_each(held, points, fitted.estimate.is_valid), fitted.is_separated)

    if elements:
        params, _, height, *_ = best_from([interior_chart(fitted).anchor])
    else:
        null = Fitted(restricted, maximize(restricted, start=fitted.start)[0])
        null = null if fitted.supremum is None else at_supremum(null)
        params = null.estimate.params
        height = null.estimate.loglik + restricted.log_prior(inner_params(null))
    if not (restricted.free and has_rivals(fitted.objective)):
        return height

    rivals = Rivals.of(fitted, jnp.nan_to_num(height, nan=-jnp.inf))
    chart = interior_chart(fitted._replace(objective=held), params, keeps_close=True)
    starts = [*rivals.starts, *rivals._replace(objective=restricted).around(chart)]
    if elements or fitted.start:
        starts += rivals.holding({*restricted.fixed, *(name for name, _ in elements)}, params)
    return jnp.fmax(height, best_from(starts).value) if starts else height
