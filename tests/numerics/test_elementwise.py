import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from estimax.numerics.elementwise import elementwise, self_differentiating
from estimax.numerics.incomplete_gamma import gamma_log_sf
from estimax.numerics.quantiles import beta_quantile

pytestmark = pytest.mark.usefixtures("x64")

difference = elementwise("difference", jnp.subtract, [lambda x, y: 1, lambda x, y: -1])
GRID = np.arange(9.0).reshape(3, 3)


@pytest.mark.parametrize("axes", [(0, 0), (0, 1), (1, None), (None, 0)])
def test_batches_on_any_axis(axes):
    actual = jax.vmap(difference, axes)(GRID, GRID**2)
    assert_allclose(actual, jax.vmap(jnp.subtract, axes)(GRID, GRID**2))


def test_promotes_integers_and_broadcasts():
    result = difference(np.arange(3), 1)
    assert result.dtype == np.float64
    assert_allclose(result, [-1, 0, 1])


def test_reverse_mode_passes_through_a_loop():
    def root(x):
        return jax.lax.while_loop(lambda r: abs(r * r - x) > 1e-14, lambda r: (r + x / r) / 2, x)

    curvature = jax.jit(jax.grad(jax.grad(self_differentiating("root", root, arity=1))))
    assert_allclose(curvature(4.0), -1 / 32)


def test_lowers_for_cuda_without_callbacks():
    def program(x):
        return beta_quantile(x, x, x) + gamma_log_sf(x, x)

    text = jax.jit(program).trace(GRID).lower(lowering_platforms=("cuda",)).as_text()
    assert "stablehlo.log " in text
    assert "custom_call" not in text
