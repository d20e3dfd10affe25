"""From the columns that `estimax fit` names to the arguments of an estimator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from estimax.batch.categories import encode_flips
from estimax.cli.messages import tell
from estimax.tables.columns import Column, Columns
from estimax.tables.labels import labels
from estimax.tables.numbers import flags, is_missing, numbers
from estimax.tables.text import folded, listed, quoted

MOST_FACTOR_LEVELS = 500
_REAL_CATEGORIES = ("none", "missing", ".")


@dataclass(frozen=True)
class Roles:
    """The columns that play each part in the model, and the labels that have a meaning."""

    values: Sequence[str]
    amounts: dict[str, str]
    """The columns for `trials`, `exposure`, `weights` and `offset`, as far as given."""
    censored: str | None = None
    event: str | None = None
    covariates: Sequence[str] = ()
    factors: Sequence[str] = ()
    intercept: bool = True
    success: str | None = None
    categories: Sequence[str] = ()

    @property
    def is_regression(self) -> bool:
        return bool(self.covariates or self.factors or "offset" in self.amounts)

    @property
    def column_names(self) -> list[str]:
        flagged = filter(None, [self.censored, self.event])
        return [*self.values, *self.amounts.values(), *flagged, *self.covariates, *self.factors]

    @property
    def keywords(self) -> set[str]:
        """The data keywords that the estimator will be given."""
        censoring = ["censored"] * bool(self.censored or self.event)
        return {*self.amounts, *censoring, *["X"] * self.is_regression}


def estimator_arguments(columns: Columns, roles: Roles, family: str) -> tuple[Any, dict[str, Any]]:
    """The data, and the data keywords. A row that lacks its value or a covariate is left out."""
    keywords: dict[str, Any] = {}
    first = roles.values[0]
    if family == "categorical":
        codes, names = _categories(columns, first, roles.categories)
        if not names:
            raise columns[first].mistake(codes < 0, "is missing, as is every value")
        data, keywords["categories"] = pd.Categorical.from_codes(codes, names), names
        absent = _note_missing(columns[first], codes < 0)
    else:
        read = _successes(roles.success) if family == "bernoulli" else numbers
        values = {name: read(columns, name) for name in roles.values}
        gaps = [_note_missing(columns[name], np.isnan(x)) for name, x in values.items()]
        absent = reduce(np.logical_or, gaps)
        data = values[first] if len(values) == 1 else pd.DataFrame(values)

    if roles.is_regression:
        design = _design(columns, roles)
        absent = absent | design.isna().to_numpy().any(axis=1)
        data, keywords["X"] = np.where(absent, np.nan, data), design.fillna(0)
    for keyword, name in roles.amounts.items():
        keywords[keyword] = _complete(columns[name], numbers(columns, name), absent)
    if name := roles.censored or roles.event:
        is_set = _complete(columns[name], flags(columns, name), absent) == 1
        keywords["censored"] = is_set if roles.censored else ~is_set
    return data, keywords


@contextmanager
def _hint(text: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error}\n{text}") from None


def _note_missing(column: Column, missing: np.ndarray) -> np.ndarray:
    if missing.any():
        tell(f"Note: {column.mistake(missing, 'is a missing value, so the row is left out')}")
    return missing


def _complete(column: Column, values: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """A weight, say, may be missing only in a row that is left out anyway."""
    missing = np.isnan(values)
    if (needed := missing & ~absent).any():
        raise column.mistake(needed, "is missing, but the row has a value. Fill it in")
    return np.where(missing, 1, values) if missing.any() else values


def _categories(
    columns: Columns, name: str, listed_names: Sequence[str] = ()
) -> tuple[np.ndarray, list[str]]:
    """Each row's category, or −1 where it is missing, and the categories' names."""
    codes, found = labels(columns[name])
    text = found.cast(pa.string()).fill_null("")
    names, missing = text.to_pylist(), np.asarray(is_missing(text, columns.request))
    declared = set(map(folded, columns.request.missing))
    missing = missing & [folded(n) not in _REAL_CATEGORIES or folded(n) in declared for n in names]
    kept = list(listed_names) or [n for n, gap in zip(names, missing, strict=True) if not gap]
    places = pd.Index(list(dict.fromkeys(kept))).get_indexer(pd.Index(names))
    if (unlisted := (places < 0) & ~missing).any():
        raise columns[name].mistake(unlisted[codes], f"is not a --category: {listed(kept)}")
    return places[codes], kept


def _successes(success: str | None) -> Any:
    """The function that reads a column of Bernoulli outcomes as 1, 0 and NaN."""

    def read(columns: Columns, name: str) -> np.ndarray:
        codes, names = _categories(columns, name)
        if success is None:
            with suppress(ValueError):
                return np.append(encode_flips(np.array(names, object), None), np.nan)[codes]
            with _hint("For other labels, name the one that counts with --success."):
                return numbers(columns, name, yes_or_no=True)
        words = np.array([*map(folded, names), ""])
        is_success = words == folded(success)
        if not is_success[:-1].any() and len(set(words[:-1])) > 1:
            raise ValueError(f"--success is {quoted(success)}; the labels are {listed(names)}")
        failures = (codes >= 0) & ~is_success[codes]
        failure = codes[failures.argmax()]
        if (others := failures & (words != words[failure])[codes]).any():
            raise columns[name].mistake(
                others,
                f"is a third outcome, beside {quoted(success)} and {quoted(names[failure])}. "
                "Correct it, use --family categorical or, if it means missing, add --missing",
            )
        return np.where(codes < 0, np.nan, is_success[codes])

    return read


def _design(columns: Columns, roles: Roles) -> pd.DataFrame:
    """The intercept, the covariates, then an indicator of each level of a factor but its first."""
    design = [("intercept", np.ones(len(columns)))] if roles.intercept else []
    for name in roles.covariates:
        with _hint("For a column of labels, use --factor."):
            values = numbers(columns, name)
        _note_missing(columns[name], np.isnan(values))
        design.append((name, values))
    for index, name in enumerate(roles.factors):
        codes, levels = _categories(columns, name)
        if not 2 <= len(levels) <= MOST_FACTOR_LEVELS:
            raise ValueError(
                f"--factor {name} has {len(levels):,} levels, and needs 2 to {MOST_FACTOR_LEVELS}"
            )
        missing = _note_missing(columns[name], codes < 0)
        for code in range(int(roles.intercept or index > 0), len(levels)):
            design.append((f"{name}={levels[code]}", np.where(missing, np.nan, codes == code)))
    names, values = zip(*design, strict=True)
    return pd.DataFrame(np.column_stack(values), columns=pd.Index(names), copy=False)
