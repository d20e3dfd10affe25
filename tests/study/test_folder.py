"""A study's folder: resuming, extending, and refusing to mix or overwrite."""

import errno
import json
import os
import signal
import time
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import COINS, assert_same_summary, coins, start

import estimax as ex
from estimax.study.ledger import Ledger, Piece, Span
from estimax.study.provenance import ESTIMAX_VERSION
from estimax.study.runner import status_of

SEVERAL_UNITS = 10_000_000


def run(study, folder):
    return ex.run_study(study, folder, report=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_holds_the_results_and_their_origin(tmp_path):
    methods = {"=1+1": {"interval": "wald"}}
    results = run(coins(methods=methods), tmp_path)
    loaded = ex.load_results(tmp_path)
    assert_same_summary(loaded, results)
    pd.testing.assert_frame_equal(loaded.sample, results.sample)
    assert (loaded.config, loaded.axes) == (results.config, ("n", "p"))
    record = json.loads((tmp_path / "study.json").read_text())
    assert {"estimax", "jax"} <= record["versions"].keys()
    assert (record["format_version"], record["device"]) == (1, results.provenance["device"])
    table = pd.read_csv(tmp_path / "summary.csv")
    assert set(table.pop("method")) == {"'=1+1"}
    pd.testing.assert_frame_equal(table, results.summary.drop(columns="method"), rtol=1e-12)


def test_only_what_is_new_is_computed(tmp_path, computed):
    larger = coins(replications=3000, data={"p": [0.1, 0.3, 0.05]}, keep_replicates=True)
    run(coins(keep_replicates=True), tmp_path)
    computed.clear()
    results = run(larger, tmp_path)
    run(larger, tmp_path)
    assert sorted(span[1:] for span in computed) == [(0, 3000)] * 2 + [(2000, 3000)] * 4
    assert_same_summary(results, ex.run_study(larger | {"keep_replicates": False}))
    rows = pd.read_parquet(tmp_path / "replicates")
    assert len(rows) == len(rows.drop_duplicates(["n", "p", "replication"])) == 6 * 3000


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (coins(seed=4), r"different study \(changed: seed\)"),
        (coins(level=0.9), "changed: level"),
        (coins(data={"p": 0.3}), "changed: data"),
        (coins(replications="exact"), "changed: replications"),
        (coins(replications=1000), "larger run"),
        (coins(target_mcse=0.1), "larger run"),
    ],
)
def test_a_different_study_is_refused(tmp_path, other, message):
    run(coins(), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(other, tmp_path)
    assert contents(tmp_path) == before


def test_changed_code_is_a_different_study(tmp_path):
    def shifted(x):
        return {"p": x.mean() + shift}

    shift, study = 0, coins(data={"n": 5}, methods={"own": shifted}, replications="exact")
    assert_same_summary(run(study, tmp_path), run(study, tmp_path))
    shift = 1
    with pytest.raises(ValueError, match="its code has changed"):
        run(study, tmp_path)


def test_changed_code_is_blamed_though_the_study_also_grew_and_is_not_replayed(tmp_path):
    def shifted(x):
        return {"p": x.mean() + shift}

    shift, study = 0, coins(data={"n": 5, "p": 0.3}, methods={"own": shifted}, replications=10)
    results = run(study, tmp_path)
    assert results.replay(3).fits["estimate"].item() == results.sample["estimate"][3]
    with pytest.raises(ValueError, match=r"Call ex\.replay"):
        ex.load_results(tmp_path).replay(3)
    with pytest.raises(ValueError, match=r"\(changed: seed\)"):
        run(study | {"seed": 4, "replications": 20}, tmp_path)
    shift, data = 1, study["data"] | {"p": [0.3, 0.5]}
    with pytest.raises(ValueError, match=r"\(its code has changed\)"):
        run(study | {"replications": 20, "data": data}, tmp_path)
    with pytest.raises(ValueError, match="code or values have changed"):
        results.replay(3)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("study.json", '{"format_version": 1}'),
        ("study.json", '{"format_version": 2, "title": "A trial"}'),
        ("study.json", '{"format_version": 1, "versions": {"estimax": "1", "jax": "1"}}'),
        ("study.json", "[1]"),
        ("study.json", "notes"),
        ("summary.csv", "mine"),
        ("tables", "mine"),
    ],
)
def test_a_users_own_files_are_left_alone_and_nobody_is_told_to_delete_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}.*Choose another folder for this study.$"):
        run(coins(), tmp_path)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}
    with pytest.raises((ValueError, FileNotFoundError), match=r"study\.json"):
        status_of(tmp_path)


