"""Everything about a cell that a kernel is compiled for, and one replication as a function."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.numerics import random
from estimax.study.fitting import apply_methods, effort
from estimax.study.packing import unpack
from estimax.study.source import Chance, Layout, Replication, Stream, no_chance
from estimax.study.targets import targets
from estimax.study.ties import truth_rank, with_ties_broken
from estimax.study.values import StudyError, blamed_on

Row = tuple[str, str]
"""A method, and a parameter or an element of one."""


class Reported(NamedTuple):
    """A method's parameter, and the shape of that parameter."""

    method: str
    parameter: str
    shape: tuple[int, ...]

    def rows(self) -> list[Row]:
        places = (f"[{', '.join(map(str, i))}]" if i else "" for i in np.ndindex(self.shape))
        return [(self.method, self.parameter + place) for place in places]


@dataclass(frozen=True, eq=False)
class Scenario:
    """`data` and `methods` are those of any one cell with this structure."""

    data: dict[str, Any]
    methods: Mapping[str, dict[str, Any]]
    layout: Layout

    def unpacked(self, numbers: Any) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        cell = unpack({"data": self.data, "methods": self.methods}, numbers)
        return cell["data"], cell["methods"]

    def efforts(self, length: int) -> list[int]:
        """Each method's `effort`, found without tracing its fit. `length` is that of `numbers`."""
        found = []

        def look(numbers: Array) -> None:
            data, methods = self.unpacked(numbers)
            replication = Replication(data, self.layout, no_chance(self.layout), 0)
            found.extend(effort(name, method, replication) for name, method in methods.items())

        jax.eval_shape(look, np.zeros(length))
        return found

    def replicate(
        self, numbers: Array, chance: Chance, index: Array, count: Array | None = None
    ) -> tuple[list[list[Array]], list[Reported]]:
        """For each parameter reported, its null value and then its `Outcomes`, as vectors."""
        data, methods = self.unpacked(numbers)
        replication = Replication(data, self.layout, chance, index, count)
        with blamed_on("data"):
            values = replication.values
            if self.layout.size:
                _ = replication.observations
        columns, reported = [], []
        for name, reports in apply_methods(methods, replication).items():
            for parameter, (truth, null) in targets(name, methods[name], values, reports).items():
                report, rank = reports[parameter], jnp.nan
                shape = jnp.shape(report.estimate)
                if {jnp.shape(truth), jnp.shape(null)} - {shape, ()}:
                    problem = f"{parameter} has shape {shape}, so its truth and null must too"
                    raise StudyError(f"methods.{name}", problem)
                if replication.truth_is_drawn and report.posterior is not None:
                    truth = jnp.broadcast_to(jnp.asarray(truth, float), shape)
                    uniform = random.uniform(replication.key(Stream.TIES), shape)
                    rank = truth_rank(report.posterior, truth, uniform)
                    report = with_ties_broken(report, truth, rank)
                column = [null, truth, *report[:5], *[rank] * replication.truth_is_drawn]
                columns.append(
                    [jnp.broadcast_to(jnp.asarray(x, float), shape).ravel() for x in column]
                )
                reported.append(Reported(name, parameter, shape))
        return columns, reported
