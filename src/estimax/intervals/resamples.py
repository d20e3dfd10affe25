"""Datasets like the one observed: its own rows reweighted, or draws from the fitted model."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.intervals.base import Fitted
from estimax.models.observations import Observations
from estimax.numerics import random
from estimax.numerics.random.streams import splitmix64
from estimax.numerics.trees import replace

Resampler = Callable[[Array], Observations]
"""From a resample's number to its observations."""

_FEWEST_SHUFFLED, _MOST_SHUFFLED = 17, 8192
"""Datasets of these sizes take the same counts, each for its rows in an order of its own.

Drawing counts costs more than a simple fit. Under 1 / n of the Monte Carlo variance stays common.
"""


def resampler(
    fitted: Fitted, key: Array, occurrence: Array | None, is_parametric: bool
) -> Resampler:
    """Datasets may share `key` if identical ones differ in `occurrence`. With None, none do."""
    data, model = fitted.data, fitted.objective.likelihood.model
    assert data is not None
    sample, _ = model.clean(data)
    own = key
    if occurrence is not None:
        own = random.child_key(random.child_key(key, content_hash(fitted)), occurrence)
    if is_parametric:
        return lambda number: _simulated(fitted, data, sample, random.child_key(own, number))
    n = len(sample.values) if sample.used is None else sample.n
    shares = (n >= _FEWEST_SHUFFLED) & (n <= _MOST_SHUFFLED)
    if occurrence is None or sample.weights is not None or shares is False:
        return functools.partial(_reweighted, data, sample, own)
    data, common = _shuffled(data, sample, own, shares), random.child_key(key, 0)
    key = common if shares is True else jnp.where(shares, common, own)
    return functools.partial(_reweighted, data, model.clean(data)[0], key)


def content_hash(fitted: Fitted) -> Array:
    """64 bits from the observations in use, in order, and from the prior and the fixed values."""
    objective = fitted.objective
    assert fitted.data is not None
    sample, _ = objective.likelihood.model.clean(fitted.data)
    rows = _ranks(sample).astype(np.uint64)
    for column in jax.tree.leaves((sample.values, sample.weights, sample.censored, sample.known)):
        table = column.reshape(len(column) if column.ndim else 1, -1)
        rows = splitmix64(rows, _hashed(table).sum(1))
    word = sample.masked(rows, 0).sum()
    for setting in jax.tree.leaves((objective.prior, objective.fixed)):
        word = splitmix64(word, _hashed(jnp.ravel(setting)).sum())
    return word


def _hashed(values: Array) -> Array:
    """A word for each value and its place on the last axis."""
    bits = lax.bitcast_convert_type(values.astype(np.float64), np.uint64)
    return splitmix64(bits, lax.broadcasted_iota(np.uint64, bits.shape, bits.ndim - 1))


def _ranks(sample: Sample) -> Array:
    """Each used row's place among those, so that missing values and padding change nothing."""
    if sample.used is None:
        return jnp.arange(len(sample.values), dtype=jnp.int32)
    return jnp.cumsum(sample.used, dtype=jnp.int32) - 1


def _shuffled(
    data: Observations, sample: Sample, key: Array, is_wanted: Array | bool
) -> Observations:
    """The used rows come first, in a random order if that `is_wanted`."""
    ranks = _ranks(sample)
    order = jnp.where(is_wanted, random.uniform(key, ranks.shape)[ranks], 0)
    order = jnp.argsort(sample.masked(order, jnp.inf))

    def moved(field: Array) -> Array:
        return field[order] if jnp.shape(field)[:1] == order.shape else field

    return jax.tree.map(moved, data)


def _reweighted(data: Observations, sample: Sample, key: Array, number: Array) -> Observations:
    """n draws with replacement from the n observations in use, as a count for each row."""
    key = random.child_key(key, number)
    counts = _equal_chances(sample, key) if sample.weights is None else _by_weight(sample, key)
    return replace(data, weights=counts, length=None, complete=True)


def _equal_chances(sample: Sample, key: Array) -> Array:
    rows = len(sample.values)
    picks = (random.uniform(key, (rows,)) * sample.n).astype(jnp.int32)
    counts = jnp.zeros(rows).at[picks].add(jnp.where(jnp.arange(rows) < sample.n, 1.0, 0.0))
    return counts if sample.used is None else sample.masked(counts[_ranks(sample)], 0)


def _by_weight(sample: Sample, key: Array) -> Array:
    draws = jnp.maximum(jnp.round(sample.n), 1)
    shares = sample.frequencies.astype(float)
    return random.multinomial(key, draws, shares / shares.sum()) * (sample.n / draws)


def _simulated(fitted: Fitted, data: Observations, sample: Sample, key: Array) -> Observations:
    """A new response for each observation, which keeps its trials, exposure and covariates."""
    if data.weights is not None or data.censored is not None:
        raise TypeError(
            "A parametric bootstrap cannot simulate `weights` or `censored`. Use parametric=False."
        )
    model, known = fitted.objective.likelihood.model, sample.known
    if model.observation_rank and "trials" in model.known_ranks:
        known = known | {"trials": sample.values.sum(-1)}
    known = {name: value.astype(float) for name, value in known.items()}
    draws = model.distribution(fitted.estimate.params, known)._draw(key, (len(sample.values),))
    blank = jnp.where(sample.frequencies > 0, 0, jnp.nan)
    values = draws + (blank[:, None] if model.observation_rank else blank)
    return replace(data, values=values, complete=False)
