"""The peaks of a prior that is given as a function.

They do not depend on the data, so the search can be very fine: it runs once, in NumPy, while a
kernel is traced. Its grid includes every number that the function mentions, which puts a node on
a spike however narrow.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.inference.numerical.axis import log_slope
from estimax.inference.peaks.elements import Elements
from estimax.inference.priors import FunctionTerm
from estimax.numerics.precision import is_traced
from estimax.numerics.programs import constants

_MOST_LINE_NODES, _FEWEST_LINE_NODES, _GRID_NODES, _AT_ONCE = 2**20, 2**11, 2**18, 2**13
_MOST_PEAKS, _MOST_JOINT_PEAKS, _MOST_JOINT_ELEMENTS, _MOST_NUMBERS = 256, 8, 6, 256
_LEAST_PROMINENCE, _ROUNDING = 0.02, 1e-6
_LADDER = 2.0 ** np.arange(-60, 45)

Density = Callable[[np.ndarray], np.ndarray]
"""From rows of positions to the log density on the unconstrained scales."""


class Profile(NamedTuple):
    """The peaks along one element, highest first."""

    values: np.ndarray
    widths: np.ndarray
    """On the unconstrained scale. That of a normal peak is its sd."""
    is_concave: bool


class FunctionPeaks(NamedTuple):
    profiles: list[Profile]
    """One for each free element."""
    joint: np.ndarray
    """Rows of all the free elements, at the peaks of a function that couples them."""
    is_separable: bool
    """Whether the function is a sum of one term for each element, so that `profiles` tell all."""


def mentioned_numbers(term: FunctionTerm, arguments: Elements) -> Array | np.ndarray:
    """The function's constants and their negatives. An enclosing `jit` may be tracing them."""
    example = jax.ShapeDtypeStruct((arguments.size,), float)
    program = jax.make_jaxpr(lambda flat: term.log_density(arguments.params(flat)))(example)
    numbers = [x for x in constants(program) if jnp.issubdtype(jnp.result_type(x), jnp.number)]
    library = jnp if is_traced(numbers) else np
    numbers = library.concatenate([library.ravel(x) for x in [0.0, *numbers]])
    numbers = numbers[:_MOST_NUMBERS] if is_traced(numbers) else np.unique(numbers)[:_MOST_NUMBERS]
    return library.concatenate([numbers, -numbers])


