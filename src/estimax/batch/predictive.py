"""The predictive distributions of a batch, evaluated on demand in bounded memory."""

import copy
import dataclasses
import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.batch.arrays import as_numbers
from estimax.batch.beliefs import Beliefs
from estimax.batch.dense import Field
from estimax.batch.prediction import new_axes, new_known
from estimax.batch.rows import Rows
from estimax.distributions.base import Distribution, Params
from estimax.inference.belief import Belief
from estimax.inference.predictive import predictor
from estimax.inference.uncertainty import Uncertainty, split_uncertainty
from estimax.intervals.base import Limits, sided_limits
from estimax.intervals.credible import central_limits
from estimax.labels.alignment import aligned
from estimax.labels.axes import labels_of
from estimax.numerics import random
from estimax.numerics.precision import call_in_float64
from estimax.numerics.supports import COUNTS, NON_NEGATIVE
from estimax.numerics.trees import Static

_POINTS_AT_ONCE = 16


@dataclasses.dataclass(frozen=True, repr=False)
class Predictive:
    """The distribution of one more observation, with the methods of a `Distribution`.

    Arguments broadcast against the batch. Each method takes the data keywords, such as `trials=`.
    With covariates such as `X=`, the results have a last axis for the new observations.
    """

    beliefs: Beliefs
    known: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Predictive({self.beliefs.job.model.name}; batch {self.beliefs.job.shape})"

    def given(self, **known: Any) -> Self:
        return dataclasses.replace(self, known=self.known | copy.deepcopy(known))

    def log_prob(self, x: Any, **known: Any) -> np.ndarray:
        rank = self.beliefs.job.model.observation_rank
        return self._at(_log_prob, known, self._points(x, "x", known, rank))

    def cdf(self, x: Any, **known: Any) -> np.ndarray:
        return self._at(Distribution.cdf, known, self._points(x, "x", known))

    def quantile(self, probability: Any, **known: Any) -> np.ndarray:
        return self._at(
            Distribution.quantile, known, self._points(probability, "probability", known)
        )

    def mean(self, **known: Any) -> np.ndarray:
        return self._at(Distribution.mean, known)

    def variance(self, **known: Any) -> np.ndarray:
        return self._at(Distribution.variance, known)

    def std(self, **known: Any) -> np.ndarray:
        return self._at(Distribution.std, known)

    def sample(self, key: Any, shape: int | tuple[int, ...] = (), **known: Any) -> np.ndarray:
        """Draws of shape `shape` + the batch's. `key` is a JAX key or a whole number."""
        shape = (*np.atleast_1d(shape).astype(int).tolist(), *self._shapes(self._fields(known))[1])
        numbers = Field(np.arange(math.prod(shape)).reshape(shape), 0)
        return self._at(_draw, known, numbers, key_words(key))

    def interval(self, level: float, side: str, /, **known: Any) -> tuple[np.ndarray, np.ndarray]:
        if self.beliefs.job.model.observation_rank:
            raise TypeError("A predictive interval needs observations that are numbers.")
        return self._at(_interval, known, Field(np.asarray(level), 0), Static(side))

    def uncertainty(self, **known: Any) -> Uncertainty:
        return self._at(split_uncertainty, known)

    def _points(self, x: Any, name: str, known: dict[str, Any], rank: int = 0) -> Field:
        job = self.beliefs.job
        axes = new_axes(job, self.known | known) + job.labels.column_axes("values", rank)
        return Field(aligned(as_numbers(x, name), labels_of(x), axes, name, rank), rank)

    def _fields(self, known: dict[str, Any]) -> dict[str, Field]:
        job, known = self.beliefs.job, self.known | known
        model, axes = job.model, new_axes(job, known)
        known = new_known(job, ({"trials": 1} if "trials" in model.required else {}) | known, axes)
        fields = {name: Field(x, model.known_ranks[name]) for name, x in known.items()}
        for name, support in {"trials": COUNTS, "exposure": NON_NEGATIVE}.items():
            if name in fields:
                support.check(fields[name].array, name)
        return fields

    def _shapes(self, fields: dict[str, Field]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The batch's shape with as many axes as the results, and the results' shape."""
        job = self.beliefs.job
        own = job.shape + (1,) * job.model.has_covariates
        try:
            full = np.broadcast_shapes(own, *(field.batch_shape for field in fields.values()))
        except ValueError:
            shapes = {name: field.array.shape for name, field in fields.items()}
            raise ValueError(f"{shapes} do not broadcast against a batch of {own}.") from None
        return (1,) * (len(full) - len(own)) + own, full

    def _at(
        self, answer: Callable[..., Any], known: dict[str, Any], x: Field | None = None, *more: Any
    ) -> Any:
        """`answer` at each point of the broadcast arguments, with each dataset handled once."""
        job, fields = self.beliefs.job, self._fields(known) | ({} if x is None else {"": x})
        own, full = self._shapes(fields)
        # The axes along which the datasets differ come first; the rest list a dataset's points.
        order = sorted(range(len(full)), key=lambda axis: own[axis] == 1)
        count = math.prod(full[axis] for axis in order if own[axis] == 1)

        def rows(field: Field) -> Rows:
            event = field.array.shape[len(field.batch_shape) :]
            array = np.broadcast_to(field.array, full + event)
            array = np.moveaxis(array, order, range(len(full)))
            return Rows(array.reshape(math.prod(own), count, *event))

        def restored(result: np.ndarray) -> np.ndarray:
            result = result.reshape(tuple(full[axis] for axis in order) + result.shape[2:])
            return np.moveaxis(result, range(len(full)), order)

        points = {name: rows(field) for name, field in fields.items()}
        settings = Static((answer, job.model, count)), job.problem.fixed, points, more
        results = self.beliefs.ask(_at_points, *settings, is_joint=True, cost=count)
        return jax.tree.map(restored, results)


def key_words(key: Any) -> np.ndarray:
    """A seed or a JAX key, as an array that a kernel can take."""
    if isinstance(key, int | np.integer):
        return call_in_float64(lambda: jax.random.key_data(jax.random.key(key)))
    if not isinstance(key, jax.Array | np.ndarray):
        raise TypeError(f"key must be a whole number or a JAX key, not {key!r}.")
    return np.asarray(jax.random.key_data(key))


def _at_points(belief: Belief, task: Static, fixed: Params, points: Params, more: Any) -> Any:
    answer, model, count = task.value
    predict = predictor(belief, model, fixed)

    def at(point: tuple[Array, Params]) -> Any:
        known = {name: value.astype(float) for name, value in point[1].items() if name}
        if answer is split_uncertainty:
            return answer(belief, predict(known), fixed | known)
        return answer(predict(known), *[x for name, x in point[1].items() if not name], *more)

    return lax.map(at, (jnp.arange(count), points), batch_size=_POINTS_AT_ONCE)


def _log_prob(predictive: Distribution, x: Array) -> Array:
    return predictive.log_prob(x.astype(float))


def _interval(predictive: Distribution, level: Array, side: Static) -> tuple[Array, Array]:
    def limits_at(tail: Array) -> Limits:
        return {"x": central_limits(predictive, tail)}

    return sided_limits(limits_at, {"x": predictive.support}, level, side.value)["x"]


def _draw(predictive: Distribution, number: Array, words: Array) -> Array:
    return predictive._draw(random.child_key(words, number), ())
