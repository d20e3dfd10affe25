"""The points from which the solver climbs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import SLACK, Start
from estimax.inference.objective import Objective
from estimax.inference.priors import FunctionTerm, Term
from estimax.numerics.lanes import anywhere
from estimax.numerics.supports import Support

_LADDER = np.outer(2 ** np.arange(-6, 10, 0.25), [1, -1]).ravel()


def starting_points(objective: Objective, given: Params, depth: float = SLACK) -> list[Start]:
    """The model's own starts, or the one with the user's `given` values, then the prior's.

    A prior's is dropped if it lies more than `depth` below the first.
    """
    screened = objective.prior is None and not objective.fixed and not given
    first, *others = objective.likelihood.starts(objective.fixed | given, screened)
    first, *others = (
        s._replace(params=s.params | given | objective.fixed) for s in (first, *others)
    )
    if screened:
        return [first, *others]
    # What the data alone suggest may be no estimate at all, yet a prior or a fixed value gives one.
    first = Start(_allowed(objective, first.params | _inside(objective, first.params)))
    others = [
        start._replace(params=_blank_unless_inside(objective, start.params)) for start in others
    ]
    if given:
        return [first]
    if objective.prior and objective.prior.is_firth:
        others += objective.likelihood.jeffreys_starts(first.params)
    return [first, *others, *_prior_modes(objective, first.params, depth)]


def _prior_modes(objective: Objective, guess: Params, depth: float) -> list[Start]:
    """Where a prior conflicts with the data, the posterior can have a second peak near its mode."""
    starts = []
    for term in objective.prior.distribution_terms if objective.prior else ():
        mode = term.params_at(term.distribution._mode())
        mode = {
            name: jnp.broadcast_to(value, jnp.shape(guess[name])) for name, value in mode.items()
        }
        exact = objective.likelihood.closed_form(objective.fixed | mode)
        params = guess | (exact.params if exact else {}) | mode | objective.fixed
        conflict = term.log_density(params) - term.log_density(guess)
        # Unless the other parameters are refitted, the height at the start says little.
        is_refitted = exact is not None or set(objective.free) <= set(mode)
        slack = depth if is_refitted else jnp.where(conflict > 2 * SLACK, jnp.inf, depth)
        is_rival = (conflict > 1) & ~(objective(params) < objective(guess) - slack)
        params |= {name: jnp.where(is_rival, value, jnp.nan) for name, value in mode.items()}
        starts.append(Start(_blank_unless_inside(objective, params), slack))
    return starts


def _allowed(objective: Objective, params: Params) -> Params:
    """`params`, with any that a user's prior function rules out moved to a value that it allows."""
    for term in objective.prior.terms if objective.prior else ():
        for name in term.names if isinstance(term, FunctionTerm) else ():
            params = params | {name: _nearest_allowed(term, params, name, objective.free[name])}
    return params


def _nearest_allowed(term: Term, params: Params, name: str, support: Support) -> Array:
    value = params[name]
    unit = jnp.maximum(jnp.abs(value), 1) if support.is_real_line else jnp.ones_like(value)

    def search() -> Array:
        values = jax.vmap(lambda step: support.move(value, step * unit))(jnp.asarray(_LADDER))
        is_allowed = jax.vmap(lambda x: term.log_density(params | {name: x}) > -jnp.inf)(values)
        return jnp.where(is_ruled_out & is_allowed.any(), values[is_allowed.argmax()], value)

    is_ruled_out = ~(term.log_density(params) > -jnp.inf)
    return lax.cond(anywhere(is_ruled_out), search, lambda: value)


def _inside(objective: Objective, params: Params) -> Params:
    def pulled_in(support: Support, x: Array) -> Array:
        if support.sums_to_one:
            counts = jnp.nan_to_num(x) * objective.likelihood.n + 0.5
            return jnp.where(support.interior.contains(x), x, counts / counts.sum())
        return jnp.where((x > support.lower) & (x < support.upper), x, support.centre)

    return {name: pulled_in(support, params[name]) for name, support in objective.free.items()}


def _blank_unless_inside(objective: Objective, params: Params) -> Params:
    free = objective.free.items()
    return params | {
        k: jnp.where(s.interior.contains(params[k]), params[k], jnp.nan) for k, s in free
    }
