"""Each kind of file, through the commands."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import estimax as ex


def table(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.mark.exhaustive
def test_the_published_fit_to_sea_levels_set_off_by_spaces(estimax, reference_dir):
    path = reference_dir / "files" / "portpirie.csv"
    assert "1 starts '4.03'" in estimax("fit", path, "--family=gev").stderr
    found = table(estimax("fit", path, "--family=gev", "--value=1", "--interval=wald", "--out=-"))
    np.testing.assert_array_less(abs(found["estimate"] - [3.87, 0.198, -0.050]), [5e-3, 5e-4, 5e-4])


def test_a_study_from_stata(estimax, reference_dir):
    path = reference_dir / "files" / "estimates.dta"
    arguments = "--truth -0.5 --estimate theta --stderr se --by dgm --by method --out -"
    found = table(estimax("summarize", path, *arguments.split(), "--reference", "method=2"))
    means = pd.read_stata(path).astype(float).groupby(["dgm", "method"])["theta"].mean()
    np.testing.assert_allclose(found.query("measure == 'bias'")["value"], means + 0.5, 1e-9)


def test_a_fit_to_labelled_variables_from_stata(estimax):
    frame = pd.DataFrame({"arm": [1, 1, 1, 2, 2, 2], "died": [1, 0, np.nan, 1, 1, 0]})
    labels = {"arm": {1: "placebo", 2: "drug"}, "died": {0: "alive", 1: "dead"}}
    frame.to_stata("trial.dta", value_labels=labels)
    arguments = "fit trial.dta --family bernoulli --value died --by arm --out -"
    for more in ([], ["--success", "dead"]):
        found = table(estimax(*arguments.split(), *more)).set_index("arm")["estimate"]
        assert found.to_dict() == pytest.approx({"drug": 2 / 3, "placebo": 1 / 2})


@pytest.mark.exhaustive
def test_a_studys_own_replicates_give_its_summary(estimax):
    data = {"family": "normal", "n": [5, 9], "mu": [0, 0.5], "sigma": 1}
    study = {"replications": 50, "keep_replicates": True, "data": data}
    results = ex.run_study(study | {"methods": {"mle": {"interval": "wald"}}}, "out", report=False)
    by = ["--by=n", "--by=mu", "--by=parameter"]
    found = table(estimax("summarize", "out/replicates", *by, "--out=-"))
    paired = found.merge(results.summary, on=["n", "mu", "parameter", "measure"])
    paired = paired[paired["measure"].isin(["bias", "coverage", "rmse"])]
    assert len(paired) == 24
    np.testing.assert_allclose(paired["value_x"], paired["value_y"], 1e-9)


def test_the_output_does_not_join_a_folder_that_is_the_input(estimax):
    pd.DataFrame({"g": [1], "estimate": [1]}).to_parquet("runs", partition_cols=["g"])
    result = estimax("summarize", "runs", "--truth=1", "--out=runs/summary.parquet")
    assert "would become part of the input" in result.stderr


@pytest.mark.parametrize(
    "labels", [[2**63 - 2, 2**63 - 1, None], [123456789012.0, 123456789013.0, None]]
)
@pytest.mark.parametrize(
    "command", ["summarize --truth 0 --estimate x", "fit --family bernoulli --value x"]
)
def test_long_labels_beside_an_empty_one_are_printed_apart(estimax, command, labels):
    parquet.write_table(pa.table({"g": labels, "x": [1, 0, 1]}), "data.parquet")
    lines = estimax(*command.split(), "data.parquet", "--by=g").stdout.splitlines()
    shown = {line.split()[0] for line in lines if line[0].isdigit()}
    assert set(map(type(labels[0]), shown)) == set(labels[:2])
