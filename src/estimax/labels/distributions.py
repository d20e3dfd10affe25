"""The labels of a distribution whose parameters are Series or frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from estimax.labels.alignment import aligned
from estimax.labels.axes import Axis, AxisLabels, as_index, labels_of
from estimax.numerics.precision import as_float

if TYPE_CHECKING:
    import pandas as pd


class MemberLabels(NamedTuple):
    """What a batch of distributions, and the elements of its vectors, stand for."""

    batch: AxisLabels = ()
    elements: "Sequence[Any] | pd.Index | None" = None

    def with_those_of(self, fields: dict[str, Any], ranks: dict[str, int]) -> "MemberLabels":
        """The first field with labels on an axis gives that axis its order."""
        batch, elements = self
        for name, value in fields.items():
            labels = labels_of(value)
            if labels and ranks[name]:
                elements = labels[-1] if elements is None else elements
                labels = labels[: -ranks[name]]
            elif len(labels) == 2 and value.shape[1] == 1:
                labels = labels[:1]
            batch = labels[: max(len(labels) - len(batch), 0)] + batch
        return MemberLabels(batch, elements)

    @property
    def is_empty(self) -> bool:
        return self.elements is None and all(labels is None for labels in self.batch)

    def aligned(self, value: Any, argument: str, rank: int) -> Any:
        """A parameter, or a point to evaluate at, as floats in the distribution's order."""
        if self.is_empty or not (labels := labels_of(value)):
            return as_float(value)
        # A batch of one broadcasts against anything.
        batch = [None if x is None or len(x) == 1 else x for x in self.batch]
        axes = [Axis("those of the distribution", x) for x in batch]
        axes += [Axis("the distribution's elements", self.elements) for _ in range(rank)]
        return aligned(as_float(value), labels, axes, argument, rank)

    def of_field(self, array: np.ndarray, rank: int) -> AxisLabels:
        """The labels of a field's axes, bar any that it broadcasts along."""
        labels = self.batch + (None if self.elements is None else as_index(self.elements),) * rank
        pairs = zip(labels[::-1], array.shape[::-1], strict=False)
        return tuple(x if x is not None and len(x) == n else None for x, n in pairs)[::-1]
