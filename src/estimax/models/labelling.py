"""What the datasets of a batch and the elements of their vectors are called."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from estimax.distributions.base import Distribution
from estimax.labels.alignment import aligned, reordered
from estimax.labels.axes import Axis, AxisLabels, as_index, labels_of
from estimax.labels.distributions import MemberLabels
from estimax.labels.tables import Reader
from estimax.models.base import Model
from estimax.numerics.linalg import upper_root

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Labels:
    datasets: AxisLabels = ()
    """For each of the data's batch axes: the groups, or a frame's index or columns."""
    columns: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    """By vector field: the categories of "values", and the names of the columns of "X"."""
    rows: "pd.Index | None" = None
    """Of the observations."""

    @property
    def elements(self) -> list[Any] | None:
        """What a result calls its `categories`."""
        labels = self.columns.get("X") or next(iter(self.columns.values()), None)
        return labels and list(labels)

    def of_parameter(self, model: Model, name: str) -> list[Any] | None:
        """The labels of a vector parameter: best those of the field that gives it its length."""

        def is_source(field: str) -> bool:
            resized = model.sized({field: len(self.columns[field]) - 1 or 2})
            return resized.shapes[name] != model.shapes[name]

        fields = [k for k, labels in self.columns.items() if (len(labels),) == model.shapes[name]]
        return self.columns[max(fields, key=is_source)] if fields else None

    def of_members(self, model: Model) -> MemberLabels:
        """Of a distribution of one observation from each dataset."""
        batch = (*self.datasets, self.rows) if model.has_covariates else self.datasets
        return MemberLabels(batch, self.columns.get("values"))

    def of_marginal(self, model: Model, name: str) -> MemberLabels:
        """Of a distribution for each dataset's parameter, or for each of its elements."""
        labels = self.of_parameter(model, name)
        elements = (as_index(labels) if labels else None,) * len(model.shapes[name])
        return MemberLabels(self.datasets + elements)

    def dataset_axes(self) -> list[Axis]:
        return [Axis("the datasets", x, allows_extras=True) for x in self.datasets or [None]]

    def parameter_axes(self, model: Model) -> "ParameterAxes":
        elements = {
            name: [Axis(f"the elements of {name}", self.of_parameter(model, name), shape[0])]
            for name, shape in model.shapes.items()
            if shape
        }
        return ParameterAxes(self.dataset_axes(), elements)

    def completed(self, axes: "ParameterAxes", shape: tuple[int, ...]) -> "Labels":
        """Datasets that had no labels take those of the values that were given for them."""
        if not self.datasets:
            return self
        lengths = shape[-len(self.datasets) :]
        found = zip((axis.known_labels for axis in axes.datasets), lengths, strict=True)
        datasets = tuple(
            new if own is None and new is not None and len(new) == length else own
            for own, (new, length) in zip(self.datasets, found, strict=True)
        )
        return dataclasses.replace(self, datasets=datasets)

    def column_axes(self, field: str, rank: int) -> list[Axis]:
        name = "the categories" if field == "values" else f"the columns of the first {field}"
        return [Axis(name, self.columns.get(field))] * rank


class ParameterAxes(NamedTuple):
    """Puts values that are given by dataset, or by element of a parameter, in the batch's order."""

    datasets: list[Axis]
    elements: dict[str, list[Axis]]
    """The one axis of each vector parameter."""

    def values(self, value: Any, read: Reader, parameter: str | None, argument: str) -> np.ndarray:
        """Values of this parameter, or with None one number for each dataset, as an array."""
        axes = self.datasets + self.elements.get(parameter or "", [])
        return aligned(read(value, argument), labels_of(value), axes, argument)

    def prior(self, given: Any, free: list[str]) -> Any:
        """A user's `prior=`, with its distributions in order."""
        if isinstance(given, Mapping):
            return {name: self._distribution(x, name) for name, x in given.items()}
        return self._distribution(given, "coef" if "coef" in free else next(iter(free), ""))

    def _distribution(self, prior: Any, parameter: str) -> Any:
        if not isinstance(prior, Distribution) or prior.member_labels.is_empty:
            return prior
        fields, elements = {}, self.elements.get(parameter, [])
        for name, support in prior.field_supports().items():
            array, argument = getattr(prior, name), f"the prior's {name} for {parameter}"
            labels = prior.member_labels.of_field(array, support.rank)
            if support.rank == 2:
                axes = self.datasets + elements * 2
                fields[name] = upper_root(reordered(array @ array.mT, labels, axes, argument))
                continue
            # A scalar prior may differ by element, except in the part that describes the variance.
            is_of_variance = prior.support.rank and name in ("shape", "scale")
            own = [] if is_of_variance else elements
            fields[name] = aligned(array, labels, self.datasets + own, argument)
        return prior.of(**fields)
