"""The MLE or MAP of one dataset: by closed form where there is one, else by climbing."""

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import ClosedForm
from estimax.inference.climb import Solver, Summit
from estimax.inference.conjugate import find_pair, updated_term
from estimax.inference.global_search import global_summit
from estimax.inference.multistart import highest_summit
from estimax.inference.no_failures import no_failures
from estimax.inference.objective import Estimate, Objective
from estimax.inference.peaks.elements import Elements
from estimax.inference.starts import starting_points
from estimax.numerics.derivatives import MOST_NESTED
from estimax.numerics.status import Status
from estimax.numerics.trees import replace
from estimax.numerics.units import norm, unit_of
from estimax.numerics.vector import Vector, select

_MOST_NEWTON_COORDINATES = 100


def maximize(
    objective: Objective, solver: Solver | None = None, start: Params | None = None
) -> tuple[Estimate, str]:
    """The estimate, and the name of the route taken. `start` may give any of the parameters."""
    solver = solver or Solver()
    exact, route = _closed_form(objective)
    if exact is not None and (solver.optimizer is None or not objective.free):
        return _from_closed_form(objective, exact), route
    given = start or {}
    starts = starting_points(objective, given)
    size = sum(jnp.size(starts[0].params[name]) for name in objective.free)
    route = "newton" if solver.optimizer is None else "optax"
    if solver.optimizer is None and size > _MOST_NEWTON_COORDINATES:
        solver, route = Solver(optax.lbfgs(), solver.max_steps), "lbfgs"
    uses_reverse_mode = size > MOST_NESTED and not objective.bases
    if solver.optimizer is not None or uses_reverse_mode or objective.has_kink:
        objective = replace(objective, likelihood=objective.likelihood.filled())
    unguided = set(objective.likelihood.unguided).difference(given)
    supports = {name: support for name, support in objective.free.items() if name in unguided}
    sought = Elements.of(supports, objective.likelihood.model.shapes)
    if sought.size:
        return _from_summit(objective, global_summit(objective, starts, sought, solver)), route
    return _from_summit(objective, highest_summit(objective, starts, solver)), route


def _closed_form(objective: Objective) -> tuple[ClosedForm | None, str]:
    if not objective.free:
        return ClosedForm({}, {}), "closed_form"
    if objective.prior is None:
        return objective.likelihood.closed_form(objective.fixed), "closed_form"
    pair = find_pair(objective)
    return pair and updated_term(pair, objective).peak(), "conjugate"


def _from_closed_form(objective: Objective, exact: ClosedForm) -> Estimate:
    params = exact.params | objective.fixed
    inside, on_edge = jnp.array(True), jnp.array(False)
    for name, support in objective.free.items():
        inside &= support.contains(params[name])
        on_edge |= support.at_edge(params[name]).any()
    status = jnp.where(on_edge, Status.BOUNDARY.value, Status.OK.value)
    loglik = objective.likelihood(params) if exact.loglik is None else exact.loglik
    status = jnp.where(inside, status, Status.NO_ESTIMATE.value)
    if objective.prior is not None or objective.bases:
        # A conjugate mode or a least-squares fit is infinite only by overflow.
        has_overflowed = Vector.map(jnp.isinf, Vector.of(*params.values())).any()
        status = jnp.where(has_overflowed, Status.NOT_CONVERGED.value, status)
    return _estimate(objective, exact._replace(params=params), loglik, status)


def _from_summit(objective: Objective, summit: Summit) -> Estimate:
    names, blocks = objective.likelihood.model.supports, summit.spread
    stderr = {name: norm([block[name] for block in blocks]) for name in names}
    shares = [[block[k] / stderr[k][None] for k in names] for block in blocks]
    table = jnp.block([[share.reshape(len(share), -1) for share in row] for row in shares])
    peak = ClosedForm(summit.params, stderr, table.T @ table)
    return _estimate(objective, peak, summit.loglik, summit.status)


def _has_spread(objective: Objective, stderr: Params) -> Array:
    """False if a standard error lies beyond the range of floats."""
    free = Vector.of(*(stderr[name] for name in objective.free))
    return ((free > 0) & (free < jnp.inf)).all() | objective.is_degenerate


def _estimate(objective: Objective, peak: ClosedForm, loglik: Array, status: Array) -> Estimate:
    likelihood, free = objective.likelihood, objective.free
    if limit := no_failures(objective):
        at_limit = objective.fixed | {limit.name: limit.edge}, 0.0, Status.BOUNDARY.value
        params, loglik, status = select(limit.holds, at_limit, (peak.params, loglik, status))
        peak = peak._replace(params=params)
    if objective.prior is None:
        is_lost = (status == Status.OK.value) & ~_has_spread(objective, peak.stderr)
        status = jnp.where(is_lost, Status.NOT_CONVERGED.value, status)
        status = jnp.where(likelihood.n > 0, status, Status.NO_ESTIMATE.value)
    status = jnp.where(objective.is_valid, status, Status.INVALID_DATA.value)
    status = lax.optimization_barrier(status)
    # A density that has collapsed onto the data is infinite there.
    loglik = jnp.where((status == Status.BOUNDARY.value) & jnp.isnan(loglik), jnp.inf, loglik)

    def stderr_of(name: str, value: Array) -> Array:
        if name not in free:
            return jnp.zeros_like(value)
        at_limit = jnp.where(jnp.isinf(value), jnp.inf, 0)
        return jnp.where(free[name].at_edge(value), at_limit, peak.stderr[name])

    params = {name: jnp.asarray(peak.params[name], float) for name in likelihood.model.supports}
    stderr = {name: stderr_of(name, value) for name, value in params.items()}
    sizes = jnp.concatenate([jnp.ravel(value / unit_of(value)) for value in stderr.values()])
    cov = jnp.diag(sizes**2)
    if peak.correlation is not None:
        varies = (sizes > 0) & (sizes < jnp.inf)
        full = sizes[:, None] * sizes[None, :] * peak.correlation
        cov = jnp.where(varies[:, None] & varies[None, :], full, cov)
    is_valid, status = status <= Status.BOUNDARY, status.astype(jnp.int8)
    numbers = params, stderr, cov, loglik
    params, stderr, cov, loglik = jax.tree.map(lambda x: jnp.where(is_valid, x, jnp.nan), numbers)
    return Estimate(params, stderr, cov, loglik, likelihood.n, status)
