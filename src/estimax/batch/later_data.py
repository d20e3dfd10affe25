"""Reading the data of an update, with its labels matched to those of the earlier data."""

from typing import Any

import numpy as np

from estimax.batch.categories import encode
from estimax.batch.datasets import Datasets, Layout, read_datasets
from estimax.batch.dense import Field
from estimax.batch.job import Job
from estimax.batch.ragged import Partition
from estimax.labels.axes import Axis, as_index, is_default, labels_of
from estimax.models.labelling import Labels
from estimax.numerics.trees import replace


def read_later(job: Job, data: Any, keywords: dict[str, Any], layout: Layout) -> Datasets:
    """More data for the datasets of `job`, in their order."""
    known = job.labels.datasets[0] if len(job.labels.datasets) == len(job.shape) == 1 else None
    if layout.groups is None and layout.axis != () and not job.model.observation_rank:
        _refuse_one_value_per_dataset(job, data)
    if layout.groups is not None and known is None and len(job.shape) == 1 and job.shape[0] > 1:
        # Datasets without labels go by their numbers.
        known = as_index(range(job.shape[0]))
    layout = replace(layout, known_groups=known, follows_batch=bool(job.labels.datasets))
    return _in_order_of(job.labels, read_datasets(job.model, data, keywords, layout))


def _refuse_one_value_per_dataset(job: Job, data: Any) -> None:
    is_labelled_series = len(labels_of(data)) == 1 and not is_default(data.index)
    if is_labelled_series and job.labels.dataset_axes()[-1].matches(data.index):
        raise ValueError(
            "The new data are indexed by dataset, but would all be given to every dataset. "
            "Pass groups=data.index."
        )


def _in_order_of(earlier: Labels, later: Datasets) -> Datasets:
    """Later data, with their datasets, categories and columns in the order of the earlier."""
    fields, partition = dict(later.fields), later.partition
    for name, labels in later.labels.columns.items():
        (axis,), (array, rank) = earlier.column_axes(name, 1), fields[name]
        if (order := axis.order(as_index(labels), "data" if name == "values" else name)) is None:
            continue
        is_vector = name != "values" or later.model.observation_rank
        array = np.take(array, order, -1) if is_vector else encode(array, order.tolist())
        fields[name] = Field(array, rank)

    datasets = list(earlier.datasets)
    datasets[:0] = later.labels.datasets[: max(len(later.labels.datasets) - len(datasets), 0)]
    for place, labels in enumerate(later.labels.datasets, -len(later.labels.datasets)):
        order = Axis("the earlier datasets", datasets[place]).order(labels, "the new data")
        if datasets[place] is None:
            datasets[place] = labels
        elif order is not None and partition is not None:
            partition = Partition.of(np.argsort(order)[partition.owners()], len(order))
        elif order is not None:
            fields = {name: _taken(field, order, place) for name, field in fields.items()}
    labels = Labels(tuple(datasets), later.labels.columns | earlier.columns)
    return later._replace(fields=fields, partition=partition, labels=labels)


def _taken(field: Field, order: np.ndarray, batch_axis: int) -> Field:
    if len(field.batch_shape) < -batch_axis or field.batch_shape[batch_axis] == 1:
        return field
    return Field(np.take(field.array, order, batch_axis - field.rank), field.rank)
