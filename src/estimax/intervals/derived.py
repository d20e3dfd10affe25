"""The estimate of a user's function of the parameters, with its standard error and limits."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.intervals.base import Fitted, Statistic, keep_side, tail_of
from estimax.intervals.bootstrap import Resampling, bootstrap_statistic
from estimax.intervals.function_profile import profile_function
from estimax.intervals.influence import finite_covariance, gradient, sandwich_stderr
from estimax.intervals.zero_failure import search_or_bound
from estimax.numerics.normal import normal_quantile
from estimax.numerics.supports import REAL

DERIVED_METHODS = ["profile", "zero_failure", "wald", "sandwich", "bootstrap"]


class Derived(NamedTuple):
    estimate: Any
    stderr: Any
    """The bootstrap's own, or by the delta method on the fit's or the sandwich covariance."""
    lower: Any
    upper: Any


def derive(
    function: Statistic,
    method: str,
    fitted: Fitted,
    level: Array,
    side: str = "both",
    options: Resampling | None = None,
) -> Derived:
    """`function` takes the dict of all parameters and returns a number or an array."""

    def statistic(params: Any) -> Array:
        return jnp.asarray(function(dict(params)), float)

    value, tail = statistic(fitted.estimate.params), tail_of(level, side)

    def search(fitted: Fitted) -> tuple[Array, Array]:
        lower, upper = lax.map(
            lambda i: profile_function(fitted, lambda p: statistic(p).ravel()[i], tail),
            jnp.arange(value.size),
        )
        return lower.reshape(value.shape), upper.reshape(value.shape)

    if method == "bootstrap":
        stderr, lower, upper = bootstrap_statistic(fitted, statistic, tail, options)
    elif method in ("profile", "zero_failure") and fitted.objective.free:
        stderr, is_exact = _stderr(fitted, statistic, is_robust=False), method == "zero_failure"
        lower, upper = search_or_bound(search, fitted, statistic, tail, is_exact)
    else:
        stderr = _stderr(fitted, statistic, is_robust=method == "sandwich")
        margin, centre = -normal_quantile(tail) * stderr, jnp.where(jnp.isinf(stderr), 0, value)
        lower, upper = centre - margin, centre + margin
    lower, upper = keep_side({"value": (lower, upper)}, {"value": REAL}, side)["value"]
    result = Derived(value, stderr, lower, upper)
    return jax.tree.map(lambda x: jnp.where(fitted.estimate.is_valid, x, jnp.nan), result)


def _stderr(fitted: Fitted, statistic: Statistic, is_robust: bool) -> Array:
    """Infinite if the statistic depends on a parameter whose own standard error is."""
    covariance = fitted.estimate.cov
    slopes, unit = gradient(fitted, statistic)
    if is_robust:
        stderr = sandwich_stderr(fitted, statistic)
    else:
        variance = jnp.einsum("...i,ij,...j", slopes, finite_covariance(fitted), slopes)
        stderr = unit * jnp.sqrt(jnp.maximum(variance, 0))
    is_unknown = jnp.broadcast_to(jnp.isinf(jnp.diagonal(covariance)), slopes.shape)
    return jnp.where((is_unknown & (slopes != 0)).any(-1), jnp.inf, stderr)
