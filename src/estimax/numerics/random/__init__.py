"""Exact float64 samplers, written as array code that XLA fuses and vectorises.

Each is `sampler(key, *parameters, shape)`, with the parameters broadcast against `shape`. Draw i,
counted in row-major order, depends only on the key, on i and on its own parameters. So a longer
sample starts with the shorter one, and neighbours under `vmap` have no effect. Invalid parameters
give NaN. Counts are returned as float64.
"""

from estimax.numerics.random.continuous import exponential, log_gamma, normal
from estimax.numerics.random.counts import binomial, multinomial, poisson
from estimax.numerics.random.streams import child_key, split, uniform

__all__ = [
    "binomial",
    "child_key",
    "exponential",
    "log_gamma",
    "multinomial",
    "normal",
    "poisson",
    "split",
    "uniform",
]
