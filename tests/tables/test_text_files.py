import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimax.tables import delimited
from estimax.tables.columns import Request
from estimax.tables.labels import groups
from estimax.tables.numbers import flags, numbers
from estimax.tables.reading import read_columns

CLEAN = "site,mass,note\n007,1234.5,a\nNA,-2.25,b\nZoë,,c\n7,0.125,d\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
LABELS, VALUES = ["007", "NA", "Zoë", "7"], [1234.5, -2.25, np.nan, 0.125]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def save(content, name="data.csv"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def read(path, **options):
    columns = read_columns(path, Request(["mass", "site"], **options))
    found = groups(columns, ["site"])
    return found.labels["site"].take(found.codes).to_pylist(), numbers(columns, "mass").tolist()


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": '"' + SEMICOLONS.replace(";", '","').replace("\n", '"\n"')[:-1],
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": 'Mass by site, 5" pots\n\nmass,kg\n' + CLEAN,
    "all at once": "\ufeffsep=;\r\nMasses;;\r\n;;\r\n" + SEMICOLONS.replace("\n", "\r\n;;\r\n"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "other case and spaces": CLEAN.replace("site,mass", " SITE ,Mass\xa0"),
    "line break in the header": CLEAN.replace("note", '"a\nnote"'),
    "line break in a cell": CLEAN.replace(",b", ',"b\n9,9,b"'),
    "spaces after separators": CLEAN.replace(",", ", ").replace("-2.25", '"-2.25"'),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\u202f234"),
    "minus sign and exponent": CLEAN.replace("-2.25", "−225E-2").replace("0.125", "+.125"),
    "decomposed accent": CLEAN.replace("ë", "e\u0308"),
    **{f"missing as {na}": CLEAN.replace(",,", f",{na},") for na in ("NA", " n/a", "#N/A", ".")},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, form):
    np.testing.assert_equal(read(save(FORMS[form])), (LABELS, VALUES))


def test_gzip_and_standard_input(save, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SEMICOLONS.encode())))
    for path in ("-", save(gzip.compress(CLEAN.encode()), "data.csv.gz")):
        np.testing.assert_equal(read(path), (LABELS, VALUES))


MISTAKES = [
    ("Title\n\n" + CLEAN.replace("-2.25", "2.2.5"), "row 5, column 'mass': '2.2.5' is not a num"),
    (CLEAN.replace("a\n", '"a\na"\n\n').replace("0.125", "<1"), "row 7, column 'mass': '<1'"),
    (CLEAN.replace("-2.25", "#DIV/0!"), "row 3, column 'mass'.* spreadsheet error"),
    (CLEAN.replace("-2.25", "-"), "row 3, column 'mass'.* --missing '-'"),
    (CLEAN.replace("-2.25", "0x10"), "row 3, column 'mass': '0x10' is not a number"),
    (CLEAN.replace("-2.25", "-2,25"), "row 3: .* 4 cells, but the header has 3.* decimal comma"),
    (CLEAN.replace(",-2.25,b", ""), "row 3: .* column 'mass' has none"),
    (CLEAN.replace(",b", ',"b'), "row 3: a quoted cell does not end"),
    (CLEAN.replace(",a", ',"a').replace(",c", ',"c'), "row 2: a quoted cell does not end"),
    (CLEAN + "Total,1232.375,\n", "row 6, column 'mass'.* totals row"),
    ('site,mass\na,950\nb,"1,200"\n', "row 3, column 'mass': '1,200' is ambiguous.* --decimal"),
    ("site;mass\na;950\nb;1.200\n", "row 3, column 'mass': '1.200' is ambiguous"),
    ("site;mass\na;2,5\nb;1.200\nc;3,5\n", "row 3, column 'mass': '1.200' has '.' where row 2"),
    (CLEAN.encode("cp1252"), "is not utf-8 text.* --encoding"),
    (CLEAN.replace("mass", "masses"), "no column 'mass'. Did you mean 'masses'.* 'site'"),
    (CLEAN.replace("note", "mass"), "columns 2 and 3 are each named 'mass'"),
    (CLEAN.encode("utf-16")[:-1], "is not utf-16-le text"),
    ("1.5,2\n3,4.5\n", "no header, so its columns go by number: 0 starts '1.5', 1 starts '2'"),
    ("site,mass\n", "no rows"),
    ("site,mass", "no rows"),
    ("", "is empty"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as plain xlsx"),
    (b"$FL2@(#) SPSS DATA FILE\xff", "is an SPSS file"),
    (gzip.compress(CLEAN.encode(), mtime=0), "is compressed"),
]


@pytest.mark.parametrize(("content", "message"), MISTAKES)
def test_a_doubtful_file_gets_a_message_with_the_place_and_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("site;mass\na;1.200\n", {"decimal": ","}, [1200]),
        ("site;mass\na;1.200\n", {"decimal": "."}, [1.2]),
        ("site;mass;x\na;1.200;0.5\n", {}, [1.2]),
        ("site;mass\na;1,200\n", {}, [1.2]),
        ('site,mass\na,"1,200"\nb,"1,200,000"\n', {}, [1200, 1200000]),
        ("site,mass\na,-\nb,-999.0\nc,1\n", {"missing": ["-", "-999"]}, [np.nan, np.nan, 1]),
        ("site,mass\né,1\n".encode("cp1252"), {"encoding": "cp1252"}, [1]),
        ("site,Mass,mass\na,1,2\n", {}, [2]),
        ("site,mass\na,1\nb,1\nc,2\n", {}, [1, 1, 2]),
    ],
)
def test_an_option_or_the_rest_of_the_file_settles_a_doubt(save, content, options, expected):
    np.testing.assert_equal(read(save(content), **options)[1], expected)


