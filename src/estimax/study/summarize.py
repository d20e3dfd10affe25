"""Performance measures for a table of replications from any tool."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from estimax.labels.alignment import reordered
from estimax.labels.axes import Axis, labels_of
from estimax.numerics.status import Status
from estimax.study.measures import Measure, measures, share
from estimax.study.tally import ERROR, VALID, Outcomes, tally

if TYPE_CHECKING:
    import pandas as pd


def summarize(
    frame: Any,
    truth: float | str,
    *,
    estimate: str | None = None,
    stderr: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    by: str | Sequence[str] | None = None,
    reference: Any = None,
    replication: str | None = None,
    level: float = 0.95,
    null: float = 0.0,
) -> pd.DataFrame:
    """A study's measures for a table with one row per fit: `by` columns, `measure, value, mcse`.

    A row counts as failed if it lacks a number that other rows of its group have.

    Args:
        frame: A pandas or Polars frame, or a dict of columns.
        truth: The true value, or the column that holds it.
        estimate, stderr, lower, upper: Column names. Each defaults to the column of its own name,
            if there is one. Without limits, the interval is estimate ± z × stderr.
        by: The columns that tell methods and designs apart.
        reference: The method that `relative_precision_pct` compares with, as a value of one of the
            `by` columns or as `{column: value}`.
        replication: The column that pairs a fit with the reference's fit of the same dataset.
            By default the rows of each group are paired in order.
        level: The level of intervals made from standard errors.
        null: The value that an interval must exclude to count towards `power`.
    """
    import pandas as pd

    frame = pd.DataFrame(frame.to_pandas() if hasattr(frame, "to_pandas") else frame)
    keys = [] if by is None else [by] if isinstance(by, str) else list(by)
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}")
    if frame.empty:
        raise ValueError("frame has no rows")
    if clash := {"measure", "value", "mcse"} & set(keys):
        raise ValueError(f"by: the result has its own column {clash.pop()!r}. Rename yours.")
    columns = _read(frame, truth, estimate=estimate, stderr=stderr, lower=lower, upper=upper)
    codes = np.zeros(len(frame), int)
    if keys:
        grouping = [_column(frame, key, "by") for key in keys]
        codes = frame.groupby(grouping, sort=False, dropna=False).ngroup().to_numpy()
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    labels = frame[keys].iloc[[rows[0] for rows in members]].reset_index(drop=True)
    z = -NormalDist().inv_cdf((1 - level) / 2)
    groups = [_outcomes(z, *columns[:, rows]) for rows in members]

    tallies = np.stack([tally(group, True, null) for group in groups])
    found = measures(tallies)
    recentred = [
        _covered_at(g, bias) for g, bias in zip(groups, tallies[:, ERROR][:, 1], strict=True)
    ]
    undefined = np.isnan(found["bias"][0] + found["coverage"][0])
    found["bias_eliminated_coverage"] = share(
        np.where(undefined, np.nan, recentred), tallies[:, VALID]
    )
    if reference is not None:
        ids = None if replication is None else _column(frame, replication, "replication")
        errors = [
            pd.Series(
                np.where(group.status == 0, group.estimate - group.truth, np.nan),
                None if ids is None else ids.iloc[rows],
            )
            for group, rows in zip(groups, members, strict=True)
        ]
        partners = [errors[i] for i in _reference_groups(labels, reference)]
        ratios = [_precision(a, b, ids is None) for a, b in zip(partners, errors, strict=True)]
        found["relative_precision_pct"] = (np.array(ratios)[:, 0], np.array(ratios)[:, 1])
    return long_table(labels, found)


def long_table(labels: pd.DataFrame, found: Mapping[str, Measure]) -> pd.DataFrame:
    """Each row of `labels` once for each measure, with `measure, value, mcse`."""
    import pandas as pd

    names = pd.Index(list(found)).take(np.tile(np.arange(len(found)), len(labels)))
    value, mcse = np.moveaxis(np.array(list(found.values())), 0, -1).reshape(2, -1)
    return repeated(labels, len(found), measure=names, value=value, mcse=mcse)


def repeated(table: pd.DataFrame, times: Any, /, **columns: Any) -> pd.DataFrame:
    """Each row of the table `times` over, followed by more columns."""
    import pandas as pd

    rows = np.repeat(np.arange(len(table)), times)
    own = {name: column.array.take(rows) for name, column in table.items()}
    return pd.DataFrame(own | columns, copy=False)


def _column(frame: pd.DataFrame, name: Hashable, argument: str) -> Any:
    if list(frame.columns).count(name) != 1:
        choices = ", ".join(map(str, frame.columns))
        raise ValueError(f"{argument}: {name!r} must name exactly one of the columns {choices}")
    return frame[name]


def _numbers(frame: pd.DataFrame, name: str, argument: str) -> np.ndarray:
    column = _column(frame, name, argument)
    try:
        return column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument}: column {name!r} must hold numbers: {error}") from None


def _read(frame: pd.DataFrame, truth: float | str, **names: str | None) -> np.ndarray:
    """Truth, estimate, stderr, lower and upper as rows of one array, NaN where not given."""
    named = {role: name or role for role, name in names.items() if name or role in frame.columns}
    if ("lower" in named) != ("upper" in named):
        raise ValueError("give both lower and upper. Fill one with inf for one-sided intervals.")
    if "estimate" not in named and "lower" not in named:
        _column(frame, "estimate", "estimate")
    columns = np.full((5, len(frame)), np.nan)
    if isinstance(truth, str):
        columns[0] = _numbers(frame, truth, "truth")
    else:
        rows = Axis("the frame's rows", frame.index, is_index=True)
        columns[0] = reordered(np.asarray(truth, float), labels_of(truth), [rows], "truth")
    for row, role in enumerate(names, start=1):
        if role in named:
            columns[row] = _numbers(frame, named[role], role)
    for wrong, problem in [
        (~np.isfinite(columns[0]), "truth is not a finite number"),
        (columns[2] < 0, "stderr is negative"),
        (columns[3] > columns[4], "lower is above upper"),
    ]:
        if wrong.any():
            raise ValueError(f"{problem} in row {frame.index[wrong.argmax()]}")
    return columns


def _outcomes(
    z: float,
    truth: np.ndarray,
    estimate: np.ndarray,
    stderr: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> Outcomes:
    missing = np.isnan(np.stack([estimate, stderr, lower, upper]))
    given = np.logical_not(missing).any(axis=1, keepdims=True).ravel()
    failed = missing[given].any(axis=0) | missing.all(axis=0)
    if not given[2:].any():
        with np.errstate(invalid="ignore"):
            lower, upper = estimate - z * stderr, estimate + z * stderr
    status = np.where(failed, Status.NO_ESTIMATE, Status.OK)
    return Outcomes(truth, estimate, stderr, lower, upper, status)


def _covered_at(group: Outcomes, bias: float) -> int:
    target = group.truth + bias
    return np.sum((group.status == 0) & (group.lower <= target) & (target <= group.upper))


def _reference_groups(labels: pd.DataFrame, reference: Any) -> list[int]:
    """For each group, the one that differs from it only by being the reference method."""
    if not isinstance(reference, Mapping):
        holders = [key for key in labels if (labels[key] == reference).any()]
        if len(holders) != 1:
            raise ValueError(
                f"reference: {reference!r} must be a value of exactly one of the by columns "
                f"{list(labels)}. To name the column, write reference={{column: value}}."
            )
        reference = {holders[0]: reference}
    for key in reference:
        _column(labels, key, "reference")

    def identities(table: pd.DataFrame) -> list[tuple[Any, ...]]:
        return list(table.astype(object).where(table.notna(), None).itertuples(False, None))

    position = {identity: i for i, identity in enumerate(identities(labels))}
    wanted = identities(labels.assign(**reference))
    if absent := [identity for identity in wanted if identity not in position]:
        raise ValueError(f"reference: there are no rows with {list(labels)} = {list(absent[0])}")
    return [position[identity] for identity in wanted]


def _precision(base: pd.Series, other: pd.Series, in_order: bool) -> tuple[float, float]:
    """The percentage gain in precision of `other` over `base`, with its Monte Carlo error."""
    if base is other:
        return 0.0, 0.0
    unique = base.index.is_unique and other.index.is_unique
    if not unique or (in_order and len(base) != len(other)):
        raise ValueError(
            "replication: the rows cannot be paired with the reference's. "
            "Name a column that has each dataset's number once in each group."
        )
    a, b = (errors.to_numpy() for errors in base.dropna().align(other.dropna(), join="inner"))
    if len(a) < 2:
        return np.nan, np.nan
    with np.errstate(all="ignore"):
        ratio = np.var(base.dropna().to_numpy(), ddof=1) / np.var(other.dropna().to_numpy(), ddof=1)
        unexplained = 1 - np.corrcoef(a, b)[0, 1] ** 2
        return float(100 * (ratio - 1)), 200 * ratio * np.sqrt(unexplained / (len(a) - 1))
