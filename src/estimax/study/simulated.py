"""The general route: draw, fit, interval and tally in one kernel, a cache-sized tile at a time."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.batch import devices
from estimax.batch.devices import Device
from estimax.batch.kernel import power_of_two_within
from estimax.study.compiled import compiled
from estimax.study.count_tables import thresholds
from estimax.study.ledger import Piece
from estimax.study.route import Route, Task
from estimax.study.shortcuts import SHORTCUTS
from estimax.study.source import Chance, Layout, is_drawn, no_chance
from estimax.study.tally import FIELDS, Outcomes, merge, tally

_TILES_PER_CALL = 128
_ACCELERATOR_TILES, _ACCELERATOR_BYTES_PER_NUMBER = (2**12, 2**15, 2**18), 512
_MOST_UNMERGED_CALLS = 64


def chance_of(data: Mapping[str, Any], keys: np.ndarray, layout: Layout) -> Chance:
    least, cdf = 0, np.ones(1)
    if size := layout.table_size:
        law: Any = SHORTCUTS[data["family"]].law
        least, probabilities = law(data).table()
        cdf = thresholds(probabilities, size)
    return Chance(keys[0], keys[1], np.float64(least), cdf)


class Simulated(Route):
    _shrunk_by = 1
    """Doubles each time that an accelerator runs out of memory."""

    def run(self, tasks: Sequence[Task], device: Device) -> list[Piece]:
        while True:
            shrunk_by = self._shrunk_by
            tile = max(self._tile(device, tasks) // shrunk_by, 1)
            try:
                return [self._run(task, tile, device) for task in tasks]
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                if not devices.is_out_of_memory(error):
                    raise
                if tile == 1:
                    raise MemoryError("One replication does not fit on the device.") from error
                self._shrunk_by = 2 * shrunk_by

    def kernel(
        self, tile: int, numbers: Array, chance: Chance, bounds: Array
    ) -> tuple[Array, Array]:
        """The tally of each tile of the replications in `bounds`, and the last tile's outcomes."""
        start, stop = bounds

        def add_tile(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            index = start + number * tile + jnp.arange(tile)
            # The barriers keep XLA from repeating the fit inside each of the tally's sums.
            columns = lax.optimization_barrier(self._on_tile(numbers, chance, index))
            joined = jnp.concatenate(
                [part for column in zip(*columns, strict=True) for part in column]
            )
            table = lax.optimization_barrier(joined).reshape(-1, len(self.rows), tile)
            null, truth, *reported = table
            truth = truth if is_drawn(self.scenario.data) else truth[:, :1]
            outcomes = Outcomes(truth, *reported)
            sums = tally(outcomes, index < stop, null, index, self.fit_status(outcomes.status))
            return lax.dynamic_update_index_in_dim(state[0], sums, number, 0), table

        state = (
            jnp.zeros((_TILES_PER_CALL, len(self.rows), FIELDS)),
            jnp.zeros((7 + is_drawn(self.scenario.data), len(self.rows), tile)),
        )
        return lax.fori_loop(0, (stop - start - 1) // tile + 1, add_tile, state)

    def _run(self, task: Task, tile: int, device: Device) -> Piece:
        job, span, kept = task
        chance = chance_of(job.data, job.keys, self.scenario.layout)
        function = functools.partial(self.kernel, tile)
        kernel = compiled((self.key, tile), function, device, job.numbers, chance, np.zeros(2, int))
        tallies, columns, start = [], [], span.start
        while start < span.stop:
            wanted = span.start + kept - start
            stop = min(start + tile * (1 if wanted > 0 else _TILES_PER_CALL), span.stop)
            sums, outcomes = kernel(job.numbers, chance, np.array([start, stop]))
            tallies.append(np.asarray(sums)[: -((start - stop) // tile)])
            if wanted > 0:
                columns.append(np.asarray(outcomes)[1:7, :, :wanted])
            if len(tallies) == _MOST_UNMERGED_CALLS:
                tallies = [merge(np.concatenate(tallies))[None]]
            start = stop
        outcomes = np.concatenate(columns, axis=-1) if columns else None
        return Piece(span, merge(np.concatenate(tallies)).copy(), outcomes)

    def _tile(self, device: Device, tasks: Sequence[Task]) -> int:
        if not devices.is_accelerator(device):
            return self.cpu_tile
        room = devices.memory_of(device)
        rows = room // (_ACCELERATOR_BYTES_PER_NUMBER * self.numbers * max(self.efforts))
        longest = max(task.span.stop - task.span.start for task in tasks)
        enough = next(
            (tile for tile in _ACCELERATOR_TILES if tile >= longest), _ACCELERATOR_TILES[-1]
        )
        return power_of_two_within(min(rows, enough))

    def _over_tile(self, replicate: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(replicate, (None, None, 0), out_axes=1)

    def _example(self) -> tuple[Any, ...]:
        return np.zeros(self.length), no_chance(self.scenario.layout), np.arange(self.cpu_tile)
