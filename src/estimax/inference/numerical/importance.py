"""The posterior of three or more elements: a Laplace approximation, corrected by weighted draws.

The draws come from a multivariate t on the unconstrained scales. While their weights are uneven,
the t is refitted to them, and then given heavier tails.
"""

import functools
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.numerical.axis import Axis, unstretch
from estimax.inference.numerical.belief import NumericalBelief
from estimax.inference.numerical.panels import log_sum
from estimax.inference.numerical.peak import Target
from estimax.inference.numerical.table import NODES, PANELS, Table, Tabulated
from estimax.inference.numerical.view import dimension, sizes
from estimax.inference.objective import Objective
from estimax.numerics import random
from estimax.numerics.elementary import log
from estimax.numerics.status import Status
from estimax.numerics.supports import Support

_GOOD_SHARE = np.array([0.6, 0.4, 0.25, 0.15, 0.1, 0])
"""For each round, the effective share of the draws that makes another needless."""
_FEWEST_EFFECTIVE, _HEAVIEST_WEIGHT, _HEAVIEST_TERM = 400, 0.01, 0.2


class _Standard(NamedTuple):
    """Draws from a standard t for each round: `normals` times that round's `radii`."""

    normals: np.ndarray
    radii: np.ndarray
    log_density: np.ndarray
    df: np.ndarray


@functools.lru_cache(maxsize=8)
def _standard(size: int, draws: int, seed: int) -> _Standard:
    """Scrambled Sobol points cover the space more evenly than independent ones."""
    from scipy import special, stats

    uniform = stats.qmc.Sobol(size + 1, bits=52, rng=seed).random(draws)
    df = np.array([4 + size / 2] * 3 + [3, 3, 1.5])[:, None]
    normals, radii = special.ndtri(uniform[:, 1:]), np.sqrt(df / special.chdtri(df, uniform[:, 0]))
    constant = special.gammaln((df + size) / 2) - special.gammaln(df / 2)
    falloff = (df + size) / 2 * np.log1p(radii**2 * np.sum(normals**2, 1) / df)
    return _Standard(normals, radii, constant - size / 2 * np.log(np.pi * df) - falloff, df[:, 0])


class _Proposal(NamedTuple):
    centre: Array
    factor: Array
    """Upper triangular. A draw is centre + standard draw @ factor."""
    round: Array


class SampledBelief(NumericalBelief):
    proposal: _Proposal
    effective_draws: Array
    """The number of independent, unweighted draws that would be as informative."""
    sampling: tuple[int, int] = eqx.field(static=True)
    """The number of draws, and their seed."""

    @property
    def method(self) -> str:
        return "importance"

    def nodes(self) -> tuple[Params, Array]:
        target = self.target
        standard = _standard(dimension(target.objective), *self.sampling)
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


def _standard_draws(standard: _Standard, round: Array) -> Array:
    return jnp.asarray(standard.radii)[round][:, None] * standard.normals


def _weigh(target: Target, standard: _Standard, proposal: _Proposal) -> tuple[Array, Array]:
    """The draws, and the logs of their weights."""
    positions = proposal.centre[None] + _standard_draws(standard, proposal.round) @ proposal.factor
    logs = target.over(lambda x: target.log_density(_params(target, x)), positions)
    log_volume = log(jnp.abs(jnp.diagonal(proposal.factor))).sum()
    return positions, logs + log_volume - jnp.asarray(standard.log_density)[proposal.round]


def _refit(standard: _Standard, proposal: _Proposal, weights: Array) -> _Proposal:
    """One EM step for the next round's t, drawn back toward this one if few draws count."""
    draws, size = _standard_draws(standard, proposal.round), len(proposal.centre)
    df = jnp.asarray(standard.df)[proposal.round + 1]
    weights = weights / (df + jnp.sum(draws**2, 1))
    weights /= weights.sum()
    centre = weights @ draws
    scatter = (draws - centre[None]).T @ ((draws - centre[None]) * weights[:, None])
    doubt = 1 / (1 + 1 / (size * jnp.sum(weights**2)))
    factor = jnp.linalg.cholesky((1 - doubt) * scatter + doubt * jnp.eye(size)).T
    return _Proposal(
        proposal.centre + centre @ proposal.factor, factor @ proposal.factor, proposal.round + 1
    )


