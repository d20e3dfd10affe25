"""Where units run. An executor yields each unit's pieces once, in any order."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue
from typing import Any, Protocol

import jax

from estimax.study.ledger import Piece
from estimax.study.units import Unit, run_unit

Finished = Generator[list[Piece], None, None]


class Executor(Protocol):
    description: str

    def run(self, units: Sequence[Unit]) -> Finished: ...


class LocalExecutor:
    """Threads of this process: one for each entry of `slots`, which may repeat a device."""

    def __init__(self, slots: Sequence[jax.Device]) -> None:
        self._slots = slots
        self.description = describe(list(dict.fromkeys(slots)))

    def run(self, units: Sequence[Unit]) -> Finished:
        idle: SimpleQueue[jax.Device] = SimpleQueue()
        for device in self._slots:
            idle.put(device)

        def work(unit: Unit) -> list[Piece]:
            device = idle.get()
            try:
                return run_unit(unit, device)
            finally:
                idle.put(device)

        with ThreadPoolExecutor(len(self._slots), "estimax-study") as pool:
            yield from as_finished(lambda u: pool.submit(work, u), units, 2 * len(self._slots))


def describe(devices: Sequence[jax.Device]) -> str:
    kind = devices[0].device_kind
    return kind if len(devices) == 1 else f"{len(devices)} × {kind}"


def as_finished(submit: Callable[[Unit], Any], units: Iterable[Unit], window: int) -> Finished:
    """Results of futures as they finish. Only `window` exist at once, which bounds memory."""
    waiting, running, finished = iter(units), set(), SimpleQueue()
    try:
        while True:
            for unit in islice(waiting, window - len(running)):
                running.add(future := submit(unit))
                future.add_done_callback(finished.put)
            if not running:
                return
            running.remove(future := finished.get())
            yield future.result()
    finally:
        for future in running:
            future.cancel()
