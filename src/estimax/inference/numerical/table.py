"""A marginal posterior as a table: its log density is a polynomial on each of some panels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev, legendre

from estimax.distributions.base import Distribution
from estimax.inference.numerical.axis import Axis, log_slope, log_stretch_slope, stretch, unstretch
from estimax.numerics import random
from estimax.numerics.elementary import expm1, log, log1p
from estimax.numerics.elementwise import polynomial
from estimax.numerics.supports import Support

PANELS, DEGREE = 64, 8
NODES = chebyshev.chebpts2(DEGREE + 1)
"""Within a panel, from −1 to 1. They include its ends, so that no jump hides between panels."""
_TO_POWERS = np.linalg.inv(np.vander(NODES, increasing=True)).T
WEIGHTS = _TO_POWERS @ [2 / (k + 1) * (1 - k % 2) for k in range(DEGREE + 1)]
"""The Clenshaw–Curtis rule on `NODES`."""
_TO_LAST_TERMS = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE)).T[:, -2:]
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(6)
_DEEPEST, _QUANTILE_STEPS, _BLOCK = 200.0, 4, 16


def roughness(values: Array) -> Array:
    """How far the polynomial through values at `NODES` may be from the function."""
    terms = jnp.abs(values @ _TO_LAST_TERMS)
    return terms[..., 0] + terms[..., 1]


def panel_nodes(edges: Array) -> Array:
    return edges[:-1, None] + jnp.diff(edges)[:, None] * (NODES[None] + 1) / 2


class Table(NamedTuple):
    """A density of t, where the position on an axis is `unit` · `stretch(t)`."""

    unit: Array
    edges: Array
    """In order. Spare panels have no width."""
    masses: Array
    powers: Array
    """For each panel, the coefficients of the log density up to a constant, on −1 to 1."""

    @staticmethod
    def of(unit: Array, edges: Array, logs: Array, masses: Array) -> "Table":
        """From the log density at the nodes of each panel."""
        logs = logs - logs.max(-1, keepdims=True)
        logs = jnp.where(logs > -_DEEPEST, logs, -_DEEPEST)
        # A panel that no polynomial fits has next to no mass: any tame shape will do.
        line = (logs[:, -1:] - logs[:, :1]) * (NODES[None] + 1) / 2
        powers = jnp.where(roughness(logs)[:, None] < 0.05, logs, line) @ _TO_POWERS
        return Table(unit, edges, masses / masses.sum(), powers)

    def padded(self, panels: int) -> "Table":
        spare = (0, panels - len(self.masses))
        edges = jnp.concatenate([self.edges, jnp.full(spare[1], self.edges[-1])])
        return Table(
            self.unit, edges, jnp.pad(self.masses, spare), jnp.pad(self.powers, (spare, (0, 0)))
        )

    def log_density(self, t: Array) -> Array:
        index, within = self._locate(t)
        powers, half = list(self.powers[index]), (self.edges[index + 1] - self.edges[index]) / 2
        value = polynomial(powers, within) + log(self.masses[index] / (half * _area(powers, 1.0)))
        return jnp.where((t < self.edges[0]) | (t >= self.edges[-1]), -jnp.inf, value)

    def tail(self, t: Array, upper: Array) -> Array:
        """The probability below t, or above it where `upper` is true."""
        index, within = self._locate(t)
        powers, sign = self._facing(index, upper), jnp.where(upper, -1, 1)
        share = jnp.minimum(_area(powers, sign * within) / _area(powers, 1.0), 1)
        return jnp.minimum(self._beyond(index, sign) + share * self.masses[index], 1)

    def quantile(self, tail: Array, upper: Array) -> Array:
        """The inverse of `tail`."""
        upper, tail = upper != (tail > 0.5), jnp.minimum(tail, 1 - tail)
        sign, (below, above) = jnp.where(upper, -1, 1), _running_sums(self.masses)
        before = jnp.where(upper, above >= tail, below < tail)
        index = jnp.clip(before.sum() - upper, 0, len(self.masses) - 1)
        share = jnp.clip((tail - self._beyond(index, sign)) / self.masses[index], 0, 1)
        within = sign * _invert_area(self._facing(index, upper), share)
        low, high = self.edges[index], self.edges[index + 1]
        return jnp.where(tail == 0, -sign * jnp.inf, low + (high - low) * (within + 1) / 2)

    def nodes(self) -> tuple[Array, Array]:
        """Values of t, in order, with weights that sum to one."""
        heights = jnp.exp(self.powers @ np.vander(NODES, increasing=True).T) * WEIGHTS[None]
        weights = heights * (self.masses / heights.sum(-1))[:, None]
        return panel_nodes(self.edges).ravel(), weights.ravel()

    def _locate(self, t: Array) -> tuple[Array, Array]:
        index = jnp.sum(self.edges[1:-1] <= t)
        low, high = self.edges[index], self.edges[index + 1]
        return index, jnp.where(t >= high, 1, jnp.maximum(2 * (t - low) / (high - low) - 1, -1))

    def _beyond(self, index: Array, sign: Array) -> Array:
        return jnp.sum(jnp.where(sign * (jnp.arange(len(self.masses)) - index) < 0, self.masses, 0))

    def _facing(self, index: Array, upper: Array) -> list[Array]:
        """A panel's coefficients, mirrored where `upper` is true."""
        return [jnp.where(upper, -c, c) if k % 2 else c for k, c in enumerate(self.powers[index])]


