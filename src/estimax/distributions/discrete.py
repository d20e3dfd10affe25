"""Quantiles of counts, by searching the CDF."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Distribution
from estimax.numerics.supports import COUNTS, Support

_LARGEST_COUNT = 2.0**53


class Discrete(Distribution):
    """A distribution on 0, 1, 2, ..."""

    support: ClassVar[Support] = COUNTS

    def largest(self) -> Array | float:
        return jnp.inf

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        probability = jnp.where(upper, 1 - tail, tail)
        shape = jnp.broadcast_shapes(probability.shape, self.batch_shape)
        searched = (probability < 1) & ~jnp.isnan(self._cdf(jnp.zeros(shape)))

        def is_open(low: Array, high: Array) -> Array:
            return searched & (high - low > 1) & (low < _LARGEST_COUNT - 1)

        def narrow(bracket: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = bracket
            middle = jnp.where(jnp.isinf(high), 4 * low + 4, jnp.floor((low + high) / 2))
            middle = jnp.minimum(middle, _LARGEST_COUNT - 1)
            # The margin keeps quantile(cdf(k)) at k despite rounding.
            reached = self._cdf(middle) >= probability * (1 - 1e-14)
            moves = is_open(low, high)
            return jnp.where(moves & ~reached, middle, low), jnp.where(
                moves & reached, middle, high
            )

        bracket = jnp.full(shape, -1.0), jnp.broadcast_to(jnp.asarray(self.largest(), float), shape)
        _, high = lax.while_loop(lambda bracket: is_open(*bracket).any(), narrow, bracket)
        return jnp.where(searched | (probability == 1), high, jnp.nan)
