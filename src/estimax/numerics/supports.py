"""The sets that parameters and observations live in, and unconstrained steps within them."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

# How far from an edge a point stands in for it: no double can tell the two likelihoods apart.
_NEAR, _FAR = 1e-30, 1e30


def is_below_infinity(x: Any) -> Any:
    """`x < inf`. Written so, LLVM would merge it with a test of the sign into slow integer code."""
    return x <= float(np.finfo(x.dtype if x.dtype == np.float32 else np.float64).max)


def _just_inside(edge: float, inward: int) -> float:
    return -inward * _FAR if math.isinf(edge) else edge + inward * max(_NEAR, math.ulp(edge))


@dataclasses.dataclass(frozen=True)
class Support:
    """An interval of numbers, or of vectors (`rank` 1) or matrices (2) of such numbers.

    A closed edge belongs to the set, even an infinite one. For a parameter that means a limit
    worth reporting, such as `p = 0` or `size = inf`; running to an open edge is a failure.
    """

    lower: float = -math.inf
    upper: float = math.inf
    closed_below: bool = False
    closed_above: bool = False
    integer: bool = False
    rank: int = 0
    sums_to_one: bool = False

    def __str__(self) -> str:
        span = f"{'(['[self.closed_below]}{self.lower:g}, {self.upper:g}{')]'[self.closed_above]}"
        kind = "whole numbers" if self.integer else "numbers"
        return f"{kind} in {span}" + (" that sum to 1" if self.sums_to_one else "")

    @property
    def is_real_line(self) -> bool:
        return self.lower == -math.inf and self.upper == math.inf

    @property
    def interior(self) -> "Support":
        return dataclasses.replace(self, closed_below=False, closed_above=False)

    @property
    def vector(self) -> "Support":
        return dataclasses.replace(self, rank=1)

    @property
    def centre(self) -> float:
        """Some ordinary interior value, for when nothing better is known."""
        if self.is_real_line:
            return 0.0
        if self.upper == math.inf:
            return self.lower + 1
        return self.upper - 1 if self.lower == -math.inf else (self.lower + self.upper) / 2

    def contains(self, x: Any) -> Any:
        """Membership of each number, or of each vector. Takes NumPy or JAX arrays."""
        inside = (x >= self.lower) if self.closed_below else (x > self.lower)
        if self.upper == math.inf and not self.closed_above:
            inside = inside & is_below_infinity(x)
        else:
            inside = inside & ((x <= self.upper) if self.closed_above else (x < self.upper))
        if self.integer:
            inside = inside & (x == x.round())
        if self.rank == 0:
            return inside
        inside = inside.all(tuple(range(-self.rank, 0)))
        return inside & (abs(x.sum(-1) - 1) < 1e-6) if self.sums_to_one else inside

    def check(self, values: np.ndarray, label: str) -> None:
        """Raise unless each of `values` is in the set or missing."""
        if values.ndim < self.rank:
            raise ValueError(f"{label} must be a vector, not {values}.")
        missing = np.isnan(values).any(tuple(range(-self.rank, 0)))
        wrong = ~(self.contains(values) | missing)
        if wrong.any():
            raise ValueError(f"{label} takes {self}, not {values[wrong][0]}.")

    def at_edge(self, x: Array) -> Array:
        return (x == self.lower) | (x == self.upper)

    def narrowed_to(self, other: "Support") -> "Support":
        """The part of this set that `other` allows. An edge that `other` imposes is closed."""
        return dataclasses.replace(
            self,
            lower=max(self.lower, other.lower),
            upper=min(self.upper, other.upper),
            closed_below=self.closed_below or other.lower > self.lower,
            closed_above=self.closed_above or other.upper < self.upper,
        )

    def nudge(self, x: Array) -> Array:
        """`x`, with values on an edge moved just inside, where derivatives exist."""
        low, high = _just_inside(self.lower, 1), _just_inside(self.upper, -1)
        return jnp.where(x == self.lower, low, jnp.where(x == self.upper, high, x))

    def limit(self, x: Array, ahead: Array) -> Array:
        """The edge that `x` is closing on by a clear share in moving to `ahead`, or else `x`."""
        below, above = (x - self.lower, ahead - self.lower), (self.upper - x, self.upper - ahead)
        falls = (below[1] < 0.9 * below[0]) | (above[1] > 1.1 * above[0]) & (
            self.lower == -math.inf
        )
        rises = (above[1] < 0.9 * above[0]) | (below[1] > 1.1 * below[0]) & (self.upper == math.inf)
        return jnp.where(falls, self.lower, jnp.where(rises, self.upper, x))

    def clip(self, x: Array) -> Array:
        """`x`, with a draw that rounded to 0, 1 or infinity put on the nearest number inside."""
        limits = jnp.finfo(x.dtype)
        upper = min(self.upper * (1 - float(limits.epsneg)), float(limits.max))
        return jnp.clip(x, self.lower + float(limits.tiny), upper)

    def move(self, anchor: Array, step: Array) -> Array:
        """The point `step` away from `anchor` on the linear, log or logit scale.

        Working from an anchor keeps full precision in any unit, which `exp(log x + step)` loses.
        """
        if self.is_real_line:
            return anchor + step
        if self.sums_to_one:
            moved = anchor * jnp.exp(step)
            return moved / moved.sum(-1, keepdims=True)
        if self.lower == -math.inf:
            return self.upper - (self.upper - anchor) * jnp.exp(-step)
        below = (anchor - self.lower) * jnp.exp(step)
        if self.upper == math.inf:
            return self.lower + below
        above = self.upper - anchor
        share = (self.upper - self.lower) / (below + above)
        return jnp.where(below < above, self.lower + below * share, self.upper - above * share)


REAL = Support()
MATRIX = Support(rank=2)
POSITIVE = Support(0)
NON_NEGATIVE = Support(0, closed_below=True)
POSITIVE_OR_INFINITE = Support(0, closed_above=True)
ZERO_TO_INFINITY = Support(0, closed_below=True, closed_above=True)
UNIT = Support(0, 1, closed_below=True, closed_above=True)
SIMPLEX = dataclasses.replace(UNIT, rank=1, sums_to_one=True)
COUNTS = dataclasses.replace(NON_NEGATIVE, integer=True)
