"""The free parameters as one flat vector of elements."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from estimax.distributions.base import Params
from estimax.inference.numerical.axis import Axis
from estimax.inference.objective import Objective
from estimax.numerics.supports import Support

_MOST_TERMS_AT_ONCE = 2**18


class Elements(NamedTuple):
    """The name, support and shape of some parameters. It is hashable."""

    parameters: tuple[tuple[str, Support, tuple[int, ...]], ...]

    @staticmethod
    def of(supports: Mapping[str, Support], shapes: Mapping[str, tuple[int, ...]]) -> "Elements":
        return Elements(tuple((name, s, shapes[name]) for name, s in supports.items()))

    @staticmethod
    def free_in(objective: Objective) -> "Elements":
        return Elements.of(objective.free, objective.likelihood.model.shapes)

    @property
    def names(self) -> list[str]:
        """Of each element's parameter."""
        return [name for name, _, shape in self.parameters for _ in range(math.prod(shape))]

    @property
    def supports(self) -> list[Support]:
        """Of each element's parameter."""
        return [s for _, s, shape in self.parameters for _ in range(math.prod(shape))]

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def is_linear(self) -> np.ndarray:
        return np.array([support.is_real_line for support in self.supports])

    def flat(self, params: Mapping[str, ArrayLike]) -> Array:
        return jnp.concatenate([jnp.ravel(params[name]) for name, *_ in self.parameters])

    def params(self, flat: Array) -> Params:
        params, first = {}, 0
        for name, _, shape in self.parameters:
            params[name] = flat[first : first + math.prod(shape)].reshape(shape)
            first += math.prod(shape)
        return params

    def moved(self, flat: Array, steps: Array) -> Array:
        """By `steps` on the linear, log or logit scales."""
        anchor, step = self.params(flat), self.params(steps)
        return self.flat({k: s.move(anchor[k], step[k]) for k, s, _ in self.parameters})

    def steps(self, flat: Array, target: Array) -> Array:
        """The inverse of `moved`, but for shares that sum to one. NaN outside a support."""
        anchor, x = self.params(flat), self.params(target)
        return self.flat({k: Axis.of(s, anchor[k]).position(x[k]) for k, s, _ in self.parameters})


def over_points(
    objective: Objective, function: Callable[[Any], Any], points: Any, cost: int = 1
) -> Any:
    """`vmap`, in pieces if need be. `function` makes `cost` passes over the data."""
    size = max(jnp.size(leaf) for leaf in jax.tree.leaves(objective.likelihood))
    count, at_once = len(jax.tree.leaves(points)[0]), _MOST_TERMS_AT_ONCE // (size * cost)
    if at_once >= count:
        return jax.vmap(function)(points)
    piece = max(k for k in range(1, max(at_once, 1) + 1) if count % k == 0)
    return lax.map(function, points, batch_size=piece)
