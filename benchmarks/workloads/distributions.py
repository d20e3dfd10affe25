"""Draws and quantiles of a distribution, beside NumPy's generator and SciPy's ufuncs."""

import functools

import numpy as np
from scipy import special, stats

import estimax as ex
from benchmarks.harness import Peer, Workload, in_blocks

SAMPLERS = {
    "normal": (ex.Normal(3, 2), lambda rng, n: rng.normal(3, 2, n)),
    "gamma": (ex.Gamma(2.5, 2), lambda rng, n: rng.gamma(2.5, 0.5, n)),
    "poisson": (ex.Poisson(30), lambda rng, n: rng.poisson(30, n)),
    "binomial": (ex.Binomial(0.3, 200), lambda rng, n: rng.binomial(200, 0.3, n)),
}


def same_distribution(ours, theirs):
    assert stats.ks_2samp(ours[0][:20_000], theirs[0][:20_000]).pvalue > 1e-6


def draws(name, scale):
    (distribution, numpy_draws), count = SAMPLERS[name], int(4_000_000 * scale)

    def numpy_block(block):
        return [numpy_draws(np.random.default_rng(), len(block))]

    peers = [
        Peer("threaded NumPy", "tuned", lambda: in_blocks(numpy_block, 2**17, range(count))),
        Peer("NumPy", "array", lambda: numpy_block(range(count))),
    ]
    return Workload(f"{count:,}", lambda: [distribution.sample(0, count)], peers, same_distribution)


def gamma_quantiles(scale):
    shapes = np.random.default_rng(0).uniform(0.5, 200, int(500_000 * scale))

    def scipy_quantiles(shapes):
        return [special.gammaincinv(shapes, 0.9)]

    peers = [
        Peer("threaded SciPy", "tuned", lambda: in_blocks(scipy_quantiles, 2**14, shapes)),
        Peer("SciPy", "array", lambda: scipy_quantiles(shapes)),
    ]
    return Workload(f"{len(shapes):,}", lambda: [ex.Gamma(shapes, 1).quantile(0.9)], peers)


WORKLOADS = {f"{name}_draws": functools.partial(draws, name) for name in SAMPLERS}
WORKLOADS["gamma_quantiles"] = gamma_quantiles
