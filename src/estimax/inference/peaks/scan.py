"""A search of one dataset's posterior for other peaks, from one that is known.

A few hundred points show whether there are signs of any. Only then does a fine scan propose
points to climb from.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.cauchy import Cauchy
from estimax.distributions.student_t import StudentT
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements, over_points
from estimax.inference.peaks.prior import PriorPeaks
from estimax.inference.peaks.symmetries import images
from estimax.models.custom import CustomModel

_DEEPEST = 30.0
"""Below the known peak, after allowing for the weight that distance gives in a variance."""
_LINE_PROPOSALS, _GRID_PROPOSALS, _GRID_NODES, _MOST_LINES = 48, 24, 128, 16
_FEW_OBSERVATIONS, _MANY_OBSERVATIONS, _MOST_PROBED_ELEMENTS = 24, 256, 3
_TOWARD = np.array([0, 0.3, 0.55, 0.8, 1])
_GOLDEN = (math.sqrt(5) - 1) / 2


def may_hide_peaks(objective: Objective) -> bool:
    """Whether the model or prior is of a kind that needs the scan. It looks at no values."""
    return is_of_unknown_shape(objective) or bool(_locations(objective))


def is_of_unknown_shape(objective: Objective) -> bool:
    """Whether the model is a user's own, or the prior may have peaks that are not known."""
    is_own = isinstance(objective.likelihood.model, CustomModel)
    return is_own or PriorPeaks.of(objective).probes is not None


def _locations(objective: Objective) -> list[int]:
    """The elements that may have a peak at each cluster of observations."""
    likelihood, elements = objective.likelihood, Elements.free_in(objective)
    if likelihood.model.is_sample_of(Cauchy, StudentT):
        return [index for index, name in enumerate(elements.names) if name == "loc"]
    is_own = isinstance(likelihood.model, CustomModel) and not likelihood.model.observation_rank
    if is_own and elements.size <= _MOST_PROBED_ELEMENTS:
        return [index for index, support in enumerate(elements.supports) if not support.sums_to_one]
    return []


