"""The posterior of one or two elements, by integrating about its peak.

There are three rules: a plain lattice, a sheared one, and adaptive panels. A dataset moves to a
costlier rule only if the one before fails its checks. The last two integrate each marginal on its
own, so with two elements they find the evidence twice, and the two must agree.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.numerical.axis import Axis, stretch
from estimax.inference.numerical.belief import NumericalBelief
from estimax.inference.numerical.lattice import on_lattice, on_sheared_lattice
from estimax.inference.numerical.nested import Ruler, by_adaptive_panels
from estimax.inference.numerical.peak import Target
from estimax.inference.numerical.spikes import is_near_spike
from estimax.inference.numerical.table import DEGREE, PANELS, Marginal, Table, Tabulated
from estimax.inference.numerical.view import View, dimension, sizes
from estimax.inference.objective import Objective
from estimax.numerics import random
from estimax.numerics.normal import normal_quantile
from estimax.numerics.rarely import rarely

_LATTICE_TOLERANCE, _WORST_ERROR, _WORST_DISAGREEMENT = 5e-5, 5e-4, 1e-4
_BINS, _MOST_VALLEYS, _AT_ONCE = 24, 16, 16


class QuadratureBelief(NumericalBelief):
    @property
    def method(self) -> str:
        return "quadrature"

    def draw(self, key: Array, count: int) -> Params:
        """The first element from its marginal, and any second from its conditional."""
        view, table = self._first()
        first, second = (random.uniform(part, (count,)) for part in random.split(key))
        outer = table.unit * stretch(jax.vmap(table.quantile, (0, None))(first, jnp.array(False)))
        if view.dimension == 1:
            return self.or_nan(jax.vmap(view.params)(outer))
        ruler = Ruler.of(view)

        def complete(pair: tuple[Array, Array]) -> Params:
            t = _conditional(ruler, pair[0]).quantile(pair[1], jnp.array(False))
            return view.params(pair[0], ruler.inner_position(pair[0], t))

        padded = [jnp.resize(x, (count + -count % _AT_ONCE,)) for x in (outer, second)]
        draws = lax.map(complete, tuple(padded), batch_size=_AT_ONCE)
        return self.or_nan({name: x[:count] for name, x in draws.items()})

    def nodes(self) -> tuple[Params, Array]:
        view, table = self._first()
        if view.dimension == 1:
            t, weights = table.nodes()
            return jax.vmap(view.params)(table.unit * stretch(t)), weights
        ruler, (t, weights) = Ruler.of(view), _few_nodes(table)

        def row(outer: Array) -> tuple[Params, Array]:
            t, weights = _few_nodes(_conditional(ruler, outer))
            return jax.vmap(view.params, (None, 0))(outer, ruler.inner_position(outer, t)), weights

        params, inner_weights = lax.map(row, table.unit * stretch(t), batch_size=_AT_ONCE)
        joint = jnp.where(inner_weights > 0, weights[:, None] * inner_weights, 0).ravel()
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), params), joint

    def _first(self) -> tuple[View, Table]:
        view = View(self.target, 0)
        name, support = next(iter(view.target.objective.free.items()))
        table = self.tables[name].table
        return view, jax.tree.map(lambda x: x[0], table) if support.rank else table


def _conditional(ruler: Ruler, outer: Array) -> Table:
    # Nothing is known of a failed dataset, and no floor can be too high for it.
    floor = jnp.where(jnp.isnan(outer), jnp.inf, -jnp.inf)
    return ruler.conditional(outer, floor).table(ruler.scales[1].unit)


def _few_nodes(table: Table) -> tuple[Array, Array]:
    """A two-point Gauss rule on each of some slices of the mass, which suits any shape."""
    t, weights = table.nodes()
    scores = normal_quantile(jnp.clip(jnp.cumsum(weights) - weights / 2, 1e-15, 1 - 1e-15))
    bins = jnp.clip((scores / 12 + 0.5) * _BINS, 0, _BINS - 1).astype(int)
    count = _BINS + _MOST_VALLEYS * (len(table.masses) > PANELS)
    if count > _BINS:
        bins += jnp.repeat(jnp.minimum(_valleys_before(table), _MOST_VALLEYS), DEGREE + 1)
    mass = jax.ops.segment_sum(weights, bins, count)

    def average(values: Array) -> Array:
        return jax.ops.segment_sum(weights * values, bins, count) / jnp.maximum(mass, 1e-300)

    mean = average(t)
    variance, third = (average((t - mean[bins]) ** power) for power in (2, 3))
    lean = third / jnp.maximum(2 * variance, 1e-24)
    radius = jnp.sqrt(lean**2 + variance + 1e-24)
    points = jnp.concatenate([mean + lean - radius, mean + lean + radius])
    return points, jnp.concatenate([mass * (radius + lean), mass * (radius - lean)]) / jnp.tile(
        2 * radius, 2
    )


def _valleys_before(table: Table) -> Array:
    """For each panel. A slice that spanned a valley would put its nodes where there is no mass."""
    density = table.masses / jnp.diff(table.edges)
    is_valley = (density[1:-1] < density[:-2]) & (density[1:-1] <= density[2:])
    below = jnp.cumsum(table.masses)[1:-1]
    return jnp.cumsum(jnp.pad(is_valley & (below > 1e-4) & (below < 1 - 1e-4), 1))


def by_quadrature(objective: Objective) -> QuadratureBelief:
    target = Target.of(objective)
    peak, count = target.peak, sum(sizes(objective).values())
    # A level line that is high up may be the neck of a funnel, whose mass is finite. Integration
    # can judge that one, but would never see one that lies deep.
    far_height = target.far_height()
    is_suspect = far_height > -jnp.inf
    is_improper = is_suspect & (far_height < peak.height - 5)
    found = on_lattice([View(target, index) for index in range(count)])
    is_wanted = objective.is_valid & ~is_improper & target.peaks.is_complete
    found = rarely(is_wanted & (is_suspect | ~_suffices(target, found)), _with_care, target, found)

    error, disagreement, remote = _flaws(found)
    is_accurate = (error < _WORST_ERROR) & (disagreement + 5 * remote < _WORST_DISAGREEMENT)
    is_accurate &= target.peaks.is_complete
    tables, parts = {}, iter(found)
    for name, size in sizes(objective).items():
        own, support = [next(parts) for _ in range(size)], objective.free[name]
        part = jax.tree.map(lambda *x: jnp.stack(x), *own) if support.rank else own[0]
        axis = Axis.of(support, peak.params[name])
        tables[name] = Tabulated(axis, part.table, axis.anchor + part.shift, part.std)
    log_evidence = jnp.array([part.log_total for part in found]).mean()
    belief = QuadratureBelief(
        log_evidence, objective.likelihood.n, peak.status, tables, target.peaks, objective
    )
    return belief.judged(is_improper | (remote > 0.9) | is_suspect & ~is_accurate, is_accurate)


def _flaws(found: list[Marginal]) -> tuple[Array, Array, Array]:
    errors, totals, remote = jnp.array([(x.error, x.log_total, x.remote) for x in found]).T
    return errors.max(), totals.max() - totals.min(), remote.max()


def _suffices(target: Target, found: list[Marginal]) -> Array:
    """Whether a lattice's answer stands. A second peak is left to the adaptive rule."""
    peak, (error, disagreement, _) = target.peak, _flaws(found)
    is_single = peak.is_verified & ~target.peaks.is_rival.any()
    is_single &= ~is_near_spike(target.objective, peak)
    return is_single & (error + disagreement < _LATTICE_TOLERANCE)


def _with_care(target: Target) -> list[Marginal]:
    count = sum(sizes(target.objective).values())

    def each(rule: Callable[[View], Marginal]) -> list[Marginal]:
        stacked = lax.map(lambda index: rule(View(target, index)), jnp.arange(count))
        return [jax.tree.map(lambda x, index=index: x[index], stacked) for index in range(count)]

    if dimension(target.objective) == 1 or target.objective.has_kink:
        return each(by_adaptive_panels)
    finer = each(on_sheared_lattice)
    return lax.cond(_suffices(target, finer), lambda: finer, lambda: each(by_adaptive_panels))
