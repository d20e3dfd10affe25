"""Running a study, on this machine's devices or on a cluster."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax

from estimax.batch.threads import core_count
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
        devices = _devices(device)
        # On an accelerator, a second thread prepares one call while the first waits for another.
        threads = (
            max(core_count(), len(devices)) if devices[0].platform == "cpu" else 2 * len(devices)
        )
        yield LocalExecutor([devices[i % len(devices)] for i in range(threads)])
        return
    from estimax.study.cluster import DaskExecutor, connect

    if isinstance(client, str):
        with connect(client) as connected:
            yield DaskExecutor(connected, device)
    else:
        yield DaskExecutor(client, device)


def _devices(device: Any) -> list[jax.Device]:
    if isinstance(device, jax.Device):
        return [device]
    platform, _, number = (device or "").lower().partition(":")
    try:
        devices = jax.local_devices(backend=platform or None)
        return [devices[int(number)]] if number else devices
    except (RuntimeError, ValueError, IndexError):
        seen = ", ".join(f"{d.platform}:{d.id}" for d in jax.local_devices())
        raise ValueError(f"device {device!r} is not available. JAX sees {seen}.") from None
