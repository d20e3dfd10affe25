"""What a method's outputs are measured against."""

import inspect
import math
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from estimax.names import letters
from estimax.study.modelling import is_own_model
from estimax.study.values import StudyError

_LIKENESS_OF_A_SLIP = 0.8


def targets(
    name: str, method: Mapping[str, Any], values: Mapping[str, Any], parameters: Collection[str]
) -> dict[str, tuple[Any, Any]]:
    """The truth, which is NaN if there is none, and the null value of each parameter to report.

    A parameter's truth is the data's entry of its name, unless the method fits another family.
    A built-in estimator with a stated `truth` reports only the parameters that have one.
    """

    def resolve(target: Any) -> Any:
        if callable(target):
            names = inspect.signature(target).parameters
            return target(**{key: value for key, value in values.items() if key in names})
        return values[target] if isinstance(target, str) else target

    is_by_user = "generator" in values or not isinstance(method.get("family"), type)
    inherits = is_by_user or is_own_model(method, values)
    stated = {p: p for p in parameters if inherits and p in values} | method["truth"]
    if unknown := [p for p in (*stated, *method["null"]) if p not in parameters]:
        raise StudyError(f"methods.{name}", f"estimates {list(parameters)}, not {unknown[0]!r}")
    if callable(method["estimator"]):
        _refuse_misspelt(name, [p for p in parameters if p not in stated], stated, values)
    elif method["truth"]:
        parameters = [p for p in parameters if p in stated]
    if not stated:
        raise StudyError(f"methods.{name}.truth", f"must state one of {list(parameters)}")
    null = method["null"]
    return {p: (resolve(stated.get(p, math.nan)), resolve(null.get(p, 0.0))) for p in parameters}


def _refuse_misspelt(
    name: str, outputs: list[str], stated: Mapping[str, Any], values: Mapping[str, Any]
) -> None:
    """An output with no truth must not look like an entry of the data that nothing estimates."""
    estimated = {target for target in stated.values() if isinstance(target, str)}
    entries = {letters(entry): entry for entry in values if entry not in estimated}
    for output in outputs:
        for close in get_close_matches(letters(output), entries, 1, _LIKENESS_OF_A_SLIP):
            raise StudyError(
                f"methods.{name}",
                f"returns {output!r}, which has no truth. Did you mean {entries[close]!r}? "
                "If not, state its truth or rename it.",
            )
