"""A thread per core, each in 64-bit mode."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import jax

Task = TypeVar("Task")
_POOL = ThreadPoolExecutor(1024, "estimax")
"""Its threads start when first needed, and stay: starting one costs as much as a small batch."""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(work: Callable[[int, Task], None], tasks: Iterable[Task], workers: int) -> None:
    """Call `work(worker number, task)` for every task. The calling thread is worker 0.

    An error or Ctrl-C stops every worker after its current task. Ctrl-C does not wait for that.
    """
    if workers <= 1:
        with jax.enable_x64():
            for task in tasks:
                work(0, task)
        return
    queue, stop = iter(list(tasks)), threading.Event()

    def serve(worker: int) -> None:
        try:
            with jax.enable_x64():
                for task in queue:
                    if not stop.is_set():
                        work(worker, task)
        except BaseException:
            stop.set()
            raise

    others = [_POOL.submit(serve, worker) for worker in range(1, workers)]
    try:
        serve(0)
    except Exception:
        wait(others)
        raise
    finally:
        # A worker that has not begun by now would find nothing to do.
        begun = [other for other in others if not other.cancel()]
    for other in begun:
        other.result()
