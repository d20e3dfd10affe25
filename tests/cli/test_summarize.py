import io
import json
from pathlib import Path

import pandas as pd
import pytest

REPLICATIONS = "Estimate;STDERR;m\n1,1;0,1;007\n0,9;0,1;007\n1,3;0,1;007\n1,2;0,2;007\n0,7;NA;007\n"


def table(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype={"m": str})


def test_a_missing_standard_error_is_a_failure(estimax):
    found = table(estimax("summarize", "-", "--truth=1", "--by=m", "--out=-", input=REPLICATIONS))
    assert list(found.columns) == ["m", "measure", "value", "mcse"]
    assert set(found["m"]) == {"007"}
    values = found.set_index("measure")["value"]
    measures = ["valid", "failed", "coverage", "coverage_with_failures"]
    assert values[measures].tolist() == [4, 1, 0.75, 0.6]


def test_limits_alone_with_the_truth_in_a_column(estimax):
    text = "Run 3\nlower,upper,truth\n1,3,2\n2.1,4,2\n0,1.9,2\n1.5,2.5,2\n2,2.2,2\n"
    lines = estimax("summarize", "-", input=text).stdout.splitlines()
    assert ["coverage", "0.6", "0.219089"] in [line.split() for line in lines]


def test_the_published_measures_of_the_multiple_imputation_study(estimax, reference_dir):
    arguments = "--truth 0.5 --estimate B --stderr se --by method --reference CC --out -"
    path = reference_dir / "tables" / "MIsim.csv"
    found = table(estimax("summarize", path, *arguments.split(), "--replication", "dataset"))
    values = found.set_index(["method", "measure"])["value"]
    published = json.loads((reference_dir / "MIsim_summary.json").read_text())["published"]
    for method, measures in published.items():
        for measure, answer in measures.items():
            assert values[method, measure] == pytest.approx(answer["value"], abs=5.1e-5)


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("--by m --reference 7", REPLICATIONS, "choose from 'm=007'"),
        ("", "a,b\n1,2\n", "no column 'estimate'"),
        ("", "estimate,stderr\n1,1\n\n1,-1\n", "negative in row 4"),
        ("--level 95", REPLICATIONS, "such as 0.95"),
        ("--by value", REPLICATIONS, "--by VALUE"),
        ("--out link.csv", REPLICATIONS, "would overwrite the input"),
    ],
)
def test_mistakes(estimax, arguments, text, message):
    Path("in.csv").write_text(text)
    Path("link.csv").symlink_to("in.csv")
    result = estimax("summarize", "in.csv", "--truth", 1, *arguments.split())
    assert result.exit_code == 1
    assert message in result.stderr
    assert Path("in.csv").read_text() == text


@pytest.mark.parametrize("name", ["runs.csv", "runs.parquet", "runs.xlsx"])
def test_a_replication_with_no_numbers_is_a_failure(estimax, name):
    runs = pd.DataFrame(
        {"rep": [1, 2, 3], "estimate": [0.4, None, 0.5], "stderr": [0.1, None, 0.1]}
    )
    getattr(runs, "to_" + name[5:].replace("xlsx", "excel"))(name, index=False)
    values = table(estimax("summarize", name, "--truth=0.5", "--out=-")).set_index("measure")
    assert values["value"][["valid", "failed"]].tolist() == [2, 1]