class Scan(NamedTuple):
    objective: Objective
    centre: Array
    """The free elements at the known peak."""
    unit: Array
    """That peak's width in each, on the unconstrained scale."""

    @property
    def elements(self) -> Elements:
        return Elements.free_in(self.objective)

    def shows_other_peaks(self) -> Array:
        """Whether a probe lies on a hill that may matter, or there are valleys."""
        signs = self.has_valleys()
        if len(steps := self._probe_steps(_FEW_OBSERVATIONS)):
            points = self._moved(steps[None] * np.array([0.8, 1])[:, None, None])
            heights = self._parts(jnp.concatenate([self.centre[None], *points])).sum(0)
            before, at = heights[1:].reshape(2, -1)
            is_high = at + self._leverage(steps) > heights[0] - _DEEPEST
            signs |= (is_high & (at > before + 1e-3)).any()
        return signs

    def has_valleys(self) -> Array:
        """Whether the likelihood or the prior has a valley, on a line or toward a mirror image.

        They are judged apart, since either may swamp the other.
        """
        if not is_of_unknown_shape(self.objective):
            return jnp.asarray(False)
        size, centre = self.elements.size, self.centre[None, None]
        gaps = images(self.elements, self.centre)[:, None] - centre
        lines, segments = self._moved(self._lines()), centre + gaps * _TOWARD[None, :, None]
        points = [x.reshape(-1, size) for x in (centre, lines, segments)]
        parts = self._parts(jnp.concatenate(points))
        on_lines, on_segments = jnp.split(parts[:, 1:] - parts[:, :1], [len(points[1])], 1)
        on_lines = on_lines.reshape(2, *lines.shape[:2])
        return _has_valley(on_lines) | _has_valley(on_segments.reshape(2, *segments.shape[:2]))

    def best_probes(self, count: int) -> Array:
        """Rows of the highest points that put one element on an observation or a prior's probe."""
        if not len(steps := self._probe_steps(2 * _FEW_OBSERVATIONS)):
            return steps
        points = self._moved(steps)
        return highest(points, self._parts(points).sum(0), count)[0]

    def proposals(self) -> tuple[Array, Array]:
        """Rows of points to climb from, and how high each may lead. Spare rows are NaN."""
        found = [self._on_lines()]
        if self.elements.size == 2:
            found.append(self._on_grid())
        if is_of_unknown_shape(self.objective) and self.elements.size > 1:
            points = images(self.elements, self.centre)
            found.append((points, self._parts(points).sum(0)))
        points, heights = zip(*found, strict=True)
        return jnp.concatenate(points), jnp.concatenate(heights)

    def _on_lines(self) -> tuple[Array, Array]:
        size = self.elements.size
        count = 256 if not is_of_unknown_shape(self.objective) else 4096 if size <= 2 else 1024
        # Tied observations must not make tied nodes.
        probes = self._probes(_MANY_OBSERVATIONS)
        probes += self.unit[:, None] * 1e-9 * _spread_evenly(probes.shape[1])[None]
        mirrored = self.elements.steps(self.centre, -self.centre)[:, None]
        nodes = jnp.sort(jnp.concatenate([self._nodes(count, 1e9, 30.0), probes, mirrored], 1))
        nodes = nodes[self._scanned]
        points = self._moved(self._along(self._scanned, nodes)).reshape(-1, size)
        heights = self._parts(points).sum(0).reshape(nodes.shape)
        tops = _vertex_heights(nodes, heights).ravel()
        if size == 1:
            is_high = tops + self._leverage(nodes.T) > heights.max() - _DEEPEST
            tops = jnp.where(is_high, tops, -jnp.inf)
        return highest(points, tops, _LINE_PROPOSALS)

    def _on_grid(self) -> tuple[Array, Array]:
        nodes = self._nodes(_GRID_NODES, 1e3, 8.0)
        points = self._moved(jnp.stack(jnp.meshgrid(*nodes, indexing="ij"), -1)).reshape(-1, 2)
        heights = self._parts(points).sum(0).reshape(_GRID_NODES, _GRID_NODES)
        nearby = lax.reduce_window(heights, -jnp.inf, lax.max, (3, 3), (1, 1), "SAME")
        tops = _vertex_heights(nodes[:1], heights.T).T + _vertex_heights(nodes[1:], heights)
        tops = jnp.where((heights == nearby) & (tops > -jnp.inf), tops - heights, -jnp.inf)
        return highest(points, tops.ravel(), _GRID_PROPOSALS)

    def _parts(self, points: Array) -> Array:
        """Two rows: the log-likelihood and the log prior. Overflow counts as no density."""
        objective = self.objective

        def at(flat: Array) -> Array:
            params = self.elements.params(flat) | objective.fixed
            return jnp.stack([objective.likelihood(params), objective.log_prior(params)])

        parts = over_points(objective, at, points).T
        return jnp.where(parts < jnp.inf, parts, -jnp.inf)

    def _moved(self, steps: Array) -> Array:
        rows = steps.reshape(-1, self.elements.size)
        return jax.vmap(self.elements.moved, (None, 0))(self.centre, rows).reshape(steps.shape)

    def _leverage(self, steps: Array) -> Array:
        return jnp.log1p(jnp.sum((steps / self.unit[None]) ** 2, -1))

    def _nodes(self, count: int, linear_reach: float, log_reach: float) -> Array:
        """For each element, steps that are even near the centre and geometric beyond."""
        linear = jnp.maximum(linear_reach * self.unit, 4 * jnp.abs(self.centre))
        reach = jnp.where(self.elements.is_linear, linear, log_reach)
        unit = jnp.minimum(self.unit, reach / 20)[:, None]
        return unit * jnp.sinh(jnp.arcsinh(reach[:, None] / unit) * np.linspace(-1, 1, count)[None])

    def _lines(self) -> Array:
        """Steps through the centre along each element, and for two also along the diagonals."""
        size = self.elements.size
        lengths = self._nodes(129, 1e9, 12.0) if size <= 2 else self._nodes(65, 1e5, 12.0)
        directions = np.vstack([np.eye(size)[self._scanned], *[[[1, 1], [1, -1]]] * (size == 2)])
        return lengths.T[None] * directions[:, None]

    @property
    def _scanned(self) -> np.ndarray:
        """The elements that get a line of their own. Of very many, scalars come first."""
        ranks = [support.rank for support in self.elements.supports]
        return np.argsort(ranks, kind="stable")[:_MOST_LINES]

    @property
    def _probed(self) -> np.ndarray:
        if PriorPeaks.of(self.objective).probes is None:
            return np.array(_locations(self.objective), int)
        return self._scanned

    def _probe_steps(self, most_observations: int) -> Array:
        """Rows of steps that each take one element to a probe."""
        steps = self._along(self._probed, self._probes(most_observations)[self._probed])
        return steps.reshape(-1, self.elements.size)

    def _along(self, chosen: np.ndarray, lengths: Array) -> Array:
        """From a row of lengths for each chosen element, to steps that move that one alone."""
        moves = chosen[:, None, None] == np.arange(self.elements.size)
        return jnp.where(moves, lengths[..., None], 0)

    def _probes(self, most_observations: int) -> Array:
        """For each element, the steps to some observations and to the prior's own probes."""
        own = PriorPeaks.of(self.objective).probes
        values = jnp.zeros(0) if own is None else jnp.asarray(own)
        if _locations(self.objective):
            sample = self.objective.likelihood.samples[0]
            observations = sample.masked(sample.values, jnp.nan)
            if len(observations) > most_observations:
                totals = jnp.cumsum(sample.frequencies)
                ranks = totals[-1] * _spread_evenly(most_observations)
                observations = observations[jnp.searchsorted(totals, ranks)]
            values = jnp.concatenate([values, observations])
        rows = jnp.repeat(values[:, None], self.elements.size, 1)
        steps = jax.vmap(self.elements.steps, (None, 0))(self.centre, rows).T
        return jnp.where(jnp.isfinite(steps), steps, jnp.nan)


