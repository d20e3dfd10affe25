"""Every confidence interval method, by name."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.intervals import proportion
from estimax.intervals.base import Fitted, Limits, Method
from estimax.intervals.exact import exact, is_normal
from estimax.intervals.wald import wald
from estimax.models.base import Model

METHODS: dict[str, Method] = {
    "wald": Method(wald),
    "wilson": proportion.for_proportions(proportion.wilson),
    "agresti_coull": proportion.for_proportions(proportion.agresti_coull),
    "clopper_pearson": proportion.for_proportions(proportion.clopper_pearson),
    "jeffreys": proportion.for_proportions(proportion.jeffreys),
    "exact": Method(exact, is_normal),
}
_BEST_COVERAGE_FIRST = ["wilson", "exact", "wald"]


def choose_method(name: str | None, model: Model) -> str:
    """The method's proper name, after checking that it suits the model. None picks the best."""
    choices = [key for key, method in METHODS.items() if method.applies_to(model)]
    if name is None:
        return next(key for key in _BEST_COVERAGE_FIRST if key in choices)
    return match_name(name, choices, f"interval method for {model.name}")


def match_name(name: str, choices: list[str], kind: str) -> str:
    """`name` as spelled in `choices`, ignoring letter case, and hyphens or spaces for `_`."""
    spelled = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    if spelled not in choices:
        raise ValueError(f"{name!r} is not an {kind}. Choose from: {', '.join(choices)}.")
    return spelled


def confidence_limits(method: str, fitted: Fitted, level: Array) -> Limits:
    """Two-sided limits, NaN where the fit failed."""
    limits = METHODS[method].limits(fitted, (1 - level) / 2)
    return jax.tree.map(lambda limit: jnp.where(fitted.estimate.is_valid, limit, jnp.nan), limits)


def check_level(level: float) -> float:
    if not (np.ndim(level) == 0 and isinstance(np.asarray(level).item(), float) and 0 < level < 1):
        raise ValueError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)
