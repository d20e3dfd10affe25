"""Parquet files, and folders of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote
from uuid import UUID

import pyarrow as pa
from pandas.io.parquet import get_engine
from pyarrow import dataset, parquet

from estimax.tables import header as headers
from estimax.tables.arrow import is_text
from estimax.tables.columns import Columns, Request, typed_columns
from estimax.tables.text import quoted

SUFFIXES = (".parquet", ".parq", ".pq")

get_engine("pyarrow")  # Registers the types of pandas' periods and intervals.


def read_parquet(file: pa.NativeFile, source: str, request: Request) -> Columns:
    """Read only the requested columns."""
    with _reporting_damage(source):
        footer = parquet.ParquetFile(file)
        schema = footer.schema_arrow
        names = _spellings(schema.names, request, source)
        wanted = list(dict.fromkeys(names.values()))
        text = [name for name in wanted if is_text(schema.field(name).type)]
        compact = [name for name in text if _is_dictionary_coded(footer.metadata, name)]
        table = parquet.read_table(file, columns=wanted, read_dictionary=compact, pre_buffer=False)
    return _columns(table, names, source, request)


def read_parquet_folder(folder: Path, source: str, request: Request) -> Columns:
    """Read the files below a folder as one table. A subfolder such as `site=007` adds a column."""
    if (folder / "_delta_log").is_dir():
        raise ValueError(
            f"{source} is a Delta table, whose files include deleted rows: export it as Parquet"
        )
    if not (paths := _parts(folder)):
        raise ValueError(f"{source} is a folder with no Parquet files: name one file in it")
    schemas = {}
    for path in paths:
        with _reporting_damage(str(path)):
            schemas[path] = parquet.read_schema(path)
    keys = {path: _partition_keys(path.relative_to(folder)) for path in paths}
    stored = dict.fromkeys(name for schema in schemas.values() for name in schema.names)
    added = dict.fromkeys(key for own in keys.values() for key in own if key not in stored)
    partitions = pa.schema([(key, pa.string()) for key in added])  # As text, 007 is not 7.
    names = _spellings([*stored, *added], request, source)
    wanted = list(dict.fromkeys(names.values()))
    for path, schema in schemas.items():
        if absent := [name for name in wanted if name not in [*schema.names, *keys[path]]]:
            raise ValueError(f"{path} has no column {quoted(absent[0])}, unlike other files there")
    try:
        parts = [pa.schema(f for f in schema if f.name in wanted) for schema in schemas.values()]
        table = dataset.dataset(
            list(map(str, paths)),
            pa.unify_schemas([*parts, partitions], promote_options="permissive"),
            partitioning=dataset.partitioning(partitions, flavor="hive"),
            partition_base_dir=str(folder),
        ).to_table(wanted)
    except pa.ArrowException as error:
        raise ValueError(f"the files in {source} do not make one table: {error}") from error
    return _columns(table, names, source, request)


def _parts(folder: Path) -> list[Path]:
    """The data files, without such as `_SUCCESS` and `.part-0.crc`. Hive's have no suffix."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(name[0] in "._" and "=" not in name for name in path.relative_to(folder).parts)
        and (path.suffix.lower() in SUFFIXES or _starts_as_parquet(path))
    ]


def _starts_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _partition_keys(path: Path) -> list[str]:
    return [unquote(name.partition("=")[0]) for name in path.parent.parts if "=" in name]


@contextmanager
def _reporting_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is a damaged or incomplete Parquet file: {error}") from error


def _spellings(header: Sequence[str], request: Request, source: str) -> dict[str, str]:
    return {name: header[at] for name, at in headers.positions(header, request, source).items()}


def _is_dictionary_coded(metadata: parquet.FileMetaData, name: str) -> bool:
    """Text that takes under four bytes a row is indices into a dictionary, and best read so."""
    if metadata.num_row_groups == 0:
        return False
    rows = metadata.row_group(0)
    chunks = (rows.column(index) for index in range(rows.num_columns))
    size = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema == name)
    return size < 4 * rows.num_rows


def _columns(table: pa.Table, names: dict[str, str], source: str, request: Request) -> Columns:
    cells = {name: (spelling, _plain(table[spelling])) for name, spelling in names.items()}
    columns = Columns(typed_columns(cells, source), request)
    return columns if request.counts_blanks else columns.without_empty_rows()


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells in a type that can be sorted, hashed and written in any format."""
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name.startswith("pandas."):
            return pa.chunked_array([pa.array(cells.to_pandas().astype("string"), pa.string())])
        storage = pa.chunked_array([chunk.storage for chunk in cells.chunks], kind.storage_type)
        return storage.cast(pa.bool_()) if kind.extension_name == "arrow.bool8" else _plain(storage)
    if pa.types.is_dictionary(kind) and not is_text(kind.value_type):
        return _plain(cells.cast(kind.value_type))
    if kind == pa.binary(16):
        return _as_text(cells, lambda value: str(UUID(bytes=value)))
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(
        kind
    ):
        return _as_text(cells.cast(pa.large_binary()), _escaped)
    if kind == pa.string_view():
        return cells.cast(pa.large_string())
    return cells.cast(pa.float32()) if kind == pa.float16() else cells


def _as_text(cells: pa.ChunkedArray, spell: Callable[[bytes], str]) -> pa.ChunkedArray:
    """Each distinct value is spelled once."""
    coded = cells.combine_chunks().dictionary_encode()
    text = pa.array(map(spell, coded.dictionary.to_pylist()), pa.string())
    return pa.chunked_array([pa.DictionaryArray.from_arrays(coded.indices, text)])


def _escaped(value: bytes) -> str:
    """Older writers store text as bytes."""
    return value.decode(errors="backslashreplace")
