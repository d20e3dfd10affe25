"""Folders of Parquet files, and the rarer types of column."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from estimax.tables.columns import Request
from estimax.tables.labels import groups
from estimax.tables.numbers import numbers
from estimax.tables.reading import read_columns
from estimax.tables.writing import write_table

IDS = [uuid.UUID(int=2**127 + 1), uuid.UUID(int=2**127 + 2)]
LONG = [1234567890123456788, 1234567890123456789]


def read(path, by="g"):
    columns = read_columns(path, Request(["x", by]))
    found = groups(columns, [by])
    return found.labels[by].take(found.codes).to_pylist(), numbers(columns, "x").tolist()


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)
    return path


def test_a_folder_is_one_table_whatever_else_lies_in_it(tmp_path):
    save(tmp_path / "a.parquet", g=["a"], x=[1], unused=[[1]])
    save(tmp_path / "more" / "000000_0", x=[2.5], g=pa.array(["b"], pa.large_string()), unused=[1])
    save(tmp_path / "z.parquet", g=["c"], x=[None])
    save(tmp_path / "_temporary" / "a.parquet", g=["stale"], x=[9])
    for name in ("_SUCCESS", ".a.parquet.crc", "README.md"):
        (tmp_path / name).write_text("")
    np.testing.assert_equal(read(tmp_path), (["a", "b", "c"], [1, 2.5, np.nan]))


@pytest.mark.parametrize("key", ["g", "_g", "home town"])
@pytest.mark.parametrize("labels", [["007", "7"], ["New York/JFK", "Zoë"], list(map(str, LONG))])
def test_partition_labels_stay_as_typed(tmp_path, key, labels):
    table = pa.table({key: labels, "year": [1, 2], "x": [1, 2]})
    parquet.write_to_dataset(table, tmp_path / "run=1", partition_cols=[key, "year"])
    assert read(tmp_path / "run=1", key) == (labels, [1, 2])


def test_a_partition_may_be_null_or_be_in_the_files_too(tmp_path):
    save(tmp_path / "a" / "g=1" / "0.parquet", g=[1], x=[5])
    assert read(tmp_path / "a") == ([1], [5])
    save(tmp_path / "b" / "g=__HIVE_DEFAULT_PARTITION__" / "0.parquet", x=[5])
    with pytest.warns(UserWarning, match="empty label"):
        assert read(tmp_path / "b") == ([None], [5])


def test_a_folder_that_is_not_one_table_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no Parquet files"):
        read(tmp_path)
    save(tmp_path / "a.parquet", g=LONG, x=[1, 2])
    for columns, message in [
        ({"g": [1]}, "b.parquet has no column 'x'"),
        ({"g": ["a"], "x": [1]}, "do not make one table"),
        ({"g": [0.5], "x": [1]}, "do not make one table"),
    ]:
        other = save(tmp_path / "b.parquet", **columns)
        with pytest.raises(ValueError, match=message):
            read(tmp_path)
    other.write_bytes(b"")
    with pytest.raises(ValueError, match=r"b\.parquet is a damaged"):
        read(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        read(tmp_path)


KINDS = {
    "uuid": (pa.array([x.bytes for x in IDS], pa.uuid()), list(map(str, IDS))),
    "16 bytes": (pa.array([x.bytes for x in IDS], pa.binary(16)), list(map(str, IDS))),
    "bytes": (pa.array([b"Zo\xc3\xab", b"\xff"]), ["Zoë", "\\xff"]),
    "coded bytes": (pa.array([b"a", b"b"]).dictionary_encode(), ["a", "b"]),
    "2 bytes": (pa.array([b"ab", b"cd"], pa.binary(2)), ["ab", "cd"]),
    "bool8": (pa.array([0, 1], pa.bool8()), [False, True]),
    "period": (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01", "2024-02"]),
    "interval": (pd.interval_range(0, 2), ["(0, 1]", "(1, 2]"]),
    "float16": (pa.array(np.array([0.5, 1], "float16")), [0.5, 1]),
    "uint64": (pa.array([2**64 - 2, 2**64 - 1], pa.uint64()), None),
    "decimal": (pa.array(map(Decimal, LONG)), None),
    "time": (pa.array([datetime.time(1), datetime.time(2)]), None),
    "duration": (pa.array([datetime.timedelta(1), datetime.timedelta(2)]), None),
    "zoned": (pa.array([0, 1000], pa.timestamp("ms", "UTC")), None),
}


@pytest.mark.parametrize("kind", KINDS)
def test_labels_of_any_type_are_read_and_written(tmp_path, kind):
    cells, expected = KINDS[kind]
    path = save(tmp_path / "a.parquet", g=cells, x=[1, 2])
    assert read(path) == (expected or cells.to_pylist(), [1, 2])
    frame = groups(read_columns(path, Request(["g"])), ["g"]).to_frame()
    for suffix, load in [("csv", pd.read_csv), ("xlsx", pd.read_excel)]:
        write_table(frame, tmp_path / f"out.{suffix}")
        assert load(tmp_path / f"out.{suffix}", dtype=str)["g"].nunique() == 2


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([[1.0], [2.0]]),
        pa.array([{"a": 1}, {"a": 2}]),
        pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int64())),
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 3))),
    ],
    ids=lambda cells: str(cells.type)[:9],
)
def test_a_nested_column_is_refused_only_if_it_is_used(tmp_path, cells):
    path = save(tmp_path / "a.parquet", g=[1, 2], x=[1, 2], nested=cells)
    assert len(read_columns(path, Request(["x"], counts_blanks=True))) == 2
    with pytest.raises(ValueError, match=r"column 'nested' holds .*, not labels"):
        read(path, "nested")
    with pytest.raises(ValueError, match=r"column 'nested'.* not a number"):
        numbers(read_columns(path, Request(["nested"])), "nested")


def test_a_name_may_hold_a_dot(tmp_path):
    path = save(tmp_path / "a.parquet", x=[1], **{"site.id": ["a"], "site": [{"name": "b"}]})
    assert read(path, "site.id") == (["a"], [1])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "npy"])
def test_labels_of_19_digits_go_in_and_out_whole(tmp_path, suffix):
    path, frame = tmp_path / f"a.{suffix}", pd.DataFrame({"g": LONG, "x": [1, 2]})
    if suffix == "npy":
        np.save(path, frame.to_records())
    else:
        write_table(frame, path)
    write_table(groups(read_columns(path, Request(["g"])), ["g"]).to_frame(), tmp_path / "b.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "b.xlsx").active.values
    assert rows == [(str(label),) for label in LONG]


@pytest.mark.parametrize(
    "cells", [pa.array([LONG[0] * 1.0]), pa.array([123456789.0], pa.float32()), ["1.23457E+18"]]
)
def test_labels_that_were_rounded_before_they_were_saved_get_a_warning(tmp_path, cells):
    with pytest.warns(UserWarning, match="row 1, column 'g'.* may have been rounded"):
        read(save(tmp_path / "a.parquet", g=cells, x=[1]))


def test_a_large_round_label_gets_no_warning(tmp_path):
    assert read(save(tmp_path / "a.parquet", g=[1e20, 0.123456], x=[1, 2]))[0] == [1e20, 0.123456]
