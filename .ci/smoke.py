"""A short run through every dependency, to show that the installed versions work together."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import optax
import pandas as pd
from distributed import Client
from typer.testing import CliRunner

import estimax as ex
from estimax.cli.app import app

STUDY = """
replications = 100
data = { family = "normal", n = 5, mu = [0, 1], sigma = 1 }
methods.mle = { interval = "wald" }
"""


def estimax(arguments: str, exit_code: int = 0) -> str:
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, f"estimax {arguments}\n{result.output}"
    return result.output


def check_usage() -> None:
    for command in ("", "fit", "summarize", "run", "report", "status", "example", "families"):
        assert "Usage" in estimax(f"{command} --help")
    assert "estimax" in estimax("--version")
    assert "Missing" in estimax("fit", exit_code=2)
    assert "Missing" in estimax("fit data.csv", exit_code=2)


def check_solvers() -> None:
    x = [0.5, 1.1, 1.9, 2.4, 4.0]
    newton = ex.fit_mle(ex.Gumbel, x).params["loc"]
    for optimizer in (optax.adam(0.1), optax.lbfgs()):
        found = ex.fit_mle(ex.Gumbel, x, optimizer=optimizer).params["loc"]
        np.testing.assert_allclose(found, newton, rtol=1e-6)


def check_files() -> None:
    frame = pd.DataFrame({"site": ["a", "a", "b", "b"], "x": [1.0, 2.0, 3.0, 5.0]})
    frame.to_csv("data.csv", index=False)
    frame.to_csv("data.txt", index=False, sep=" ")
    frame.to_excel("data.xlsx", index=False)
    frame.to_stata("data.dta")
    frame.to_parquet("data.parquet")
    frame.to_parquet("data.parts", partition_cols=["site"])
    fit = "--family normal --value x --by site --out"
    for file in Path().glob("data.*"):
        estimax(f"fit {file} {fit} out.csv")
        np.testing.assert_allclose(pd.read_csv("out.csv")["estimate"], [1.5, 0.5, 4, 1])
    estimax(f"fit data.csv {fit} out.xlsx --plot out.png")
    assert pd.read_excel("out.xlsx")["site"].tolist() == frame["site"].tolist()


def check_study() -> None:
    Path("study.toml").write_text(STUDY)
    estimax("run study.toml --out study")
    assert Path("study/report.html").stat().st_size
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1}
    with Client(processes=False, protocol="tcp://", **local) as client:
        shared = ex.run_study("study.toml", client=client)
    np.testing.assert_allclose(shared.summary["value"], ex.load_results("study").summary["value"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for check in (check_usage, check_solvers, check_files, check_study):
            check()
            print(check.__name__, "passed")
