"""Laying out rectangular data as datasets, by NumPy's broadcasting rules."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from estimax.batch.rows import Rows


class Field(NamedTuple):
    """An array whose leading axes broadcast over the batch; the last `rank` belong to a dataset."""

    array: np.ndarray
    rank: int

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.array.shape[: max(self.array.ndim - self.rank, 0)]

    def rows(self, batch_shape: tuple[int, ...]) -> Rows:
        shape = batch_shape + self.array.shape[len(self.batch_shape) :]
        return Rows(_broadcast(self.array, shape), len(batch_shape))

    def rows_or_shared(self, batch_shape: tuple[int, ...]) -> Any:
        return self.rows(batch_shape) if self.batch_shape else self.array


def _broadcast(array: Any, shape: tuple[int, ...]) -> Any:
    """An array on an accelerator stays there."""
    if array.shape == shape:
        return array
    with jax.enable_x64():
        return array.__array_namespace__().broadcast_to(array, shape)


def split_observation_axis(fields: dict[str, Field], axis: Any) -> dict[str, Field]:
    """From fields whose `rank` is that of one observation, to those of one dataset.

    A field that is the same for all of a dataset's observations gets no observation axis.
    """
    values = fields["values"]
    if not values.batch_shape and axis != ():
        values = Field(values.array[None], values.rank)
    axes = observation_axes(axis, values)
    lengths = tuple(values.batch_shape[a] for a in axes)
    return {
        name: _split(name, field, axes, lengths, values.batch_shape)
        for name, field in (fields | {"values": values}).items()
    }


def observation_axes(axis: Any, values: Field) -> tuple[int, ...]:
    """As negative numbers, which mean the same in every field."""
    count = len(values.batch_shape)
    if isinstance(axis, int) and axis == -1 and count:
        return (-1,)
    try:
        # With vector observations, −1 and −2 both name the axis before the categories.
        named = [a + values.rank if a < -1 else a for a in np.atleast_1d(axis).tolist()]
        return tuple(a - count for a in np.lib.array_utils.normalize_axis_tuple(named, count))
    except (TypeError, ValueError):
        raise ValueError(
            f"axis={axis!r} does not name an axis of observations in data of shape "
            f"{values.array.shape}. Use axis=() to make every observation its own dataset."
        ) from None


def _split(
    name: str,
    field: Field,
    axes: tuple[int, ...],
    lengths: tuple[int, ...],
    data_shape: tuple[int, ...],
) -> Field:
    array, rank = field
    if not field.batch_shape and name != "values" and not rank:
        return field
    deepest = -min(axes, default=0)
    array = array.reshape((1,) * (deepest - len(field.batch_shape)) + array.shape)
    sources = [a - rank for a in axes]
    if any(array.shape[a] not in (1, length) for a, length in zip(sources, lengths, strict=True)):
        raise ValueError(
            f"{name} has shape {field.array.shape}, which does not broadcast against observations "
            f"of shape {data_shape}. For one value per dataset, pass {name}[..., None]."
        )
    if sources != (targets := list(range(-rank - len(axes), -rank))):
        array = np.moveaxis(array, sources, targets)
    batch_shape, row_shape = (
        array.shape[: array.ndim - rank - len(axes)],
        array.shape[array.ndim - rank :],
    )
    if name != "values" and not rank and array.size == math.prod(batch_shape) and 0 not in lengths:
        return Field(array.reshape(batch_shape), 0)
    array = _broadcast(array, batch_shape + lengths + row_shape)
    if 0 in lengths:
        return Field(np.full((*batch_shape, 1, *row_shape), np.nan), rank + 1)
    return Field(array.reshape(*batch_shape, math.prod(lengths), *row_shape), rank + 1)
