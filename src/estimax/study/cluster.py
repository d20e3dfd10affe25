"""Running units on a Dask cluster. Results return to the client, so no disk is shared."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax

from estimax.batch.devices import choose_devices
from estimax.study.executors import Finished, as_finished
from estimax.study.ledger import Piece
from estimax.study.provenance import MATCHING_PACKAGES, current_versions
from estimax.study.units import Unit, run_unit

_UNITS_IN_FLIGHT = 256
_turns = itertools.count()


class DaskExecutor:
    """Dask reruns the units of a lost worker, and each future yields its result once."""

    def __init__(self, client: Any, device: str | None = None) -> None:
        self._client, self._device = client, device
        self.description = "Dask workers"

    def run(self, units: Sequence[Unit]) -> Finished:
        expected = {package: current_versions()[package] for package in MATCHING_PACKAGES}
        window = max(_UNITS_IN_FLIGHT, 2 * sum(self._client.nthreads().values()))

        def submit(unit: Unit) -> Any:
            import cloudpickle

            return self._client.submit(
                _run_on_worker, cloudpickle.dumps(unit), expected, self._device, pure=False
            )

        yield from as_finished(submit, units, window)


def connect(address: str) -> Any:
    """A client of the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('a scheduler needs Dask: pip install "estimax[dask]"') from None
    return Client(address, set_as_default=False)


def _run_on_worker(unit: bytes, expected: dict[str, str], device: str | None) -> list[Piece]:
    """Every unit checks versions before it is unpacked, since workers may join at any time."""
    import cloudpickle

    for package, wanted in expected.items():
        if (found := current_versions()[package]) != wanted:
            raise ValueError(
                f"a Dask worker has {package} {found}, but this process has {wanted}. "
                "Install the same versions everywhere."
            )
    devices = choose_devices(device)
    with jax.enable_x64():
        tasks = cloudpickle.loads(unit)
    return run_unit(tasks, devices[next(_turns) % len(devices)])
