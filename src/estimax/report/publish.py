"""Running a study and writing its report, in one call."""

from pathlib import Path
from typing import Any

from estimax.study.api import Source, compute_study
from estimax.study.results import StudyResults
from estimax.study.runner import Progress


def run_study(
    study: Source,
    out: str | Path | None = None,
    *,
    device: Any = None,
    client: Any = None,
    progress: Progress | None = None,
    report: bool = True,
) -> StudyResults:
    """Run a simulation study, or what is left of it.

    Args:
        study: The path of a study file, a dict with the same keys, or a `Study`.
        out: A folder for the finished work, `summary.csv` and `report.html`. Running the same
            study on it again computes only what is missing. With None, nothing is written.
        device: "cpu", "gpu", "gpu:1" or a JAX device. The default is all of JAX's default kind.
        client: A Dask client, or a scheduler's address, to run on instead of this machine.
        progress: Called now and then with the replications done and the number in all.
        report: Whether to write `report.html` and `coverage.png` in `out`.
    """
    results = compute_study(study, out, device=device, client=client, progress=progress)
    if report and results.folder:
        from estimax.report.page import write_report

        write_report(results, results.folder)
    return results
