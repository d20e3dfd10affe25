"""The posterior of one dataset."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, Params
from estimax.inference.belief import Belief
from estimax.inference.conjugate import PAIRS, Pair, find_pair, updated_term
from estimax.inference.objective import Objective
from estimax.inference.priors import DistributionTerm
from estimax.numerics.status import Status
from estimax.numerics.trees import replace


class ConjugateBelief(Belief):
    pair: Pair = eqx.field(static=True)
    term: DistributionTerm
    has_simple_marginals: ClassVar[bool] = True

    @property
    def method(self) -> str:
        return "conjugate"

    def marginals(self) -> dict[str, Distribution]:
        return self.term.marginals()

    def mode(self) -> Params:
        return self.term.params_at(self.term.distribution._mode())

    def draw(self, key: Array, count: int) -> Params:
        return self.term.params_at(self.term.distribution._draw(key, (count,)))


def infer(objective: Objective) -> Belief:
    pair = find_pair(objective)
    if pair is None:
        model = objective.likelihood.model
        priors = [f"{p.prior.__name__} on {p.free}" for p in PAIRS if model.is_sample_of(p.family)]
        raise ValueError(
            f"prior: not conjugate for {model.name}. Choose from {priors}, or use fit_map."
        )
    term, n, valid = updated_term(pair, objective), objective.likelihood.n, objective.is_valid
    # Bayes' rule gives the evidence from the densities at any one point.
    point = term.params_at(term.distribution._mean())
    centre = {
        name: jnp.where(jnp.isfinite(point[name]), point[name], value)
        for name, value in term.params_at(term.distribution._mode()).items()
    }
    params = {
        name: objective.free[name].nudge(value) for name, value in centre.items()
    } | objective.fixed
    log_evidence = jnp.where(n > 0, objective(params) - term.log_density(params), 0)
    log_evidence, posterior = jax.tree.map(
        lambda x: jnp.where(valid, x, jnp.nan), (log_evidence, term.distribution)
    )
    status = jnp.where(valid, Status.OK.value, Status.INVALID_DATA.value).astype(jnp.int8)
    return ConjugateBelief(log_evidence, n, status, pair, replace(term, distribution=posterior))
