"""Columns set off by spaces, and files with no header."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimax.tables import delimited
from estimax.tables.columns import Request
from estimax.tables.labels import labels
from estimax.tables.numbers import numbers
from estimax.tables.reading import read_columns

SITES, MASSES = ["007", "New York", "b"], [1234.5, -2.25, np.nan]
FRAME = pd.DataFrame({"site": SITES, "mass": MASSES, "n": [1, 2, 3]})
PLAIN = 'site mass n\n007 1234.5 1\n"New York" -2.25 2\nb NA 3\n'
FROM_R = '"site" "mass" "n"\n"1" "007" 1234.5 1\n"2" "New York" -2.25 2\n"3" "b" NA 3\n'
ALIGNED = "site        mass  n\n007      1 234.5  1\nNew York   -2.25  2\nb             NA  3\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, *names, **options):
        path = tmp_path_factory.getbasetemp() / "spaced.txt"
        path.write_bytes(text.encode())
        return read_columns(path, Request(names, **options))

    return read


def labels_of(columns, name):
    codes, found = labels(columns[name])
    return found.take(codes).to_pylist()


FORMS = {
    "plain": PLAIN,
    "windows line ends": PLAIN.replace("\n", "\r\n"),
    "indented, with trailing spaces": "  " + PLAIN.replace("\n", "  \n  "),
    "tabs and spaces": PLAIN.replace("007 ", "007\t \t"),
    "decimal commas": PLAIN.replace(".", ","),
    "title and empty rows": "The mass at each site, 2024\n\n" + PLAIN.replace("\n", "\n\n"),
    "a name as the title": "Mass\n" + PLAIN,
    "comments": "# made today\n# " + PLAIN.replace("b NA", "# 9 9\nb NA") + "# end\n",
    "R": FROM_R,
    "R with named rows": FROM_R.replace('"2"', '"Fiat 128"'),
    "R with tabs": FROM_R.replace(" ", "\t").replace("w\tY", "w Y"),
    "R without quotes": FROM_R.replace('"', "").replace("New York", '"New York"'),
    "aligned": ALIGNED,
    "aligned, with a space in a name": ALIGNED.replace("  n\n", "  n of pots\n"),
    "pandas": FRAME.to_csv(sep=" ", index=False),
    "pandas with its index": FRAME.to_csv(sep=" "),
    "pandas as printed": FRAME.to_string(col_space=9),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_with_spaces_reads_like_a_clean_one(read, form):
    columns = read(FORMS[form], "mass", "site")
    assert labels_of(columns, "site") == SITES
    np.testing.assert_equal(numbers(columns, "mass"), MASSES)


@pytest.mark.parametrize("delimiter", [" ", "   ", "\t", ",", ", ", ";"])
@pytest.mark.parametrize("names", [(), ("year", "level")])
def test_what_numpy_saves_comes_back(read, delimiter, names):
    table, text = np.random.default_rng(0).normal(size=(5, 2)), io.StringIO()
    np.savetxt(text, table, delimiter=delimiter, header=delimiter.join(names))
    columns = read(text.getvalue(), *(names or "01"), header=None if names else False)
    np.testing.assert_equal([numbers(columns, name) for name in names or "01"], table.T)


@pytest.mark.parametrize(
    "text",
    [
        "1923 4.5\n1924 1\n1925 3\n",
        "1 4.5\n2 1\n3 3\n",
        "1923 4,5\n1924 1,0\n1925 3,0\n",
        "1923,4.5\n1924,1\n1925,3\n",
        "1923, 4.5\n1924, 1\n1925, 3\n",
        "1923;4,5\n1924;1\n1925;3\n",
        "Annual maximum sea levels\n\n1923   4.5\n1924     1\n1925     3\n",
        "a 4.5\nb 1\nc 3\n",
        "New York,4.5\nLos Angeles,1\nSan Diego,3\n",
    ],
)
def test_columns_without_a_header_go_by_number(read, text):
    with pytest.warns(UserWarning, match="no header.* 1 starts '4.5'"):
        assert numbers(read(text, "1"), "1").tolist() == [4.5, 1, 3]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("body mass\n1.5\n2\n", "value", [1.5, 2]),
        ("body mass\n1.5\n2\n", "body mass", [1.5, 2]),
        ("body mass\n1 234,5\n2 345,5\n", "value", [1234.5, 2345.5]),
        ("mass\n1 234\n7 345\n", "mass", [1234, 7345]),
        ("body mass\n1 234\n2 345\n", "body mass", [1234, 2345]),
        ("home town   mass\nRome   1 234\nOslo   7 345\n", "mass", [1234, 7345]),
        ("id   mass\n1   1 234\n2   7 345\n", "mass", [1234, 7345]),
        ("Title\n2020\n3\n2020\n", "2020", [3, 2020]),
        ("mass (g)\n1 234\n7 345\n", "value", [1234, 7345]),
        ("1 234\n950\n", "value", [1234, 950]),
        ("  1.5\n 22.5 \n", "value", [1.5, 22.5]),
        ("# from the scales\n# mass\n1.5\n2\n", "value", [1.5, 2]),
        ("# mass\n1.5\n2\n", "mass", [1.5, 2]),
        ("# of eggs\n1\n2\n", "# of eggs", [1, 2]),
        ('"x"\n"1" 1.5\n"2" 2\n', "value", [1.5, 2]),
        ('"x"\n"1" 150\n"2" 200\n', "x", [150, 200]),
        ("x\n1 1.5\n2 2\n", "x", [1.5, 2]),
        ("# x\n1 1.5\n2 2\n", "#", [1, 2]),
        ("0,1\n1.5,2.5\n3.5,4.0\n", "1", [2.5, 4]),
        (",0,1\n0,1,2\n1,3,4\n", "1", [2, 4]),
        ("Title,,\nsite,2019,2020\na,2020,2\nb,3,2020\n", "2020", [2, 2020]),
    ],
)
def test_a_space_or_a_number_does_not_mislead(read, text, name, expected):
    assert numbers(read(text, name), name).tolist() == expected


@pytest.mark.parametrize("name", ["status", "home town"])
@pytest.mark.parametrize(
    "cells", [["status unknown", "in work", "in work"], ["Plot 1", "Plot 2"], ["1 mg", "2 mg"]]
)
def test_a_lone_column_of_labels_keeps_its_spaces(read, name, cells):
    assert labels_of(read("\n".join([name, *cells]), name), name) == cells


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("1923 4.03\n1924 3.83\n", "value", "--value.* 0 starts '1923', 1 starts '4.03'"),
        ("1923 4.03\n1924 2\n1925 3\n", "2", "no column '2'.* 1 starts '4.03'"),
        ("year level\n1923 4.03\n", "value", "--value.* 'year', 'level'"),
        ("year level\n1923 4.03\n", "levels", "Did you mean 'level'"),
        ("a b\n1 1\n2 3\n", "1", "no column '1'.* 'a', 'b'"),
        ("body mass\n1.5\n2\n", "mass", "Did you mean 'body mass'"),
        ("mass\n5 kg\n6 kg\n", "value", "row 2.* '5 kg' is not a number"),
        ("a b\n1 2\n3\n4 5\n", "b", "row 3: .* Write NA"),
        ("a   b   c\n1   2   3\n4       5\n6   7   8\n", "b", "row 3: .* Write NA"),
        ("a b\nNew York 2\nLos Angeles 3\n", "b", "row 2: .* Quote"),
        ("1923\n1924 3.83\n1925 3.65\n", "0", "row 1: .* Write NA"),
        ("12 345\n17 120\n", "value", "'17 120' can be split in two ways.* --separator"),
        ("x\n1 345\n2 120\n", "x", "--separator"),
        ("Plot 1,4\nPlot 2,3\n", "1", "--separator space.* --separator ','"),
        ("0 1\n1 0\n", "1", "--header or --no-header"),
    ],
)
@pytest.mark.filterwarnings("ignore:.* has no header")
def test_a_doubtful_file_gets_its_cause(read, text, name, message):
    with pytest.raises(ValueError, match=message):
        numbers(read(text, name), name)


@pytest.mark.parametrize(
    ("text", "name", "options", "expected"),
    [
        ("12 345\n17 120\n", "value", {"separator": "tab"}, [12345, 17120]),
        ("12 345\n17 120\n", "1", {"separator": "space", "header": False}, [345, 120]),
        ("x\n1 345\n2 120\n", "x", {"separator": "space"}, [345, 120]),
        ("x\n1 345\n2 120\n", "value", {"separator": "space"}, [345, 120]),
        ("Plot 1,4\nPlot 2,3\n", "1", {"separator": ",", "header": False}, [4, 3]),
        ("0 1\n1 0\n", "1", {"header": False}, [1, 0]),
        ("0 1\n1 0\n", "1", {"header": True}, [0]),
        ("2024\n1\n2\n", "value", {"header": True}, [1, 2]),
    ],
)
def test_an_option_settles_the_doubt(read, text, name, options, expected):
    assert numbers(read(text, name, **options), name).tolist() == expected


def test_rows_beyond_the_first_block_may_be_spaced_otherwise(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    text = "a b\n" + "".join(f"{i} {i}.5\n" for i in range(50)) + " 50    50.5\n"
    np.testing.assert_equal(numbers(read(text, "b"), "b"), np.arange(51) + 0.5)


@given(
    st.lists(
        st.tuples(st.text('ab0 ,;"#é', min_size=1).map(lambda text: f"[{text}]"), st.floats()),
        min_size=1,
        max_size=6,
    )
)
def test_whatever_the_csv_module_writes_with_spaces_comes_back(read, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=" ").writerows([("site", "mass"), *rows])
    columns = read(text.getvalue(), "site", "mass")
    found = labels_of(columns, "site"), numbers(columns, "mass").tolist()
    np.testing.assert_equal(found, tuple(map(list, zip(*rows, strict=True))))
