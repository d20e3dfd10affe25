import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimax.tables.atomic import atomic_file
from estimax.tables.writing import write_table

AS_TYPED = ["007", "NA", "-5", "+1.5e3", "-", "a,b", 'say "hi"', "two\nlines", "Zoë", "a=b"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\tx"]


def rows_of(path, **options):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **options))


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".TSV", "\t")])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_only_formulas_are_changed_in_a_text_file(tmp_path, suffix, delimiter, dtype):
    path = tmp_path / f"out{suffix}"
    write_table(
        pd.DataFrame({"=name": pd.Series(AS_TYPED + FORMULAS, dtype=dtype), "x": -1.5}), path
    )
    header, *rows = rows_of(path, delimiter=delimiter)
    assert header == ["'=name", "x"]
    assert [row[0] for row in rows] == AS_TYPED + [f"'{text}" for text in FORMULAS]
    assert {row[1] for row in rows} == {"-1.5"}


def test_text_is_quoted_and_numbers_are_not(tmp_path):
    frame = pd.DataFrame({"g": ["007", None], "n": [3, 4], "x": [1.0, np.nan], "m": [0.5, "[1]"]})
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == '"g","n","x","m"\n"007",3,1.0,"0.5"\n,4,,"[1]"\n'


@given(st.lists(st.floats(), min_size=1, max_size=5))
def test_floats_come_back_exactly(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    write_table(pd.DataFrame({"row": 0, "x": values}), path)
    np.testing.assert_array_equal([float(x or "nan") for _, x in rows_of(path)[1:]], values)


def test_parquet_and_xlsx_keep_all_text_as_typed(tmp_path):
    frame = pd.DataFrame({"label": AS_TYPED + FORMULAS, "x": -1.5})
    write_table(frame, tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)
    write_table(frame, tmp_path / "out.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(a.value, a.data_type, b.value) for a, b in rows] == [
        (text, "s", -1.5) for text in frame["label"]
    ]


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv, \.tsv, \.parquet, \.xlsx"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "out.json")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(OSError, match=r"out\.csv"), atomic_file(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.csv", "old")]
