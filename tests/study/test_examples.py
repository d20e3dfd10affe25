"""Every example in `configs/` runs, at a small size, and shows what it says it shows."""

import tomllib
from pathlib import Path

import pytest
from studies import assert_near, pick
from typer.testing import CliRunner

import estimax as ex
from estimax.cli.app import app

CONFIGS = Path(__file__).parents[2] / "configs"


def run(name, replications=2000, out=None, **data):
    study = tomllib.loads((CONFIGS / f"{name}.toml").read_text())
    return ex.run_study(study | {"replications": replications, "data": study["data"] | data}, out)


def test_coin(tmp_path):
    results = run("coin", 100_000, tmp_path, n=40, p=[0.05, 0.5])
    for method, coverage in {"wald": 0.8681, "wilson": 0.9520, "clopper_pearson": 0.9861}.items():
        assert_near(results, "coverage", coverage, p=0.05, method=method)
    assert {"summary.csv", "report.html", "coverage.png"} <= {p.name for p in tmp_path.iterdir()}


def test_wald_exact():
    results = run("wald_exact", "exact", trials=[591, 592])
    found = [pick(results, "coverage", trials=n, p=0.005, method="wald")[0] for n in (591, 592)]
    assert found == pytest.approx([0.945, 0.792], abs=5e-4)  # Brown, Cai and DasGupta (2001)


def test_weibull_map():
    results = run("weibull_map", n=10, shape=1.5)
    mle, prior = (pick(results, "rmse", method=m, parameter="shape")[0] for m in ("mle", "map"))
    assert prior < 0.8 * mle


def test_misspecification():
    results = run("misspecification", n=100, size=1)
    assert pick(results, "coverage", method="model_based")[0] < 0.7
    assert pick(results, "coverage", method="sandwich")[0] > 0.9
    for method, variance in {"model_based": 4, "sandwich": (4 + 4**2) * 0.99}.items():
        assert_near(results, "model_se", (variance / 100) ** 0.5, method=method)


def test_rare_events():
    results = run("rare_events", 200, coef=[-4, 1])
    assert pick(results, "failed", method="mle", parameter="coef[1]")[0] > 50
    assert pick(results, "failed", method="firth", parameter="coef[1]")[0] == 0


def test_calibration():
    results = run("calibration", n=5)
    assert pick(results, "calibration_p_value", method="right", parameter="p[0]")[0] > 0.001
    assert pick(results, "calibration_p_value", method="off_by_one", parameter="p[0]")[0] < 1e-6


def test_prior_conflict():
    results = run("prior_conflict", mu=4)
    assert_near(results, "coverage", 0.95, method="mle")
    assert_near(results, "bias", -4 * 4 / 14, **{"prior.sigma": 0.5})


def test_the_example_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listed = CliRunner().invoke(app, ["example"]).output.splitlines()
    names = [line.split()[0] for line in listed]
    assert names == sorted(path.stem for path in CONFIGS.glob("*.toml"))
    assert all(f"test_{name}" in globals() for name in names)
    assert CliRunner().invoke(app, ["example", "Coin"]).exit_code == 0
    assert Path("coin.toml").read_text() == (CONFIGS / "coin.toml").read_text()
    Path("coin.toml").write_text("edited")
    assert "already exists" in CliRunner().invoke(app, ["example", "coin"]).output
    assert "Choose from: calibration, coin" in CliRunner().invoke(app, ["example", "x"]).output
    assert Path("coin.toml").read_text() == "edited"
