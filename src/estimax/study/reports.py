"""What a method reports on a parameter, and the forms in which a user's estimator may give it."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution
from estimax.inference.belief import Belief
from estimax.inference.objective import Estimate
from estimax.numerics.normal import normal_quantile
from estimax.numerics.status import Status
from estimax.study import values


class Report(NamedTuple):
    """Each number broadcasts against the estimate, which is a number or a vector."""

    estimate: Any
    stderr: Any
    lower: Any
    upper: Any
    status: Any
    posterior: Distribution | None = None
    tails: tuple[Any, Any] = (0.0, 0.0)
    """The posterior's probability below the lower limit, and above the upper."""


def failing_where(is_flawed: Array, status: Array, failure: Status) -> Array:
    """A status for each element, so that one parameter's flaw leaves the others valid."""
    return jnp.where((status <= Status.BOUNDARY.value) & is_flawed, failure.value, status)


def from_user(returned: Any, level: Array) -> dict[str, Report]:
    """Read a result of `estimax.pure`, or a dict by parameter with an optional "status".

    A parameter's entry is an estimate; or a dict of `estimate`, `stderr`, `lower` and `upper`; or
    its posterior distribution. A NaN, or limits in the wrong order, make it `NO_ESTIMATE`.
    """
    if isinstance(returned, Belief):
        returned = returned.marginals() | {"status": returned.status}
    if isinstance(returned, Estimate):
        pairs = {
            k: {"estimate": v, "stderr": returned.stderr[k]} for k, v in returned.params.items()
        }
        returned = pairs | {"status": returned.status}
    if not isinstance(returned, Mapping):
        raise TypeError('the estimator must return a dict by parameter, such as {"mu": x.mean()}')
    entries = {name: value for name, value in returned.items() if name != "status"}
    status = jnp.asarray(returned.get("status", Status.OK.value), int)
    status = jnp.where((status >= 0) & (status <= max(Status)), status, Status.NO_ESTIMATE.value)
    return {name: _report(name, value, status, (1 - level) / 2) for name, value in entries.items()}


def _report(name: str, value: Any, status: Array, tail: Array) -> Report:
    given = _numbers(name, value, tail)
    flaws = [given.get("lower", 0) > given.get("upper", 0), *map(jnp.isnan, given.values())]
    return Report(
        **{field: given.get(field, jnp.nan) for field in Report._fields[:4]},
        status=failing_where(functools.reduce(jnp.logical_or, flaws), status, Status.NO_ESTIMATE),
        posterior=value.marginal() if isinstance(value, Distribution) else None,
        tails=(tail, tail),
    )


def _numbers(name: str, value: Any, tail: Array) -> dict[str, Any]:
    if isinstance(value, Distribution):
        marginal = value.marginal()
        lower, upper = (marginal.tail_quantile(tail, side) for side in (False, True))
        return {
            "estimate": marginal.mean(),
            "stderr": marginal.std(),
            "lower": lower,
            "upper": upper,
        }
    if not isinstance(value, Mapping):
        return {"estimate": value}
    given = values.table(f"the estimator's {name}", value, Report._fields[:4], ["estimate"])
    if "lower" in given or "upper" in given:
        return {"lower": -jnp.inf, "upper": jnp.inf} | given
    if "stderr" not in given:
        return given
    margin = -normal_quantile(tail) * given["stderr"]
    centre = jnp.where(jnp.isinf(margin), 0, given["estimate"])
    return given | {"lower": centre - margin, "upper": centre + margin}
