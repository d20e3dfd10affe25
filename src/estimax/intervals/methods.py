"""Every confidence interval method, by name."""

from collections.abc import Collection
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.inference.no_failures import endless_limit
from estimax.inference.problem import Problem
from estimax.intervals import proportion
from estimax.intervals.base import Fitted, Interval, Limits, Method, keep_side, tail_of
from estimax.intervals.bootstrap import bootstrap
from estimax.intervals.exact import exact, is_normal
from estimax.intervals.proportion import for_proportions
from estimax.intervals.rate import garwood, has_rate, is_poisson
from estimax.intervals.wald import sandwich, transformed_wald, wald
from estimax.intervals.zero_failure import has_lifetimes, parameter_profile
from estimax.models.base import Model
from estimax.names import match_name

METHODS: dict[str, Method] = {
    "wald": Method(wald),
    "transformed_wald": Method(transformed_wald),
    "profile": Method(parameter_profile, is_iterative=True),
    "zero_failure": Method(partial(parameter_profile, is_exact=True), has_lifetimes),
    "sandwich": Method(sandwich, needs_data=True),
    "bootstrap": Method(bootstrap, needs_data=True),
    "wilson": for_proportions(proportion.wilson),
    "agresti_coull": Method(proportion.agresti_coull, proportion.is_proportion),
    "clopper_pearson": for_proportions(proportion.clopper_pearson, is_iterative=True),
    "jeffreys": for_proportions(proportion.jeffreys, is_iterative=True),
    "mid_p": for_proportions(proportion.mid_p, is_iterative=True),
    "goodman": for_proportions(proportion.goodman, applies_to=proportion.is_multinomial),
    "garwood": Method(garwood, has_rate, is_iterative=True),
    "exact": Method(exact, is_normal, allows_censoring=False),
}


def choose_method(
    name: str | None,
    model: Model,
    censored: bool = False,
    fixed: Collection[str] = (),
    has_prior: bool = False,
) -> str:
    """The method's proper name, after checking that it suits the model. None picks the best."""
    if name is None:
        return _default(model, censored, fixed, has_prior)
    choices = [
        key
        for key, method in METHODS.items()
        if method.applies_to(model) and (method.allows_censoring or not censored)
    ]
    return match_name(name, choices, f"interval method for {'censored ' * censored}{model.name}")


def _default(model: Model, censored: bool, fixed: Collection[str], has_prior: bool) -> str:
    """The method with the best coverage. For a MAP it is one that uses the prior."""
    if has_prior:
        return "profile"
    if is_poisson(model) or (censored and has_rate(model)):
        return "garwood"
    if censored:
        return "zero_failure" if endless_limit(model, fixed) else "profile"
    if proportion.is_proportion(model):
        return "wilson"
    return "exact" if is_normal(model) else "profile"


def method_for(problem: Problem, name: str | None) -> str:
    censored, has_prior = problem.data.censored is not None, problem.prior is not None
    return choose_method(name, problem.model, censored, problem.fixed, has_prior)


def confidence_interval(
    method: str, fitted: Fitted, level: Array, side: str = "both", options: Any = None
) -> Interval:
    """NaN where the fit failed, or a limit cannot be found. `options` is for the bootstrap."""
    settings = [] if options is None else [options]
    found = METHODS[method].limits(fitted, tail_of(level, side), *settings)
    limits, stderr = found if isinstance(found, Interval) else (found, None)
    interval = Interval(keep_side(limits, fitted.objective.free, side), stderr)
    return jax.tree.map(lambda x: jnp.where(fitted.estimate.is_valid, x, jnp.nan), interval)


def confidence_limits(
    method: str, fitted: Fitted, level: Array, side: str = "both", options: Any = None
) -> Limits:
    return confidence_interval(method, fitted, level, side, options).limits


def check_level(level: float) -> float:
    if not (np.ndim(level) == 0 and isinstance(np.asarray(level).item(), float) and 0 < level < 1):
        raise ValueError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)
