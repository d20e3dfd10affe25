"""The objective along one parameter at a time, over the ranges where its peaks tend to lie."""

import dataclasses
import enum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements
from estimax.inference.peaks.symmetries import images
from estimax.models.search import Levels, data_columns
from estimax.numerics import random
from estimax.numerics.lanes import anywhere
from estimax.numerics.vector import select

_PROBED = np.array([-1, -0.8, -0.6, -0.4, -0.2, 0.2, 0.4, 0.6, 0.8, 1])
_GOLDEN, _DRAWS = 0.6180339887498949, 6


class Band(enum.IntEnum):
    """A range of values for a parameter."""

    NONE = 0
    NEARBY = 1
    RESPONSE = 2
    """That of the observations."""
    COVARIATE = 3
    CYCLES = 4
    """Cycles in a unit of a covariate, up to one for every two observations."""
    RADIANS = 5
    PERIODS = 6
    MAGNITUDES = 7
    BOUNDS = 8
    """All that lies between a parameter's own two."""


class Point(NamedTuple):
    values: Array
    height: Array


class Shape(NamedTuple):
    """What a few points on each line through a peak show."""

    ripples: Array
    """How often the objective rises again on the way out."""
    levels_off: Array
    """Whether it does on both sides of some line, as if a part of the model had left the data."""


