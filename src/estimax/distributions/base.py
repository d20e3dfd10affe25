"""What every distribution offers its users."""

import abc
import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions import bulk
from estimax.labels.distributions import MemberLabels
from estimax.numerics.elementary import log1p
from estimax.numerics.precision import call_in_float64, is_traced
from estimax.numerics.supports import UNIT, Support
from estimax.numerics.trees import replace

Params = dict[str, Array]


def parameter(support: Support, **default: Any) -> Any:
    """Declare a field as a parameter that lives in `support`."""
    return eqx.field(metadata={"support": support}, **default)


def known(support: Support, default: float = 1) -> Any:
    """Declare a field that comes with the data and is never estimated, such as `trials`."""
    return eqx.field(default=default, metadata={"support": support, "known": True})


def _public(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method take any array-like, and known fields such as `trials=` as keywords.

    Traced input stays in the caller's trace. Concrete input gives float64 NumPy arrays.
    """
    compiled = jax.jit(method)

    @functools.wraps(method)
    def call(self: "Distribution", *values: Any, **known: Any) -> Any:
        points = (self.member_labels.aligned(x, "x", self.support.rank) for x in values)
        arguments = (self.given(**known), *points)
        if is_traced(arguments):
            return method(*jax.tree.map(jnp.asarray, arguments))
        ranks = [support.rank for support in self.field_supports().values()]
        if values and ranks and not any([self.support.rank, *ranks]):
            return bulk.evaluate(compiled, *arguments)
        return call_in_float64(compiled, *arguments)

    return call


class Distribution(eqx.Module):
    """A class is a family. An instance is a distribution, or a batch if its fields are arrays.

    A family declares its fields and its `support`, and defines `log_density` and the underscored
    methods. Those are plain JAX code for arguments inside the support.
    """

    support: ClassVar[Support]
    has_kink: ClassVar[bool] = False
    member_labels: ClassVar[MemberLabels] = MemberLabels()
    """An instance made from Series or frames has its own. They are no part of the pytree."""

    def __check_init__(self) -> None:
        """Make each field a float array of the distribution's own, all in one order."""
        supports = self.field_supports()
        fields = {name: getattr(self, name) for name in supports}
        labels = self.member_labels.with_those_of(fields, {k: s.rank for k, s in supports.items()})
        for name, support in supports.items():
            argument = f"{type(self).__name__}'s {name}"
            value = labels.aligned(fields[name], argument, support.rank)
            if not is_traced(value):
                support.check(value := np.array(value), argument)
            vars(self)[name] = value
        if not labels.is_empty:
            vars(self)["member_labels"] = labels

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            if not isinstance(value, np.ndarray):
                return repr(value)
            return np.array2string(
                value, separator=", ", threshold=8, formatter={"all": "{:g}".format}
            )

        fields = (f"{f.name}={shown(getattr(self, f.name))}" for f in dataclasses.fields(self))
        return f"{type(self).__name__}({', '.join(fields)})"

    @classmethod
    def family_name(cls) -> str:
        """The name used in configs and on the command line."""
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    @functools.cache
    def field_supports(cls, known: bool | None = None) -> dict[str, Support]:
        """The supports of all fields, or of just those that are (or are not) `known`."""
        return {
            field.name: field.metadata["support"]
            for field in dataclasses.fields(cls)
            if "support" in field.metadata and known in (None, "known" in field.metadata)
        }

    @classmethod
    def parameter_supports(cls) -> dict[str, Support]:
        return cls.field_supports(known=False)

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """An instance from inside a trace, with `fields` neither converted nor checked."""
        defaults = {
            field.name: jnp.asarray(field.default, float)
            for field in dataclasses.fields(cls)
            if field.name not in fields
        }
        return replace(object.__new__(cls), **defaults, **fields)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        shapes = [(jnp.shape(getattr(self, k)), s.rank) for k, s in self.field_supports().items()]
        return np.broadcast_shapes(*(shape[: len(shape) - rank] for shape, rank in shapes))

    def given(self, **known: Any) -> Self:
        """The same distribution for other known values, such as another number of `trials`."""
        for name in known.keys() - self.field_supports(known=True).keys():
            raise TypeError(f"{type(self).__name__} takes no `{name}`.")
        if not known:
            return self
        known = {name: self.member_labels.aligned(x, name, 0) for name, x in known.items()}
        return dataclasses.replace(self, **known).labelled(self.member_labels)

    def labelled(self, labels: MemberLabels) -> Self:
        """The same distribution, which matches Series and frames with these labels."""
        return self if labels.is_empty else replace(self, member_labels=labels)

    @_public
    def log_prob(self, x: Any) -> Any:
        """The log density or log probability at `x`, which is −inf outside the support."""
        inside = self.admits(x)
        safe = jnp.where(inside[..., None] if self.support.rank else inside, x, self._stand_in())
        outside = jnp.where(jnp.isnan(x).any(-1) if self.support.rank else jnp.isnan(x), jnp.nan, 0)
        return jnp.where(inside, self.log_density(safe), outside + self._log_prob_outside(x))

    def sample(self, key: Any, shape: int | tuple[int, ...] = (), **known: Any) -> Any:
        """Draws of shape `shape + batch_shape`, as floats. `key` is a JAX key or a whole number."""
        return bulk.draw(self.given(**known), key, tuple(np.atleast_1d(shape).astype(int).tolist()))

    @_public
    def mean(self) -> Any:
        return self._over_batch(self._mean())

    @_public
    def variance(self) -> Any:
        return self._over_batch(self._variance())

    @_public
    def std(self) -> Any:
        return self._over_batch(self._std())

    @_public
    def mode(self) -> Any:
        """The point of highest density, on an edge of the support if that is where it lies."""
        return self._over_batch(self._mode())

    @_public
    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        return self._within_support(self._cdf, x, 0, 1)

    @_public
    def log_survival(self, x: Any) -> Any:
        """log P(X > x), the log-likelihood of an observation censored at x."""
        return self._within_support(self._log_survival, x, 0, -jnp.inf)

    @_public
    def quantile(self, probability: Any) -> Any:
        """The least x with P(X ≤ x) ≥ `probability`."""
        valid = (probability >= 0) & (probability <= 1)
        probability = jnp.where(valid, probability, jnp.nan)
        if self.support.integer or self.support.is_real_line:
            return self.tail_quantile(probability, False)
        # The formulas reach the support's edge through log 0, which has no derivatives.
        edge = jnp.where(probability == 0, self.support.lower, self.support.upper)
        at_edge = UNIT.at_edge(probability) & jnp.isfinite(edge)
        value = self.tail_quantile(jnp.where(at_edge, 0.5, probability), False)
        return jnp.where(at_edge & ~jnp.isnan(value), edge, value)

    def admits(self, x: Array) -> Array:
        """Whether `x` is a possible observation for some value of the parameters."""
        return self.support.contains(x)

    @abc.abstractmethod
    def log_density(self, x: Array) -> Array: ...

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        """The point with probability `tail` below it, or above it where `upper` is true."""
        raise NotImplementedError(f"{type(self).__name__} has no quantiles: it is not scalar.")

    def marginal(self) -> "Distribution":
        """The scalar distribution of each element of a draw."""
        return self

    def rounded(self, width: Array) -> Self:
        """A smooth stand-in for a density that `has_kink`, exact as `width` falls to zero."""
        return self

    @abc.abstractmethod
    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array: ...

    @abc.abstractmethod
    def _mean(self) -> Array: ...

    @abc.abstractmethod
    def _variance(self) -> Array: ...

    @abc.abstractmethod
    def _mode(self) -> Array: ...

    def _std(self) -> Array:
        """A family with a unit gives this directly, since its variance may not fit a float."""
        return jnp.sqrt(self._variance())

    def _cdf(self, x: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} has no CDF: it is not scalar.")

    def _log_survival(self, x: Array) -> Array:
        return log1p(-self._cdf(x))

    def _stand_in(self) -> Array | float:
        """A point at which every formula has finite derivatives, to replace one outside."""
        return self.support.centre

    def _within_support(
        self, function: Callable[[Array], Array], x: Array, below: float, above: float
    ) -> Array:
        """`function(x)`, or a constant where all the mass lies above x or none of it does."""
        x = jnp.floor(x) if self.support.integer else x
        is_below = x < self.support.lower if self.support.integer else x <= self.support.lower
        is_above = x >= self.support.upper
        value = function(jnp.where(is_below | is_above, self._stand_in(), x))
        return jnp.where(is_below, below, jnp.where(is_above, above, value))

    def _log_prob_outside(self, x: Array) -> Array | float:
        """Families whose density has a limit on an open edge of the support give it here."""
        return -jnp.inf

    def _over_batch(self, value: Array) -> Array:
        event = jnp.shape(value)[-1:] if self.support.rank else ()
        return jnp.broadcast_to(value, self.batch_shape + event)


def power_law_edge(at_edge: Array, power: Array, log_constant: Array) -> Array:
    """The log density on an edge near which it is constant · distance^power; −inf elsewhere."""
    limit = jnp.where(power == 0, log_constant, jnp.where(power < 0, jnp.inf, -jnp.inf))
    return jnp.where(at_edge, limit, -jnp.inf)
