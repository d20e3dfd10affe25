"""The posterior of three or more elements: a Laplace approximation, corrected by weighted draws.

The draws come from a multivariate t at each peak, on the unconstrained scales. While their weights
are uneven, each t is refitted to them, and then given heavier tails.
"""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.numerical.axis import Axis
from estimax.inference.numerical.belief import NumericalBelief
from estimax.inference.numerical.histogram import histogram, uneven_table
from estimax.inference.numerical.panels import log_sum
from estimax.inference.numerical.peak import Target
from estimax.inference.numerical.peak_list import Peak
from estimax.inference.numerical.peak_search import most_peaks
from estimax.inference.numerical.proposal import (
    Proposal,
    Standard,
    log_volume,
    shares_for,
    standard_t,
)
from estimax.inference.numerical.spikes import covers_spikes
from estimax.inference.numerical.table import Tabulated
from estimax.inference.numerical.view import dimension, sizes
from estimax.inference.objective import Objective
from estimax.numerics import random
from estimax.numerics.elementary import log
from estimax.numerics.rarely import rarely
from estimax.numerics.status import Status
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace

_GOOD_SHARE = np.array([0.6, 0.4, 0.25, 0.15, 0.1, 0])
"""For each round, the effective share of the draws that makes another needless."""
_FEWEST_EFFECTIVE, _HEAVIEST_WEIGHT, _MOST_COMPONENTS = 400, 0.01, 8
_SLIGHT, _MOST_SHORTFALL = -8.0, 3.0
"""As logs: the share of a peak that may go unsampled, and how thinly any other may be sampled."""


class SampledBelief(NumericalBelief):
    proposal: Proposal
    effective_draws: Array
    """The number of independent, unweighted draws that would be as informative."""
    sampling: tuple[int, int] = eqx.field(static=True)
    """The number of draws, and their seed."""

    @property
    def method(self) -> str:
        return "importance"

    def nodes(self) -> tuple[Params, Array]:
        target = self.target
        standard = standard_t(dimension(target.objective), *self.sampling)
        positions, logs = _weigh(target, standard, self.proposal)
        return jax.vmap(lambda x: _params(target, x))(positions), jnp.exp(logs - log_sum(logs))

    def draw(self, key: Array, count: int) -> Params:
        """The weighted draws, resampled."""
        params, weights = self.nodes()
        cumulative = jnp.cumsum(weights)
        chosen = jnp.searchsorted(cumulative, cumulative[-1] * random.uniform(key, (count,)))
        return self.or_nan({name: x[chosen] for name, x in params.items()})


def _params(target: Target, position: Array) -> Params:
    """Shares that sum to one have a coordinate for the log of each one's ratio to the last."""
    params, first = {}, 0
    for name, size in sizes(target.objective).items():
        support, anchor = target.objective.free[name], target.peak.params[name]
        step = position[first : first + size - support.sums_to_one]
        first += len(step)
        params[name] = support.move(
            anchor, jnp.pad(step, (0, size - len(step))).reshape(anchor.shape)
        )
    return params


def _position(target: Target, params: Params) -> Array:
    parts = []
    for name, support in target.objective.free.items():
        x, anchor = params[name], target.peak.params[name]
        if support.sums_to_one:
            parts.append(log(x[:-1] / anchor[:-1]) - log(x[-1] / anchor[-1]))
        else:
            parts.append(jnp.ravel(Axis.of(support, anchor).position(x)))
    return jnp.concatenate(parts)


def _weigh(target: Target, standard: Standard, proposal: Proposal) -> tuple[Array, Array]:
    """The draws, and the logs of their weights."""
    positions, logs = proposal.sample(standard)
    return positions, target.over(
        lambda x: target.log_density(_params(target, x)), positions
    ) - logs


