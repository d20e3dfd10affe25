"""Made-up study results, so that the report is tested without compiling anything."""

import itertools

import numpy as np
import pandas as pd
import pytest

from estimax.study.results import StudyResults

STATUSES = ["NO_ESTIMATE", "INVALID_DATA", "NOT_CONVERGED"]
TYPICAL = {"bias": 0.0, "rmse": 0.2, "coverage": 0.94, "width": 0.6, "valid": 998, "failed": 2}


def made_up_results(axes, methods=("wald", "bayes"), parameters=("p",), replicates=False):
    """An axis named `prior.a` is a setting of the last method alone."""
    rng = np.random.default_rng(0)

    def table(**columns):
        columns = {**axes, "method": methods, **columns}
        frame = pd.DataFrame(itertools.product(*columns.values()), columns=list(columns))
        if "prior.a" in axes:
            frame["prior.a"] = frame["prior.a"].where(frame["method"] == methods[-1])
        return frame.drop_duplicates(ignore_index=True)

    summary = table(parameter=parameters, measure=TYPICAL)
    mcse = np.where(summary["measure"].isin(["valid", "failed"]), 0, 0.007)
    summary["value"] = summary["measure"].map(TYPICAL) + mcse * rng.normal(size=len(mcse))
    summary["mcse"] = mcse
    failures = table(status=STATUSES)
    failures["count"] = 2 * (failures["status"] == "NO_ESTIMATE")
    sample = ranks = None
    if replicates:
        sample = table(parameter=parameters, replication=range(200))
        estimate = rng.normal(1, 0.1, len(sample))
        sample = sample.assign(truth=1.0, estimate=estimate, stderr=0.1, status="OK")
        sample = sample.assign(lower=estimate - 0.196, upper=estimate + 0.196)
        ranks = table(parameter=parameters, bin=range(20))
        ranks["count"] = rng.poisson(50, len(ranks))
    config = {
        "seed": 1,
        "replications": 1000,
        "level": 0.95,
        "data": {"family": "bernoulli", **{name: list(values) for name, values in axes.items()}},
        "methods": {name: {"interval": "wald"} for name in methods},
    }
    provenance = {"format_version": 1, "versions": {"jax": "0.10.2"}, "device": "cpu"}
    return StudyResults(config, tuple(axes), summary, failures, ranks, sample, provenance, None)


@pytest.fixture(scope="session")
def make_results():
    return made_up_results
