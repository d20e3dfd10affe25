"""A user's own model at given parameters, as a distribution."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions.base import Distribution
from estimax.numerics.supports import Support


class CustomDistribution(Distribution):
    """It has `log_prob`, and `sample` if the model has a sampler."""

    arguments: dict[str, Array]
    """Parameters and covariates, whose leading axes broadcast."""
    ranks: tuple[tuple[str, int], ...] = eqx.field(static=True)
    support: Support = eqx.field(static=True)  # pyright: ignore[reportIncompatibleVariableOverride]
    density: Callable[..., Any] = eqx.field(static=True)
    sampler: Callable[..., Any] | None = eqx.field(static=True)

    def __repr__(self) -> str:
        return f"CustomDistribution({', '.join(self.arguments)}; batch {self.batch_shape})"

    @property
    def batch_shape(self) -> tuple[int, ...]:
        ranks = dict(self.ranks)
        return np.broadcast_shapes(*(_leading(x, ranks[k]) for k, x in self.arguments.items()))

    def _map(self, function: Callable[..., Any], first: Array, shape: tuple[int, ...]) -> Array:
        """`function(first[i], **arguments[i])` over a batch of this shape, for a flat `first`."""
        ranks = dict(self.ranks)
        flat = {name: _flat(value, ranks[name], shape) for name, value in self.arguments.items()}
        results = jax.vmap(lambda x, named: function(x, **named))(first, flat)
        return results.reshape(shape + results.shape[1:]).astype(float)

    def log_density(self, x: Array) -> Array:
        shape = np.broadcast_shapes(_leading(x, self.support.rank), self.batch_shape)
        return self._map(self.density, _flat(x, self.support.rank, shape), shape)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        if self.sampler is None:
            raise TypeError("This model cannot be simulated. Give its CustomModel a `sample=`.")
        return self._map(self.sampler, jax.random.split(key, math.prod(shape)), shape)

    def _unknown(self, *_: Any) -> NoReturn:
        raise NotImplementedError("The distribution of a CustomModel has only log_prob and sample.")

    _mean = _variance = _mode = _cdf = tail_quantile = _unknown  # pyright: ignore[reportAssignmentType]


def _leading(value: Array, rank: int) -> tuple[int, ...]:
    return jnp.shape(value)[: jnp.ndim(value) - rank]


def _flat(value: Array, rank: int, shape: tuple[int, ...]) -> Array:
    event = jnp.shape(value)[jnp.ndim(value) - rank :]
    return jnp.broadcast_to(value, shape + event).reshape(math.prod(shape), *event)
