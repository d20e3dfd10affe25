"""Pure JAX functions of one dataset, which compose with a caller's `jit`, `vmap` and `grad`.

The estimators take the model and the data keywords of the batch calls, and return JAX arrays.
Traced, they need 64-bit mode.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from estimax.distributions.base import Distribution, Params
from estimax.distributions.categorical import Categorical
from estimax.distributions.one_hot import from_one_hot
from estimax.inference.climb import Solver
from estimax.inference.maximize import maximize
from estimax.inference.objective import Estimate
from estimax.inference.posterior import Belief, Route, infer
from estimax.inference.prior_parsing import default_prior, parse_prior, prior_for
from estimax.inference.problem import Problem
from estimax.intervals import likelihood_ratio
from estimax.intervals.base import Fitted, Limits, check_side, tail_of
from estimax.intervals.bootstrap import OPTIONS, read_options
from estimax.intervals.methods import check_level, confidence_limits, method_for
from estimax.intervals.separation import at_supremum
from estimax.labels.axes import Axis
from estimax.labels.tables import Table, columns_by_field
from estimax.models.base import Model
from estimax.models.labelling import Labels, ParameterAxes
from estimax.models.lookup import as_model, check_keywords
from estimax.models.observations import Observations
from estimax.numerics.precision import (
    as_float,
    call_in_float64,
    concrete_float64,
    is_traced,
    require_float64,
)
from estimax.numerics.trees import replace

__all__ = [
    "fit_map",
    "fit_mle",
    "interval",
    "likelihood_ratio_test",
    "log_likelihood",
    "log_posterior",
    "posterior",
]


def log_likelihood(distribution: Distribution, data: Any, **keywords: Any) -> Any:
    """The log-likelihood of `data`, summed over its last axis of observations.

    The keywords are `weights`, `censored`, and the family's own such as `trials`. As in a fit, NaN
    in any of them makes an observation missing, and an impossible weight or flag gives NaN. Leading
    axes broadcast against the distribution's. Concrete input gives float64 NumPy arrays.
    """
    rank, labels = distribution.support.rank, distribution.member_labels
    table = Table.of(data, _read, rank, labels.elements)
    values, known = table.values, _keywords(table, keywords, {})
    if labels.batch and len(table.axes) == 2:
        # The rows of a frame are datasets, each with its own member of the distribution.
        rows = Axis("those of the distribution", labels.batch[-1])
        if (order := rows.order(table.axes[0].known_labels, "data")) is not None:
            values = values[order]
            known = {k: x[order] if x.ndim == 2 and len(x) > 1 else x for k, x in known.items()}
    return _evaluate(_log_likelihood, distribution, values, known)


def log_posterior(distribution: Distribution, data: Any, prior: Any, **keywords: Any) -> Any:
    """`log_likelihood` plus the log prior at the distribution's parameters; not normalised."""
    supports, elements = distribution.parameter_supports(), distribution.member_labels.elements
    vectors = {k: [Axis(f"the elements of {k}", elements)] for k, s in supports.items() if s.rank}
    parsed = parse_prior(ParameterAxes([], vectors).prior(prior, list(supports)), supports)

    def log_prior(distribution: Distribution) -> Array:
        shape = distribution.batch_shape
        signature = ",".join(f"({'k' * support.rank})" for support in supports.values()) + "->()"
        at = jnp.vectorize(
            lambda *values: parsed.log_prob(dict(zip(supports, values, strict=True))),
            signature=signature,
        )
        return jnp.broadcast_to(at(*(getattr(distribution, name) for name in supports)), shape)

    prior_part = (
        log_prior(distribution) if is_traced(parsed) else _evaluate(log_prior, distribution)
    )
    return log_likelihood(distribution, data, **keywords) + prior_part


def _read(value: Any, _: str) -> Any:
    return as_float(value)


def _keywords(table: Table, given: Mapping[str, Any], ranks: dict[str, int]) -> dict[str, Any]:
    present = {name: value for name, value in given.items() if value is not None}
    return {k: table.keyword(k, x, _read, ranks.get(k, 0)) for k, x in present.items()}