def by_importance_sampling(objective: Objective, draws: int, seed: int) -> SampledBelief:
    target, size = Target.of(objective), dimension(objective)
    peak, standard = target.peak, _standard(size, draws, seed)
    position = functools.partial(_position, target)
    moves = jax.vmap(lambda change: jax.jvp(position, (peak.params,), (change,))[1])(peak.spread)
    has_peak = (peak.status == Status.OK.value) & objective.is_valid

    def is_running(state: tuple[_Proposal, Array, Array]) -> Array:
        round, share = state[0].round, 1 / jnp.sum(_normalised(state[2]) ** 2) / draws
        return (round < 0) | has_peak & (share < jnp.asarray(_GOOD_SHARE)[round])

    def sample(state: tuple[_Proposal, Array, Array]) -> tuple[_Proposal, Array, Array]:
        proposal = lax.cond(
            state[0].round < 0,
            lambda: state[0]._replace(round=state[0].round + 1),
            lambda: _refit(standard, state[0], _normalised(state[2])),
        )
        return proposal, *_weigh(target, standard, proposal)

    laplace = _Proposal(jnp.zeros(size), jnp.linalg.qr(moves, "r"), jnp.array(-1))
    state = laplace, jnp.zeros((draws, size)), jnp.zeros(draws)
    proposal, positions, logs = lax.while_loop(is_running, sample, state)

    weights, params = _normalised(logs), jax.vmap(lambda x: _params(target, x))(positions)
    tables = {}
    for name, support in objective.free.items():
        tabulate = functools.partial(_histogram, support, weights)
        tabulate = jax.vmap(tabulate, (0, 1)) if support.rank else tabulate
        tables[name] = tabulate(peak.params[name], params[name])
    effective = 1 / jnp.sum(weights**2)
    # A second peak that matters must lie among the draws.
    gap = jnp.linalg.solve(proposal.factor.T, position(peak.rival) - proposal.centre)
    covers_rival = (peak.rival_height < peak.height - 8) | (jnp.sum(gap**2) < 9 + 2 * size)
    is_even = (effective >= _FEWEST_EFFECTIVE) & (weights.max() <= _HEAVIEST_WEIGHT)
    summary = log_sum(logs) - np.log(draws), objective.likelihood.n, peak.status
    belief = SampledBelief(*summary, tables, peak, objective, proposal, effective, (draws, seed))
    is_improper = (target.far_height() > -jnp.inf) | (peak.status == Status.NO_ESTIMATE.value)
    return belief.judged(is_improper, has_peak & covers_rival & is_even)


def _normalised(logs: Array) -> Array:
    weights = jnp.exp(logs - logs.max())
    return weights / weights.sum()


def _histogram(support: Support, weights: Array, anchor: Array, draws: Array) -> Tabulated:
    """One element's marginal. A moment that rests on a single draw is NaN: it may not exist."""
    axis = Axis.of(support, anchor)
    draws = jnp.where(weights > 1e-14, draws, anchor)
    positions = axis.position(draws)
    unit = weights @ jnp.abs(positions)
    t = unstretch(positions / unit)
    low, width = t.min(), (t.max() - t.min()) / PANELS
    bins = jnp.minimum(((t - low) / width).astype(jnp.int32), PANELS - 1)
    masses = jax.ops.segment_sum(weights, bins, PANELS)
    slopes = jnp.clip(jnp.gradient(log(masses + 1e-12)), -2, 2)  # pyright: ignore[reportArgumentType]
    edges = low + width * np.arange(PANELS + 1)
    table = Table.of(unit, edges, slopes[:, None] * NODES[None] / 2, masses)

    def expect(values: Array) -> Array:
        terms = weights * values
        is_steady = jnp.abs(terms).max() <= _HEAVIEST_TERM * jnp.abs(terms).sum()
        return jnp.where(is_steady, terms.sum(), jnp.nan)

    mean = anchor + expect(draws - anchor)
    return Tabulated(axis, table, mean, expect((draws - mean) ** 2))
