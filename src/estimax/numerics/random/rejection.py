"""Rejection sampling for a whole array at once."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from estimax.numerics.lanes import anywhere
from estimax.numerics.random.streams import places

# Every sampler accepts more than 3 proposals in 4, so this is never reached by chance.
_MAX_ATTEMPTS = 64
_GROUP = 64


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


def first_accepted_when_likely(
    propose: Callable[..., Array], wanted: Array, *params: Array
) -> Array:
    """`first_accepted`, for a `propose(attempt, place, *params)` that is seldom rejected.

    After one proposal for every element, each round retries just one element in each group.
    """
    shape, size = wanted.shape, wanted.size
    if size <= 2:
        return first_accepted(lambda attempt: propose(attempt, places(shape), *params), wanted)
    draws = jnp.where(wanted, propose(0, places(shape), *params), jnp.nan)
    groups = -(-size // _GROUP)
    width = -(-size // groups)
    draws = jnp.pad(draws.ravel(), (0, groups * width - size)).reshape(groups, width)
    column = jnp.arange(width)

    def next_rejected(draws: Array) -> Array:
        return jnp.min(jnp.where(draws == -jnp.inf, column, width), axis=1)

    def retry(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        draws, chosen, attempt = state
        place = jnp.arange(groups) * width + chosen
        own = (jnp.broadcast_to(p, shape).take(place, mode="clip") if p.ndim else p for p in params)
        fresh = jnp.where(attempt < _MAX_ATTEMPTS, propose(attempt, place, *own), jnp.nan)
        fresh = lax.optimization_barrier(fresh)
        draws = jnp.where(column == chosen[:, None], fresh[:, None], draws)
        return draws, next_rejected(draws), jnp.where(fresh == -jnp.inf, attempt + 1, 1)

    start = (draws, next_rejected(draws), jnp.ones(groups, int))
    draws = lax.while_loop(lambda state: anywhere(state[1] < width), retry, start)[0]
    return draws.ravel()[:size].reshape(shape)
