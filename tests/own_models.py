"""Users' models whose likelihoods have several peaks, each with random truths and data."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy import stats
from jax.scipy.special import logsumexp

import estimax as ex


class Case(NamedTuple):
    log_density: Callable
    parameters: dict
    draw: Callable
    """(rng, count) → the true parameters, the data and the covariates."""
    count: int = 64

    @property
    def model(self):
        return ex.CustomModel(self.log_density, self.parameters)


def curve(mean, parameters, ranges, t, noise=0.5):
    """Normal noise of unknown size about `mean(t, ...)`."""

    def log_density(y, t, sigma, **params):
        return stats.norm.logpdf(y, mean(t, **params), sigma)

    def draw(rng, count):
        truth = {name: rng.uniform(*span, count) for name, span in ranges.items()}
        means = np.asarray(mean(t, **{name: value[:, None] for name, value in truth.items()}))
        return truth | {"sigma": np.full(count, noise)}, rng.normal(means, noise), {"t": t}

    return Case(log_density, parameters | {"sigma": "positive"}, draw)


def two_normals(y, share, mu1, sigma1, mu2, sigma2):
    first, second = stats.norm.logpdf(y, mu1, sigma1), stats.norm.logpdf(y, mu2, sigma2)
    return jnp.logaddexp(jnp.log(share) + first, jnp.log1p(-share) + second)


def draw_two_normals(rng, count):
    is_first = rng.random((count, 200)) < 0.35
    y = rng.normal(np.where(is_first, 0.25, 0.7), np.where(is_first, 0.08, 0.1))
    truth = {"share": 0.35, "mu1": 0.25, "sigma1": 0.08, "mu2": 0.7, "sigma2": 0.1}
    return {name: np.full(count, value) for name, value in truth.items()}, y, {}


def three_normals(y, shares, mu, sigma):
    return logsumexp(jnp.log(shares) + stats.norm.logpdf(y, mu, sigma))


def draw_three_normals(rng, count):
    shares, sigma = rng.dirichlet([8] * 3, count), rng.uniform(0.7, 1.3, (count, 3))
    mu = 100 + np.cumsum(rng.uniform(5, 20, (count, 3)), 1)
    kinds = (rng.random((count, 120, 1)) > shares.cumsum(1)[:, None, :2]).sum(2)
    y = rng.normal(*(np.take_along_axis(x, kinds, 1) for x in (mu, sigma)))
    return {"shares": shares, "mu": mu, "sigma": sigma}, y, {}


def uneven_pair(y, first, second):
    """A mixture whose shares are known, so that swapping the means gives a lower peak."""
    parts = stats.norm.logpdf(y, first) + np.log(0.3), stats.norm.logpdf(y, second) + np.log(0.7)
    return jnp.logaddexp(*parts)


def draw_uneven_pair(rng, count):
    first, second = rng.uniform(-10, 10, (2, count, 1))
    y = rng.normal(np.where(rng.random((count, 40)) < 0.3, first, second))
    return {"first": first[:, 0], "second": second[:, 0]}, y, {}


TIMES, UNEVEN = np.linspace(0, 20, 100), np.sort(np.random.default_rng(0).uniform(0, 400, 60))
PAIR = dict.fromkeys(["mu1", "mu2"], "real") | dict.fromkeys(["sigma1", "sigma2"], "positive")
CASES = {
    "two_normals": Case(two_normals, {"share": "probability"} | PAIR, draw_two_normals, 256),
    "three_normals": Case(
        three_normals,
        {"shares": ex.vector(3, "simplex"), "mu": ex.vector(3), "sigma": ex.vector(3, "positive")},
        draw_three_normals,
    ),
    "uneven_pair": Case(uneven_pair, {"first": "real", "second": "real"}, draw_uneven_pair, 10_000),
    "wave": curve(
        lambda t, level, height, w, phase: level + height * jnp.sin(w * t + phase),
        {"level": "real", "height": "positive", "w": "positive", "phase": "real"},
        {"level": (-5, 5), "height": (1, 3), "w": (0.5, 12), "phase": (-3, 3)},
        TIMES,
    ),
    "period": curve(
        lambda t, a, period: a * jnp.cos(2 * np.pi * t / period),
        {"a": "real", "period": "positive"},
        {"a": (1, 2), "period": (0.5, 8)},
        TIMES,
    ),
    "fine_frequency": curve(lambda t, w: jnp.sin(w * t), {"w": (0, 10)}, {"w": (0.1, 9.9)}, UNEVEN),
    "mirrored": curve(
        lambda t, a: a**2 + 0.05 * a * (t - 10), {"a": "real"}, {"a": (-3, 3)}, TIMES[::5]
    ),
    "bump": curve(
        lambda t, height, centre, width: height * jnp.exp(-(((t - centre) / width) ** 2)),
        {"height": "real", "centre": "real", "width": "positive"},
        {"height": (3, 6), "centre": (1, 19), "width": (0.4, 1.5)},
        TIMES,
    ),
}
