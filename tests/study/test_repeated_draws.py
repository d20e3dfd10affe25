"""A generator whose draws would be the same in every replication is refused."""

import jax
import numpy as np
import pytest

import estimax as ex


def rare_shift(key, n, mu):
    return np.random.default_rng().binomial(1, 0.1) + jax.random.normal(key, (n,)) + mu


def own_key(key, n, mu):
    return jax.random.normal(jax.random.key(0), (n,)) + mu


@pytest.mark.parametrize(
    ("generator", "cause"), [(rare_shift, "other numbers each time"), (own_key, "ignores its key")]
)
def test_the_refusal_names_the_cause(generator, cause):
    data, methods = {"generator": generator, "n": 5, "mu": 0}, {"mle": {"family": "normal"}}
    with pytest.raises(ValueError, match=cause):
        ex.run_study({"replications": 10, "data": data, "methods": methods})
