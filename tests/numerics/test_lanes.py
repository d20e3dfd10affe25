"""Gathering a few lanes of a tile changes the work done, and never the result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from estimax.numerics.compiler import wide_tiles
from estimax.numerics.lanes import loop_while, redo_where

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize("shape", [(), (5,), (200,), (70, 3), (3, 70)])
def test_only_the_lanes_that_need_it_are_redone(shape):
    def one(x, limit):
        return redo_where(x < limit, lambda: {"y": jnp.stack([x, limit])}, {"y": jnp.zeros(2)})

    for _ in shape:
        one = jax.vmap(one, (0, None))
    x, one = np.random.default_rng(0).random(shape), jax.jit(one)
    for limit in [0.0, 0.03, 0.5, 1.0]:
        expected = np.stack(np.broadcast_arrays(x, limit), -1) * np.expand_dims(x < limit, -1)
        np.testing.assert_array_equal(one(x, limit)["y"], expected)


def test_a_wide_tile_does_not_wait_for_its_slowest_lane():
    widths = []

    @jax.custom_batching.custom_vmap
    def watched(x):
        return x

    @watched.def_vmap
    def _(size, batched, x):
        jax.debug.callback(lambda: widths.append(size))
        return x, True

    def count_up(goal):
        return loop_while(lambda n: n < goal, lambda n, _: watched(n + (n < goal)), 0 * goal, 50)

    goals = np.full(1024, 3)
    goals[[7, 500]] = 40, 99
    with wide_tiles():
        reached = jax.vmap(count_up)(goals)
    jax.effects_barrier()
    np.testing.assert_array_equal(reached, np.minimum(goals, 50))
    assert sorted(widths) == [64] * 47 + [1024] * 3
