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
from estimax.study.summarize import long_table, repeated

if TYPE_CHECKING:
    import pandas as pd

    from estimax.study.route import Job

PiecesByCell = Sequence[Sequence[Piece]]


def design(jobs: Sequence[Job]) -> pd.DataFrame:
    """The design columns, with a row for each cell. A column that has any text is all text."""
    import pandas as pd

    columns = {}
    for name in dict.fromkeys(name for job in jobs for name in job.labels):
        labels = [job.labels.get(name) for job in jobs]
        is_text = any(isinstance(label, str) for label in labels)
        columns[name] = [str(x) if is_text and x is not None else x for x in labels]
    return pd.DataFrame(columns, [job.fingerprint for job in jobs])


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
        bins = np.tile(np.arange(tally.RANK_BINS), ranked.sum())
        heights = counts[ranked].ravel().astype(int)
        ranks = repeated(labels.loc[ranked], tally.RANK_BINS, bin=bins, count=heights)

    # Each row of a method counts its failed fits, so the first speaks for all.
    methods = [[method for method, _ in job.rows] for job in jobs]
    first = [i == 0 or own[i - 1] != own[i] for own in methods for i in range(len(own))]
    earliest = np.minimum.reduceat(tallies[:, tally.FIRST_FAILED], np.flatnonzero(first))
    earliest = np.repeat(earliest, len(tally.FAILURES))
    failures = repeated(
        labels.loc[first, [*design, "method"]],
        len(tally.FAILURES),
        status=[status.name for status in tally.FAILURES] * sum(first),
        count=tallies[first, tally.FAILED_FITS].ravel().astype(float if exact else int),
        first_failed=pd.arrays.IntegerArray(earliest.astype(int), earliest == tally.NEVER),
    )
    return {"summary": long_table(labels, found), "failures": failures, "ranks": ranks}


def sample(design: pd.DataFrame, jobs: Sequence[Job], pieces: PiecesByCell) -> pd.DataFrame:
    return replicates(design, jobs, [[p for p in c if p.outcomes is not None] for c in pieces])


def replicates(design: pd.DataFrame, jobs: Sequence[Job], pieces: PiecesByCell) -> pd.DataFrame:
    """A row for each kept replication, method and parameter. A cell's pieces are consecutive."""
    import pandas as pd

    cells = [np.concatenate([np.asarray(piece.outcomes) for piece in cell], -1) for cell in pieces]
    numbers = [
        np.tile(cell[0].span.start + np.arange(kept.shape[2]), kept.shape[1])
        for cell, kept in zip(pieces, cells, strict=True)
    ]
    lengths = np.repeat([kept.shape[2] for kept in cells], [kept.shape[1] for kept in cells])
    *values, status = np.concatenate([kept.reshape(len(kept), -1) for kept in cells], axis=1)
    values[1:] = np.where(status <= Status.BOUNDARY, values[1:], np.nan)
    return repeated(
        _row_labels(design, jobs),
        lengths,
        replication=np.concatenate(numbers),
        **dict(zip(tally.Outcomes._fields, values, strict=False)),
        status=pd.Index([status.name for status in Status]).take(status.astype(int)),
    )


def _row_labels(design: pd.DataFrame, jobs: Sequence[Job]) -> pd.DataFrame:
    methods, parameters = zip(*(row for job in jobs for row in job.rows), strict=True)
    rows = [len(job.rows) for job in jobs]
    return repeated(design, rows, method=list(methods), parameter=list(parameters))
