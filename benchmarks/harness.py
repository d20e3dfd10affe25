"""Timing estimax beside its peers, in interleaved turns, once their answers agree."""

import dataclasses
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np
import psutil

Outputs = Sequence[np.ndarray]
"""Arrays with a row per dataset, in the same order on every side."""


@dataclasses.dataclass
class Peer:
    name: str
    kind: Literal["tuned", "array", "loop", "lbfgs", "library", "own"]
    """Hand-tuned; whole-array code; a Python loop over library fits; jit(vmap(optax.lbfgs));
    any other library's fit; or estimax itself on an easier input, which is no rival."""
    run: Callable[[], Outputs]
    """It may leave out the last outputs, which only flatters it."""
    share: float = 1.0
    """A slow peer does only this share of the datasets, the first ones. Its time is scaled up."""
    tolerance: float = 1e-8
    """Wider only for a peer that is itself less precise, or for Monte Carlo results."""


@dataclasses.dataclass
class Workload:
    size: str
    run: Callable[[], Outputs]
    """Through estimax's public calls, NumPy in and NumPy out."""
    peers: list[Peer]
    check: Callable[[Outputs, Outputs], None] | None = None
    """(ours, theirs): replaces the comparison of values, for Monte Carlo results."""


def in_blocks(function: Callable[..., Outputs], rows: int, *arrays: np.ndarray) -> Outputs:
    """`function` on cache-sized blocks of rows, on every core."""

    def block(start: int) -> Outputs:
        with np.errstate(all="ignore"):
            return function(*(array[start : start + rows] for array in arrays))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        parts = list(pool.map(block, range(0, len(arrays[0]), rows)))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def numpy_peers(name: str, function: Callable[..., Outputs], rows: int, *arrays: Any) -> list[Peer]:
    """`function` on whole arrays, and in blocks of `rows`."""
    return [
        Peer(name, "array", lambda: function(*arrays)),
        Peer(f"blocked {name}", "tuned", lambda: in_blocks(function, rows, *arrays)),
    ]


def _timed(run: Callable[[], Outputs]) -> tuple[float, Outputs]:
    start = time.perf_counter()
    outputs = run()
    return time.perf_counter() - start, outputs


def _with_peak_memory(run: Callable[[], Any]) -> tuple[int, Any]:
    """By how many bytes the process grows while `run` runs, and its result."""
    process, finished = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    result = run()
    finished.set()
    return max(*sizes, process.memory_info().rss) - sizes[0], result


def _check_agreement(ours: Outputs, theirs: Outputs, peer: Peer) -> None:
    for number, (mine, other) in enumerate(zip(ours, theirs, strict=False)):
        mine = mine[: len(other)]
        # A value near zero, such as a mean, is judged against its column's typical size.
        floor = peer.tolerance * np.median(np.abs(mine[np.isfinite(mine)]))
        np.testing.assert_allclose(
            other, mine, peer.tolerance, floor, err_msg=f"{peer.name}, output {number}"
        )


def measure(workload: Workload, seconds: float = 2.0, most_turns: int = 15) -> dict[str, Any]:
    """The best warm time of each side. A side takes turns until it has had its `seconds`."""
    memory, (first_call, ours) = _with_peak_memory(lambda: _timed(workload.run))
    times: dict[str, list[float]] = {"estimax": []}
    for peer in workload.peers:
        elapsed, theirs = _timed(peer.run)
        times[peer.name] = [elapsed] if peer.kind == "loop" else []
        if workload.check:
            workload.check(ours, theirs)
        else:
            _check_agreement(ours, theirs, peer)
    sides = {"estimax": workload.run} | {peer.name: peer.run for peer in workload.peers}
    for _ in range(most_turns):
        for name, run in sides.items():
            if sum(times[name]) < seconds / (1 if name == "estimax" else 4):
                # Lets the last side's worker threads stop spinning.
                time.sleep(0.005)
                times[name].append(_timed(run)[0])
    best = min(times["estimax"])
    return {
        "size": workload.size,
        "seconds": best,
        "compile": first_call - best,
        "memory": memory,
        "peers": [
            {
                "name": peer.name,
                "kind": peer.kind,
                "ratio": min(times[peer.name]) / peer.share / best,
            }
            for peer in workload.peers
        ],
    }
