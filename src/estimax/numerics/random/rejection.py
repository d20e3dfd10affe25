"""Rejection sampling for a whole array at once."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from estimax.numerics.lanes import anywhere

# Every sampler accepts more than 3 proposals in 4, so this is never reached by chance.
_MAX_ATTEMPTS = 64


def first_accepted(propose: Callable[[Array], Array], wanted: Array) -> Array:
    """Each wanted element's first proposal that is not -inf, and NaN for the others.

    `propose(attempt)` returns a proposal for every element, with -inf for those rejected.
    """

    def unfinished(state: tuple[Array, Array]) -> Array:
        attempt, draws = state
        return anywhere(draws == -jnp.inf) & (attempt < _MAX_ATTEMPTS)

    def retry(state: tuple[Array, Array]) -> tuple[Array, Array]:
        attempt, draws = state
        return attempt + 1, jnp.where(draws == -jnp.inf, propose(attempt), draws)

    pending = jnp.where(wanted, -jnp.inf, jnp.nan)
    return lax.while_loop(unfinished, retry, (jnp.int64(0), pending))[1]
