"""Applying a study's methods to one replication, inside a trace."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Distribution
from estimax.inference.belief import Belief
from estimax.inference.conjugate import find_pair
from estimax.inference.maximize import maximize
from estimax.inference.objective import Estimate, Objective
from estimax.inference.posterior import attached, infer_detached
from estimax.inference.prior_parsing import default_prior, prior_for
from estimax.inference.single_precision import in_single_precision
from estimax.intervals.base import Fitted, Interval, sided_limits, tail_of
from estimax.intervals.bootstrap import Resampling
from estimax.intervals.credible import CREDIBLE_METHODS
from estimax.intervals.methods import METHODS, choose_method, confidence_interval
from estimax.models.base import Likelihood, Model
from estimax.models.lookup import check_keywords
from estimax.models.observations import Observations
from estimax.numerics.status import Status
from estimax.numerics.trees import replace
from estimax.study.modelling import is_own_model, model_of
from estimax.study.packing import distributions_in
from estimax.study.reports import Report, failing_where, from_user
from estimax.study.source import Replication, Stream
from estimax.study.values import blamed_on

_EFFORT_OF_PROFILE, _EFFORT_OF_INTEGRATION = 12, 2000


class _Fit(NamedTuple):
    objective: Objective
    result: Estimate | Belief


def needs_observations(method: Mapping[str, Any], data: Mapping[str, Any]) -> bool:
    """Whether the data's sufficient statistics are not enough for the method."""
    if not is_own_model(method, data):
        return True
    return method["interval"] in METHODS and METHODS[method["interval"]].needs_data


def effort(name: str, method: dict[str, Any], replication: Replication) -> int:
    """About how many plain fits the method takes in time, and in memory."""
    if method.get("interval") == "bootstrap":
        return method["resamples"].value
    if method["estimator"] == "posterior":
        with blamed_on(f"methods.{name}"):
            objective = _objective(distributions_in(method), replication, {})
            return 1 if find_pair(objective) else _EFFORT_OF_INTEGRATION
    return _EFFORT_OF_PROFILE if method.get("interval") in ("profile", "zero_failure") else 1


def apply_methods(
    methods: Mapping[str, dict[str, Any]], replication: Replication
) -> dict[str, dict[str, Report]]:
    """Each method's report on each parameter. Methods with the same estimator share one fit."""
    reports, fits, likelihoods = {}, {}, {}
    for name, method in distributions_in(dict(methods)).items():
        with blamed_on(f"methods.{name}"):
            if callable(method["estimator"]):
                reports[name] = _by_user(method, replication)
                continue
            if method["fit"] not in fits:
                objective = _objective(method, replication, likelihoods)
                fits[method["fit"]] = _fit(method, objective, replication)
            reports[name] = _report(method, fits[method["fit"]], replication)
    return reports


def _objective(
    method: dict[str, Any],
    replication: Replication,
    shared: dict[Model, Likelihood],
    dtype: str = "float64",
) -> Objective:
    model = model_of(method)
    if model not in shared:
        shared[model] = _likelihood(model, method, replication, dtype)
    model, prior = shared[model].model, method.get("prior")
    if prior is None and method["estimator"] == "posterior":
        prior = default_prior(model)
    prior = None if prior is None else prior_for(model, prior, method["fixed"])
    for term in prior.distribution_terms if prior else ():
        shape, law = model.shapes[term.names[0]], term.distribution
        for field, support in law.field_supports().items():
            if support.rank < 2:
                _check_length(f"the prior's {field}", getattr(law, field), shape)
    for name, value in method["fixed"].items():
        _check_length(f"fixed.{name}", value, model.shapes[name])
    return Objective(shared[model_of(method)], prior, method["fixed"])


def _fit(method: dict[str, Any], objective: Objective, replication: Replication) -> _Fit:
    def solve(estimator: Callable[[Objective], Any]) -> Any:
        is_narrow = method["dtype"] == "float32" and objective.likelihood.model.allows_float32
        if replication.has_summary or not is_narrow:
            return estimator(objective)
        return in_single_precision(
            estimator, lambda dtype: _objective(method, replication, {}, dtype), lambda x: x.status
        )

    if method["estimator"] == "posterior":
        return _Fit(objective, attached(solve(infer_detached), objective))
    result = solve(lambda objective: maximize(objective)[0])
    params, stderr, status = lax.optimization_barrier((result.params, result.stderr, result.status))
    return _Fit(objective, result._replace(params=params, stderr=stderr, status=status))


def _check_length(name: str, value: Any, shape: tuple[int, ...]) -> None:
    if jnp.shape(value) not in ((), (1,), shape):
        raise ValueError(f"{name} has {len(value)} values, and the parameter has shape {shape}")


