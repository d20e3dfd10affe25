"""One dataset's observations, with the weighted sums that estimators are built from."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax

from estimax.numerics.bits import from_rank, to_rank
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.units import unit_of

_LONGEST_NARROW_SUM = 2048
"""Beyond this many terms, a running sum in float32 would lose more than its terms do."""


def _rows(flags: Array, like: Array) -> Array:
    """Per-observation `flags`, shaped to broadcast against vector observations."""
    return flags.reshape(flags.shape + (1,) * (like.ndim - flags.ndim))


class Sample(eqx.Module):
    """Observations along the first axis. Any of `used`, `weights` and `censored` may be None.

    An observation that is not `used` may hold anything, NaN included: every sum skips it.
    """

    values: Array
    used: Array | None = None
    weights: Array | None = None
    censored: Array | None = None
    known: dict[str, Array] = eqx.field(default_factory=dict)
    """What else the density needs, such as `trials`: a scalar, or one per observation."""
    count: Array | None = None
    """How many are `used`, if that is already known."""

    @property
    def n(self) -> Array:
        """The number of observations used, each counted by its weight."""
        if self.used is None and self.weights is None:
            return jnp.asarray(float(len(self.values)))
        return self.count if self.weights is None and self.count is not None else self.sum(1.0)

    @property
    def frequencies(self) -> Array:
        """How often each observation counts: its weight, or zero if it is not used."""
        return self.weighted(1.0)

    def weighted(self, terms: Any) -> Array:
        """One number for each observation, times its frequency."""
        terms = terms if self.weights is None else terms * self.weights
        return self.masked(jnp.broadcast_to(terms, self.values.shape[:1]), 0)

    @property
    def uncensored(self) -> Self:
        """The observations whose exact value was seen."""
        return self if self.censored is None else replace(self.only(~self.censored), censored=None)

    def censored_below(self, support: Support) -> Array:
        """Which observations are censored at or below the lower edge of `support`."""
        assert self.censored is not None
        return self.censored & (self.values <= support.lower)

    def holding(self, values: Array) -> Self:
        """The same observations, transformed to `values`."""
        return replace(self, values=values)

    def only(self, chosen: Array) -> Self:
        return replace(self, used=chosen if self.used is None else self.used & chosen, count=None)

    def filled(self) -> Self:
        """With unused observations overwritten by a used one, as reverse-mode autodiff needs."""
        if self.used is None:
            return self
        used, first = self.used, jnp.argmax(self.used)

        def fill(x: Array) -> Array:
            return jnp.where(_rows(used, x), x, x[first][None]) if jnp.ndim(x) else x

        known = {name: fill(value) for name, value in self.known.items()}
        return replace(self, values=fill(self.values), known=known)

    def sum(self, terms: Any) -> Array:
        """The weighted sum of per-observation terms, in the widest precision that is on."""
        if jnp.ndim(terms) == 0:
            terms = jnp.broadcast_to(terms, self.values.shape[:1])
        if self.weights is not None:
            terms = terms * _rows(self.weights, terms)
        wide = float if len(terms) > _LONGEST_NARROW_SUM or terms.dtype.kind != "f" else None
        # The barrier keeps what follows out of this loop, free to be vectorised across datasets.
        return lax.optimization_barrier(jnp.sum(self.masked(terms, 0), 0, wide)).astype(float)

    def average(self, terms: Any) -> Array:
        return self.sum(terms) / self.n

    def max(self, terms: Array) -> Array:
        # XLA vectorises the maximum of integers but not of floats, so compare their ranks.
        return from_rank(to_rank(self.masked(terms, -jnp.inf)).max(0), terms.dtype).astype(float)

    def min(self, terms: Array) -> Array:
        return -self.max(-terms)

    def narrow(self, value: Any) -> Array:
        """`value` in the precision of the passes over the data, ready to broadcast against them."""
        value = jnp.asarray(value, self.values.dtype)
        return value[None] if value.ndim else value

    def mean_and_std(self) -> tuple[Array, Array]:
        """With divisor n. Both are exact for constant data."""
        rough = self.average(self.values).astype(self.values.dtype)
        deviations = self.values - self.narrow(rough)
        correction, (square, unit) = self.average(deviations), self._mean_square(deviations)
        variance = square - (correction * (1 / unit)) ** 2
        is_rounding = variance <= 1e3 * jnp.finfo(self.values.dtype).eps * square
        return rough + correction, unit * jnp.sqrt(jnp.where(is_rounding, 0, variance))

    def root_mean_square(self, terms: Array) -> Array:
        square, unit = self._mean_square(terms)
        return unit * jnp.sqrt(square)

    def _mean_square(self, terms: Array) -> tuple[Array, Array]:
        """In a unit in which it fits a float, and that unit."""
        unit = unit_of(self.average(jnp.abs(terms)))
        return self.average((terms * self.narrow(1 / unit)) ** 2), unit

    def ranked(self, rank: Array) -> Array:
        """The least value with a weight of `rank` at or below it, without the cost of sorting."""
        x = self.values

        def halve(bracket: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = bracket
            middle = self.narrow(low / 2 + high / 2)
            below = x <= jnp.where(middle < high, middle, low)
            in_lower_part = self.sum(below * 1.0) >= rank
            sign = self.narrow(jnp.where(in_lower_part, 1, -1))
            nearest = sign * self.max(jnp.where(below == in_lower_part, sign * x, -jnp.inf))
            return jnp.where(in_lower_part, low, nearest), jnp.where(in_lower_part, nearest, high)

        def is_open(bracket: tuple[Array, Array]) -> Array:
            return (bracket[0] < bracket[1]) & jnp.isfinite(bracket[0] / 2 + bracket[1] / 2)

        return lax.while_loop(is_open, halve, (self.min(x), self.max(x)))[0]

    def masked(self, terms: Array, neutral: float) -> Array:
        """`terms`, with `neutral` in place of those that are not used."""
        return terms if self.used is None else jnp.where(_rows(self.used, terms), terms, neutral)
