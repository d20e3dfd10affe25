"""Appending later observations to each dataset of a batch."""

import numpy as np

from estimax.batch.datasets import Datasets
from estimax.batch.dense import Field
from estimax.batch.ragged import Partition

_WHEN_ABSENT = {"weights": 1.0, "censored": 0.0, "exposure": 1.0, "offset": 0.0}


def joined(earlier: Datasets, later: Datasets) -> Datasets:
    """Each dataset's earlier observations, then its later ones."""
    if later.model != earlier.model:
        raise ValueError("The new data need as many categories and columns of X as the earlier.")
    names, earlier = list(earlier.fields | later.fields), earlier._replace(labels=later.labels)
    for name in (earlier.fields.keys() ^ later.fields.keys()) - _WHEN_ABSENT.keys():
        raise TypeError(f"Give `{name}=` with both the earlier and the new data, or with neither.")
    if earlier.partition is None and later.partition is None:
        return earlier._replace(fields={k: _side_by_side(k, earlier, later) for k in names})
    count = len((earlier.partition or later.partition or Partition(np.zeros(0))).lengths)
    parts = [_long(datasets, names, count) for datasets in (earlier, later)]
    fields = {
        name: Field(np.concatenate([columns[name] for _, columns in parts]), _rank(earlier, name))
        for name in names
    }
    codes = np.concatenate([codes for codes, _ in parts])
    return earlier._replace(fields=fields, partition=Partition.of(codes, count))


def _rank(datasets: Datasets, name: str) -> int:
    """Of one observation's entry."""
    model = datasets.model
    return model.observation_rank if name == "values" else model.known_ranks.get(name, 0)


def _field(datasets: Datasets, name: str) -> Field:
    return datasets.fields.get(name) or Field(np.asarray(_WHEN_ABSENT[name]), 0)


def _per_observation(datasets: Datasets, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A rectangular field, written out for every observation of a batch of this shape."""
    field, values = _field(datasets, name), datasets.fields["values"]
    array, length = (
        field.array if field.rank else field.array[..., None],
        values.array.shape[-values.rank],
    )
    row = array.shape[array.ndim - _rank(datasets, name) :]
    try:
        return np.broadcast_to(array, (*shape, length, *row))
    except ValueError:
        raise _mismatch(field.batch_shape, shape) from None


def _mismatch(one: tuple[int, ...], other: tuple[int, ...]) -> ValueError:
    return ValueError(f"The earlier and new data are batches of shapes {one} and {other}.")


def _side_by_side(name: str, *both: Datasets) -> Field:
    shapes = [_field(datasets, name).batch_shape for datasets in both]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise _mismatch(*shapes) from None
    parts = [_per_observation(datasets, name, shape) for datasets in both]
    return Field(np.concatenate(parts, len(shape)), _rank(both[0], name) + 1)


def _long(
    datasets: Datasets, names: list[str], count: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each observation's dataset, and the fields as columns."""
    if datasets.partition is None:
        tables = {name: _per_observation(datasets, name, (count,)) for name in names}
        columns = {name: table.reshape(-1, *table.shape[2:]) for name, table in tables.items()}
        return np.arange(count).repeat(tables["values"].shape[1]), columns
    if len(datasets.partition.lengths) != count:
        raise _mismatch((count,), datasets.partition.lengths.shape)
    codes, columns = datasets.partition.owners(), {}
    for name in names:
        column = _field(datasets, name).array
        columns[name] = column if column.ndim else np.full(len(codes), column)
    return codes, columns
