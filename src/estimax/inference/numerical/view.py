"""A posterior of one or two elements, in coordinates that suit one element's marginal.

That element is the outer coordinate. The other, if there is one, is integrated out along lines
that follow the correlation at the peak.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.numerical.axis import Axis
from estimax.inference.numerical.peak import Target
from estimax.inference.numerical.peak_list import Peak
from estimax.inference.objective import Objective
from estimax.inference.peaks.prior import PriorPeaks
from estimax.numerics.units import norm
from estimax.numerics.vector import select


def sizes(objective: Objective) -> dict[str, int]:
    """The number of elements in each free parameter."""
    return {name: math.prod(objective.likelihood.model.shapes[name]) for name in objective.free}


def dimension(objective: Objective) -> int:
    """The number of free elements, of which shares that sum to one have one fewer."""
    return sum(size - objective.free[name].sums_to_one for name, size in sizes(objective).items())


class Scale(NamedTuple):
    """The landmarks on one coordinate."""

    unit: Array
    """A standard deviation by the curvature at the peak; for the inner one, given the outer."""
    shear: Array
    """How far this coordinate's centre moves for each unit step of the outer one."""
    remote: Array
    last: Array
    """This and `remote` hold both sides; see `Axis.reach`."""


class Features(NamedTuple):
    """Places on one coordinate that integration must not step over."""

    position: Array
    """NaN for a spare one."""
    unit: Array
    """As in `Scale`, as is `shear`. Both are zero if they are not known."""
    shear: Array


class View(NamedTuple):
    target: Target
    outer: Any
    """The number of the outer element. If it is traced, one compiled loop serves them all."""

    @property
    def dimension(self) -> int:
        return dimension(self.target.objective)

    def axes(self) -> list[Axis]:
        """The outer axis, then any inner one."""
        return [Axis.of(*pair) for pair in self._split(self.target.peak.params)]

    def params(self, *positions: Array) -> Params:
        return self._choose(lambda view: view._join(*map(Axis.value, view.axes(), positions)))

    def log_density(self, *positions: Array) -> Array:
        return self.target.log_density(self.params(*positions))

    def deviation(self, position: Array) -> Array:
        """The outer element's distance from the peak, on its own scale. It is never infinite."""
        gap = self._choose(lambda view: view.axes()[0].value(position) - view.axes()[0].anchor)
        return jnp.minimum(gap, jnp.finfo(gap.dtype).max)

    def scales(self) -> list[Scale]:
        return self._choose(View._scales)

    def features(self) -> list[Features]:
        """On each coordinate, the rival peaks and then the prior's own."""
        return self._choose(View._features)

    def _positions(self, params: Params) -> list[Array]:
        pairs = zip(self.axes(), self._split(params), strict=True)
        return [axis.position(x) for axis, (_, x) in pairs]

    def _shape(self, peak: Peak) -> list[tuple[Array, Array]]:
        """The unit and shear of each coordinate at a peak. Both are zero if it is not verified."""

        def move(change: Params) -> list[Array]:
            return jax.jvp(self._positions, (peak.params,), (change,))[1]

        outer, *inner = jax.vmap(move)(peak.spread)
        length = norm([outer])
        direction = outer / length
        shears = [jnp.zeros(()), *(jnp.sum(direction * x) / length for x in inner)]
        shape = []
        for moves, shear in zip([outer, *inner], shears, strict=True):
            unit = norm([moves - shear * outer])
            is_known = peak.is_verified & (unit > 0) & (unit < jnp.inf)
            shape.append((jnp.where(is_known, unit, 0), jnp.where(is_known, shear, 0)))
        return shape

    def _scales(self) -> list[Scale]:
        scales = []
        for axis, (unit, shear) in zip(self.axes(), self._shape(self.target.peak), strict=True):
            rough = jnp.abs(axis.anchor) + 1 if axis.support.is_real_line else 1.0
            unit = jnp.where(unit > 0, unit, rough)
            remote, last = jnp.array([axis.reach(side, unit) for side in (-1, 1)]).T
            scales.append(Scale(unit, shear, remote, last))
        return scales

    def _features(self) -> list[Features]:
        peaks, profiles = self.target.peaks, PriorPeaks.of(self.target.objective).profiles
        places, shapes = jax.vmap(lambda x: (self._positions(x.params), self._shape(x)))(
            peaks.found
        )
        most = max(len(profile.values) for profile in profiles)
        profiles = profiles[self.outer :] + profiles[: self.outer]
        features = []
        for axis, place, (unit, shear), own in zip(
            self.axes(), places, shapes, profiles, strict=False
        ):
            values, widths = (jnp.append(x, np.full(most - len(x), np.nan)) for x in own[:2])
            place = jnp.append(jnp.where(peaks.is_rival, place, jnp.nan), axis.position(values))
            features.append(Features(place, jnp.append(unit, widths), jnp.pad(shear, (0, most))))
        return features

    def _choose(self, function: Callable[["View"], Any]) -> Any:
        if isinstance(self.outer, int):
            return function(self)
        count = sum(sizes(self.target.objective).values())
        options = [function(View(self.target, index)) for index in range(count)]
        return functools.reduce(
            lambda chosen, index: select(self.outer == index, options[index], chosen),
            range(1, count),
            options[0],
        )

    def _split(self, params: Params) -> list[tuple[Any, Array]]:
        """The support and value of each coordinate."""
        free = self.target.objective.free
        pairs = [(s, x) for k, s in free.items() for x in (params[k] if s.rank else [params[k]])]
        pairs = pairs[self.outer :] + pairs[: self.outer]
        if not pairs[0][0].sums_to_one:
            return pairs
        # The inner coordinate is a share of what the outer one leaves.
        support, shares = pairs[0][0], [x for _, x in pairs]
        return [pairs[0], *((support, x / (x + shares[-1])) for x in shares[1:-1])]

    def _join(self, *values: Array) -> Params:
        objective, elements = self.target.objective, list(values)
        if any(support.sums_to_one for support in objective.free.values()):
            first, *inner = values
            splits = [inner[0], 1 - inner[0]] if inner else [1]
            elements = [first, *((1 - first) * split for split in splits)]
        ordered = iter(elements[-self.outer :] + elements[: -self.outer])
        parts = {k: [next(ordered) for _ in range(size)] for k, size in sizes(objective).items()}
        return {k: jnp.stack(x) if objective.free[k].rank else x[0] for k, x in parts.items()}
