"""The peaks of a likelihood with Firth's penalty.

The penalty is the greatest of Σ ½ hᵢ log wᵢ + c(h) over the leverages h, where w is each
observation's information. For any one h the problem is concave, so each peak has its own set of
observations that carry the leverage. The search hands it to others, and sees where that leads.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.models.regression.design import Design
from estimax.numerics import random
from estimax.numerics.derivatives import with_two_slopes
from estimax.numerics.lanes import anywhere, redo_where
from estimax.numerics.linalg import factorize
from estimax.numerics.vector import select

_LOOSE_VARIANCE = 5.0
"""Of an observation's η, in squared log odds. From 8 on, one observation can make a peak."""
_MOST_HANDOVERS, _RANDOM_TRIALS = 8, 12
_HELD_STEPS, _FREE_STEPS = 4, 6
_HIGH_LEVERAGE = 0.3


class _Point(NamedTuple):
    coef: Array
    height: Array
    variances: Array
    """Of each observation's η."""
    leverages: Array


class _Progress(NamedTuple):
    trial: Array
    best: _Point
    second: _Point
    is_untried: Array
    """Of each observation."""
    is_running: Array


class FirthSearch(NamedTuple):
    design: Design
    sample: Sample
    eta: Callable[[Array], Array]
    kernel: Callable[[Array], Array]
    """Each observation's log-likelihood, from its η."""
    log_information: Callable[[Array], Array]
    unit: float
    """The η that matches a log odds of 1."""

    def rivals(self, first: Array, is_wanted: Array) -> tuple[Array, Array]:
        """The coefficients near the two highest peaks, or NaN if there is only that by `first`."""
        eta = self.eta(first)
        point = self._point(first, self._information(eta))
        score = self.design.project(self.sample.weighted(with_two_slopes(self.kernel, eta)[1]))
        is_settled = jnp.sum(score**2) * point.variances.sum() < 1e-2
        has_signs = is_wanted & (self._is_loose(point).any() | ~is_settled)
        absent = first * jnp.nan
        return redo_where(has_signs, lambda: self._two_highest(point), (absent, absent))

    def _information(self, eta: Array | float) -> Array:
        return self.sample.weighted(jnp.exp(self.log_information(jnp.asarray(eta))))

    def _point(self, coef: Array, information: Array) -> _Point:
        """The height is that of the penalty alone, up to a constant."""
        factor = factorize(self.design.gram(information))
        variances = jnp.sum((factor.inverse_root().T @ self.design.axes) ** 2, 0)
        penalty = 0.5 * jnp.sum(jnp.log(factor.pivots.array))
        return _Point(coef, penalty, variances, information * variances)

    def _is_loose(self, point: _Point) -> Array:
        """Which observations can move far enough to lose their leverage, or to gain it."""
        least = jnp.where(point.leverages > _HIGH_LEVERAGE, 1.0, _LOOSE_VARIANCE)
        return (point.variances > least * self.unit**2) & (self._information(0.0) > 0)

    def _climb(self, start: _Point, favoured: Array) -> _Point:
        """First with the leverages of the information `favoured`, then with the fit's own."""

        def step(index: Array, state: tuple[Array, _Point]) -> tuple[Array, _Point]:
            (coef, highest), is_held = state, index < _HELD_STEPS
            eta = self.eta(coef)
            point = self._point(coef, jnp.where(is_held, favoured, self._information(eta)))
            point = point._replace(height=point.height + self.sample.sum(self.kernel(eta)))

            def terms(eta: Array) -> Array:
                bonus = jnp.where(point.leverages > 0, self.log_information(eta), 0)
                return self.sample.weighted(self.kernel(eta)) + 0.5 * point.leverages * bonus

            _, slopes, curvatures = with_two_slopes(terms, eta)
            # An observation far in a tail can move a long way before it matters.
            reach = (2 + jnp.maximum(-self.log_information(eta), 0)) * jnp.where(is_held, 1, 0.4)
            onward = coef + self.design.newton_step(slopes, -curvatures, reach)
            is_taken = (index <= _HELD_STEPS) | (point.height > highest.height)
            return select(is_taken, (onward, point), (0.3 * coef + 0.7 * highest.coef, highest))

        return lax.fori_loop(0, _HELD_STEPS + _FREE_STEPS, step, (start.coef, start))[1]

    def _favoured(self, progress: _Progress, is_chosen: Array) -> Array:
        """The information whose leverages a trial starts with.

        The first trial has none, so that it heads for the MLE, and the next has the design's own.
        Then chosen observations give up their leverage or take all they can. The rest are random.
        """
        trial, best, plain = progress.trial, progress.best, self._information(0.0)
        handed = jnp.where(best.leverages > _HIGH_LEVERAGE, 1e-9, 1e3)
        handed = jnp.where(is_chosen, handed, best.leverages) / jnp.maximum(best.variances, 1e-300)
        noise = random.normal(random.child_key(jax.random.key(0), trial), plain.shape)
        later = jnp.where(is_chosen.any(), handed, plain * jnp.exp(6 * jnp.clip(noise, -2, 2)))
        return jnp.where(trial < 2, trial * plain, later)

    def _two_highest(self, first: _Point) -> tuple[Array, Array]:
        def attempt(progress: _Progress) -> _Progress:
            trial, best, second, is_untried, is_running = progress
            is_open = is_untried & self._is_loose(best) & (trial < 2 + _MOST_HANDOVERS)
            loosest = jnp.argmax(jnp.where(is_open, best.variances, 0))
            is_chosen = is_open & (jnp.arange(len(is_open)) == loosest) & (trial >= 2)
            is_running &= (trial < 2) | is_open.any() | (second.height > -jnp.inf)
            found = self._climb(best, self._favoured(progress, is_chosen))
            found = select(is_running & jnp.isfinite(found.height), found, best)
            is_apart = jnp.abs(found.leverages - best.leverages).max() > 0.15
            best, lower = select(found.height > best.height, (found, best), (best, found))
            second = select(is_apart & (lower.height > second.height), lower, second)
            return _Progress(trial + 1, best, second, is_untried & ~is_chosen, is_running)

        def goes_on(progress: _Progress) -> Array:
            is_last = progress.trial == 2 + _MOST_HANDOVERS + _RANDOM_TRIALS
            return anywhere(progress.is_running) & ~is_last

        best = first._replace(height=jnp.array(-jnp.inf))
        none, is_untried = (
            best._replace(coef=best.coef * jnp.nan),
            jnp.ones_like(best.variances, bool),
        )
        progress = _Progress(jnp.array(0), best, none, is_untried, jnp.array(True))
        progress = lax.while_loop(goes_on, attempt, progress)
        return progress.best.coef, progress.second.coef
