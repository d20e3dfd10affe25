"""Datasets drawn statistic first.

Where a family has a small sufficient statistic, a replication draws that first and then, only if a
method needs them, the observations given the statistic. The dataset has the right distribution and
is the same whichever methods are run, and most methods cost nothing per observation.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.binomial import Binomial
from estimax.distributions.categorical import Categorical
from estimax.distributions.category_counts import CategoryCounts
from estimax.distributions.events import Events
from estimax.distributions.exponential import Exponential
from estimax.distributions.geometric import Geometric
from estimax.distributions.log_normal import LogNormal
from estimax.distributions.multinomial import Multinomial
from estimax.distributions.normal import Moments, Normal
from estimax.distributions.poisson import Poisson
from estimax.distributions.sample import Sample
from estimax.distributions.successes import Successes
from estimax.numerics import random
from estimax.study.count_tables import CountLaw

Values = Mapping[str, Any]


class Shortcut(NamedTuple):
    observations: Callable[[Array, Any, Values, int], Array]
    """(key, summary, values, size) → observations. Those past `values["n"]` are padding."""
    summary_of: Callable[[Array, Values], Any] | None = None
    """(count, values) → summary, where the statistic is a count or a vector of counts."""
    law: Callable[[Values], CountLaw] | None = None
    """The distribution of that count, if it is one number."""


def total_trials(values: Values) -> Any:
    return values["n"] * values.get("trials", 1)


def _share_out(key: Array, total: Array, n: Array, size: int, take: Callable[..., Array]) -> Array:
    """Each observation in turn gets `take(key, left, places left)`, and the last gets the rest."""

    def step(left: Array, i: Array) -> tuple[Array, Array]:
        places = n - i
        part = take(random.child_key(key, i), left, jnp.maximum(places, 2))
        part = jnp.where(places > 1, part, left)
        return left - part, part

    return lax.scan(step, total, jnp.arange(size))[1]


def _draw_from_urn(key: Array, counts: Array, values: Values, size: int) -> Array:
    """The counts by colour in successive handfuls of `trials` balls, without replacement."""
    trials = values.get("trials", 1)

    def handful(key: Array, urn: Array, _: Array) -> Array:
        def one_more(ball: Array, taken: Array) -> Array:
            edges = jnp.cumsum(urn - taken)
            colour = jnp.sum(edges < edges[-1] * random.uniform(random.child_key(key, ball)))
            return taken + (jnp.arange(len(urn)) == colour) * (edges[-1] > 0)

        balls = jnp.where(values["n"] > 1, trials, 0).astype(int)
        return lax.fori_loop(0, balls, one_more, jnp.zeros_like(urn))

    return _share_out(key, counts, values["n"], size, handful)


def _successes(key: Array, summary: Successes, values: Values, size: int) -> Array:
    return _draw_from_urn(key, jnp.stack([summary.successes, summary.failures]), values, size)[:, 0]


def _category_counts(key: Array, summary: CategoryCounts, values: Values, size: int) -> Array:
    return _draw_from_urn(key, summary.counts, values, size)


def _labels(key: Array, summary: CategoryCounts, values: Values, size: int) -> Array:
    return jnp.argmax(_category_counts(key, summary, values, size), axis=1).astype(float)


def _events(key: Array, summary: Events, values: Values, size: int) -> Array:
    def take(key: Array, left: Array, places: Array) -> Array:
        return random.binomial(key, left, 1 / places)

    return _share_out(key, summary.events, values["n"], size, take)


def _failures(key: Array, summary: Successes, values: Values, size: int) -> Array:
    """All ways to split the total are equally likely, so each part is beta-binomial."""

    def take(key: Array, left: Array, places: Array) -> Array:
        share_key, count_key = random.split(key)
        share = -jnp.expm1(-random.exponential(share_key) / (places - 1))
        return random.binomial(count_key, left, share)

    return _share_out(key, summary.failures, values["n"], size, take)


def _first(draws: Array, n: Array) -> Sample:
    return Sample(draws, used=jnp.arange(len(draws)) < n)


def _waiting_times(key: Array, summary: Events, values: Values, size: int) -> Array:
    times = random.exponential(key, (size,))
    return times * (summary.exposure / _first(times, values["n"]).sum(times))


def _normals(key: Array, summary: Moments, values: Values, size: int) -> Array:
    z = random.normal(key, (size,))
    mean, std = _first(z, values["n"]).mean_and_std()
    return summary.mean + (z - mean) * (summary.std / jnp.where(std, std, 1))


_COINS = Shortcut(
    _successes,
    lambda k, v: Successes.of_flips(k, total_trials(v) - k),
    lambda v: CountLaw(total_trials(v) * v["p"], 1 - v["p"], total_trials(v)),
)
SHORTCUTS: dict[Any, Shortcut] = {
    Bernoulli: _COINS,
    Binomial: _COINS,
    Poisson: Shortcut(
        _events,
        lambda k, v: Events(k, v["n"] * v.get("exposure", 1), jnp.zeros(())),
        lambda v: CountLaw(v["n"] * v.get("exposure", 1) * v["rate"], 1),
    ),
    Geometric: Shortcut(
        _failures,
        lambda k, v: Successes.of_flips(v["n"], k),
        lambda v: CountLaw(v["n"] * (1 - v["p"]) / max(v["p"], 1e-100), 1 / max(v["p"], 1e-100)),
    ),
    Categorical: Shortcut(_labels, lambda counts, _: CategoryCounts.of_labels(counts)),
    Multinomial: Shortcut(_category_counts, lambda counts, _: CategoryCounts.of_labels(counts)),
    Exponential: Shortcut(_waiting_times),
    Normal: Shortcut(_normals),
    LogNormal: Shortcut(lambda *arguments: jnp.exp(_normals(*arguments))),
}


def numbers_per_dataset(values: Values, size: int) -> int:
    """About how many numbers `size` observations take, with their categories or covariates."""
    lengths = [len(value) for value in values.values() if isinstance(value, tuple)]
    return size * max(lengths, default=1)
