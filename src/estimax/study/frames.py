"""The tables of a study, from its finished pieces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from estimax.numerics.status import Status
from estimax.study import tally
from estimax.study.calibration import uniformity_p_value
from estimax.study.ledger import Piece
from estimax.study.measures import measures
from estimax.study.summarize import long_table

if TYPE_CHECKING:
    import pandas as pd

    from estimax.study.route import Job

PiecesByCell = Sequence[Sequence[Piece]]


def design(jobs: Sequence[Job]) -> pd.DataFrame:
    """The design columns, with a row for each cell. A column that has any text is all text."""
    import pandas as pd

    table = pd.DataFrame([job.labels for job in jobs], [job.fingerprint for job in jobs])
    mixed = [name for name in table if table[name].dtype == object]
    return table.assign(**{name: table[name].map(str, na_action="ignore") for name in mixed})


def measured(
    design: pd.DataFrame, jobs: Sequence[Job], pieces: PiecesByCell, *, exact: bool
) -> dict[str, Any]:
    """The `summary`, `failures` and `ranks` of `StudyResults`."""
    import pandas as pd

    labels = _row_labels(design, jobs)
    tallies = np.concatenate([tally.merge(np.array([p.tally for p in cell])) for cell in pieces])
    found, ranks = measures(tallies, exact=exact), None
    counts = tallies[:, tally.RANKS]
    if (ranked := counts.any(axis=1)).any():
        found["calibration_p_value"] = (uniformity_p_value(counts), np.full(len(counts), np.nan))
        ranks = _repeat(labels[ranked], tally.RANK_BINS)
        ranks["bin"] = np.arange(len(ranks)) % tally.RANK_BINS
        ranks["count"] = counts[ranked].ravel().astype(int)

    # A fit fails as a whole, so a method's first parameter speaks for it.
    first = [
        i == 0 or job.rows[i - 1][0] != row[0] for job in jobs for i, row in enumerate(job.rows)
    ]
    failures = _repeat(labels[first].drop(columns="parameter"), len(tally.FAILURES))
    failures["status"] = [status.name for status in tally.FAILURES] * sum(first)
    failures["count"] = tallies[first, tally.FAILED].ravel().astype(float if exact else int)
    earliest = tallies[first, tally.FIRST_FAILED]
    earliest = np.repeat(np.where(earliest == tally.NEVER, np.nan, earliest), len(tally.FAILURES))
    failures["first_failed"] = pd.array(earliest, "Int64")
    return {"summary": long_table(labels, found), "failures": failures, "ranks": ranks}


def sample(design: pd.DataFrame, jobs: Sequence[Job], pieces: PiecesByCell) -> pd.DataFrame:
    return replicates(design, jobs, [[p for p in c if p.outcomes is not None] for c in pieces])


def replicates(design: pd.DataFrame, jobs: Sequence[Job], pieces: PiecesByCell) -> pd.DataFrame:
    """A row for each kept replication, method and parameter. A cell's pieces are consecutive."""
    import pandas as pd

    cells = [np.concatenate([piece.outcomes for piece in cell], axis=-1) for cell in pieces]
    numbers = [
        np.tile(cell[0].span.start + np.arange(kept.shape[2]), kept.shape[1])
        for cell, kept in zip(pieces, cells, strict=True)
    ]
    lengths = np.repeat([kept.shape[2] for kept in cells], [kept.shape[1] for kept in cells])
    *values, status = np.concatenate([kept.reshape(len(kept), -1) for kept in cells], axis=1)
    values[1:] = np.where(status <= Status.BOUNDARY, values[1:], np.nan)
    return _repeat(_row_labels(design, jobs), lengths).assign(
        replication=np.concatenate(numbers),
        **dict(zip(tally.Outcomes._fields, values, strict=False)),
        status=pd.Index([status.name for status in Status]).take(status.astype(int)),
    )


def _row_labels(design: pd.DataFrame, jobs: Sequence[Job]) -> pd.DataFrame:
    methods, parameters = zip(*(row for job in jobs for row in job.rows), strict=True)
    table = _repeat(design, [len(job.rows) for job in jobs])
    return table.assign(method=list(methods), parameter=list(parameters))


def _repeat(table: pd.DataFrame, times: Any) -> pd.DataFrame:
    return table.take(np.repeat(np.arange(len(table)), times)).reset_index(drop=True)
