"""What a study found."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from estimax.study.replaying import Replay
    from estimax.study.specification import Study


@dataclass(frozen=True, repr=False)
class StudyResults:
    """The tables of a simulation study.

    Every table starts with the *design columns*: one per entry of `[data]` other than `family`,
    then one per method setting that is a grid axis, such as `level` or `prior.a`. A design column
    holds numbers, or text where the value is a vector, a matrix or a distribution, such as
    `"[0.2, 0.8]"` or `"beta(a=5, b=5)"`. A setting's column is NaN for methods that lack it.
    Component i of a vector parameter is named like `p[0]`, counting from 0.

    Attributes:
        config: The study as a JSON-like dict, in the layout of a study file: `seed`,
            `replications` (a number or `"exact"`), `level`, `data`, `methods` and other options.
        axes: The names of the design columns, in order. Some may hold a single value.
        summary: Design columns, `method, parameter, measure, value, mcse`. A measure that is
            undefined, such as `coverage` with no valid fit, is NaN. `valid` and `failed` are
            counts, or probabilities in an exact study, where every `mcse` is 0.
        failures: Design columns, `method, status, count`, with a row for each of `NO_ESTIMATE`,
            `INVALID_DATA` and `NOT_CONVERGED`, even when its count is zero. A replication counts
            if any of the method's parameters failed, and `first_failed` is the first such one.
        ranks: Design columns, `method, parameter, bin, count`: the histogram of the truth's
            quantile in the posterior, in equal bins numbered from 0. It is flat for a calibrated
            posterior, and `summary` then has the measure `calibration_p_value`. None unless the
            truth is drawn from a prior and a method gives a posterior.
        sample: Design columns, `method, parameter, replication, truth, estimate, stderr, lower,
            upper, status` (its name, such as `"OK"`) for the first replications of each cell, up
            to 1,000. None for an exact study or one with many cells.
        provenance: `format_version`, `versions` (package name to version) and `device`.
        folder: Where the study is stored, or None if it was run in memory.
        study: The study itself, or None if the results were loaded from a folder.
        cells: The fingerprints of the study's cells.
    """

    config: dict[str, Any]
    axes: tuple[str, ...]
    summary: pd.DataFrame
    failures: pd.DataFrame
    ranks: pd.DataFrame | None
    sample: pd.DataFrame | None
    provenance: dict[str, Any]
    folder: Path | None
    study: Study | None = None
    cells: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        cells = len(self.summary[list(self.axes)].drop_duplicates())
        return f"StudyResults({cells:,} cells, methods {', '.join(self.config['methods'])})"

    def replay(self, replication: int, /, **cell: Any) -> Replay:
        """The data and fits of one replication of the cell with these design values.

        It is refused if another version or changed code might give another replication.
        """
        from estimax.study.replaying import replay_stored

        return replay_stored(self, replication, cell)
