"""Confidence limits for a fitted batch: of its parameters, or of a function of them."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.batch.bootstraps import map_bootstraps
from estimax.batch.failures import EstimationWarning
from estimax.batch.revisit import FittedBatch
from estimax.batch.separated import has_separated, map_suprema
from estimax.batch.tiling import per_dataset
from estimax.intervals.base import Fitted, Interval, Statistic, check_side, tail_of
from estimax.intervals.bootstrap import Resampling, read_options
from estimax.intervals.derived import DERIVED_METHODS, Derived, derive
from estimax.intervals.exact import Multiples, exact_multiples
from estimax.intervals.function_extremes import Range, complete_limits
from estimax.intervals.methods import (
    METHODS,
    check_level,
    confidence_interval,
    method_for,
)
from estimax.names import match_name
from estimax.numerics.frozen import frozen, like
from estimax.numerics.trees import Static

_NO_RIDGE = "The likelihood has no regular ridge to follow that far."
_WHY_MISSING = {
    "profile": _NO_RIDGE,
    "zero_failure": _NO_RIDGE,
    "sandwich": "It needs more than one observation.",
    "bootstrap": "There is only one observation, or too many resamples have no estimate.",
}


def parameter_interval(
    batch: FittedBatch, name: str | None, level: Any, side: Any, options: dict[str, Any]
) -> Interval:
    job, level, side = batch.job, check_level(level), check_side(side)
    name = method_for(job.problem, name)
    method, tail = METHODS[name], tail_of(level, side)
    settings = read_options(name, options, tail)
    if name == "exact":
        settings = batch.map_sizes(_multiples, Static((job.model, tuple(job.free))), tail)
    arguments = Static((name, side)), level
    if isinstance(settings, Resampling):
        interval = map_bootstraps(batch, _interval, arguments, settings)
    elif name == "profile" and has_separated(batch):
        interval = map_suprema(batch, _interval, *arguments, settings)
    elif method.is_iterative:
        interval = batch.map_distinct(_interval, *arguments, settings)
    else:
        needs = {"needs_data": method.needs_data, "needs_cov": method.needs_data}
        interval = batch.map(_interval, *arguments, settings, **needs)
    if name in _WHY_MISSING:
        warn_of_missing(batch, interval.limits, f"a {name} limit", _WHY_MISSING[name], stacklevel=3)
    return interval


def function_limits(
    batch: FittedBatch,
    function: Any,
    name: str | None,
    level: Any,
    side: Any,
    options: dict[str, Any],
) -> Derived:
    level, side = check_level(level), check_side(side)
    if name is None:
        name = "profile" if batch.job.problem.data.censored is None else "zero_failure"
    name = match_name(name, DERIVED_METHODS, "interval method for a function of the parameters")
    settings = read_options(name, options, tail_of(level, side))
    statistic = _frozen_statistic(function, batch)
    arguments = Static((statistic, name, side)), level
    if settings is not None:
        result = map_bootstraps(batch, _derived, arguments, settings, statistic)
    else:
        needs = {"needs_data": METHODS[name].needs_data, "needs_cov": True}
        result = batch.map(_derived, *arguments, None, **needs)
    found, is_profile = result[2:], name in ("profile", "zero_failure")
    if is_profile and batch.job.free and (_lack(batch, found).any() or has_separated(batch)):
        # A kernel of its own, so that most functions never wait for it to compile.
        lower, upper = map_suprema(batch, _completed, *arguments, per_dataset(found))
        result = result._replace(lower=lower, upper=upper)
    why = f"The function is undefined, or is not smooth, nearby. {_WHY_MISSING.get(name, '')}"
    warn_of_missing(batch, result[2:], f"a {name} limit", f"Possible causes: {why}", stacklevel=3)
    return result


def warn_of_missing(batch: FittedBatch, results: Any, what: str, why: str, stacklevel: int) -> None:
    """One warning for the NaN results of datasets whose fit is valid."""
    is_missing = _lack(batch, results)
    if count := np.count_nonzero(is_missing):
        message = (
            f"{count} of {len(is_missing)} datasets have a valid fit but NaN for {what}. {why}"
        )
        warnings.warn(message.strip(), EstimationWarning, stacklevel=stacklevel + 1)


def _lack(batch: FittedBatch, results: Any) -> np.ndarray:
    """Which datasets have a valid fit, and a NaN among their results."""
    is_missing = np.zeros_like(batch.is_valid)
    for rows in jax.tree.leaves(results):
        is_missing |= np.isnan(rows).any(tuple(range(1, rows.ndim)))
    return is_missing & batch.is_valid


def _frozen_statistic(function: Any, batch: FittedBatch) -> Statistic:
    if not callable(function):
        raise TypeError(f"function must take the dict of parameters, but is {function!r}.")
    params = {name: like(shape) for name, shape in batch.job.model.shapes.items()}
    try:
        return frozen(lambda p: jnp.asarray(function(p), float), "The function").pinned(params)
    except (KeyError, TypeError) as error:
        raise TypeError(
            f"function must take a dict with the keys {list(params)} and return a number or an "
            "array, using jax.numpy in place of NumPy, math and `if`."
        ) from error


def _multiples(n: Array, model_and_free: Static, tail: Array) -> Multiples:
    model, free = model_and_free.value
    return exact_multiples(model, free, n, tail)


def _interval(fitted: Fitted, choices: Static, level: Array, settings: Any) -> Interval:
    method, side = choices.value
    return confidence_interval(method, fitted, level, side, settings)


def _derived(fitted: Fitted, choices: Static, level: Array, settings: Any) -> Derived:
    statistic, method, side = choices.value
    return derive(statistic, method, fitted, level, side, settings)


def _completed(fitted: Fitted, choices: Static, level: Array, found: Range) -> Range:
    statistic, method, side = choices.value
    return complete_limits(fitted, statistic, found, level, side, method == "zero_failure")
