"""The families' functions on the edges of their supports, and beyond."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from families import SCALAR, TWINS
from numpy.testing import assert_allclose

from estimax.distributions.registry import FAMILIES

NAMES = [name for name in SCALAR if name != "categorical"]
QUICK = ("weibull", "log_normal")
ELEMENTARY = (*QUICK, "exponential", "normal", "cauchy", "logistic", "laplace", "gumbel", "gev")


@pytest.mark.parametrize(
    "name", [pytest.param(k, marks=[] if k in QUICK else pytest.mark.exhaustive) for k in NAMES]
)
def test_values_and_two_derivatives_at_the_edges(name, x64):
    family, twin = FAMILIES[name], TWINS[name]
    members, support = twin.members(np.random.default_rng(0), 8), family.support
    top = twin.known.get("trials", support.upper)
    x = jnp.array([-np.inf, -40.0, -1.0, 0.0, top, top + 1, np.inf])

    def functions(values):
        member = family(**dict(zip(members, values, strict=True)), **twin.known)
        tails = member.cdf(x), jnp.exp(member.log_survival(x))
        ends = (
            [] if support.integer or support.is_real_line else [member.quantile(jnp.zeros_like(x))]
        )
        return jnp.array([*tails, *ends, member.log_prob(x)])

    def total(values):
        results = functions(values)
        return jnp.where(jnp.isfinite(results), results, 0).sum(), results

    def gradient(values):
        # A loop of unknown length has no reverse mode.
        differentiate = jax.jacfwd if name == "beta_binomial" else jax.jacrev
        slopes, results = differentiate(total, has_aux=True)(values)
        return slopes, (slopes, results)

    # The incomplete gamma and beta functions compile slowly, and have tests of their own.
    second = jax.jacfwd(gradient, has_aux=True) if name in ELEMENTARY else gradient
    hessian, (slopes, results) = jax.jit(jax.vmap(second))(jnp.array(list(members.values())).T)
    assert np.isfinite(slopes).all()
    assert np.isfinite(hessian).all()
    for index, (cdf, sf, *_) in enumerate(results):
        expected = twin.member(members, index).cdf(np.asarray(x))
        assert_allclose([cdf, sf], [expected, 1 - expected], atol=1e-10)