def _running_sums(masses: Array) -> tuple[Array, Array]:
    """From the left and from the right. Small products are faster than `cumsum`."""
    blocks = jnp.pad(masses, (0, -len(masses) % _BLOCK)).reshape(-1, _BLOCK)
    within, between = np.triu(np.ones((_BLOCK, _BLOCK))), np.triu(np.ones((len(blocks),) * 2), 1)
    left = blocks @ within + (blocks.sum(1) @ between)[:, None]
    right = blocks @ within.T + (blocks.sum(1) @ between.T)[:, None]
    return left.ravel()[: len(masses)], right.ravel()[: len(masses)]


def _area(powers: list[Array], end: Array | float) -> Array:
    """The integral of exp(polynomial) from −1 to `end`."""
    half = jnp.asarray(end + 1) / 2
    # Written out node by node, so that vector lanes run across datasets.
    heights = (jnp.exp(polynomial(powers, half * (node + 1) - 1)) for node in _GAUSS_NODES)
    return half * sum(map(jnp.multiply, heights, _GAUSS_WEIGHTS))


def _invert_area(powers: list[Array], share: Array) -> Array:
    """Each step is exact for an exponential density with the local slope."""

    def step(slope: Array, distance: Array) -> Array:
        slope = jnp.where(jnp.abs(slope) < 1e-9, 1e-9, slope)
        return log1p(jnp.maximum(slope * distance, -0.999)) / slope

    def improve(_: int, end: Array) -> Array:
        height, slope = jax.jvp(lambda x: polynomial(powers, x), (end,), (jnp.ones(()),))
        return jnp.clip(end + step(slope, (wanted - _area(powers, end)) / jnp.exp(height)), -1, 1)

    wanted, chord = share * _area(powers, 1.0), sum(powers[1::2], jnp.asarray(1e-7))
    start = step(chord, share * expm1(2 * chord) / chord) - 1
    return lax.fori_loop(0, _QUANTILE_STEPS, improve, jnp.clip(start, -1, 1))


class Tabulated(Distribution):
    """The scalar distribution that a table describes. Its fields may have leading axes."""

    axis: Axis
    table: Table
    average: Array
    spread: Array
    """The standard deviation."""

    @property
    def support(self) -> Support:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.axis.support

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return jnp.shape(self.average)

    def plus(self, blank: Array) -> "Tabulated":
        """Unchanged if `blank` is zero, and with NaN for every answer if it is NaN."""
        table = self.table._replace(unit=self.table.unit + blank)
        return Tabulated(self.axis, table, self.average + blank, self.spread + blank)

    def log_density(self, x: Array) -> Array:
        t = self._t(x)
        jacobian = log(self.table.unit) + log_stretch_slope(t) + log_slope(self.support, x)
        return self._each(Table.log_density, t) - jacobian

    def log_survival(self, x: Array) -> Array:
        return log(self._each(Table.tail, self._t(x), True))

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        t = self._each(Table.quantile, tail, upper)
        edge = jnp.where(t < 0, self.support.lower, self.support.upper) + 0 * self.table.unit
        return jnp.where(jnp.isinf(t), edge, self.axis.value(self.table.unit * stretch(t)))

    def _cdf(self, x: Array) -> Array:
        return self._each(Table.tail, self._t(x), False)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self.tail_quantile(random.uniform(key, shape), False)

    def _mean(self) -> Array:
        return self.average

    def _variance(self) -> Array:
        return self.spread**2

    def _std(self) -> Array:
        return self.spread

    def _mode(self) -> Array:
        raise NotImplementedError(
            "A tabulated marginal has no mode: ask the posterior for its own."
        )

    def _t(self, x: Array) -> Array:
        return unstretch(self.axis.position(x) / self.table.unit)

    def _each(self, method: Callable[..., Array], *arguments: Any) -> Array:
        def call(*leaves: Array) -> Array:
            return method(Table(*leaves[:4]), *leaves[4:])

        signature = "(),(e),(p),(p,k)" + ",()" * len(arguments) + "->()"
        return jnp.vectorize(call, signature=signature)(*self.table, *arguments)


class Marginal(NamedTuple):
    """What an integration finds out about one element."""

    table: Table
    shift: Array
    """The mean, less the value at the peak."""
    std: Array
    log_total: Array
    error: Array
    """An estimate of the error in `log_total` and in probabilities."""
    remote: Array
    """The share of the mass that lies implausibly far from the peak."""
