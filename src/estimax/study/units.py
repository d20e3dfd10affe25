"""Cutting a study into units of work.

The cut depends on the study alone, never on the machine or on what is finished. So every process
that runs a study, at any time, means the same thing by "unit 7".
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import jax

from estimax.batch.devices import Device
from estimax.study.ledger import Ledger, Piece, Span
from estimax.study.route import Job, Task

# Costs are rough nanoseconds on one core. Small studies get enough units to fill a laptop; large
# ones get units of about a second, which is all that an interruption can lose.
_FEWEST_UNITS, _MOST_UNITS = 32, 100_000
_LEAST_COST, _MOST_COST = 5e6, 1e9
_COST_PER_SPAN = 1e5
_MOST_ROWS_KEPT = 2**19
SAMPLE_SIZE = 1000

Unit = list[Task]


class Keep(NamedTuple):
    """Which replications come back one by one, besides being tallied."""

    everything: bool
    sample: bool

    def count(self, span: Span) -> int:
        stop = span.stop if self.everything else min(span.stop, SAMPLE_SIZE * self.sample)
        return max(0, stop - span.start)


def cut(jobs: Mapping[str, Job], wanted: Sequence[Span], keep: Keep) -> list[list[Span]]:
    """Group the wanted replications into units of about equal cost, each for one kernel."""
    total = sum((stop - start) * jobs[cell].cost + _COST_PER_SPAN for cell, start, stop in wanted)
    budget = max(min(total / _FEWEST_UNITS, _MOST_COST), _LEAST_COST, total / _MOST_UNITS)
    by_route: dict[str, list[list[Span]]] = defaultdict(list)
    room: dict[str, float] = defaultdict(float)
    for whole in wanted:
        job = jobs[whole.cell]
        route, cost = job.route.key, job.cost
        if keep.everything:
            cost = max(cost, budget * len(job.rows) / _MOST_ROWS_KEPT)
        for span in _split(whole, 2 ** max(0, round(math.log2(budget / cost)))):
            span_cost = (span.stop - span.start) * cost + _COST_PER_SPAN
            if room[route] < span_cost / 2:
                by_route[route].append([])
                room[route] = budget
            by_route[route][-1].append(span)
            room[route] -= span_cost
    # Kernels take turns, so that they compile side by side.
    return [unit for turn in zip_longest(*by_route.values()) for unit in turn if unit]


def unfinished(
    units: Sequence[Sequence[Span]],
    jobs: Mapping[str, Job],
    goals: Mapping[str, int],
    ledger: Ledger,
    keep: Keep,
) -> list[Unit]:
    """What is left of the units, given the ledger."""
    gaps = {cell: ledger.cover(cell, goal)[1] for cell, goal in goals.items()}

    def left(unit: Sequence[Span]) -> Iterator[Task]:
        for cell, start, stop in unit:
            for gap in gaps[cell]:
                if gap.start < stop and start < gap.stop:
                    span = Span(cell, max(start, gap.start), min(stop, gap.stop))
                    yield Task(jobs[cell], span, keep.count(span))

    return [tasks for unit in units if (tasks := list(left(unit)))]


def run_unit(unit: Unit, device: Device) -> list[Piece]:
    with jax.enable_x64(), jax.default_device(device):
        return unit[0].job.route.run(unit, device)


def _split(span: Span, size: int) -> Iterator[Span]:
    for start in range(span.start - span.start % size, span.stop, size):
        yield Span(span.cell, max(start, span.start), min(start + size, span.stop))
