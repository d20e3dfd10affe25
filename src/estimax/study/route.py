"""How the cells that share a scenario are computed."""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from estimax.batch.devices import Device
from estimax.numerics.programs import fingerprint
from estimax.study.ledger import Piece, Span
from estimax.study.scenario import Reported, Row, Scenario
from estimax.study.shortcuts import numbers_per_dataset

_TILE_NUMBERS, _LARGEST_TILE = 2**14, 1024


class Job(NamedTuple):
    """One cell of the grid, ready to run."""

    fingerprint: str
    """A digest of all that decides its results, except the number of replications."""
    without_code: str
    """The same digest, but blind to what a user's code computes."""
    labels: dict[str, Any]
    route: Route
    data: dict[str, Any]
    methods: dict[str, dict[str, Any]]
    numbers: np.ndarray
    """The data's and the methods' numbers, packed."""
    keys: np.ndarray
    """The cell's random key, and the study's."""
    cost: float
    """Rough nanoseconds for one replication."""

    @property
    def rows(self) -> list[Row]:
        return self.route.rows


class Task(NamedTuple):
    job: Job
    span: Span
    kept: int
    """How many of the span's first replications to return one by one."""


class Route(abc.ABC):
    """Creating a route traces its scenario, so a study's mistakes show before any work."""

    def __init__(self, key: str, scenario: Scenario, length: int, has_code: bool) -> None:
        self.scenario, self.length = scenario, length
        self.reported: list[Reported] = []
        self.code = ""
        """A digest of the traced program, if a user's code is part of it."""
        with jax.enable_x64():
            self.efforts = scenario.efforts(length)
            self.numbers = max(1, numbers_per_dataset(scenario.data, scenario.layout.size))
            traced = self._on_tile.trace(*self._example())
            if has_code:
                self.code = fingerprint(traced)
        self.key = key + self.code
        self.rows = [row for reported in self.reported for row in reported.rows()]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_on_tile"}

    def cost(self, data: Mapping[str, Any]) -> float:
        """Nanoseconds for a replication, to within a factor of a few. It only sizes the units."""
        return 10 * len(self.rows) + 5 * self.numbers + sum(self.efforts) * (10 + 5 * self.numbers)

    @property
    def cpu_tile(self) -> int:
        """How many replications fit in a core's cache together: a power of two."""
        # A tile of a few large datasets does better to spill into the next level of cache.
        rows = max(_TILE_NUMBERS // self.numbers, min(4 * _TILE_NUMBERS // self.numbers, 64))
        rows = min(rows, 2 * _TILE_NUMBERS // max(self.efforts))
        return 1 << min(max(rows, 1), _LARGEST_TILE).bit_length() - 1

    def fit_status(self, status: Any) -> Any:
        """For each row along the first axis, the highest status among its method's rows."""
        xp, parts, first = status.__array_namespace__(), [], 0
        for _, rows in itertools.groupby(method for method, _ in self.rows):
            own = status[first : first + len(list(rows))]
            parts.append(xp.broadcast_to(own.max(axis=0), own.shape))
            first += len(own)
        return xp.concat(parts)

    @abc.abstractmethod
    def run(self, tasks: Sequence[Task], device: Device) -> list[Piece]: ...

    @abc.abstractmethod
    def _over_tile(self, replicate: Callable[..., Any]) -> Callable[..., Any]:
        """`Scenario.replicate`, mapped over a tile."""

    @abc.abstractmethod
    def _example(self) -> tuple[Any, ...]:
        """Arguments for a CPU's tile."""

    @functools.cached_property
    def _on_tile(self) -> Any:
        def replicate(*arguments: Any) -> Any:
            columns, self.reported = self.scenario.replicate(*arguments)
            return columns

        return jax.jit(self._over_tile(replicate))
