"""Any one replication again, with its data and its fits."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from estimax.study import frames, grid, values
from estimax.study.choosing import layout_with_observations
from estimax.study.jobs import prepare
from estimax.study.ledger import Span
from estimax.study.provenance import version_conflict
from estimax.study.route import Job, Task
from estimax.study.simulated import chance_of
from estimax.study.source import Replication
from estimax.study.specification import Study, as_study
from estimax.study.units import run_unit

if TYPE_CHECKING:
    import pandas as pd

    from estimax.study.api import Source
    from estimax.study.results import StudyResults


class Replay(NamedTuple):
    """`ex.fit_mle(family, replay.data, **replay.keywords)` fits the same dataset."""

    data: np.ndarray
    keywords: dict[str, np.ndarray]
    """The data keywords, such as `trials`, `censored` and `X`."""
    fits: pd.DataFrame
    """A row for each method and parameter: truth, estimate, stderr, lower, upper and status."""


def replay(study: Source, replication: int, /, **cell: Any) -> Replay:
    """Draw and fit one replication, counted from 0, of the cell with these design values.

    Only axes need naming. Write a dotted one as `**{"prior.a": 2}`.
    """
    return _replay(_jobs_of(as_study(study), cell), replication)


def replay_stored(results: StudyResults, replication: int, cell: dict[str, Any]) -> Replay:
    """`replay`, if it is sure to give the replication that the results were computed from."""
    if conflict := version_conflict(results.provenance["versions"]):
        raise ValueError(f"this study {conflict} to replay it.")
    is_code = (re.fullmatch("<.*>", str(value)) for value in jax.tree.leaves(results.config))
    if results.study is None and any(is_code):
        raise ValueError("a folder does not hold a study's code. Call ex.replay(study, ...).")
    jobs = _jobs_of(as_study(results.study or results.config), cell)
    if any(job.fingerprint not in results.cells for job in jobs):
        raise ValueError(
            "the study's code or values have changed since it ran, so this would be another "
            "replication. Restore them, or run the study again."
        )
    return _replay(jobs, replication)


def _jobs_of(study: Study, cell: dict[str, Any]) -> list[Job]:
    """The jobs that have these design values, which must all fit the same datasets."""
    if study.is_exact:
        raise ValueError("an exact study draws no replications")
    seen: dict[str, Any] = {}

    def matches(labels: dict[str, Any]) -> bool:
        seen.update(labels)
        return all(_same(labels[name], value) for name, value in cell.items() if name in labels)

    jobs = prepare(study, matches)
    values.table("", dict.fromkeys(cell.keys() - seen.keys()), seen)
    if (found := len({job.keys.tobytes() for job in jobs})) != 1:
        raise ValueError(f"{cell} picks {found} cells, not 1. The design columns are {list(seen)}.")
    return jobs


def _replay(jobs: list[Job], replication: int) -> Replay:
    index = int(values.number("replication", replication, values.INDEX))
    device = jax.local_devices()[0]
    pieces = [
        run_unit([Task(job, Span(job.fingerprint, index, index + 1), 1)], device) for job in jobs
    ]
    return Replay(*_dataset(jobs[0], index), frames.replicates(frames.design(jobs), jobs, pieces))


def _same(label: Any, wanted: Any) -> bool:
    wanted = values.plain(wanted)
    wanted = grid.label(tuple(map(float, wanted)) if isinstance(wanted, list) else wanted)
    if isinstance(label, str) or isinstance(wanted, str):
        return str(label) == str(wanted)
    return math.isclose(label, wanted, rel_tol=1e-12)


def _dataset(job: Job, index: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    layout = layout_with_observations(job.data)

    def draw(numbers: Any, chance: Any, index: Any) -> Any:
        data = Replication(
            job.route.scenario.unpacked(numbers)[0], layout, chance, index
        ).observations
        flags = {"weights": data.weights, "censored": data.censored}
        return data.values, data.known | {name: x for name, x in flags.items() if x is not None}

    with jax.enable_x64():
        return jax.tree.map(
            np.array, jax.jit(draw)(job.numbers, chance_of(job.data, job.keys, layout), index)
        )
