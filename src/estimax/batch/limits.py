"""Confidence limits for a fitted batch: of its parameters, or of a function of them."""

import dataclasses
import warnings
from typing import Any

import jax
import numpy as np
from jax import Array

from estimax.batch.failures import EstimationWarning
from estimax.batch.revisit import FittedBatch
from estimax.intervals.base import Fitted, Interval, Statistic, check_side, tail_of
from estimax.intervals.bootstrap import Resampling, read_options
from estimax.intervals.derived import DERIVED_METHODS, Derived, derive
from estimax.intervals.exact import Multiples, exact_multiples
from estimax.intervals.methods import (
    METHODS,
    check_level,
    confidence_interval,
    method_for,
)
from estimax.names import match_name
from estimax.numerics.programs import fingerprint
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
    arguments = Static((name, side)), level, settings
    if method.is_iterative:
        interval = batch.map_distinct(_interval, *arguments)
    else:
        needs = {"needs_data": method.needs_data, "needs_cov": method.needs_data}
        interval = batch.map(_interval, *arguments, **needs, fits_each=_fits_each(settings))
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
    result = batch.map(
        _derived,
        Static((_Formula.of(function, batch), name, side)),
        level,
        settings,
        needs_data=METHODS[name].needs_data,
        needs_cov=True,
        fits_each=_fits_each(settings),
    )
    why = f"The function is undefined, or turns back, nearby. {_WHY_MISSING.get(name, '')}"
    warn_of_missing(batch, result[2:], f"a {name} limit", f"Possible causes: {why}", stacklevel=3)
    return result


def warn_of_missing(batch: FittedBatch, results: Any, what: str, why: str, stacklevel: int) -> None:
    """One warning for the NaN results of datasets whose fit is valid."""
    is_missing = np.zeros_like(batch.is_valid)
    for rows in jax.tree.leaves(results):
        is_missing |= np.isnan(rows).any(tuple(range(1, rows.ndim)))
    if count := np.count_nonzero(is_missing & batch.is_valid):
        message = (
            f"{count} of {len(is_missing)} datasets have a valid fit but NaN for {what}. {why}"
        )
        warnings.warn(message.strip(), EstimationWarning, stacklevel=stacklevel + 1)


@dataclasses.dataclass(frozen=True)
class _Formula:
    """A user's function, compared by what it computes now: a global that it reads may change."""

    function: Statistic = dataclasses.field(compare=False)
    fingerprint: Any

    @staticmethod
    def of(function: Any, batch: FittedBatch) -> "_Formula":
        if not callable(function):
            raise TypeError(f"function must take the dict of parameters, but is {function!r}.")
        like = {k: jax.ShapeDtypeStruct(s, np.float64) for k, s in batch.job.model.shapes.items()}
        try:
            with jax.enable_x64():
                traced = jax.jit(lambda p: jax.numpy.asarray(function(p), float)).trace(like)
                return _Formula(function, fingerprint(traced))
        except (KeyError, TypeError) as error:
            raise TypeError(
                f"function must take a dict with the keys {list(like)} and return a number or an "
                "array, using jax.numpy in place of NumPy, math and `if`."
            ) from error


def _fits_each(settings: Any) -> int:
    return settings.resamples if isinstance(settings, Resampling) else 1


def _multiples(n: Array, model_and_free: Static, tail: Array) -> Multiples:
    model, free = model_and_free.value
    return exact_multiples(model, free, n, tail)


def _interval(fitted: Fitted, choices: Static, level: Array, settings: Any) -> Interval:
    method, side = choices.value
    return confidence_interval(method, fitted, level, side, settings)


def _derived(fitted: Fitted, choices: Static, level: Array, settings: Any) -> Derived:
    formula, method, side = choices.value
    return derive(formula.function, method, fitted, level, side, settings)
