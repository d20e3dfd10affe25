"""Starts near a prior's peaks, where a posterior can have peaks that the data do not suggest."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.cauchy import Cauchy
from estimax.distributions.family import SLACK, Start
from estimax.distributions.student_t import StudentT
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements, over_points
from estimax.inference.peaks.prior import MOST_COMBINATIONS, PriorPeaks
from estimax.numerics.supports import REAL

_Places = tuple[Array | np.ndarray, Array | np.ndarray]
"""The values and widths of one element's peaks."""
_SAME_PEAK = 3.0
"""In widths of a prior's peak: how near it the first start must be to stand for it."""


def prior_starts(objective: Objective, guess: Params, depth: float) -> list[Start]:
    """A start is NaN where it is not needed. See `suggested_starts` for `depth`."""
    if objective.prior is None:
        return []
    elements, peaks = Elements.free_in(objective), PriorPeaks.of(objective)
    modes = [t.params_at(t.distribution._mode()) for t in objective.prior.distribution_terms]
    modes += _concave_modes(elements, peaks, guess)
    starts = [_in_conflict(objective, guess, mode, depth) for mode in modes]
    flat = elements.flat(guess)
    rows = [*(jnp.where(np.isnan(row), flat, row) for row in peaks.joint)]
    options = _options(objective, peaks)
    if any(len(values) for values, _ in options):
        rows += list(_combinations(objective, options, guess))
    return starts + [Start(guess | elements.params(row), jnp.inf) for row in rows]


def _concave_modes(elements: Elements, peaks: PriorPeaks, guess: Params) -> list[Params]:
    """A function with one plain peak is treated as a distribution is."""
    modes = np.array(
        [x.values[0] if x.is_concave and len(x.values) else np.nan for x in peaks.profiles]
    )
    params = elements.params(jnp.where(np.isnan(modes), elements.flat(guess), modes))
    names = dict.fromkeys(k for k, mode in zip(elements.names, modes, strict=True) if mode == mode)
    return [{name: params[name]} for name in names]


def _in_conflict(objective: Objective, guess: Params, mode: Params, depth: float) -> Start:
    """Where a prior conflicts with the data, the posterior can have a second peak near its mode."""
    assert objective.prior is not None
    mode = {name: jnp.broadcast_to(value, jnp.shape(guess[name])) for name, value in mode.items()}
    params, is_refitted = _refitted(objective, guess, mode)
    terms = [term for term in objective.prior.terms if set(mode) & set(term.names)]
    conflict = sum(term.log_density(guess | mode) - term.log_density(guess) for term in terms)
    # Unless the other parameters are refitted, the height at the start says little.
    slack = depth if is_refitted else jnp.where(conflict > 2 * SLACK, jnp.inf, depth)
    is_rival = (conflict > 1) & ~(objective(params) < objective(guess) - slack)
    return Start(params | {k: jnp.where(is_rival, x, jnp.nan) for k, x in mode.items()}, slack)


def _refitted(objective: Objective, guess: Params, held: Params) -> tuple[Params, bool]:
    """`held`, with the other parameters at their best if that has a closed form."""
    exact = objective.likelihood.closed_form(objective.fixed | held)
    params = guess | (exact.params if exact else {}) | held | objective.fixed
    return params, exact is not None or set(objective.free) <= set(held)


def _options(objective: Objective, peaks: PriorPeaks) -> list[_Places]:
    """Where the prior can hold each element, whatever it does with the others."""
    assert objective.prior is not None
    elements, none = Elements.free_in(objective), (np.zeros(0), np.zeros(0))
    options: list[_Places] = [
        none if x.is_concave else (x.values, x.widths) for x in peaks.profiles
    ]
    for term in objective.prior.distribution_terms:
        name, prior = term.names[0], term.distribution
        if isinstance(prior, Cauchy | StudentT) and objective.free.get(name) == REAL.vector:
            shape, first = objective.likelihood.model.shapes[name], elements.names.index(name)
            locs, scales = (jnp.broadcast_to(x, shape)[:, None] for x in prior.location_and_scale)
            options[first : first + len(locs)] = zip(locs, scales, strict=True)
    return options


def _combinations(objective: Objective, options: list[_Places], guess: Params) -> Array:
    """Rows with some elements on a peak of their prior, and the others as the data suggest."""
    elements, counts = Elements.free_in(objective), [len(values) for values, _ in options]
    flat = elements.flat(guess)
    values, widths = (
        jnp.stack([jnp.append(x, np.full(max(counts) - len(x), np.nan)) for x in column], 1)
        for column in zip(*options, strict=True)
    )
    gaps = jax.vmap(elements.steps, (None, 0))(flat, values)
    # An element's first choice is to stay.
    table = jnp.vstack([flat, jnp.where(jnp.abs(gaps) > _SAME_PEAK * widths, values, jnp.nan)])
    if math.prod(1 + count for count in counts) <= MOST_COMBINATIONS:
        choices = np.array(list(itertools.product(*(range(1 + count) for count in counts))))
        rows = table[choices[1:], np.arange(elements.size)[None]]
    else:
        rows = _most_promising(objective, table)
    names = {name for name, count in zip(elements.names, counts, strict=True) if count}

    def refitted(row: Array) -> Array:
        held = {name: value for name, value in elements.params(row).items() if name in names}
        better = elements.flat(_refitted(objective, guess, held)[0])
        return jnp.where(jnp.isfinite(elements.steps(flat, better)).all(), better, row)

    return jax.vmap(refitted)(rows)


def _most_promising(objective: Objective, options: Array) -> Array:
    """Rows that move ever more elements to their best option, in order of what each gains alone."""
    elements, flat = Elements.free_in(objective), options[0]
    size = elements.size
    singles = jnp.where(np.eye(size, dtype=bool)[None], options[1:, None], flat[None, None])
    heights = over_points(
        objective,
        lambda x: objective(elements.params(x) | objective.fixed),
        singles.reshape(-1, size),
    )
    heights = jnp.where(heights < jnp.inf, heights, -jnp.inf).reshape(-1, size)
    best, gains = options[1 + heights.argmax(0), np.arange(size)], heights.max(0)
    ranks = jnp.argsort(jnp.argsort(-gains))
    moved = np.unique(np.linspace(1, size, MOST_COMBINATIONS).round())[:, None]
    rows = jnp.where((ranks[None] < moved) & (gains > -jnp.inf)[None], best[None], flat[None])
    return jnp.where(np.append(0, moved[:-1])[:, None] < jnp.sum(gains > -jnp.inf), rows, jnp.nan)