def _laplace(target: Target) -> Proposal:
    """The normal approximations at the highest peak and at its greatest rivals."""
    peaks, position = target.peaks, functools.partial(_position, target)
    chosen, is_used = jax.tree.map(lambda x: x[None], peaks.highest), jnp.array([True])
    if most_peaks(target.objective):
        shares = jnp.where(peaks.is_rival & peaks.found.is_verified, peaks.shares, -jnp.inf)
        rivals = jnp.argsort(-shares)[: _MOST_COMPONENTS - 1]
        chosen = jax.tree.map(lambda x, all: jnp.concatenate([x, all[rivals]]), chosen, peaks.found)
        is_used = jnp.append(is_used, shares[rivals] > -jnp.inf)

    def factor(peak: Peak) -> Array:
        moves = jax.vmap(lambda change: jax.jvp(position, (peak.params,), (change,))[1])
        return jnp.linalg.qr(moves(peak.spread), "r")

    factors = jax.vmap(factor)(chosen)
    masses = _normalised(
        jnp.where(is_used, chosen.height + jax.vmap(log_volume)(factors), -jnp.inf)
    )
    return Proposal(
        jax.vmap(position)(chosen.params), factors, shares_for(masses, is_used), jnp.array(-1)
    )


def by_importance_sampling(objective: Objective, draws: int, seed: int) -> SampledBelief:
    target, size = Target.of(objective), dimension(objective)
    peak, standard = target.peak, standard_t(size, draws, seed)
    has_peak = peak.is_verified & objective.is_valid & target.peaks.is_complete

    def is_running(state: tuple[Proposal, Array, Array]) -> Array:
        round, share = state[0].round, 1 / jnp.sum(_normalised(state[2]) ** 2) / draws
        return (round < 0) | has_peak & (share < jnp.asarray(_GOOD_SHARE)[round])

    def sample(state: tuple[Proposal, Array, Array]) -> tuple[Proposal, Array, Array]:
        proposal = lax.cond(
            state[0].round < 0,
            lambda: state[0]._replace(round=state[0].round + 1),
            lambda: state[0].refitted(standard, _normalised(state[2])),
        )
        return proposal, *_weigh(target, standard, proposal)

    state = _laplace(target), jnp.zeros((draws, size)), jnp.zeros(draws)
    proposal, positions, logs = lax.while_loop(is_running, sample, state)

    weights, params = _normalised(logs), jax.vmap(lambda x: _params(target, x))(positions)
    tables = {}
    for name, support in objective.free.items():
        tabulate = functools.partial(_marginal, support, weights, proposal, target.panels)
        tabulate = jax.vmap(tabulate, (0, 1)) if support.rank else tabulate
        tables[name] = tabulate(peak.params[name], params[name])
    effective, log_evidence = 1 / jnp.sum(weights**2), log_sum(logs) - np.log(draws)
    is_even = (effective >= _FEWEST_EFFECTIVE) & (weights.max() <= _HEAVIEST_WEIGHT)
    is_accurate = has_peak & is_even & _covers_peaks(target, standard, proposal, log_evidence)
    summary = log_evidence, objective.likelihood.n, peak.status, tables, target.peaks
    belief = SampledBelief(*summary, objective, proposal, effective, (draws, seed))
    is_improper = (target.far_height() > -jnp.inf) | (peak.status == Status.NO_ESTIMATE.value)
    return belief.judged(is_improper, is_accurate)


def _covers_peaks(
    target: Target, standard: Standard, proposal: Proposal, log_evidence: Array
) -> Array:
    """Whether a draw on any peak that matters would have had an ordinary weight."""
    peaks = target.peaks
    positions = jax.vmap(functools.partial(_position, target))(peaks.found.params)
    shortfalls = peaks.found.height - log_evidence - proposal.log_density(standard, positions)
    is_covered = (peaks.weights < _SLIGHT) | (shortfalls < _MOST_SHORTFALL)
    return is_covered.all() & covers_spikes(target.objective, peaks)


def _normalised(logs: Array) -> Array:
    weights = jnp.exp(logs - logs.max())
    return weights / weights.sum()


def _marginal(
    support: Support, weights: Array, proposal: Proposal, panels: int, anchor: Array, draws: Array
) -> Tabulated:
    axis = Axis.of(support, anchor)
    marginal = histogram(axis, draws, weights)
    if len(proposal.shares) == 1:
        return marginal
    inputs, otherwise = (axis, draws, weights), marginal.table.padded(panels)
    return replace(
        marginal,
        table=rarely(
            proposal.is_mixed, lambda x: uneven_table(*x, panels=panels), inputs, otherwise
        ),
    )
