import datetime

import numpy as np
import pandas as pd
import pytest

from estimax.tables.columns import Request
from estimax.tables.labels import labels
from estimax.tables.numbers import flags, numbers
from estimax.tables.reading import read_columns


@pytest.fixture(params=[114, 117, 118])
def path(tmp_path, request):
    frame = pd.DataFrame(
        {
            "arm": np.array([1, 2, 8, 9, 3], "int8"),
            "died": np.array([1, 2, 1, 2, 2], "int8"),
            "dose": np.array([0, 5, np.nan, 99, 5], "float32"),
            "x": np.array([0.5, -99.9, np.nan, 2, 3], "float32"),
            "site": ["007", "Zoë", "", "7", "7"],
            "id": [2.0**52, 2.0**52 + 1, np.nan, 1, 2],
            "day": pd.to_datetime(["2024-01-31"] * 5),
        }
    )
    frame.to_stata(
        tmp_path / "data",
        version=request.param,
        convert_dates={"day": "td"},
        value_labels={
            "arm": {1: "placebo", 2: "drug", 8: "other", 9: "other"},
            "died": {1: "No", 2: "Yes"},
            "dose": {0: "none", 99: "refused"},
        },
    )
    return tmp_path / "data"


def read(path, name, **options):
    return read_columns(path, Request([name, "index"], **options))


def test_labels_are_as_stata_shows_them(path):
    expected = {
        "arm": ["placebo", "drug", "other (8)", "other (9)", "3"],
        "site": ["007", "Zoë", None, "7", "7"],
        "id": [2**52, 2**52 + 1, None, 1, 2],
        "day": [datetime.date(2024, 1, 31)] * 5,
    }
    for name, values in expected.items():
        codes, found = labels(read(path, name)[name])
        assert list(map(repr, found.take(codes).to_pylist())) == list(map(repr, values))


def test_a_labelled_variable_is_still_a_number(path):
    np.testing.assert_equal(numbers(read(path, "dose"), "dose"), [0, 5, np.nan, 99, 5])
    assert flags(read(path, "died"), "died").tolist() == [0, 1, 0, 1, 1]


def test_missing_values_by_code_or_label(path):
    for spelling in ("99", "Refused"):
        found = numbers(read(path, "dose", missing=[spelling]), "dose")
        np.testing.assert_equal(found, [0, 5, np.nan, np.nan, 5])
    found = numbers(read(path, "x", missing=["-99.9"]), "x")
    np.testing.assert_equal(found, [0.5, np.nan, np.nan, 2, 3])


def test_the_lettered_missing_values(tmp_path):
    path = tmp_path / "a.dta"
    pd.DataFrame({"x": np.array([91, 92, 93], "int8")}).to_stata(path, write_index=False)
    path.write_bytes(path.read_bytes()[:-2] + bytes([102, 127]))  # .a and .z
    columns = read_columns(path, Request(["x"], counts_blanks=True))
    np.testing.assert_equal(numbers(columns, "x"), [91, np.nan, np.nan])


def test_a_file_cut_short_is_called_damaged(path):
    content = path.read_bytes()
    for size in (20, 300, content.index(b"007") + 5):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="damaged or incomplete Stata"):
            read(path, "x")
