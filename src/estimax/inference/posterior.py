"""The posterior of one dataset."""

import dataclasses
from numbers import Integral
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, Params
from estimax.inference.belief import Belief
from estimax.inference.conjugate import Pair, find_pair, pairs_for, updated_term
from estimax.inference.numerical.belief import NumericalBelief
from estimax.inference.numerical.importance import by_importance_sampling
from estimax.inference.numerical.quadrature import by_quadrature
from estimax.inference.numerical.view import dimension
from estimax.inference.objective import Objective
from estimax.inference.priors import DistributionTerm
from estimax.numerics.status import Status
from estimax.numerics.trees import replace

METHODS = ("conjugate", "numerical", "quadrature", "importance")
MOST_SAMPLED = 200
_DRAWS = [2**power for power in range(10, 21)]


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


@dataclasses.dataclass(frozen=True)
class Route:
    """How to find a posterior. With no `method`, the most accurate one that applies."""

    method: str | None = None
    draws: int = 8192
    """For importance sampling, as is `seed`."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method is not None and self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        if not isinstance(self.draws, Integral) or self.draws not in _DRAWS:
            raise ValueError(
                f"draws must be a power of two from {_DRAWS[0]} to {_DRAWS[-1]}, not {self.draws}."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"seed must be a whole number from 0, not {self.seed!r}.")


def route_of(objective: Objective, method: str | None = None) -> str:
    """The name of the route that `infer` takes. It looks at no values."""
    model, size = objective.likelihood.model, dimension(objective)
    if method in (None, "conjugate") and find_pair(objective):
        return "conjugate"
    if method == "conjugate":
        priors = [f"{pair.prior.__name__} on {pair.free}" for pair in pairs_for(model)]
        raise ValueError(
            f"prior: not conjugate for these {model.name} data, which leaves the numerical routes. "
            f"Leave out method=, or use a conjugate prior: {', '.join(priors) or 'there is none'}."
        )
    if size == 0:
        raise ValueError("A posterior needs a free parameter. Leave one out of fixed=.")
    if method == "quadrature" and size > 2:
        raise ValueError(f"method: quadrature takes one or two free parameters, not {size}.")
    if size > MOST_SAMPLED:
        raise ValueError(
            f"A posterior with no closed form takes up to {MOST_SAMPLED} free parameters, not "
            f"{size}. Use fit_map."
        )
    return "importance" if method == "importance" or size > 2 else "quadrature"


def infer(objective: Objective, route: Route | None = None) -> Belief:
    route = route or Route()
    match route_of(objective, route.method):
        case "conjugate":
            return _by_conjugacy(objective)
        case "quadrature":
            return by_quadrature(objective)
        case _:
            return by_importance_sampling(objective, route.draws, route.seed)


def infer_detached(objective: Objective, route: Route | None = None) -> Belief:
    """The belief without the data that a numerical one holds."""
    return attached(infer(objective, route), None)


def attached(belief: Belief, objective: Objective | None) -> Belief:
    return replace(belief, objective=objective) if isinstance(belief, NumericalBelief) else belief


def _by_conjugacy(objective: Objective) -> ConjugateBelief:
    pair = find_pair(objective)
    assert pair is not None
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
    # A degenerate model can leave no posterior. Any other has one, but it may not fit in floats.
    failure = jnp.where(
        objective.is_degenerate, Status.NO_ESTIMATE.value, Status.NOT_CONVERGED.value
    )
    status = jnp.where(jnp.isfinite(log_evidence), Status.OK.value, failure)
    status = jnp.where(valid, status, Status.INVALID_DATA.value).astype(jnp.int8)
    log_evidence, posterior = jax.tree.map(
        lambda x: jnp.where(status == Status.OK.value, x, jnp.nan),
        (log_evidence, term.distribution),
    )
    return ConjugateBelief(log_evidence, n, status, pair, replace(term, distribution=posterior))
