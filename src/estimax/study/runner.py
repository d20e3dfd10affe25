"""Run the missing units, then merge in a fixed order. Resuming and sharding are no different."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from estimax.study import frames
from estimax.study.executors import Executor
from estimax.study.jobs import prepare
from estimax.study.ledger import Ledger, Piece, Span
from estimax.study.provenance import current_versions
from estimax.study.record import FORMAT_VERSION
from estimax.study.results import StudyResults
from estimax.study.specification import Study
from estimax.study.store import Folder
from estimax.study.units import SAMPLE_SIZE, Keep, cut, unfinished

Progress = Callable[[int, int], None]  # replications done, and needed as far as is known

_MOST_SAMPLED_ROWS = 200  # of cell, method and parameter


class Status(NamedTuple):
    """How far a study has come. With `target_mcse`, more may turn out to be needed."""

    cells: int
    finished_cells: int
    replications: int
    finished_replications: int
    is_exact: bool


class Run:
    """One pass of one process over a study. Creating it checks the study and claims the folder."""

    def __init__(self, study: Study, out: str | Path | None, executor: Executor) -> None:
        if study.keep_replicates and out is None:
            raise ValueError(
                "keep_replicates writes Parquet files, so it needs a folder: pass out="
            )
        self.study, self.executor = study, executor
        self.jobs = {job.fingerprint: job for job in prepare(study)}
        self.design = frames.design(list(self.jobs.values()))
        rows = sum(len(job.rows) for job in self.jobs.values())
        self.keep = Keep(study.keep_replicates, rows <= _MOST_SAMPLED_ROWS and not study.is_exact)
        self.provenance = {
            "format_version": FORMAT_VERSION,
            "versions": dict(current_versions()),
            "device": executor.description,
        }
        self.config = study.to_dict()
        self.record = self.provenance | {"config": self.config, "cells": list(self.jobs)}
        if any(job.route.code for job in self.jobs.values()):
            self.record["cells_without_code"] = [job.without_code for job in self.jobs.values()]
        self.folder = None if out is None else Folder(Path(out).expanduser())
        self.ledger = Ledger()
        if self.folder:
            self.folder.claim(self.record)
            self.ledger = _stored(self.folder, self.config)

    def compute(self, progress: Progress | None = None, shard: tuple[int, int] = (0, 1)) -> None:
        """Run what is missing of share `shard[0]` out of `shard[1]`."""
        share, cells = slice(shard[0], None, shard[1]), list(self.jobs)
        if self.study.target_mcse is not None:
            # A cell's next units depend on its earlier ones, so whole cells are shared out.
            cells, share = cells[share], slice(None)
        reached, done = dict.fromkeys(cells, 0), 0
        while (goals := _goals(self.ledger, cells, self.config)) != reached:
            wanted = [Span(c, reached[c], goal) for c, goal in goals.items() if goal > reached[c]]
            planned = cut(self.jobs, wanted, self.keep)[share]
            units = unfinished(planned, self.jobs, goals, self.ledger, self.keep)
            total = done + sum(span.stop - span.start for unit in planned for span in unit)
            done = total - sum(task.span.stop - task.span.start for unit in units for task in unit)
            if progress:
                progress(done, total)
            with closing(self.executor.run(units)) as finished:
                for pieces in finished:
                    self._record(pieces)
                    done += sum(piece.span.stop - piece.span.start for piece in pieces)
                    if progress:
                        progress(done, total)
            reached = goals

    def finish(self) -> StudyResults:
        """Merge every cell's pieces into the results, and store them."""
        goals = _goals(self.ledger, self.jobs, self.config)
        pieces = [self.ledger.cover(cell, goal)[0] for cell, goal in goals.items()]
        jobs = list(self.jobs.values())
        results = StudyResults(
            config=self.config,
            axes=tuple(self.design.columns),
            provenance=self.provenance,
            folder=self.folder and self.folder.path,
            sample=frames.sample(self.design, jobs, pieces) if self.keep.sample else None,
            study=self.study,
            cells=frozenset(self.jobs),
            **frames.measured(self.design, jobs, pieces, exact=self.study.is_exact),
        )
        if self.folder:
            used = [piece.span for cell in pieces for piece in cell]
            for span in used if self.keep.everything else ():
                self.folder.relabel_replicates(span, self.design.loc[[span.cell]])
            self.folder.finish(self.record, results, used)
        return results

    def _record(self, pieces: list[Piece]) -> None:
        if self.folder and self.keep.everything:
            for piece in pieces:
                job = self.jobs[piece.span.cell]
                table = frames.replicates(self.design.loc[[job.fingerprint]], [job], [[piece]])
                self.folder.write_replicates(piece.span, table)
            pieces = [self._with_sample_only(piece) for piece in pieces]
        if self.folder:
            self.folder.write_unit(pieces)
        self.ledger.add(pieces)

    def _with_sample_only(self, piece: Piece) -> Piece:
        count = SAMPLE_SIZE * self.keep.sample - piece.span.start
        if count <= 0 or piece.outcomes is None:
            return piece._replace(outcomes=None)
        return piece._replace(outcomes=piece.outcomes[..., :count].copy())


def status_of(path: str | Path) -> Status:
    """The progress of the study in a folder, which may be running elsewhere."""
    folder = Folder(Path(path).expanduser())
    record = folder.record()
    ledger = _stored(folder, record["config"])
    goals = _goals(ledger, record["cells"], record["config"])
    left = [sum(gap.stop - gap.start for gap in ledger.cover(*goal)[1]) for goal in goals.items()]
    total, is_exact = sum(goals.values()), record["config"]["replications"] == "exact"
    return Status(len(goals), left.count(0), total, total - sum(left), is_exact)


def _stored(folder: Folder, config: Mapping[str, Any]) -> Ledger:
    pieces = folder.read_units()
    return Ledger(
        p for p in pieces if not config["keep_replicates"] or folder.has_replicates(p.span)
    )


def _goals(ledger: Ledger, cells: Iterable[str], config: Mapping[str, Any]) -> dict[str, int]:
    """An exact cell counts as one replication."""
    cap = 1 if config["replications"] == "exact" else config["replications"]
    return {cell: ledger.goal(cell, cap, config["target_mcse"]) for cell in cells}