def test_the_recorded_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert project["project"]["version"] == ESTIMAX_VERSION


def test_other_files_and_other_versions_are_refused(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(ValueError, match=r"summary\.csv but no study\.json"):
        run(coins(), tmp_path)
    run(coins(), tmp_path / "new")
    record = json.loads((tmp_path / "new/study.json").read_text())
    record["versions"]["jax"] = "0.1"
    (tmp_path / "new/study.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match=r"made with jax 0\.1,"):
        run(coins(), tmp_path / "new")
    (tmp_path / "new/study.json").write_text(json.dumps(record | {"format_version": 2}))
    with pytest.raises(ValueError, match="has format 2, from estimax"):
        ex.load_results(tmp_path / "new")


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:900] + b"x" * 8 + b[908:]]
)
def test_a_damaged_unit_is_recomputed(tmp_path, computed, damage):
    expected = run(coins(), tmp_path)
    (unit,) = (tmp_path / "units").iterdir()
    unit.write_bytes(damage(unit.read_bytes()))
    assert_same_summary(run(coins(), tmp_path), expected)
    assert len(computed) == 8


def test_a_full_disk_loses_no_finished_work(tmp_path, monkeypatch):
    study, writes = coins(replications=SEVERAL_UNITS), iter(range(3))

    def filling(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        with pytest.raises(OSError, match=r"No space left.*same command"):
            run(study, tmp_path)
    assert len(list((tmp_path / "units").iterdir())) == 2
    assert 0 < status_of(tmp_path).finished_replications < 4 * SEVERAL_UNITS
    with pytest.raises(ValueError, match="unfinished"):
        ex.load_results(tmp_path)
    assert_same_summary(run(study, tmp_path), ex.run_study(study))


def test_killed_interrupted_and_concurrent_runs_give_the_same_summary(tmp_path, kernel_cache):
    config, out = tmp_path / "study.toml", tmp_path / "out"
    config.write_text(COINS.format(replications=20 * SEVERAL_UNITS))
    command = (kernel_cache, "-m", "estimax", "run", config, "--out", out, "--no-report")

    def start_and_wait_for_a_unit():
        before, process = len(list(out.glob("units/*.npz"))), start(*command)
        while process.poll() is None and len(list(out.glob("units/*.npz"))) == before:
            time.sleep(0.002)
        return process

    for stop, code in [(signal.SIGKILL, -9), (signal.SIGINT, 130)]:
        process = start_and_wait_for_a_unit()
        process.send_signal(stop)
        _, message = process.communicate()
        assert process.returncode == code
    assert "Run the same command again" in message
    assert "Traceback" not in message
    other = start_and_wait_for_a_unit()
    results = run(config, out)
    assert "wald" in other.communicate()[0]
    expected = ex.run_study(config)
    for found in (results, ex.load_results(out)):
        pd.testing.assert_frame_equal(found.summary, expected.summary, check_exact=True)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12))), st.integers(1, 40))
def test_overlapping_pieces_count_each_replication_once(spans, goal):
    ledger = Ledger(Piece(Span("cell", first, first + size), None) for first, size in spans)
    ledger.add([Piece(gap, None) for gap in ledger.cover("cell", goal)[1]])
    pieces, gaps = ledger.cover("cell", goal)
    assert not gaps
    assert [i for piece in pieces for i in range(*piece.span[1:])] == list(range(goal))


def test_kept_replicates_gain_the_column_of_a_new_axis(tmp_path):
    for level in (0.95, [0.95, 0.9]):
        ex.run_study(coins(keep_replicates=True, level=level), tmp_path, report=False)
    levels = pd.read_parquet(tmp_path / "replicates")["level"]
    assert levels.value_counts(dropna=False).to_dict() == {0.95: 8000, 0.9: 8000}