@pytest.mark.parametrize("content", ["1.5\n2\n", "mass\n1.5\n2\n", "value\n1,5\n\n2\n"])
def test_a_single_column_needs_no_name(save, content):
    assert numbers(read_columns(save(content), Request(["value"])), "value").tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        ("(0.55)", "minus sign if they mean negative"),
        ("<0.1", "is a limit"),
        ("<LOD", "is a limit"),
        *((cell, "number alone") for cell in ("12%", "$5", "5 kg", "3*", "0.55-", "½", "∞", "1/2")),
    ],
)
def test_a_cell_that_holds_a_value_is_never_advised_to_be_missing(save, cell, advice):
    with pytest.raises(ValueError, match=advice) as error:
        read(save(CLEAN.replace("-2.25", cell)))
    assert "--missing" not in str(error.value)


def test_a_column_of_words_is_not_advised_to_be_missing(save):
    with pytest.raises(ValueError, match="nothing else in the column is"):
        read(save("site,mass\na,low\nb,high\n"))


def test_flags(save):
    columns = read_columns(save("a,b\nTRUE,1\n no,2\n1,0\n,0\n"), Request(["a", "b"]))
    np.testing.assert_equal(flags(columns, "a"), [1, 0, 1, np.nan])
    with pytest.raises(ValueError, match="row 3, column 'b': '2' is not 1 or 0"):
        flags(columns, "b")


def test_groups_of_several_columns_are_sorted_and_keep_unlabelled_rows(save):
    columns = read_columns(save("a,b\n10,x\n2,y\n2,x\n,x\n10 ,x\n"), Request(["a", "b"]))
    with pytest.warns(UserWarning, match="row 5, column 'a'"):
        found = groups(columns, ["a", "b"])
    assert found.labels.to_pydict() == {"a": ["2", "2", "10", None], "b": ["x", "y", "x", "x"]}
    assert found.codes.tolist() == [2, 1, 0, 3, 2]


def test_rows_are_counted_across_blocks(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    monkeypatch.setattr(delimited, "BLOCK_ROWS", 8)
    for odd_row in ("a,1", "  "):
        text = f"site,mass\n{odd_row}\n" + "".join(f"s{i % 7},{i}\n" for i in range(100))
        assert read(save(text))[0][-100:] == [f"s{i % 7}" for i in range(100)]
        with pytest.raises(ValueError, match="row 103, column 'mass'"):
            read(save(text + "b,x\n"))


@given(
    st.lists(
        st.tuples(st.text('ab0 ,;\t"\n=é', min_size=1).map(lambda text: f"[{text}]"), st.floats()),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([",.", ";,", "\t."]),
)
def test_whatever_the_csv_module_writes_comes_back(save, rows, marks):
    text = io.StringIO()
    cells = [(label, repr(value).replace(".", marks[1])) for label, value in rows]
    csv.writer(text, delimiter=marks[0]).writerows([("site", "mass"), *cells])
    expected = tuple(map(list, zip(*rows, strict=True)))
    np.testing.assert_equal(read(save(text.getvalue()), decimal=marks[1]), expected)


def test_labels_that_differ_only_in_case_stay_apart_with_a_warning(save):
    with pytest.warns(UserWarning, match="row 3, column 'site': 'east' and 'East' look alike"):
        assert read(save("site,mass\nEast,1\neast,2\n"))[0] == ["East", "east"]


def test_labels_that_differ_only_in_the_kind_of_space_get_a_warning(save):
    with pytest.warns(UserWarning, match="look alike"):
        read(save("site,mass\nNew York,1\nNew\xa0York,2\n"))


def only_column(path, **options):
    return numbers(read_columns(path, Request(["value"], **options)), "value").tolist()


def test_the_first_row_of_a_lone_column_is_a_header_only_if_it_is_no_number(save):
    assert only_column(save("1 234,5\n2,5\n")) == [1234.5, 2.5]
    np.testing.assert_equal(only_column(save("mass\nNA\n2.5\n")), [np.nan, 2.5])
    with pytest.raises(ValueError, match=r"row 1.*'<0.1' is a limit"):
        only_column(save("<0.1\n2.5\n"))


def test_a_code_for_missing_may_have_a_decimal_comma(save):
    found = read(save("site;mass\na;1,5\nb;-99,9\n"), missing=["-99,9"])[1]
    np.testing.assert_equal(found, [1.5, np.nan])
