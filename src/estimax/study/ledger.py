"""The account of finished work: which replications of which cells have been tallied."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from estimax.study import tally
from estimax.study.measures import measures

_FIRST_LOOK = 1000  # replications before a target's first check
_MAX_GROWTH = 16


class Span(NamedTuple):
    """Replications `start` to `stop - 1` of the cell with this fingerprint."""

    cell: str
    start: int
    stop: int


class Piece(NamedTuple):
    """A finished span.

    `tally` has a row for each method and parameter. `outcomes`, where kept, has the shape
    (6, rows, replications) and holds the fields of `Outcomes` from the span's start on.
    """

    span: Span
    tally: np.ndarray
    outcomes: np.ndarray | None = None


class Ledger:
    """Pieces may repeat or overlap, as after two runs at once. No replication is counted twice."""

    def __init__(self, pieces: Iterable[Piece] = ()) -> None:
        self._pieces: dict[str, dict[Span, Piece]] = defaultdict(dict)
        self.add(pieces)

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self._pieces[piece.span.cell][piece.span] = piece

    def cover(self, cell: str, stop: int) -> tuple[list[Piece], list[Span]]:
        """Cut a cell's first `stop` replications, in order, into finished pieces and gaps."""
        pieces = self._pieces[cell]
        longest = {span.start: pieces[span] for span in sorted(pieces) if span.stop <= stop}
        starts = [*longest, stop]
        done, gaps, position = [], [], 0
        while position < stop:
            if position in longest:
                done.append(longest[position])
                position = done[-1].span.stop
            else:
                gaps.append(Span(cell, position, starts[bisect_right(starts, position)]))
                position = gaps[-1].stop
        return done, gaps

    def total(self, cell: str, stop: int) -> np.ndarray:
        """The tally of a cell's first `stop` replications, which must be finished."""
        return tally.merge(np.array([piece.tally for piece in self.cover(cell, stop)[0]]))

    def goal(self, cell: str, cap: int, target_mcse: float | None) -> int:
        """How many replications the cell needs, as far as the finished ones tell.

        Each look at the error sets the next, so the answer does not depend on interruptions.
        """
        if target_mcse is None:
            return cap
        goal = min(cap, _FIRST_LOOK)
        while goal < cap and not self.cover(cell, goal)[1]:
            growth = _squared_mcse(self.total(cell, goal)) / target_mcse**2
            if growth <= 1:
                break
            goal = min(cap, 100 * int(np.ceil(goal * min(1.02 * growth, _MAX_GROWTH) / 100)))
        return goal


def _squared_mcse(tallies: np.ndarray) -> float:
    """The largest of a cell's coverages or, if it has none, of its biases."""
    if (has_coverage := tally.has_coverage(tallies)).any():
        valid = tallies[:, tally.VALID]
        # Two hits and two misses are added, so that the error is not 0.
        coverage = (tallies[:, tally.COVERED] + 2) / (valid + 4)
        variances = coverage * (1 - coverage) / np.maximum(valid, 1)
        return np.max(variances, where=has_coverage, initial=0)
    variances = np.nan_to_num(measures(tallies)["bias"][1], nan=np.inf, posinf=np.inf) ** 2
    return np.max(variances, where=tallies[:, tally.ERROR.start] > 0, initial=0)
