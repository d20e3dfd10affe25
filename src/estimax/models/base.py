"""The interface between a kind of model and the estimators."""

import abc
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, Params
from estimax.distributions.family import ClosedForm, Family, Start
from estimax.distributions.sample import Sample
from estimax.models.observations import Observations
from estimax.numerics.supports import Support
from estimax.numerics.vector import Vector

Expansion = tuple[Array, Array, Array]
"""A value, its gradient and its Hessian."""


class Model(abc.ABC):
    """Named parameters, and how they explain a dataset. It is hashable and holds no arrays."""

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @property
    @abc.abstractmethod
    def supports(self) -> dict[str, Support]:
        """The parameters, in order."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each parameter."""
        return dict.fromkeys(self.supports, ())

    def sized(self, lengths: dict[str, int]) -> Self:
        """The model for data whose vector fields ("values", "X") have rows of these lengths."""
        return self

    def frozen(self, dataset: Mapping[str, tuple[int, ...]] | None = None) -> Self:
        """The model with any user's functions fixed at the values that they now read.

        `dataset` has the shape of one dataset's "values" and data keywords. Without it, each
        function is fixed when first called.
        """
        return self

    @property
    def observation_rank(self) -> int:
        """1 if each observation is a vector, else 0."""
        return 0

    @property
    def known_ranks(self) -> dict[str, int]:
        """The data keywords that go into `Observations.known`, with each one's rank per row."""
        return {}

    @property
    def required(self) -> tuple[str, ...]:
        """The data keywords that have no default."""
        return ()

    @property
    def has_covariates(self) -> bool:
        """Whether `distribution` has one member for each observation, on a last batch axis."""
        return False

    @property
    def allows_censoring(self) -> bool:
        return False

    @property
    def allows_float32(self) -> bool:
        return True

    def is_sample_of(self, *families: type[Family]) -> bool:
        """Whether the observations are independent draws from one of these families."""
        return False

    @abc.abstractmethod
    def clean(self, data: Observations) -> tuple[Sample, Array]:
        """The usable observations, and whether they are all valid."""

    @abc.abstractmethod
    def log_terms(self, params: Params, sample: Sample) -> Array:
        """Each observation's log-likelihood, before weights."""

    @abc.abstractmethod
    def likelihood(self, data: Observations) -> "Likelihood": ...

    def distribution(self, params: Params, known: dict[str, Any]) -> Distribution:
        """The distribution of an observation. `params` may have leading batch axes."""
        raise TypeError(f"The model {self.name} has a likelihood but no distribution.")


class Likelihood(eqx.Module):
    """A model's log-likelihood for one dataset, holding only what it needs of the data."""

    model: Model = eqx.field(static=True)
    n: Array
    valid: Array

    @abc.abstractmethod
    def __call__(self, params: Params) -> Array: ...

    @abc.abstractmethod
    def starts(self, fixed: Params, screened: bool) -> list[Start]:
        """Where to climb from; see `Family.starts`. `screened` is false if there is a prior."""

    @property
    def unguided(self) -> list[str]:
        """The parameters whose `starts` are only guesses, and may miss the highest peak."""
        return []

    def near(self, params: Params) -> Self:
        """See `Family.localize`."""
        return self

    def closed_form(self, fixed: Params) -> ClosedForm | None:
        return None

    @property
    def bases(self) -> dict[str, Array]:
        """The directions in which to move a vector parameter: an upper triangle's columns."""
        return {}

    def units(self, params: Params) -> Params:
        """See `Family.units`."""
        return {}

    @property
    def longest_unit(self) -> float:
        """A move this long along a linear coordinate is never negligible."""
        return math.inf

    @property
    def unidentified(self) -> dict[str, Array]:
        """Whether the data leave a parameter undetermined, where that is known beforehand."""
        return {}

    def expansion(
        self,
        params_at: Callable[[Vector], Params],
        position: Vector,
        free: Collection[str],
        with_jeffreys: bool,
    ) -> Expansion:
        """The derivatives along the `bases`, which a likelihood that has any must give."""
        raise NotImplementedError

    def log_jeffreys(self, params: Params) -> Array:
        """Half the log determinant of the Fisher information: Firth's penalty."""
        raise ValueError(f"prior='firth' is for regressions, not for {self.model.name}.")

    def jeffreys_starts(self, first: Params) -> list[Start]:
        """The other peaks that Firth's penalty may add, beside the one near `first`."""
        return []

    @property
    def has_concentration(self) -> bool:
        """See `Family.has_concentration`."""
        return False

    def is_past_every_peak(self, params: Params) -> Array:
        return jnp.asarray(False)

    @property
    def has_kink(self) -> bool:
        return False

    def rounded(self, width: Array) -> Self:
        """See `Distribution.rounded`."""
        return self

    def kink_curvature(self, params: Params, peak: Params) -> Array | float:
        """A quadratic about `peak` with the expected curvature that autodiff misses at a kink."""
        return 0.0

    @property
    def samples(self) -> list[Sample]:
        """The observations held. There are none if sufficient statistics stand in for them."""
        return [node for node in jax.tree.leaves(self, _is_sample) if _is_sample(node)]

    @property
    def eps(self) -> float:
        """The machine precision of the passes over the data."""
        return float(jnp.finfo(self.samples[0].values.dtype if self.samples else float).eps)

    def filled(self) -> Self:
        """See `Sample.filled`."""
        return jax.tree.map(lambda x: x.filled() if _is_sample(x) else x, self, is_leaf=_is_sample)


def _is_sample(node: Any) -> bool:
    return isinstance(node, Sample)
