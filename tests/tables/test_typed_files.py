import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from openpyxl import Workbook
from pyarrow import parquet

from estimax.tables.columns import Request
from estimax.tables.labels import groups
from estimax.tables.numbers import numbers
from estimax.tables.reading import read_columns


def read(path, value="x", by="g", **options):
    columns = read_columns(path, Request([value, by], **options))
    found = groups(columns, [by])
    return found.labels[by].take(found.codes).to_pylist(), numbers(columns, value).tolist()


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_a_workbook_reads_as_it_looks(tmp_path):
    rows = [["Title"], [], [None, " G", "X"], [None, 7, 1.234], [], [None, "NA", "2,5"]]
    rows += [[None, None, "#N/A"], [None, datetime.datetime(2024, 1, 31), 4]]
    book = workbook(notes=[["Read me"]], data=rows)
    book["data"]["B4"].number_format = "000"
    book["data"].merge_cells("B6:B7")
    book.save(tmp_path / "a.xlsx")
    expected = ["007", "NA", "NA", "2024-01-31"], [1.234, 2.5, np.nan, 4]
    np.testing.assert_equal(read(tmp_path / "a.xlsx"), expected)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("#DIV/0!", "spreadsheet error"),
        ("=1+1", "no stored result"),
        ("1.200", "ambiguous"),
        (datetime.date(2024, 1, 5), "'2024-01-05' is not a number"),
    ],
)
def test_no_cell_of_a_workbook_silently_becomes_missing(tmp_path, cell, cause):
    workbook(data=[["g", "x"], ["a", 1], [], ["a", cell]]).save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=f"sheet 'data', row 4, column 'x': .*{cause}"):
        read(tmp_path / "a.xlsx")


def test_two_fitting_sheets_need_a_choice(tmp_path):
    workbook(old=[["g", "x"], ["a", 1]], new=[["g", "x"], ["a", 2]]).save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"'old', 'new'.* --sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="NEW") == (["a"], [2])


@pytest.mark.parametrize(
    "labels",
    [
        pa.array(["007", "NA", "007"]),
        pa.array(["007", "NA", "007"], pa.large_string()),
        pa.array(["007", "NA", "007"], pa.string_view()),
        pa.DictionaryArray.from_arrays(pa.array([2, 0, 2], pa.int8()), ["b", "unused", "a"]),
        pa.array([2**60 + 1, 2**60, -3]),
        pa.array([0.1, 0.5, 0.1], pa.float32()),
        pa.array([True, False, True]),
        pa.array([datetime.date(2024, 1, day) for day in (2, 1, 2)]),
    ],
    ids=lambda labels: str(labels.type),
)
def test_parquet_labels_keep_their_values(tmp_path, labels):
    table = pa.table({"G ": labels, "x": [Decimal("1.5"), None, Decimal(3)], "unused": [[1]] * 3})
    parquet.write_table(table, tmp_path / "data", row_group_size=2)
    np.testing.assert_equal(read(tmp_path / "data"), (labels.to_pylist(), [1.5, np.nan, 3]))
    found = groups(read_columns(tmp_path / "data", Request(["g"])), ["g"])
    assert found.labels["g"].to_pylist() == sorted(set(labels.to_pylist()))


@pytest.mark.parametrize(
    ("values", "message"),
    [(["1", "x"], "row 2, column 'x': 'x' is not"), ([datetime.date(2024, 1, 1)] * 2, "date32")],
)
def test_parquet_cells_that_are_not_numbers(tmp_path, values, message):
    parquet.write_table(pa.table({"g": [1, 2], "x": values}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.npy"])
def test_a_truncated_file_is_called_damaged(tmp_path, name):
    parquet.write_table(pa.table({"g": [1], "x": [1]}), tmp_path / "a.parquet")
    workbook(data=[["g", "x"], ["a", 1]]).save(tmp_path / "a.xlsx")
    np.save(tmp_path / "a.npy", np.ones(100))
    path = tmp_path / name
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="damaged"):
        read(path)


def test_arrays(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.array([("b", 1.5), ("a", 2)], [("g", "U1"), ("x", ">f4")]))
    assert read(path) == (["b", "a"], [1.5, 2])
    np.save(path, np.asfortranarray([[1, 2, 3], [4, 5, 6]]))
    assert read(path, value="2", by="0") == ([1, 4], [3, 6])
    whole = read_columns(path, Request(["value"]))
    assert (whole.datasets, numbers(whole, "value").tolist()) == ((2,), [1, 2, 3, 4, 5, 6])
    np.save(path, np.array([{}], object))
    with pytest.raises(ValueError, match="Python objects"):
        read(path)


@pytest.mark.parametrize("kind", [int, str, lambda number: number * 10**12])
def test_labels_agree_across_threads_and_row_groups(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("estimax.tables.labels.ROWS_PER_THREAD", 1)
    labels = [kind(number) for number in np.random.default_rng(0).choice([1, 3, 20], 2000).tolist()]
    labels[-1] = kind(7)
    table = pa.table({"g": labels, "x": np.ones(2000)})
    parquet.write_table(table, tmp_path / "a.parquet", row_group_size=300)
    assert read(tmp_path / "a.parquet")[0] == labels
