"""An axis of labelled entries, and where another argument's labels lie on it."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

AxisLabels: TypeAlias = "tuple[pd.Index | None, ...]"
"""The labels of an array's last axes, with None for an axis that has none."""

_LABELS_SHOWN = 4


def labels_of(value: Any) -> AxisLabels:
    """A Series has an index, and a frame has columns too. Polars and Arrow have only columns."""
    if isinstance(value, np.ndarray):
        return ()
    if hasattr(value, "iloc"):
        return tuple(value.axes)
    names = getattr(value, "column_names", getattr(value, "columns", None))
    return () if names is None else (None, as_index(names))


def as_index(labels: "Sequence[Any] | pd.Index") -> "pd.Index":
    """The list 0, 1, 2, ... becomes pandas' default index."""
    import pandas as pd

    if isinstance(labels, pd.Index):
        return labels
    is_default = list(labels) == list(range(len(labels)))
    return pd.RangeIndex(len(labels)) if is_default else pd.Index(labels)


def is_default(labels: "pd.Index") -> bool:
    """Whether these are the 0, 1, 2, ... that pandas gives in the absence of labels."""
    import pandas as pd

    return isinstance(labels, pd.RangeIndex) and (labels.start, labels.step) == (0, 1)


def places_among(known: "pd.Index", sought: "pd.Index") -> np.ndarray:
    """The place of each sought label among unique ones, or −1. Levels are matched by name."""
    if known.nlevels != sought.nlevels:
        return np.full(len(sought), -1)
    return known.get_indexer(_with_levels_of(sought, known))


def _with_levels_of(labels: Any, other: "pd.Index") -> "pd.Index":
    names = set(other.names)
    is_permuted = len(names) > 1 and len(names) == labels.nlevels and names == set(labels.names)
    return labels.reorder_levels(other.names) if is_permuted else labels


def _are_identical(first: "pd.Index", second: "pd.Index") -> bool:
    return first.equals(_with_levels_of(second, first))


def _listed(labels: "pd.Index") -> str:
    shown = [*map(repr, labels[:_LABELS_SHOWN].tolist()), *["..."] * (len(labels) > _LABELS_SHOWN)]
    return f"[{', '.join(shown)}]"


@dataclasses.dataclass
class Axis:
    """The order that arguments must be put in, along one axis."""

    name: str
    """What its entries are, for messages."""
    labels: "Sequence[Any] | pd.Index | None" = None
    length: int | None = None
    allows_extras: bool = False
    """Whether an argument may have labels besides these."""
    is_index: bool = False
    """Whether these are a table's rows, where even pandas' default index is taken as labels."""
    seen: "dict[str, pd.Index]" = dataclasses.field(default_factory=dict)
    """The labels of the arguments that were taken by position, which must agree with each other."""

    @property
    def known_labels(self) -> "pd.Index | None":
        """Its own, or else those that its arguments have brought."""
        if self.labels is None:
            return next(iter(self.seen.values()), None)
        return as_index(self.labels)

    def order(self, given: "pd.Index | None", argument: str) -> np.ndarray | None:
        """The positions that put the `given` labels in order. None if nothing has to move."""
        if given is None:
            return None
        if self.labels is None or self._is_positional(given, as_index(self.labels)):
            self._check_agreement(given, argument)
            return None
        wanted = as_index(self.labels)
        if _are_identical(given, wanted):
            return None
        if cause := self._mismatch(given, wanted):
            raise ValueError(
                f"The labels of {argument} do not match {self.name}: {cause}. Give both the same "
                "labels, or use .to_numpy() to go by position."
            )
        return places_among(given, wanted)

    def matches(self, given: "pd.Index | None") -> bool:
        """Whether both have labels, and each of its own has one place among those `given`."""
        if given is None or self.labels is None:
            return False
        wanted = as_index(self.labels)
        return _are_identical(given, wanted) or not self._mismatch(given, wanted)

    def _is_positional(self, given: "pd.Index", wanted: "pd.Index") -> bool:
        """Whether one side has names or dates, and the other has nothing but positions."""
        has_no_common_kind = any(
            is_default(one) and other.inferred_type not in ("integer", "floating")
            for one, other in [(given, wanted), (wanted, given)]
        )
        return has_no_common_kind and not self.is_index and not self.matches(given)

    def _mismatch(self, given: "pd.Index", wanted: "pd.Index") -> str | None:
        for labels in (given, wanted):
            if not labels.is_unique:
                return f"they are not identical, and {_listed(labels[labels.duplicated()])} repeat"
        if (is_absent := places_among(given, wanted) < 0).any():
            return f"it has {_listed(given)}, and lacks {_listed(wanted[is_absent])}"
        if len(given) > len(wanted) and (is_default(given) or not self.allows_extras):
            return f"it also has {_listed(given[places_among(wanted, given) < 0])}"
        return None

    def _check_agreement(self, given: "pd.Index", argument: str) -> None:
        for other, labels in self.seen.items():
            agrees = _are_identical(given, labels) or self._is_positional(given, labels)
            if other != argument and not agrees:
                raise ValueError(
                    f"{other} is labelled {_listed(labels)} and {argument} {_listed(given)}, but "
                    f"{self.name} have no labels to match them with. Label those too, or put "
                    "both in that order and use .to_numpy()."
                )
        self.seen[argument] = given