def _likelihood(
    model: Model, method: dict[str, Any], replication: Replication, dtype: str
) -> Likelihood:
    values = replication.values
    is_own = is_own_model(method, values)
    if is_own and replication.has_summary:
        sized: Any = model.sized(
            {"values": len(values["p"])} if jnp.ndim(values.get("p", 0)) else {}
        )
        return sized.from_summary(replication.summary, values["n"])
    data = _observations_for(model, replication)
    lengths = {name: v.shape[-1] for name, v in data.known.items() if model.known_ranks[name]}
    if model.observation_rank:
        lengths["values"] = data.values.shape[-1]
    elif "p" in model.supports and model.supports["p"].rank:  # labels do not say how many there are
        target = method["truth"].get("p", "p")
        lengths["values"] = len(values[target] if isinstance(target, str) else target)
    data = replace(data, complete=is_own and replication.is_clean, dtype=dtype)
    return model.sized(lengths).likelihood(data)


def _observations_for(model: Model, replication: Replication) -> Observations:
    """The dataset without the keywords that the model has no use for, but with any censoring."""
    data = replication.observations
    known = {name: value for name, value in data.known.items() if name in model.known_ranks}
    check_keywords(model, set(known) | ({"censored"} if data.censored is not None else set()))
    if data.values.ndim != 1 + model.observation_rank:
        raise ValueError(f"{model.name} cannot be fitted to data of shape {data.values.shape}")
    return replace(data, known=known)


def _report(method: dict[str, Any], fit: _Fit, replication: Replication) -> dict[str, Report]:
    result, interval = fit.result, lax.optimization_barrier(_interval(method, fit, replication))
    marginals: Mapping[str, Distribution] = {}
    if isinstance(result, Belief):
        marginals, stderr = result.marginals(), result.std()
        points = _point(result, method.get("point", "mean"))
    else:
        points, stderr = result.params, interval.stderr or result.stderr
    reports = {}
    for name in fit.objective.free:
        lower, upper = interval.limits.get(name, (jnp.nan, jnp.nan))
        gave_up = (jnp.isnan(lower) | jnp.isnan(upper)) & (name in interval.limits)
        status = failing_where(gave_up, result.status, Status.NOT_CONVERGED)
        reports[name] = Report(points[name], stderr[name], lower, upper, status)
        if name in marginals:
            tails = _tails(method, marginals[name], upper)
            reports[name] = reports[name]._replace(posterior=marginals[name], tails=tails)
    return reports


def _tails(method: dict[str, Any], marginal: Distribution, upper: Array) -> tuple[Array, Array]:
    """What a credible interval leaves out below and above. For "hpd", if it is near an edge."""
    level, side = method["level"], method.get("side", "both")
    if method["interval"] == "hpd":
        ends_at_top = (upper >= marginal.support.upper) & jnp.isfinite(upper)
        return (1 - level) * ends_at_top, (1 - level) * ~ends_at_top
    return tail_of(level, side) * (side != "upper"), tail_of(level, side) * (side != "lower")


def _point(belief: Belief, kind: str) -> Mapping[str, Array]:
    if kind == "median":
        halves = CREDIBLE_METHODS["equal_tailed"](belief, jnp.asarray(0.5))
        return {name: lower for name, (lower, _) in halves.items()}
    return belief.mean() if kind == "mean" else belief.mode()


def _interval(method: dict[str, Any], fit: _Fit, replication: Replication) -> Interval:
    interval, level, side = method["interval"], method["level"], method.get("side", "both")
    if interval == "none":
        return Interval({})
    if isinstance(fit.result, Belief):
        limits_at = functools.partial(CREDIBLE_METHODS[interval], fit.result)
        return Interval(sided_limits(limits_at, fit.objective.free, level, side))
    model, data, options = fit.objective.likelihood.model, None, None
    if not replication.has_summary:
        choose_method(interval, model, replication.observations.censored is not None)
    if METHODS[interval].needs_data:
        data = _observations_for(model, replication)
    if interval == "bootstrap":
        stated = {name: method[name] for name in ("kind", "parametric") if name in method}
        options = Resampling(replication.key(Stream.METHODS), method["resamples"].value, **stated)
    return confidence_interval(
        interval, Fitted(fit.objective, fit.result, data), level, side, options
    )


def _by_user(method: dict[str, Any], replication: Replication) -> dict[str, Report]:
    """Call `estimator(data, ...)` with its settings, and what else its signature names."""
    estimator, data = method["estimator"], replication.observations
    flags = {"weights": data.weights, "censored": data.censored}
    offered = {"key": replication.key(Stream.METHODS), "level": method["level"], **data.known}
    offered |= {name: value for name, value in flags.items() if value is not None}
    names = list(inspect.signature(estimator).parameters)[1:]
    wanted = {name: value for name, value in offered.items() if name in names}
    return from_user(estimator(data.values, **wanted, **method["settings"]), method["level"])
