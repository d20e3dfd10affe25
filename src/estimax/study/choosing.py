"""The cheapest route that a cell allows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from estimax.distributions.family import Family
from estimax.study.route import Route
from estimax.study.shortcuts import SHORTCUTS, numbers_per_dataset
from estimax.study.simulated import Simulated
from estimax.study.source import Layout
from estimax.study.tabulated import Enumerated, Tabulated, outcome_count
from estimax.study.values import Law, StudyError

MAX_DATASET_NUMBERS = 50_000_000
MAX_OUTCOMES = 2_000_000
_TABLE_SIZES = (128, 2048, 65536)
_MOST_TRIALS_DEALT = 1000  # sharing a total among observations takes a step for each trial
_PLAIN_KEYS = {"family", "n", "trials", "exposure", "prior"}

Table = Mapping[str, Any]


class Plan(NamedTuple):
    route: type[Route]
    layout: Layout
    has_code: bool

    @property
    def may_pad(self) -> bool:
        """A user's code is always shown datasets of their true size."""
        return self.layout.size > 0 and not self.has_code


def plan_for(
    data: Table, methods: Mapping[str, Table], hungry: list[str], exact: bool, has_code: bool
) -> Plan:
    """`hungry` names the methods that need the observations themselves."""
    if exact:
        _check_enumerable(data, methods, hungry)
        return Plan(
            Enumerated, Layout(_checked_size(data) if hungry else 0, False, True, 0), has_code
        )
    summary_first, table_size = _way_of_drawing(data)
    if hungry or not summary_first:
        return Plan(Simulated, layout_with_observations(data), has_code)
    return Plan(Tabulated if table_size else Simulated, Layout(0, False, True, 0), has_code)


def layout_with_observations(data: Table) -> Layout:
    return Layout(_checked_size(data), False, *_way_of_drawing(data))


def _way_of_drawing(data: Table) -> tuple[bool, int]:
    """Whether the summary comes first, and the size of its CDF table. The methods have no say."""
    if not _is_plain(data) or (data["n"] > 1 and data.get("trials", 1) > _MOST_TRIALS_DEALT):
        return False, 0
    if SHORTCUTS[data["family"]].law and _is_fixed(data):
        outcomes = outcome_count(data)
        if outcomes <= _TABLE_SIZES[-1]:
            return True, next(size for size in _TABLE_SIZES if size >= outcomes)
    return data["family"].draw_summary is not Family.draw_summary, 0


def _is_plain(data: Table) -> bool:
    family: Any = data.get("family")
    if family not in SHORTCUTS or not data.keys() <= _PLAIN_KEYS | family.field_supports().keys():
        return False
    return all(isinstance(data.get(name, 1), int | float) for name in ("trials", "exposure"))


def _is_fixed(data: Table) -> bool:
    return "prior" not in data and not any(isinstance(value, Law) for value in data.values())


def _checked_size(data: Table) -> int:
    if numbers_per_dataset(data, data["n"]) > MAX_DATASET_NUMBERS:
        raise StudyError("data.n", f"a dataset may hold up to {MAX_DATASET_NUMBERS:,} numbers")
    return data["n"]


def _check_enumerable(data: Table, methods: Mapping[str, Table], hungry: list[str]) -> None:
    remedy = "Give a number of replications instead."
    if not (_is_plain(data) and _is_fixed(data) and SHORTCUTS[data["family"]].summary_of):
        names = ", ".join(family.family_name() for family, s in SHORTCUTS.items() if s.summary_of)
        raise StudyError(
            "replications",
            f'"exact" needs uncontaminated data with a fixed truth from one of {names}. {remedy}',
        )
    if outcome_count(data) > MAX_OUTCOMES:
        raise StudyError("data.n", f"gives over {MAX_OUTCOMES:,} outcomes to list. {remedy}")
    count_is_all = data["n"] == 1 or data["family"].family_name() in ("bernoulli", "categorical")
    for name in hungry:
        if not count_is_all or methods[name].get("interval") == "bootstrap":
            raise StudyError(f"methods.{name}", f"depends on more than the total count. {remedy}")
