"""The standard error that is reported beside an interval is the one that the interval uses."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from typer.testing import CliRunner

import estimax as ex
from estimax.cli.app import app

COUNTS = np.array([0, 9, 1, 14, 0, 2, 7, 0, 3, 21.0])
ROBUST = COUNTS.std() / np.sqrt(len(COUNTS))


def test_the_sandwich_in_a_frame_and_on_the_command_line(tmp_path):
    fit = ex.fit_mle(ex.Poisson, COUNTS)
    assert fit.to_frame("sandwich")["stderr"].item() == pytest.approx(ROBUST)
    assert fit.to_frame("wald")["stderr"].item() == pytest.approx(np.sqrt(COUNTS.mean() / 10))
    pd.DataFrame({"value": COUNTS}).to_csv(tmp_path / "in.csv", index=False)
    command = ["fit", tmp_path / "in.csv", "--family", "poisson", "--interval", "sandwich"]
    CliRunner().invoke(app, [*map(str, command), "--out", str(tmp_path / "out.csv")])
    assert pd.read_csv(tmp_path / "out.csv")["stderr"].item() == pytest.approx(ROBUST)


def test_exact_divides_by_the_degrees_of_freedom():
    frame = ex.fit_mle(ex.Normal, [COUNTS, [3.0, *[np.nan] * 9]]).to_frame()
    sem = stats.sem(COUNTS)
    assert frame["stderr"].tolist() == pytest.approx([sem, sem / np.sqrt(2), np.inf, np.inf])


@pytest.mark.exhaustive
def test_exact_with_a_known_sigma_and_in_a_regression():
    known = ex.fit_mle(ex.Normal, COUNTS, fixed={"sigma": 2}).to_frame()
    assert known["stderr"].item() == pytest.approx(2 / np.sqrt(10))
    X = np.vander(np.arange(10.0), 3, increasing=True)
    frame = ex.fit_mle(ex.Regression(ex.Normal), COUNTS, X=X).to_frame()
    np.testing.assert_allclose(frame["stderr"][:3], sm.OLS(COUNTS, X).fit().bse)


def test_agresti_coull_reports_the_adjusted_standard_error():
    row = ex.fit_mle(ex.Bernoulli, COUNTS > 2).to_frame("agresti_coull").iloc[0]
    assert row.upper - row.lower == pytest.approx(2 * stats.norm.ppf(0.975) * row.stderr)


@pytest.mark.exhaustive
def test_the_bootstrap_reports_the_spread_of_its_resamples():
    fit = ex.fit_mle(ex.Poisson, COUNTS)
    stderr = fit.to_frame("bootstrap", resamples=9999)["stderr"].item()
    assert stderr == pytest.approx(ROBUST, rel=0.03)
    tripled = fit.derive(lambda p: 3 * p["rate"], "bootstrap", resamples=9999)
    assert tripled.stderr == pytest.approx(3 * stderr)
