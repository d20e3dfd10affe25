"""One dataset as it arrives: possibly with missing values, and possibly invalid."""

import functools
import operator
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from estimax.distributions.sample import Sample
from estimax.models.resolution import suits_float32
from estimax.numerics.supports import NON_NEGATIVE
from estimax.numerics.trees import replace

_INVALID = 2**32
_EXACT_IN_FLOAT32 = (jnp.float32, jnp.bool_, jnp.int8, jnp.uint8, jnp.int16, jnp.uint16)


class Observations(eqx.Module):
    """Observations along the first axis. NaN in any field makes an observation missing.

    Each other field is a scalar, or has one entry per observation.
    """

    values: Array
    weights: Array | None = None
    censored: Array | None = None
    known: dict[str, Array] = eqx.field(default_factory=dict)
    """What else the model takes with each observation, such as `trials` or a row of `X`."""
    length: Array | None = None
    """How many leading rows are real, if the rest are padding."""
    complete: bool = eqx.field(default=False, static=True)
    """A promise that no value is missing or invalid, which leaves the checks out."""
    dtype: str = eqx.field(default="float64", static=True)
    """The precision of the passes. In float32, data that it cannot resolve are not valid."""

    def clean(self, admits: Callable[[Sample], Array]) -> tuple[Sample, Array]:
        """The usable observations, and whether all of them are valid by `admits`."""
        if self.dtype == "float64":
            return self._clean(admits, float)
        checked = replace(self, complete=False)
        sample, valid = checked._clean(admits, jnp.float32)
        fields = jax.tree.leaves((self.values, self.weights, self.censored, self.known))
        if any(jnp.result_type(field) not in _EXACT_IN_FLOAT32 for field in fields):
            unrounded, is_valid_unrounded = checked._clean(admits, float)
            return sample, valid & is_valid_unrounded & suits_float32(unrounded)
        return sample, valid & suits_float32(sample)

    def sample(self, dtype: DTypeLike = float) -> Sample:
        """The observations, of which those that are missing or have no weight are not used."""
        size = len(self.values)

        def cast(field: Array) -> Array:
            return jnp.asarray(field).astype(dtype)

        def per_row(field: Array | None) -> Array | None:
            return None if field is None else jnp.broadcast_to(cast(field), (size,))

        values, weights, flags = cast(self.values), per_row(self.weights), per_row(self.censored)
        known = {name: cast(value) for name, value in self.known.items()}
        conditions = [] if weights is None else [weights != 0]
        if self.length is not None:
            conditions.append(jnp.arange(size, dtype=jnp.int32) < self.length)
        if not self.complete:
            fields = [self.values, self.weights, self.censored, *self.known.values()]
            conditions += [_is_present(field, size) for field in fields if _can_be_nan(field)]
        used = functools.reduce(operator.and_, conditions) if conditions else None
        return Sample(values, used, weights, None if flags is None else flags == 1, known)

    @property
    def is_well_formed(self) -> Array:
        """Which observations have a possible weight and a censoring flag of 0 or 1."""
        fine = jnp.asarray(True)
        if self.weights is not None:
            fine &= NON_NEGATIVE.contains(jnp.asarray(self.weights, float))
        if self.censored is not None:
            fine &= (self.censored == 0) | (self.censored == 1)
        return fine

    def _clean(self, admits: Callable[[Sample], Array], dtype: DTypeLike) -> tuple[Sample, Array]:
        sample = self.sample(dtype)
        if self.complete:
            return sample, jnp.asarray(True)
        # One pass counts the used observations in the low bits and the invalid ones in the high.
        marks = jnp.where(admits(sample) & self.is_well_formed, 1, 1 + _INVALID)
        tally = lax.optimization_barrier(jnp.sum(sample.masked(marks, 0)))
        return replace(sample, count=(tally & (_INVALID - 1)).astype(float)), tally < _INVALID


def _can_be_nan(field: Array | None) -> bool:
    return field is not None and jnp.issubdtype(jnp.result_type(field), jnp.floating)


def _is_present(field: Array, size: int) -> Array:
    present = ~jnp.isnan(field)
    return jnp.broadcast_to(present.all(tuple(range(1, present.ndim))), (size,))