def _parameter_values(
    given: Mapping[str, Any] | None, axes: ParameterAxes, argument: str
) -> dict[str, Any]:
    present = {name: value for name, value in (given or {}).items() if value is not None}
    return {k: axes.values(x, _read, k, f"{argument}[{k!r}]") for k, x in present.items()}


def _evaluate(function: Callable[..., Array], *arguments: Any) -> Any:
    return function(*arguments) if is_traced(arguments) else call_in_float64(function, *arguments)


@jax.jit
def _log_likelihood(distribution: Distribution, data: Array, keywords: dict[str, Array]) -> Array:
    rank, supports = distribution.support.rank, distribution.field_supports()
    data = data[None] if data.ndim == rank else data
    shape = jnp.broadcast_shapes(data.shape[: data.ndim - rank], *map(jnp.shape, keywords.values()))
    # The datasets are read as one long one, by the rules of a fit.
    known = {name: jnp.broadcast_to(value, shape).ravel() for name, value in keywords.items()}
    event = data.shape[data.ndim - rank :]
    values = jnp.broadcast_to(data, shape + event).reshape(math.prod(shape), *event)
    rows = Observations(values, known.pop("weights", None), known.pop("censored", None), known)
    sample = rows.sample()
    weights = sample.weighted(jnp.where(rows.is_well_formed, 1.0, jnp.nan)).reshape(shape)
    known = {name: sample.masked(value, 1).reshape(shape) for name, value in known.items()}
    # Every field gets an axis for the observations.
    fields = {
        name: jnp.expand_dims(getattr(distribution, name), -1 - s.rank)
        for name, s in supports.items()
    }
    member = replace(distribution, **fields).given(**known)
    # A NaN term has no derivative, so what is skipped stays out of the gradient too.
    terms = member.log_prob(sample.uncensored.masked(values, jnp.nan).reshape(shape + event))
    if sample.censored is not None:
        times = sample.only(sample.censored).masked(values, -jnp.inf).reshape(shape)
        terms = jnp.where(sample.censored.reshape(shape), member.log_survival(times), terms)
    return jnp.sum(weights * jnp.where(weights != 0, terms, 0), -1)


def fit_mle(model: Any, data: Any, **options: Any) -> Estimate:
    """The MLE of one dataset of shape (n,) or (n, K): params, stderr, cov, loglik, n, status."""
    return fit_map(model, data, None, **options)


def fit_map(
    model: Any,
    data: Any,
    prior: Any,
    *,
    optimizer: optax.GradientTransformation | None = None,
    max_steps: int | None = None,
    **options: Any,
) -> Estimate:
    """The posterior mode of one dataset."""
    solver = Solver(optimizer, max_steps)
    return _estimate(
        functools.partial(_maximize, solver=solver), _problem(model, data, prior, **options)
    )


def interval(
    model: Any,
    data: Any,
    method: str | None = None,
    level: Any = 0.95,
    *,
    prior: Any = None,
    side: str = "both",
    **options: Any,
) -> Limits:
    """Fit one dataset and give each free parameter's (lower, upper), as `Fit.interval` does."""
    resampling = {name: options.pop(name) for name in OPTIONS if name in options}
    problem = _problem(model, data, prior, **options)
    method = method_for(problem, method)
    level, side = level if is_traced(level) else check_level(level), check_side(side)
    settings = read_options(method, resampling, tail_of(level, side))
    return _estimate(functools.partial(_limits, method=method, side=side), problem, level, settings)


def likelihood_ratio_test(
    model: Any, data: Any, null: Mapping[str, Any], *, prior: Any = None, **options: Any
) -> likelihood_ratio.LikelihoodRatio:
    """Fit one dataset and test the values in `null`: statistic, df, p_value."""
    problem, axes = _labelled_problem(model, data, prior, **options)
    return _estimate(_test, problem, _parameter_values(null, axes, "null"))


