"""What importance sampling draws from: a multivariate t on each of a posterior's peaks."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from estimax.numerics.elementary import log
from estimax.numerics.rarely import rarely
from estimax.numerics.vector import select

_EVENLY_SHARED = 0.1
"""Of the draws, so that a faint peak has some."""


class Standard(NamedTuple):
    """Draws from a standard t for each round: `normals` times that round's `radii`."""

    normals: np.ndarray
    radii: np.ndarray
    log_density: np.ndarray
    df: np.ndarray
    constant: np.ndarray

    def draws(self, round: Array) -> Array:
        return jnp.asarray(self.radii)[round][:, None] * self.normals


@functools.lru_cache(maxsize=8)
def standard_t(size: int, draws: int, seed: int) -> Standard:
    """Scrambled Sobol points cover the space more evenly than independent ones."""
    from scipy import special, stats

    uniform = stats.qmc.Sobol(size + 1, bits=52, rng=seed).random(draws)
    df = np.array([4 + size / 2] * 3 + [3, 3, 1.5])[:, None]
    normals, radii = special.ndtri(uniform[:, 1:]), np.sqrt(df / special.chdtri(df, uniform[:, 0]))
    constant = special.gammaln((df + size) / 2) - special.gammaln(df / 2)
    falloff = (df + size) / 2 * np.log1p(radii**2 * np.sum(normals**2, 1) / df)
    constant -= size / 2 * np.log(np.pi * df)
    return Standard(normals, radii, constant - falloff, df[:, 0], constant[:, 0])


class Proposal(NamedTuple):
    """A mixture, with the components on a first axis. The first is never spare."""

    centres: Array
    factors: Array
    """Upper triangular. A draw is centre + standard draw @ factor."""
    shares: Array
    """Zero for a spare component."""
    round: Array

    @property
    def is_mixed(self) -> Array:
        return (self.shares[1:] > 0).any()

    def sample(self, standard: Standard) -> tuple[Array, Array]:
        """The draws, and their log densities."""
        positions = self.centres[:1] + standard.draws(self.round) @ self.factors[0]
        logs = jnp.asarray(standard.log_density)[self.round] - log_volume(self.factors[0])
        if len(self.shares) == 1:
            return positions, logs
        return rarely(self.is_mixed, lambda x: x._mixed(standard), self, (positions, logs))

    def log_density(self, standard: Standard, positions: Array) -> Array:
        df, constant = (jnp.asarray(x)[self.round] for x in (standard.df, standard.constant))

        def of_component(centre: Array, factor: Array) -> Array:
            squares = jnp.sum(((positions - centre[None]) @ jnp.linalg.inv(factor)) ** 2, 1)
            return constant - log_volume(factor) - (df + len(centre)) / 2 * jnp.log1p(squares / df)

        logs = jax.vmap(of_component)(self.centres, self.factors)
        shares = self._owns(standard).mean(1, float, keepdims=True)
        return logsumexp(jnp.where(shares > 0, logs + jnp.log(shares), -jnp.inf), 0)

    def refitted(self, standard: Standard, weights: Array) -> "Proposal":
        """For the next round, each component is fitted to its own weighted draws."""
        draws, df = standard.draws(self.round), jnp.asarray(standard.df)[self.round + 1]
        weights = jnp.where(self._owns(standard), weights[None], 0)
        fits = jax.vmap(_refit, (None, None, 0, 0, 0))(
            draws, df, self.centres, self.factors, weights
        )
        masses = weights.sum(1)
        centres, factors = jax.vmap(select)(masses > 1e-200, fits, (self.centres, self.factors))
        return Proposal(centres, factors, shares_for(masses, self.shares > 0), self.round + 1)

    def _owns(self, standard: Standard) -> Array:
        """Whether each component makes each draw. A run of Sobol points is itself even."""
        places = (np.arange(len(standard.normals)) + 0.5) / len(standard.normals)
        owners = jnp.sum(jnp.cumsum(self.shares)[:-1, None] < places[None], 0)
        return owners[None] == np.arange(len(self.shares))[:, None]

    def _mixed(self, standard: Standard) -> tuple[Array, Array]:
        each = self.centres[:, None] + standard.draws(self.round)[None] @ self.factors
        positions = jnp.where(self._owns(standard)[..., None], each, 0).sum(0)
        return positions, self.log_density(standard, positions)


def shares_for(masses: Array, is_used: Array) -> Array:
    masses = jnp.where(is_used, masses, 0)
    return (1 - _EVENLY_SHARED) * masses / masses.sum() + _EVENLY_SHARED * is_used / is_used.sum()


def log_volume(factor: Array) -> Array:
    return log(jnp.abs(jnp.diagonal(factor))).sum()


def _refit(
    draws: Array, df: Array, centre: Array, factor: Array, weights: Array
) -> tuple[Array, Array]:
    """One EM step for a t's centre and factor, drawn back toward these if few draws count."""
    weights = weights / (df + jnp.sum(draws**2, 1))
    weights /= weights.sum()
    shift, size = weights @ draws, len(centre)
    scatter = (draws - shift[None]).T @ ((draws - shift[None]) * weights[:, None])
    doubt = 1 / (1 + 1 / (size * jnp.sum(weights**2)))
    change = jnp.linalg.cholesky((1 - doubt) * scatter + doubt * jnp.eye(size)).T
    return centre + shift @ factor, change @ factor
