"""A thread per core, each in 64-bit mode."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

Task = TypeVar("Task")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(work: Callable[[int, Task], None], tasks: Iterable[Task], workers: int) -> None:
    """Call `work(worker number, task)` for every task. The calling thread is worker 0.

    An error or Ctrl-C stops every worker after its current task.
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

    with ThreadPoolExecutor(workers - 1) as pool:
        others = [pool.submit(serve, worker) for worker in range(1, workers)]
        serve(0)
    for other in others:
        other.result()
