"""Running a study, on this machine's devices or on a cluster."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from estimax.batch.devices import choose_devices
from estimax.study.executors import Executor, LocalExecutor
from estimax.study.results import StudyResults
from estimax.study.runner import Progress, Run
from estimax.study.specification import Study, as_study

Source = Study | Mapping[str, Any] | str | Path


def compute_study(
    study: Source,
    out: str | Path | None = None,
    *,
    device: Any = None,
    client: Any = None,
    progress: Progress | None = None,
) -> StudyResults:
    """`run_study` without the report."""
    study = as_study(study)
    with _saying_how_to_resume(), _executor(device, client) as executor:
        run = Run(study, out, executor)
        run.compute(progress)
        return run.finish()


def run_shard(
    study: Source,
    out: str | Path,
    index: int,
    count: int,
    *,
    device: Any = None,
    progress: Progress | None = None,
) -> None:
    """Store share `index`, from 0, of `count` fixed shares of the units. Nothing is summarised."""
    if not 0 <= index < count:
        raise ValueError(f"shard {index}/{count} does not exist: I/N needs 0 <= I < N")
    with _saying_how_to_resume(), _executor(device, None) as executor:
        Run(as_study(study), out, executor).compute(progress, (index, count))


@contextmanager
def _saying_how_to_resume() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        remedy = "Finished work is kept: make room, then run the same command again."
        raise OSError(error.errno, f"{error.strerror}. {remedy}", error.filename) from error


@contextmanager
def _executor(device: Any, client: Any) -> Iterator[Executor]:
    if client is None:
        yield LocalExecutor(choose_devices(device))
        return
    from estimax.study.cluster import DaskExecutor, connect

    if isinstance(client, str):
        with connect(client) as connected:
            yield DaskExecutor(connected, device)
    else:
        yield DaskExecutor(client, device)
