"""Fits of real data against answers computed elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import estimax as ex
from estimax.distributions.registry import FAMILIES

WITHOUT_CASES = {"inverse_gamma", "dirichlet_multinomial", "gev"}


def stacked(cases, field):
    """The cases' columns side by side, padded with NaN, so that a family compiles once."""
    columns = [
        np.broadcast_to(np.array(case[field], float), np.shape(case["data"])) for case in cases
    ]
    table = np.full((len(cases), *np.max([column.shape for column in columns], 0)), np.nan)
    for row, column in zip(table, columns, strict=True):
        row[: len(column)] = column
    return table


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in WITHOUT_CASES])
def test_reference_fits(name, reference_cases):
    batches = {}
    for case in reference_cases:
        if case["kind"] == "fit" and case["family"].replace("_", "") == name.replace("_", ""):
            keywords = tuple(key for key in ("trials", "censored") if key in case)
            batches.setdefault((keywords, np.shape(case["data"])[1:]), []).append(case)
    assert batches
    for (keywords, _), cases in batches.items():
        fit = ex.fit_mle(
            name, stacked(cases, "data"), **{key: stacked(cases, key) for key in keywords}
        )
        for i, case in enumerate(cases):
            assert fit.status[i] == ex.Status.OK, case["name"]
            assert_allclose(fit.loglik[i], case["loglik"], 1e-8, err_msg=case["name"])
            for key, value in case["estimate"].items():
                assert_allclose(fit.params[key][i], value, 1e-7, err_msg=case["name"])
                assert_allclose(fit.stderr[key][i], case["stderr"][key], 1e-5, err_msg=case["name"])
