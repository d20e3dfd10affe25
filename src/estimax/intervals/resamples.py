"""Datasets like the one observed: its own rows reweighted, or draws from the fitted model."""

import jax.numpy as jnp
from jax import Array

from estimax.distributions.sample import Sample
from estimax.intervals.base import Fitted
from estimax.models.observations import Observations
from estimax.numerics import random
from estimax.numerics.trees import replace


def reweighted(data: Observations, sample: Sample, key: Array) -> Observations:
    """n draws with replacement from the n observations in use, as a count for each row."""
    counts = _equal_chances(sample, key) if sample.weights is None else _by_weight(sample, key)
    return replace(data, weights=counts, length=None, complete=True)


def _equal_chances(sample: Sample, key: Array) -> Array:
    """Draws pick among the used rows by rank, so missing values and padding change nothing."""
    rows = len(sample.values)
    picks = (random.uniform(key, (rows,)) * sample.n).astype(jnp.int32)
    counts = jnp.zeros(rows).at[picks].add(jnp.where(jnp.arange(rows) < sample.n, 1.0, 0.0))
    if sample.used is None:
        return counts
    return jnp.where(sample.used, counts[jnp.cumsum(sample.used, dtype=jnp.int32) - 1], 0)


def _by_weight(sample: Sample, key: Array) -> Array:
    draws = jnp.maximum(jnp.round(sample.n), 1)
    shares = sample.frequencies.astype(float)
    return random.multinomial(key, draws, shares / shares.sum()) * (sample.n / draws)


def simulated(fitted: Fitted, data: Observations, sample: Sample, key: Array) -> Observations:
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
