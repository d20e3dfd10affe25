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
from estimax.study.results import StudyResults
from estimax.study.summarize import repeated
from estimax.tables.atomic import atomic_file
from estimax.tables.writing import write_table

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
MATCHING_PACKAGES = ("estimax", "jax")  # work done with different versions is never mixed

_TABLES = ("summary", "failures", "ranks", "sample")
_OWN_NAMES = ("summary.csv", "failures.csv", "report.html", "coverage.png", "units", "tables")
_ELSEWHERE = "Choose another folder, or delete this one to start afresh."


@dataclass(frozen=True)
class Folder:
    """The files of one study. Any number of processes may use them at once."""

    path: Path

    def record(self) -> dict[str, Any]:
        """The contents of `study.json`."""
        path = self.path / "study.json"
        if not path.is_file():
            raise FileNotFoundError(f"{self.path} is not a study folder: it has no study.json")
        try:
            record = json.loads(path.read_bytes())
            version = record["format_version"]
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged or not from estimax. {_ELSEWHERE}") from None
        if version != FORMAT_VERSION:
            raise ValueError(f"{path} has format {version}; this estimax reads {FORMAT_VERSION}")
        return record

    def claim(self, record: dict[str, Any]) -> None:
        """Take the folder for a study, unless it holds anything but a part of that study."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            finished = None
            if (self.path / "study.json").exists():
                held = self.record()
                self._refuse_unless_extended(held, record)
                finished = held["finished"]
            else:
                for name in (*_OWN_NAMES, "replicates"):
                    if (self.path / name).exists():
                        raise ValueError(
                            f"{self.path} has a {name} but no study.json. {_ELSEWHERE}"
                        )
            self._write_record(record | {"finished": finished})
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

    def finish(self, record: dict[str, Any], results: StudyResults, used: Sequence[Span]) -> None:
        """Write the tables, and drop files of replicates that repeat those of the `used` spans."""
        import pyarrow as pa

        with self._locked():
            self._refuse_unless_extended(self.record(), record)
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

        self.record()
        tables = {}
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
        return StudyResults(axes=axes, folder=self.path, **about, **frames)

    def _replicates_of(self, span: Span) -> Path:
        name = f"cell-{span.cell}-{span.start:013}-{span.stop:013}.parquet"
        return self.path / "replicates" / name

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self.path / ".lock"):
            yield

    def _write_record(self, record: dict[str, Any]) -> None:
        with atomic_file(self.path / "study.json") as file:
            file.write(json.dumps(record, indent=1).encode())

    def _refuse_unless_extended(self, held: dict[str, Any], new: dict[str, Any]) -> None:
        old_config, new_config = held["config"], new["config"]
        if not set(held["cells"]) <= set(new["cells"]):
            # As text, so that another order of the methods shows too.
            changed = [k for k in new_config if repr(old_config.get(k)) != repr(new_config[k])]
            cause = f"changed: {', '.join(changed)}" if changed else "its code has changed"
            raise ValueError(f"{self.path} holds a different study ({cause}). {_ELSEWHERE}")
        for package in MATCHING_PACKAGES:
            if (version := held["versions"][package]) != new["versions"][package]:
                raise ValueError(
                    f"{self.path} was made with {package} {version}, and this is "
                    f"{new['versions'][package]}. Install that version to go on. {_ELSEWHERE}"
                )
        if (finished := held["finished"]) and (
            new_config["replications"] < finished["replications"]
            or (new_config["target_mcse"] or 0) > (finished["target_mcse"] or 0)
        ):
            raise ValueError(
                f"{self.path} holds the results of what may be a larger run of this study, with "
                f"{', '.join(f'{key} = {x}' for key, x in finished.items() if x)}. {_ELSEWHERE}"
            )


def load_results(folder: str | Path) -> StudyResults:
    """Reopen the results of a finished study. This needs none of the code that the study ran."""
    return Folder(Path(folder).expanduser()).results()