@functools.lru_cache(maxsize=64)
def function_peaks(term: FunctionTerm, free: Elements, fixed: Elements) -> FunctionPeaks:
    """The `fixed` parameters may differ between datasets, so ordinary values stand in for them."""
    every, size = Elements(free.parameters + fixed.parameters), free.size
    centre = np.array([support.centre for support in every.supports], float)

    def value_and_height(position: Array) -> tuple[Array, Array]:
        flat = every.moved(jnp.asarray(centre), position)
        params = every.params(flat)
        volume = sum(log_slope(support, params[name]).sum() for name, support, _ in free.parameters)
        return flat[:size], term.log_density(params) + volume

    kernel = jax.jit(jax.vmap(value_and_height))

    def evaluate(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, rows = len(positions), max(_AT_ONCE // every.size, 256)
        padded = np.pad(positions, ((0, -count % rows), (0, every.size - positions.shape[1])))
        parts = [kernel(part) for part in padded.reshape(-1, rows, every.size)]
        values, heights = (np.concatenate(x)[:count] for x in zip(*parts, strict=True))
        return values, np.where(heights < np.inf, heights, -np.inf)

    def density(positions: np.ndarray) -> np.ndarray:
        return evaluate(positions)[1]

    with jax.core.eval_context(), np.errstate(all="ignore"):
        numbers = np.unique(mentioned_numbers(term, every))
        mentioned = _positions_of(numbers, free, centre[:size])
        joint = _joint_peaks(density, free, mentioned)
        profiles = []
        for element in range(size):
            positions, widths, is_concave = _profile(density, free, joint[0], element, mentioned)
            rows = np.where(np.arange(size) == element, np.append(positions, 0)[:, None], 0)
            profiles.append(Profile(evaluate(rows)[0][:-1, element], widths, is_concave))
        is_separable = _is_separable(density, np.pad(joint[0], (0, fixed.size)))
        is_alone = is_separable or len(joint) == 1
        return FunctionPeaks(profiles, evaluate(joint)[0][: 0 if is_alone else None], is_separable)


def _positions_of(numbers: np.ndarray, free: Elements, centre: np.ndarray) -> list[np.ndarray]:
    """For each element: where its value, or else its log or logit, is one of `numbers`."""
    rows = np.repeat(numbers[:, None], free.size, 1)
    steps = np.asarray(jax.jit(jax.vmap(free.steps, (None, 0)))(centre, rows))
    return [np.unique(x[np.isfinite(x)]) for x in np.concatenate([steps, rows]).T]


def _nodes(is_linear: bool, count: int, mentioned: np.ndarray) -> np.ndarray:
    even = np.linspace(-1, 1, count)
    if is_linear:
        return np.union1d(1e-3 * np.sinh(35 * even), mentioned)
    return np.union1d(np.sinh(4.2 * even), mentioned[np.abs(mentioned) < 100])


def _joint_peaks(density: Density, free: Elements, mentioned: list[np.ndarray]) -> np.ndarray:
    """Positions with a valley between any two, highest first. There is at least one row."""
    size = free.size
    if size == 1:
        return np.zeros((1, 1))
    if size <= _MOST_JOINT_ELEMENTS:
        rest = _grid_maxima(density, free, mentioned)
    else:
        level = np.outer(np.unique(np.concatenate(mentioned)), np.ones(size))
        scattered = np.random.default_rng(0).normal(size=(_MOST_PEAKS, size))
        rest = np.vstack([level, scattered * np.geomspace(0.01, 100, _MOST_PEAKS)[:, None]])
    heights = density(rest)
    rest = rest[np.argsort(-heights)[: min(np.sum(heights > -np.inf), 2 * _MOST_PEAKS)]]
    peaks, shares = [], np.linspace(0, 1, 17)[:, None, None]
    while len(rest) and len(peaks) < _MOST_JOINT_PEAKS:
        peaks.append(rest[0])
        paths = density((rest + shares * (rest[0] - rest)).reshape(-1, size)).reshape(17, -1)
        rest = rest[paths.min(0) < paths[0] - _LEAST_PROMINENCE]
    return np.array(peaks or [np.zeros(size)])


def _grid_maxima(density: Density, free: Elements, mentioned: list[np.ndarray]) -> np.ndarray:
    count = int(_GRID_NODES ** (1 / free.size))
    kept = [x[np.argsort(np.abs(x))[:count]] for x in mentioned]
    axes = [_nodes(a, count - len(x), x) for a, x in zip(free.is_linear, kept, strict=True)]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    heights = density(grid.reshape(-1, free.size)).reshape(grid.shape[:-1])
    neighbours = [np.roll(heights, side, axis) for axis in range(free.size) for side in (-1, 1)]
    return grid[heights >= np.max(neighbours, 0)]


def _profile(
    density: Density, free: Elements, base: np.ndarray, element: int, mentioned: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The positions and widths of the peaks on a line through `base`, and its concavity."""

    def along(positions: np.ndarray) -> np.ndarray:
        rows = np.where(np.arange(free.size) == element, positions.reshape(-1, 1), base)
        return density(rows).reshape(positions.shape)

    count = max(_MOST_LINE_NODES // free.size**2, _FEWEST_LINE_NODES)
    nodes = _nodes(free.is_linear[element], count, mentioned[element])
    tops = _local_maxima(nodes, along)
    if not len(tops):
        return tops, tops, True
    # Axes: the peak, the side, the rung. A side ends where the density rises above the peak.
    drops = along(tops)[:, None, None] - along(tops[:, None, None] + [-_LADDER, _LADDER])
    drops = np.where(np.minimum.accumulate(drops, -1) < -_LEAST_PROMINENCE, 0, drops)
    is_clear = drops > _LEAST_PROMINENCE
    widths = np.where(is_clear, _LADDER / np.sqrt(2 * np.minimum(drops, 2)), np.inf).min(-1).max(-1)
    slopes = np.where(is_clear & (drops < 1e4), drops / _LADDER, np.nan)
    is_peak = widths < np.inf
    is_concave = is_peak.sum() <= 1 and not (slopes[..., 1:] < 0.99 * slopes[..., :-1]).any()
    return tops[is_peak], widths[is_peak], bool(is_concave)


def _local_maxima(nodes: np.ndarray, along: Density) -> np.ndarray:
    """Highest first. A level top counts once, at its middle."""
    heights = along(nodes)
    changes = np.diff(np.round(np.maximum(heights, -1e200) / _ROUNDING))
    steps = np.flatnonzero(changes)
    turns = np.flatnonzero((changes[steps[:-1]] > 0) & (changes[steps[1:]] < 0))
    turns = turns[np.argsort(-heights[steps[turns + 1]], kind="stable")[:_MOST_PEAKS]]
    first, last = steps[turns] + 1, steps[turns + 1]
    tops = (nodes[first] + nodes[last]) / 2
    reach = np.maximum(tops - nodes[first - 1], nodes[last + 1] - tops) * (first == last)
    # Ties go to the middle, where the search already is.
    offsets = np.array(sorted(np.linspace(-1, 1, 33), key=abs))
    for _ in range(4 if len(tops) else 0):
        tops = tops + reach * offsets[along(tops[:, None] + np.outer(reach, offsets)).argmax(1)]
        reach /= 16
    return tops


def _is_separable(density: Density, base: np.ndarray) -> bool:
    """Whether moving all the elements together changes the height by the sum of their effects."""
    size = len(base)
    steps = np.outer([-3, -0.3, 0.01, 1, 10], np.cos(np.arange(size)) + 0.1)
    moves = steps[:, None] * np.vstack([np.ones(size), np.eye(size)])
    changes = density((base + moves).reshape(-1, size)) - density(base[None])
    changes = changes.reshape(len(steps), -1)
    return np.allclose(changes[:, 0], changes[:, 1:].sum(1), _ROUNDING, _ROUNDING)
