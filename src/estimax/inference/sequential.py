"""The posterior after each observation in turn, for a conjugate pair."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.inference.posterior import ConjugateBelief, Route, infer
from estimax.inference.priors import Prior
from estimax.inference.problem import Problem
from estimax.numerics.trees import replace

_CONJUGATE = Route("conjugate")


def infer_path(problem: Problem) -> ConjugateBelief:
    """A belief whose arrays have the observations on a new first axis."""

    def after(prior: Prior | None, index: Array, weight: float) -> ConjugateBelief:
        def row(field: Array) -> Array:
            return lax.dynamic_slice_in_dim(field, index, 1) if jnp.ndim(field) else field

        data = jax.tree.map(row, problem.data)
        data = data if weight else replace(data, weights=jnp.zeros(()))
        belief = infer(replace(problem, data=data, prior=prior).objective(), _CONJUGATE)
        assert isinstance(belief, ConjugateBelief)
        return belief

    def step(before: ConjugateBelief, index: Array) -> tuple[ConjugateBelief, ConjugateBelief]:
        belief = after(Prior((before.term,)), index, 1)
        belief = replace(
            belief,
            log_evidence=before.log_evidence + belief.log_evidence,
            n=before.n + belief.n,
            status=jnp.where(before.status > 0, before.status, belief.status),
        )
        return belief, belief

    # No data at all turn the prior into a belief, with the shapes that the later ones have.
    start = after(problem.prior, jnp.array(0), 0)
    return lax.scan(step, start, jnp.arange(len(problem.data.values)))[1]
