"""Where units run. An executor yields each unit's pieces once, in any order."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue
from typing import Any, Protocol

from estimax.batch.devices import Device, describe_devices, worker_devices
from estimax.study.ledger import Piece
from estimax.study.units import Unit, run_unit

Finished = Generator[list[Piece], None, None]


class Executor(Protocol):
    description: str

    def run(self, units: Sequence[Unit]) -> Finished: ...


class LocalExecutor:
    """Threads of this process, on one or more of its devices."""

    def __init__(self, devices: Sequence[Device]) -> None:
        self._slots, self.description = worker_devices(devices), describe_devices(devices)

    def run(self, units: Sequence[Unit]) -> Finished:
        idle: SimpleQueue[Device] = SimpleQueue()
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
