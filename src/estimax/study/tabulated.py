"""The route for counts: fit each distinct count once, and weight it by how often it occurs.

The weights are a histogram of the simulated counts or, in an exact study, their probabilities.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from estimax.batch.devices import Device
from estimax.numerics.status import Status
from estimax.study import count_tables
from estimax.study.compiled import compiled
from estimax.study.ledger import Piece
from estimax.study.packing import pack
from estimax.study.route import Job, Route, Task
from estimax.study.shortcuts import SHORTCUTS, total_trials
from estimax.study.source import no_chance
from estimax.study.tally import FIRST_FAILED, NEVER, Outcomes, merge, tally
from estimax.study.targets import targets

_LARGEST_TILE = 128
_COST_OF_A_COUNT = 1.0
_TALLIED_AT_ONCE = 2**15


class _Table(NamedTuple):
    """A cell's possible counts."""

    counts: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray


def outcome_count(data: Mapping[str, Any]) -> int:
    """At most how many counts a cell's table lists."""
    if (law := SHORTCUTS[data["family"]].law) is None:
        return math.comb(total_trials(data) + len(data["p"]) - 1, len(data["p"]) - 1)
    least, greatest = law(data).window()
    return greatest - least + 1


class Tabulated(Route):
    is_exact = False

    def cost(self, data: Mapping[str, Any]) -> float:
        return _COST_OF_A_COUNT

    def run(self, tasks: Sequence[Task], device: Device) -> list[Piece]:
        tables = [self._table(task, device) for task in tasks]
        fits, places = self._fit_distinct([task.job for task in tasks], tables, device)
        aims = self._aims([task.job for task in tasks])
        weights = [table.weights for table in tables]
        tallies = _tallies(fits, self.fit_status(fits[-1]), places, weights, aims)
        pieces = []
        for task, table, place, aim, sums in zip(tasks, tables, places, aims, tallies, strict=True):
            outcomes = None
            if task.kept:
                span = task.span._replace(stop=task.span.start + task.kept)
                drawn = count_tables.positions(task.job.keys[0], table.probabilities, span, device)
                kept = fits[..., place[np.concatenate(list(drawn))]]
                outcomes = np.concatenate([np.broadcast_to(aim[0, :, None], kept[:1].shape), kept])
            failing = (fits[-1][:, place] > Status.BOUNDARY) & (table.weights > 0)
            if not self.is_exact and failing.any():
                sums[:, FIRST_FAILED] = [_first_among(row, task, table, device) for row in failing]
            pieces.append(Piece(task.span, sums, outcomes))
        return pieces

    def _table(self, task: Task, device: Device) -> _Table:
        data = task.job.data
        if (law := SHORTCUTS[data["family"]].law) is None:
            counts, probabilities = _multinomial_table(total_trials(data), np.array(data["p"]))
        else:
            least, probabilities = law(data).table()
            counts = np.arange(least, least + len(probabilities), dtype=float)
        if self.is_exact:
            return _Table(counts, probabilities, probabilities)
        drawn = count_tables.histogram(task.job.keys[0], probabilities, task.span, device)
        return _Table(counts, probabilities, drawn)

    def _fit_distinct(
        self, jobs: Sequence[Job], tables: Sequence[_Table], device: Device
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Fits of shape (5, rows, distinct), and where each cell's counts are among them."""
        alike: dict[tuple[float, ...], list[int]] = defaultdict(list)
        for i, job in enumerate(jobs):
            settings = [job.data.get(name, 1) for name in ("n", "trials", "exposure")]
            alike[*settings, *job.numbers[self._data_length :].tolist()].append(i)
        counts, owners = [], []
        places: list[np.ndarray] = [np.empty(0)] * len(jobs)
        for members in alike.values():
            listed = np.concatenate([tables[i].counts for i in members])
            distinct, place = np.unique(listed, return_inverse=True, axis=0)
            ends = np.cumsum([len(tables[i].counts) for i in members])
            for i, part in zip(members, np.split(place + len(owners), ends), strict=False):
                places[i] = part
            counts.append(distinct)
            owners += [members[0]] * len(distinct)
        counts, numbers = np.concatenate(counts), np.array([job.numbers for job in jobs])
        example = self._example()
        kernel = compiled(self.key, self._on_tile, device, *example)
        tile = len(example[0])
        lanes = np.resize(np.arange(len(counts)), (-(-len(counts) // tile), tile))
        parts = [
            kernel(numbers[owner], counts[lane])
            for lane, owner in zip(lanes, np.take(owners, lanes), strict=True)
        ]
        return np.concatenate([np.concatenate(part, axis=1) for part in parts], axis=-1), places

    def _aims(self, jobs: Sequence[Job]) -> np.ndarray:
        """The truth and the null value, with shape (cells, 2, rows)."""
        if self.code and len(jobs) > 1:  # a user's function for the truth takes one cell at a time
            return np.concatenate([self._aims([job]) for job in jobs])
        numbers = jobs[0].numbers if self.code else np.array([job.numbers for job in jobs]).T
        (data, methods), aims = self.scenario.unpacked(numbers), []
        for method, group in itertools.groupby(self.reported, lambda reported: reported.method):
            sizes = {reported.parameter: math.prod(reported.shape) for reported in group}
            for name, pair in targets(method, methods[method], data, sizes).items():
                columns = (np.reshape(x, (-1, len(jobs) if np.ndim(x) else 1)) for x in pair)
                aims.append([np.broadcast_to(x, (sizes[name], len(jobs))) for x in columns])
        return np.concatenate(aims, axis=1).transpose(2, 0, 1)

    @functools.cached_property
    def _data_length(self) -> int:
        pack(self.scenario.data, numbers := [])
        return len(numbers)

    def _over_tile(self, replicate: Callable[..., Any]) -> Callable[..., Any]:
        def fit(numbers: Any, count: Any) -> Any:
            # An exact study hands methods that need observations one arrangement of the count.
            columns = replicate(numbers, no_chance(self.scenario.layout), 0, count)
            return [column[2:] for column in columns]

        return jax.vmap(fit, out_axes=1)

    def _example(self) -> tuple[Any, ...]:
        tile, count = min(self.cpu_tile, _LARGEST_TILE), np.shape(self.scenario.data.get("p", 0))
        return np.zeros((tile, self.length)), np.zeros((tile, *count))


class Enumerated(Tabulated):
    is_exact = True

    def cost(self, data: Mapping[str, Any]) -> float:
        return Route.cost(self, data) * outcome_count(data)


def _tallies(
    fits: np.ndarray,
    fit_status: np.ndarray,
    places: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
    aims: np.ndarray,
) -> list[np.ndarray]:
    """Each cell's tally. Counts that occurred are dealt into equal rows, to tally many at once."""
    used = [np.flatnonzero(weight) for weight in weights]
    width = min(max(map(len, used)), 1024)
    lines = np.array([-(-len(chosen) // width) for chosen in used])
    starts = lines.cumsum() - lines
    index, weight = np.zeros(lines.sum() * width, int), np.zeros(lines.sum() * width)
    for start, chosen, place, own in zip(starts * width, used, places, weights, strict=True):
        index[start : start + len(chosen)] = place[chosen]
        weight[start : start + len(chosen)] = own[chosen]
    index, weight = index.reshape(-1, width), weight.reshape(-1, width)
    truth, null = np.repeat(aims, lines, axis=0).transpose(1, 2, 0)[..., None]
    step, parts = max(1, _TALLIED_AT_ONCE // (width * len(truth))), []
    for some in (slice(first, first + step) for first in range(0, len(index), step)):
        outcomes = Outcomes(truth[:, some], *fits[..., index[some]])
        sums = tally(outcomes, weight[some], null[:, some], NEVER, fit_status[:, index[some]])
        parts.append(sums.swapaxes(0, 1))
    return [merge(cell) for cell in np.split(np.concatenate(parts), starts[1:])]


def _first_among(chosen: np.ndarray, task: Task, table: _Table, device: Device) -> float:
    """The first replication of the task whose count is a chosen one."""
    start = task.span.start
    blocks: Iterator[np.ndarray] = count_tables.positions(
        task.job.keys[0], table.probabilities, task.span, device
    )
    for positions in blocks if chosen.any() else ():
        if (hits := chosen[positions]).any():
            return start + int(hits.argmax())
        start += len(positions)
    return NEVER


def _multinomial_table(total: int, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every way to put `total` trials in the categories, by stars and bars, with its chance."""
    bars = np.array(list(itertools.combinations(range(total + len(p) - 1), len(p) - 1)), int)
    counts = np.diff(bars, axis=1, prepend=-1, append=total + len(p) - 1) - 1
    counts = counts[~counts[:, p == 0].any(axis=1)]
    log_factorials = np.array([math.lgamma(k + 1) for k in range(total + 1)])
    logs = counts @ np.log(np.where(p > 0, p, 1)) - log_factorials[counts].sum(axis=1)
    mass = np.exp(logs - logs.max())
    return counts.astype(float), mass / mass.sum()