@dataclasses.dataclass(frozen=True)
class Lines:
    """Some of the parameters as one vector of values, with the others held at `params`."""

    objective: Objective
    elements: Elements
    params: Params

    def params_at(self, values: Array) -> Params:
        return self.params | {
            name: part / part.sum() if self.objective.free[name].sums_to_one else part
            for name, part in self.elements.params(values).items()
        }

    @property
    def bounds(self) -> tuple[Array, Array]:
        lower, upper = np.array([[s.lower, s.upper] for s in self.elements.supports], float).T
        return jnp.asarray(lower), jnp.asarray(upper)

    def is_inside(self, values: Array) -> Array:
        return (values > self.bounds[0]) & (values < self.bounds[1])

    def height(self, values: Array) -> Array:
        height = self.objective(self.params_at(values))
        return jnp.where(self.is_inside(values).all() & jnp.isfinite(height), height, -jnp.inf)

    def nearby(self, values: Array, spreads: Array, share: Array) -> Array:
        """Each value moved by a `share`, from −1 to 1, of a long way.

        `spreads` is what one observation leaves uncertain. A share of ±0.6 mirrors a real value
        that is clear of zero.
        """
        (lower, upper), steps = self.bounds, jnp.sinh(5 * share)
        is_clear = jnp.abs(values) > 0.25 * spreads
        real = values + steps * 0.2 * jnp.where(is_clear, jnp.abs(values), spreads)
        edge = jnp.where(jnp.isfinite(lower), lower, upper)
        half_line = edge + (values - edge) * jnp.exp(0.08 * steps)
        bounded = values + 0.97 * jnp.abs(share) ** 1.5 * (
            jnp.where(share < 0, lower, upper) - values
        )
        return jnp.where(
            jnp.isfinite(upper - lower), bounded, jnp.where(jnp.isfinite(edge), half_line, real)
        )

    def probe(self, values: Array, spreads: Array, top: Array) -> Shape:
        """The shape about a peak of height `top`."""
        size, shares = len(values), jnp.asarray(_PROBED)

        def drop(index: Array) -> Array:
            moved = self.nearby(values, spreads, shares[index % len(shares)])
            return top - self.height(
                jnp.where(jnp.arange(size) == index // len(shares), moved, values)
            )

        drops = lax.map(drop, jnp.arange(size * len(shares))).reshape(size, 2, -1)
        drops = jnp.stack([drops[:, 0, ::-1], drops[:, 1]], 1)
        falls = jnp.diff(drops, prepend=0.0)
        slopes = falls / np.diff(np.sinh(5 * _PROBED[_PROBED > 0]), prepend=0.0)[None, None]
        is_level = (slopes[..., -1] < 0.25 * slopes.max(-1)) & jnp.isinf(
            self.bounds[1] - self.bounds[0]
        )[:, None]
        return Shape(jnp.sum(falls < -1e-3 * jnp.abs(drops) - 1e-6), is_level.all(1).any())

    def highest(self, points: Array) -> Array:
        return points[jnp.argmax(lax.map(self.height, points))]

    def best_image(self, values: Array) -> Array:
        """The highest point with labels swapped or signs changed, unless that changes nothing."""
        if not len(points := images(self.elements, values)):
            return values
        heights = lax.map(self.height, jnp.concatenate([values[None], points]))
        is_other = jnp.abs(heights[1:] - heights[0]) > 1e-6
        return points[jnp.argmax(jnp.where(is_other, heights[1:], -jnp.inf))]

    def redrawn(self, values: Array, spreads: Array, key: Array) -> Array:
        """A few random points, which are in the units of `values` or of the data."""
        sample, (lower, upper) = self.objective.likelihood.samples[0].filled(), self.bounds

        def draw(key: Array) -> Array:
            place, source, row = random.uniform(key, (3, len(values)))
            drawn = self.nearby(values, spreads, 1.5 * place - 0.75)
            drawn = jnp.where(jnp.isfinite(upper - lower), lower + place * (upper - lower), drawn)
            response, covariates = data_columns(sample)
            for rank, column in enumerate([response, *covariates]):
                observed = column[(row * len(column)).astype(int)].astype(float)
                is_alike = (values >= sample.min(column)) & (values <= sample.max(column))
                odds = jnp.where(is_alike, jnp.where(jnp.isinf(lower), 0.8, 0.5), 0.15)
                is_taken = ((source * 7**rank) % 1 < odds / (1 + rank)) & self.is_inside(observed)
                drawn = jnp.where(is_taken, observed, drawn)
            return drawn

        return jax.vmap(lambda index: draw(random.child_key(key, index)))(jnp.arange(_DRAWS))

    def scan(
        self, values: Array, spreads: Array, band: int, covariate: int, points: int
    ) -> tuple[Array, Array, Array]:
        """Move each value in turn to any higher, separate peak that its line has in the `band`.

        Returns where that ends, the highest peak passed over, and whether some line has so many
        peaks that the `points` cannot have met them all.
        """
        sample, size = self.objective.likelihood.samples[0], len(values)
        response, covariates = data_columns(sample)
        levels = [Levels.of(sample, column) for column in (response, *covariates)]
        y, x = levels[0], jax.tree.map(lambda *all: jnp.array(all)[covariate], *levels)
        lower, upper = self.bounds
        units = jnp.array([1.0, y.spread, y.typical, x.spread, x.typical])
        decades = jnp.log(30.0) + jnp.nanmax(jnp.abs(jnp.log(jnp.where(units > 0, units, 1))))

        def grid(here: Array, j: Array, share: Array) -> Array:
            cycles = share * len(response) / (2 * (x.greatest - x.least))
            is_signed, signed = jnp.isinf(lower[j]), 2 * share - 1
            exponent = decades * jnp.where(is_signed, 2 * jnp.abs(signed) - 1, signed)
            return lax.select_n(
                band - 1,
                self.nearby(here, spreads, signed)[j],
                y.least + share * (y.greatest - y.least),
                x.least + share * (x.greatest - x.least),
                cycles,
                2 * np.pi * cycles,
                1 / cycles,
                jnp.exp(exponent) * jnp.where(is_signed, jnp.sign(signed), 1),
                lower[j] + share * (upper[j] - lower[j]),
            )

        def along(j: Array, state: tuple[Point, Point, Array]) -> tuple[Point, Point, Array]:
            here, passed, is_rough = state

            def moved(value: Array) -> Array:
                return jnp.where(jnp.arange(size) == j, value, here.values)

            def visit(index: Array, walk: tuple[Point, Point, Point, Array]) -> tuple:
                before, last, best, peaks = walk
                # Uneven steps cannot keep time with a ripple.
                value = grid(here.values, j, (index + 0.2 + 0.6 * (index * _GOLDEN % 1)) / points)
                point = Point(value, jnp.where(index < points, self.height(moved(value)), -jnp.inf))
                is_peak = (last.height > before.height + 1e-6) & (last.height >= point.height)
                is_apart = (before.values < here.values[j]) == (value < here.values[j])
                is_inner = jnp.isfinite(before.height + point.height)
                is_best = is_peak & (is_apart & is_inner | (last.height > here.height))
                return (
                    last,
                    point,
                    select(is_best & (last.height > best.height), last, best),
                    peaks + is_peak,
                )

            none = Point(jnp.array(jnp.nan), jnp.array(-jnp.inf))
            is_empty = (band == Band.BOUNDS.value) & jnp.isinf(upper[j] - lower[j])
            count = jnp.where(anywhere(~is_empty), points + 1, 0)
            *_, best, peaks = lax.fori_loop(0, count, visit, (none, none, none, 0))
            best = Point(moved(best.values), best.height)
            here, lower_point = select(best.height > here.height, (best, passed), (here, best))
            passed = select(lower_point.height > passed.height, lower_point, passed)
            return here, passed, is_rough | (8 * peaks > points)

        first = Point(values, self.height(values)), Point(values * jnp.nan, jnp.array(-jnp.inf))
        lines = jnp.where(band == Band.NONE.value, 0, size)
        here, passed, is_rough = lax.fori_loop(0, lines, along, (*first, jnp.array(False)))
        return here.values, passed.values, is_rough