def posterior(
    model: Any,
    data: Any,
    prior: Any = None,
    *,
    method: str | None = None,
    draws: int = Route.draws,
    seed: int = 0,
    **options: Any,
) -> Belief:
    """The posterior of one dataset: mean(), std(), mode(), marginals(), log_evidence, n, status."""
    problem = _problem(model, data, prior, **options)
    if prior is None:
        uniform = parse_prior(default_prior(problem.model), problem.model.supports)
        problem = replace(problem, prior=uniform)
    return _estimate(functools.partial(_infer, route=Route(method, draws, seed)), problem)


def _problem(model: Any, data: Any, prior: Any, **options: Any) -> Problem:
    return _labelled_problem(model, data, prior, **options)[0]


def _labelled_problem(
    model: Any,
    data: Any,
    prior: Any,
    *,
    fixed: Params | None = None,
    start: Params | None = None,
    categories: int | None = None,
    **keywords: Any,
) -> tuple[Problem, ParameterAxes]:
    model = as_model(model)
    one_hot = model.is_sample_of(Categorical) and keywords.pop("one_hot", False)
    ranks = model.known_ranks | {"values": 1 if one_hot else model.observation_rank}
    columns = columns_by_field({"values": data} | keywords, ranks)
    table = Table.of(data, _read, ranks["values"])
    values, keywords = table.values, _keywords(table, keywords, ranks)
    check_keywords(model, set(keywords))
    if one_hot:
        values, categories = from_one_hot(values, categories), values.shape[-1]
    if values.ndim != 1 + model.observation_rank:
        hint = ", or one_hot=True for one-hot rows" * model.is_sample_of(Categorical)
        raise ValueError(f"data of shape {values.shape} is not one dataset. Use jax.vmap{hint}.")
    known = {name: keywords.pop(name) for name in model.known_ranks if name in keywords}
    lengths = {name: value.shape[-1] for name, value in known.items() if model.known_ranks[name]}
    if model.is_sample_of(Categorical):
        lengths["values"] = categories or _categories_of(prior, model)
    elif model.observation_rank:
        lengths["values"] = values.shape[-1]
    shapes = {name: value.shape for name, value in (known | {"values": values}).items()}
    model = model.sized(lengths).frozen(shapes)
    axes = Labels((), columns).parameter_axes(model)
    fixed, start = _parameter_values(fixed, axes, "fixed"), _parameter_values(start, axes, "start")
    free = [name for name in model.supports if name not in fixed]
    parsed = None if prior is None else prior_for(model, axes.prior(prior, free), fixed)
    observations = Observations(values, known=known, **keywords)
    return Problem(model, observations, parsed, fixed, start), axes


def _categories_of(prior: Any, model: Model) -> int:
    arrays = [] if prior is None else jax.tree.leaves(parse_prior(prior, model.supports))
    if not arrays:
        raise TypeError("A traced categorical fit needs `categories=`, the number of them.")
    return arrays[0].shape[-1]


def _estimate(estimator: Callable[..., Any], *arguments: Any) -> Any:
    if is_traced(arguments):
        require_float64("An estimator in estimax.pure")
        return estimator(*arguments)
    with concrete_float64():
        return estimator(*arguments)


@functools.partial(jax.jit, static_argnames="solver")
def _maximize(problem: Problem, solver: Solver) -> Estimate:
    estimate, _ = maximize(problem.objective(), solver, problem.start)
    return estimate._replace(cov=estimate.plain_cov(problem.model.supports))


def _fitted(problem: Problem) -> Fitted:
    objective = problem.objective()
    estimate, _ = maximize(objective, start=problem.start)
    return Fitted(objective, estimate, problem.data, problem.start)


@functools.partial(jax.jit, static_argnames=("method", "side"))
def _limits(problem: Problem, level: Array, settings: Any, method: str, side: str) -> Limits:
    fitted = at_supremum(_fitted(problem)) if method == "profile" else _fitted(problem)
    return confidence_limits(method, fitted, level, side, settings)


@jax.jit
def _test(problem: Problem, null: dict[str, Array]) -> likelihood_ratio.LikelihoodRatio:
    return likelihood_ratio.likelihood_ratio_test(at_supremum(_fitted(problem)), null)


@functools.partial(jax.jit, static_argnames="route")
def _infer(problem: Problem, route: Route) -> Belief:
    return infer(problem.objective(), route)
