"""Folders written by estimax 0.1.0, kept in `format_1/`, open whole."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import estimax as ex
from estimax.cli.app import app
from estimax.study.runner import Status, status_of

FINISHED = ["simulated", "exact", "bayesian"]


@pytest.fixture
def folders(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "format_1")


@pytest.mark.parametrize("name", FINISHED)
def test_the_tables_have_the_values_that_were_written(folders, name):
    results = ex.load_results(folders / name)
    assert results.provenance["versions"]["estimax"] == "0.1.0"
    for table in ("summary", "failures"):
        found = getattr(results, table)
        written = pd.read_csv(folders / name / f"{table}.csv", dtype=dict(found.dtypes))
        pd.testing.assert_frame_equal(found, written, rtol=1e-13)
    status = status_of(folders / name)
    assert status.finished_cells == status.cells


def test_replicates_and_ranks_are_all_there(folders):
    rows = pd.read_parquet(folders / "simulated/replicates")
    order = ["mu", "parameter", "replication"]
    assert len(rows) == 2 * 2 * 12
    pd.testing.assert_frame_equal(
        ex.load_results(folders / "simulated").sample, rows.sort_values(order, ignore_index=True)
    )
    assert ex.load_results(folders / "bayesian").ranks["count"].sum() == 30


def test_one_shard_of_two_shows_its_progress(folders):
    assert status_of(folders / "sharded") == Status(2, 1, 40, 20, is_exact=False)
    with pytest.raises(ValueError, match="unfinished"):
        ex.load_results(folders / "sharded")


@pytest.mark.parametrize("name", [*FINISHED, "sharded"])
def test_new_work_is_not_mixed_with_the_old_and_nothing_is_lost(folders, name):
    def contents():
        return {path: path.read_bytes() for path in folders.rglob("*") if path.is_file()}

    before, study = contents(), json.loads((folders / name / "study.json").read_text())["config"]
    with pytest.raises(ValueError, match=r"Install estimax==0\.1\.0 jax==0\.10\.2 to go on"):
        ex.run_study(study, folders / name)
    assert contents() == before


def test_a_replay_names_the_version_that_can_give_it(folders):
    with pytest.raises(ValueError, match=r"Install estimax==0\.1\.0 jax==0\.10\.2 to replay"):
        ex.load_results(folders / "simulated").replay(3, mu=2)


@pytest.mark.parametrize(
    "name", [*(pytest.param(n, marks=pytest.mark.exhaustive) for n in FINISHED[:2]), FINISHED[2]]
)
def test_the_report_is_written(folders, name):
    assert CliRunner().invoke(app, ["report", str(folders / name)]).exit_code == 0
    page = (folders / name / "report.html").read_text()
    assert "estimax = 0.1.0" in page
    assert ("Calibration" in page) == (name == "bayesian")
    assert (folders / name / "coverage.png").stat().st_size > 0
