"""Whether float32 has the range and the digits for a dataset."""

import jax.numpy as jnp
from jax import Array

from estimax.distributions.sample import Sample

_LARGEST, _CLOSE = 1e9, 2**-8
"""Fourth powers of the first stay finite. Numbers closer than the second keep under five digits."""


def suits_float32(sample: Sample) -> Array:
    """False if a number is very large or small, or the spread is tiny beside the values.

    The spread is judged by whether most successive observations are close, which outliers do not
    sway. Equal ones do not count, and a handful are too few: their peak may be nearly flat.
    """
    x, size = sample.values, len(sample.values)
    used = jnp.ones(size, bool) if sample.used is None else sample.used
    is_extreme = jnp.zeros(size, bool)
    for field in (x, sample.weights, *sample.known.values()):
        if field is not None:
            is_beyond = (abs(field) > _LARGEST) | ((abs(field) < 1 / _LARGEST) & (field != 0))
            is_extreme |= jnp.broadcast_to(is_beyond.any(tuple(range(1, field.ndim))), (size,))
    gaps = abs(x[1:] - x[:-1])
    votes = jnp.where(gaps > _CLOSE * abs(x[1:]), 1, jnp.where(gaps > 0, -1, 0)).astype(jnp.int32)
    votes = Sample(votes, used[1:] & used[:-1]).masked(votes, 0).sum(0, jnp.int32)
    # A share enters its density as 1 − x too.
    is_share, is_nearly_one = sample.masked(x <= 1, True).all(), (x < 1) & (x > 1 - _CLOSE / 64)
    is_extreme |= is_share & is_nearly_one.any(tuple(range(1, x.ndim)))
    return (votes > 3).all() & ~(is_extreme & used).any()
