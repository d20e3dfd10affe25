"""A short cut for the constant in a likelihood of counts: a table of log factorials.

It is ten times faster than the densities, but its terms cancel, so it serves only small counts.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.numerics.lanes import anywhere

_LOG_FACTORIALS = np.array([math.lgamma(k + 1) for k in range(2048)] + [math.nan])


def log_factorial(count: Array) -> Array:
    """NaN for a count past the table."""
    index = jnp.clip(count, 0, len(_LOG_FACTORIALS) - 1).astype(jnp.int32)
    return jnp.asarray(_LOG_FACTORIALS).at[index].get(mode="promise_in_bounds")


def from_table_or_density(
    sample: Sample, tabled: Array, log_density: Callable[[Array], Array]
) -> Array:
    """The log-likelihood `tabled`, or the sum of `log_density` where counts were past the table."""
    is_large = jnp.isnan(tabled) & jnp.isfinite(sample.sum(sample.values).sum())

    def with_large() -> Array:
        return jnp.where(is_large, sample.sum(log_density(sample.values)), tabled)

    return lax.cond(anywhere(is_large), with_large, lambda: tabled)
