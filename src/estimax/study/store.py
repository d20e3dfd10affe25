"""A study's folder. Every file appears whole or not at all, and none holds a pickle."""

from __future__ import annotations

import hashlib
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from estimax.study.ledger import Piece, Span
from estimax.study.record import ELSEWHERE, Record, read_record, refuse_unless_extended
from estimax.study.results import StudyResults
from estimax.study.summarize import repeated
from estimax.tables.atomic import atomic_file
from estimax.tables.writing import write_table

if TYPE_CHECKING:
    import pandas as pd

_TABLES = ("summary", "failures", "ranks", "sample")
_OWN_NAMES = ("summary.csv", "failures.csv", "report.html", "coverage.png")
_OWN_NAMES += ("units", "tables", "replicates")


@dataclass(frozen=True)
class Folder:
    """The files of one study. Any number of processes may use them at once."""

    path: Path

    def record(self) -> Record:
        """The contents of `study.json`."""
        path = self.path / "study.json"
        if not path.is_file():
            raise FileNotFoundError(f"{self.path} is not a study folder: it has no study.json")
        return read_record(path)

    def claim(self, record: Record) -> None:
        """Take the folder for a study, unless it holds anything but a part of that study."""
        self._finished_part_of(record)  # a folder that is refused gets no lock file either
        self.path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self._write_record(record | {"finished": self._finished_part_of(record)})
            (self.path / "units").mkdir(exist_ok=True)

    def write_unit(self, pieces: Sequence[Piece]) -> None:
        spans = [piece.span for piece in pieces]
        arrays: dict[str, Any] = {
            "cell": np.array([span.cell for span in spans], "S"),
            "range": np.array([span[1:] for span in spans]),
            "rows": np.array([len(piece.tally) for piece in pieces]),
            "tally": np.concatenate([piece.tally for piece in pieces]),
        }
        for i, piece in enumerate(pieces):
            if piece.outcomes is not None:
                arrays[f"outcomes_{i}"] = piece.outcomes
        name = hashlib.sha256(json.dumps(spans).encode()).hexdigest()[:24]
        with atomic_file(self.path / "units" / f"{name}.npz") as file:
            np.savez(file, **arrays)

    def read_units(self) -> Iterator[Piece]:
        """The finished pieces. A damaged unit fails its checksum and counts as not done."""
        for path in sorted((self.path / "units").glob("*.npz")):
            damage = (zipfile.BadZipFile, EOFError, KeyError, ValueError, RuntimeError, OSError)
            with suppress(*damage), path.open("rb") as file, np.load(file) as unit:
                tallies = np.split(unit["tally"], np.cumsum(unit["rows"])[:-1])
                spans = zip(unit["cell"].astype(str).tolist(), unit["range"].tolist(), strict=True)
                yield from [
                    Piece(Span(cell, *bounds), tallies[i], unit.get(f"outcomes_{i}"))
                    for i, (cell, bounds) in enumerate(spans)
                ]

    def write_replicates(self, span: Span, table: pd.DataFrame) -> None:
        (self.path / "replicates").mkdir(exist_ok=True)
        write_table(table, self._replicates_of(span))

    def relabel_replicates(self, span: Span, labels: pd.DataFrame) -> None:
        """Give them these design columns, if the study has since gained an axis."""
        from pyarrow import parquet

        path = self._replicates_of(span)
        names = parquet.read_schema(path).names
        first = names.index("method")
        if names[:first] != list(labels):
            rest = parquet.read_table(path, columns=names[first:]).to_pandas()
            write_table(repeated(labels, len(rest), **dict(rest.items())), path)

    def has_replicates(self, span: Span) -> bool:
        from pyarrow import parquet

        try:
            return parquet.read_metadata(self._replicates_of(span)).num_rows > 0
        except (OSError, ValueError):
            return False

    def finish(self, record: Record, results: StudyResults, used: Sequence[Span]) -> None:
        """Write the tables, and drop files of replicates that repeat those of the `used` spans."""
        import pyarrow as pa

        with self._locked():
            refuse_unless_extended(self.path, self.record(), record)
            (self.path / "tables").mkdir(exist_ok=True)
            about = {key: getattr(results, key) for key in ("config", "axes", "provenance")}
            for name in reversed(_TABLES):  # the summary comes last, and vouches for the others
                path, frame = self.path / "tables" / f"{name}.arrow", getattr(results, name)
                if frame is None:
                    path.unlink(missing_ok=True)
                    continue
                table = pa.Table.from_pandas(frame, preserve_index=False)
                table = table.replace_schema_metadata(
                    table.schema.metadata | {"estimax": json.dumps(about)}
                )
                with atomic_file(path) as file, pa.ipc.new_file(file, table.schema) as writer:
                    writer.write_table(table)
            write_table(results.failures, self.path / "failures.csv")
            write_table(results.summary, self.path / "summary.csv")
            extent = {key: record["config"][key] for key in ("replications", "target_mcse")}
            self._write_record(record | {"finished": extent})
            if record["config"]["keep_replicates"]:
                parts = set((self.path / "replicates").glob("cell-*-*-*.parquet"))
                for path in parts - {self._replicates_of(span) for span in used}:
                    path.unlink()

    def results(self) -> StudyResults:
        import pyarrow as pa

        cells, tables = frozenset(self.record()["cells"]), {}
        again = "Run the study on this folder again to complete it."
        for name in _TABLES:
            path = self.path / "tables" / f"{name}.arrow"
            try:
                tables[name] = pa.ipc.open_file(path.read_bytes()).read_all()
            except FileNotFoundError:
                if name in ("summary", "failures"):
                    raise ValueError(f"the study in {self.path} is unfinished. {again}") from None
            except ValueError:
                raise ValueError(f"{path} is damaged. {again}") from None
        about = json.loads(tables["summary"].schema.metadata[b"estimax"])
        frames: Any = {n: tables[n].to_pandas() if n in tables else None for n in _TABLES}
        axes = tuple(about.pop("axes"))
        return StudyResults(axes=axes, folder=self.path, cells=cells, **about, **frames)

    def _replicates_of(self, span: Span) -> Path:
        name = f"cell-{span.cell}-{span.start:013}-{span.stop:013}.parquet"
        return self.path / "replicates" / name

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self.path / ".lock"):
            yield

    def _write_record(self, record: Record) -> None:
        with atomic_file(self.path / "study.json") as file:
            file.write(json.dumps(record, indent=1).encode())

    def _finished_part_of(self, record: Record) -> dict[str, Any] | None:
        """The extent of this study's last finished run here. Anything else here is refused."""
        # Another process writes study.json first, so it is looked for last.
        taken = [name for name in _OWN_NAMES if (self.path / name).exists()]
        if (self.path / "study.json").exists():
            held = self.record()
            refuse_unless_extended(self.path, held, record)
            return held["finished"]
        if taken:
            raise ValueError(
                f"{self.path} has a {taken[0]} but no study.json, and a study would write over "
                f"it. {ELSEWHERE}"
            )
        return None


def load_results(folder: str | Path) -> StudyResults:
    """Reopen the results of a finished study. This needs none of the code that the study ran."""
    return Folder(Path(folder).expanduser()).results()