def _spread_evenly(count: int) -> np.ndarray:
    """Fractions with no period, which data in a regular order could share."""
    return np.arange(1, count + 1) * _GOLDEN % 1


def _has_valley(heights: Array) -> Array:
    """Whether any row rises on the way out from its top, by a clear share of its depth there."""
    left, right = heights[..., :-1], heights[..., 1:]
    is_past_top = np.arange(left.shape[-1])[None, None] >= heights.argmax(-1, keepdims=True)
    inner, outer = jnp.where(is_past_top, left, right), jnp.where(is_past_top, right, left)
    return (outer > 1e-3 + inner * jnp.where(inner < 0, 0.98, 1)).any()


def _vertex_heights(nodes: Array, heights: Array) -> Array:
    """At each local maximum of the last axis, the top of a parabola. Elsewhere −inf."""
    gaps = jnp.diff(nodes)
    slopes = jnp.diff(heights) / gaps
    (left, right), (rise, fall) = ((x[..., :-1], x[..., 1:]) for x in (gaps, slopes))
    gain = (rise * right + fall * left) ** 2 / (4 * (rise - fall) * (left + right))
    tops = heights[..., 1:-1] + jnp.where(gain < jnp.inf, gain, 0)
    is_top = (rise >= 0) & (fall < 0) & (rise - fall > 1e-9 / (left + right))
    return jnp.pad(jnp.where(is_top, tops, -jnp.inf), ((0, 0), (1, 1)), constant_values=-jnp.inf)


def highest(points: Array, heights: Array, count: int) -> tuple[Array, Array]:
    """The `count` highest rows, and their heights. A row with no height is NaN."""
    depths = jnp.where(heights > -jnp.inf, heights - heights.max(), -jnp.inf)
    # Single precision has a fast kernel for this.
    _, chosen = lax.top_k(depths.astype(jnp.float32), min(count, len(depths)))
    return jnp.where(heights[chosen, None] > -jnp.inf, points[chosen], jnp.nan), heights[chosen]
