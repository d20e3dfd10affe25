"""The distribution of a new observation, given a posterior."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Distribution, Params
from estimax.distributions.discrete import Discrete
from estimax.inference.belief import Belief
from estimax.inference.numerical.belief import NumericalBelief
from estimax.inference.numerical.panels import log_sum
from estimax.inference.posterior import ConjugateBelief
from estimax.models.base import Model
from estimax.numerics import random
from estimax.numerics.elementary import log
from estimax.numerics.supports import Support
from estimax.numerics.units import unit_of

_MOST_STEPS = 200
_FAINT, _DIVERGENT_SHARE = 1e-6, 0.1


class Mixture(Distribution):
    """The model's distributions at the nodes of a numerical posterior, weighted."""

    members: Distribution
    """With the nodes on a first axis. After it, a model with covariates has one of length 1."""
    weights: Array

    @property
    def support(self) -> Support:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.members.support

    def each(self, function: Callable[[Distribution], Array]) -> Array:
        """A number, or a vector like an observation, for every member."""
        values = jax.vmap(function)(self.members)
        return values.reshape(len(values), *values.shape[values.ndim - self.support.rank :])

    def average(self, values: Array) -> Array:
        return self.weights @ jnp.where(_column(self.weights > 0, values), values, 0)

    def moment(self, values: Array) -> Array:
        """The average, or infinity if the posterior's far tails supply much of it."""
        sizes = jnp.abs(values)
        faint = self.average(jnp.where(_column(self._is_in_tail(sizes), sizes), sizes, 0))
        is_divergent = faint > _DIVERGENT_SHARE * self.average(sizes)
        return self.average(values) * jnp.where(is_divergent, jnp.inf, 1)

    def _is_in_tail(self, sizes: Array) -> Array:
        """Whether a node's size is so far above the typical that a millionth of the mass has it."""
        largest = sizes.reshape(len(sizes), -1).max(1)
        is_likely = self.weights >= _FAINT * self.weights.max()
        return largest > 2 * jnp.where(is_likely, largest, 0).max()

    def log_prob(self, x: Any) -> Any:
        logs = log(self.weights) + self.each(lambda member: member.log_prob(x))
        return log_sum(jnp.where(self.weights == 0, -jnp.inf, logs))

    def log_density(self, x: Array) -> Array:
        return self.log_prob(x)

    def largest(self) -> Array | float:
        if not isinstance(self.members, Discrete):
            return self.support.upper
        return jnp.max(self.members.largest())

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        if self.support.integer:
            return Discrete.tail_quantile(self, tail, upper)  # pyright: ignore[reportArgumentType]
        return jnp.vectorize(self._solve)(tail, upper)

    def _solve(self, tail: Array, upper: Array) -> Array:
        """Newton steps from the likeliest member's quantile, within the range of all members'."""
        quantiles = self.each(lambda member: member.tail_quantile(tail, upper))
        counted = jnp.where(self.weights > 1e-9 * jnp.minimum(tail, 1 - tail), quantiles, jnp.nan)
        wanted = jnp.where(upper, 1 - tail, tail)

        def improve(state: tuple[Array, ...]) -> tuple[Array, ...]:
            x, low, high, steps, _ = state
            miss = self._cdf(x) - wanted
            low, high = jnp.where(miss < 0, x, low), jnp.where(miss < 0, high, x)
            newton = x - miss / jnp.exp(self.log_prob(x))
            # The range may span hundreds of orders of magnitude.
            scale = jnp.minimum(jnp.abs(low), jnp.abs(high)) + 1e-300
            middle = scale * jnp.sinh((jnp.arcsinh(low / scale) + jnp.arcsinh(high / scale)) / 2)
            middle = jnp.where((middle > low) & (middle < high), middle, low / 2 + high / 2)
            is_inside = (newton > low) & (newton < high)
            is_open = jnp.abs(miss) > 1e-9 * jnp.minimum(tail, 1 - tail) + 1e-15
            moved = jnp.where(is_open, jnp.where(is_inside, newton, middle), x)
            return moved, low, high, steps + 1, is_open & (moved != x) & (steps < _MOST_STEPS)

        start = quantiles[jnp.argmax(self.weights)] + 0 * self.weights.sum()
        state = start, jnp.nanmin(counted), jnp.nanmax(counted), jnp.array(0), jnp.isfinite(start)
        return lax.while_loop(lambda state: state[4], improve, state)[0]

    def _cdf(self, x: Array) -> Array:
        return jnp.vectorize(lambda x: self.average(self.each(lambda member: member.cdf(x))))(x)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        def one(index: Array) -> Array:
            node_key, value_key = random.split(random.child_key(key, index))
            node = jnp.sum(jnp.cumsum(self.weights)[:-1] < random.uniform(node_key))
            member = jax.tree.map(lambda x: x[node], self.members)
            value = member._draw(value_key, member.batch_shape) + 0 * self.weights[node]
            return value.reshape(value.shape[len(member.batch_shape) :])

        draws = jax.vmap(one)(jnp.arange(jnp.zeros(shape).size))
        return draws.reshape(shape + draws.shape[1:])

    def split_variance(self, unit: Array | float = 1.0) -> tuple[Array, Array]:
        """The mean of the members' variances, and the variance of their means, in unit²."""
        means = self.each(lambda member: member.mean() / unit)
        variances = self.each(lambda member: (member.std() / unit) ** 2)
        mean = self.moment(means)
        between = jnp.where(jnp.isinf(mean), jnp.inf, self.moment((means - mean[None]) ** 2))
        return self.moment(variances), between

    def _mean(self) -> Array:
        return self.moment(self.each(Distribution.mean))

    def _variance(self) -> Array:
        return jnp.add(*self.split_variance())

    def _std(self) -> Array:
        unit = unit_of(self.each(Distribution.std)[jnp.argmax(self.weights)])
        return unit * jnp.sqrt(jnp.add(*self.split_variance(unit)))

    def _mode(self) -> Array:
        raise NotImplementedError("The predictive of a numerical posterior has no mode.")


def _column(flags: Array, like: Array) -> Array:
    return flags.reshape(-1, *[1] * (like.ndim - 1))


def predictor(belief: Belief, model: Model, fixed: Params) -> Callable[[Params], Distribution]:
    """From one observation's known values, such as `trials` or a row of `X`, to its predictive."""
    if isinstance(belief, ConjugateBelief):
        return lambda known: conjugate_predictive(belief, fixed, known)
    assert isinstance(belief, NumericalBelief)
    params, weights = belief.nodes()
    weights = belief.or_nan({"": weights / weights.sum()})[""]

    def predict(known: Params) -> Mixture:
        rows = {k: x[None] for k, x in known.items()} if model.has_covariates else known
        return Mixture(jax.vmap(lambda x: model.distribution(x | fixed, rows))(params), weights)

    return predict


def conjugate_predictive(belief: ConjugateBelief, fixed: Params, known: Params) -> Distribution:
    predictive = belief.pair.predictive(belief.term.distribution, fixed | known)
    own = predictive.field_supports(known=True)
    return predictive.given(**{name: x for name, x in known.items() if name in own})
