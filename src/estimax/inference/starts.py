"""The points from which the solver climbs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import SLACK, Start
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements
from estimax.inference.peaks.prior_starts import prior_starts
from estimax.inference.peaks.scan import Scan, highest, is_of_unknown_shape, may_hide_peaks
from estimax.inference.priors import FunctionTerm, Term
from estimax.numerics.lanes import anywhere
from estimax.numerics.rarely import rarely
from estimax.numerics.supports import Support

_PROBED_STARTS, _SCANNED_STARTS = 2, 6
_LADDER = np.outer(2 ** np.arange(-6, 10, 0.25), [1, -1]).ravel()


def starting_points(objective: Objective, given: Params) -> list[Start]:
    """Where to look for the highest peak. The user's `given` values leave only one start."""
    starts = suggested_starts(objective, given, SLACK)
    if given or not (objective.prior and objective.prior.terms and may_hide_peaks(objective)):
        return starts
    return [*starts, *scanned_starts(objective, starts[0].params)]


def suggested_starts(objective: Objective, given: Params, depth: float) -> list[Start]:
    """The model's own starts, or the one with the user's `given` values, then the prior's.

    A prior's mode is dropped if it lies more than `depth` below the first.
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
    for start in prior_starts(objective, first.params, depth):
        others.append(start._replace(params=_blank_unless_inside(objective, start.params)))
    return [first, *others]


def scanned_starts(objective: Objective, guess: Params) -> list[Start]:
    """The model's starts ignore the prior, which may favour another of the likelihood's peaks."""
    elements = Elements.free_in(objective)
    centre = elements.flat(guess).astype(float)
    unit = jnp.where(elements.is_linear, 1e-3 * jnp.abs(centre) + 1e-6, 1e-2)
    scan = Scan(objective, centre, unit)
    starts = [Start(guess | elements.params(row)) for row in scan.best_probes(_PROBED_STARTS)]
    if is_of_unknown_shape(objective):
        blank = jnp.full((_SCANNED_STARTS, elements.size), jnp.nan)
        rows = rarely(scan.has_valleys() & objective.is_valid, _best_proposals, scan, blank)
        starts += [Start(guess | elements.params(row), jnp.inf) for row in rows]
    return starts


def _best_proposals(scan: Scan) -> Array:
    return highest(*scan.proposals(), _SCANNED_STARTS)[0]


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
    """Without a prior, a start may also be on a closed edge."""
    free = [(k, s.interior if objective.prior else s) for k, s in objective.free.items()]
    return params | {k: jnp.where(s.contains(params[k]), params[k], jnp.nan) for k, s in free}
