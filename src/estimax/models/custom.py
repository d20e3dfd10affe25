"""Users' own models, from the log density of one observation."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.distributions.sample import Sample
from estimax.models.base import Likelihood, Model
from estimax.models.constraints import Declared, as_support, declare
from estimax.models.custom_distribution import CustomDistribution
from estimax.models.observations import Observations
from estimax.models.search import searched_starts
from estimax.numerics.frozen import frozen, like, like_key
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace

_RESERVED = {
    *("model", "data", "prior", "values", "length", "weights", "censored", "axis", "groups"),
    *("categories", "fixed", "start", "optimizer", "max_steps", "dtype"),
    *("device", "keep_on_device"),
}


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class CustomModel(Model):
    """A model given by the log density of one observation, written in JAX.

    Args:
        log_density: A function of the observation, then of parameters and covariates by name.
            Each argument that is not in `parameters` is a covariate, and becomes a data keyword.
        parameters: Each one's constraint: "real", "positive", "probability", or a pair of
            bounds. For a vector, use `vector(length, constraint)`.
        support: The same for an observation, or "counts", "binary" or "non_negative". Data
            outside it are INVALID_DATA.
        vectors: The arguments that hold a vector for each observation. `X` always does.
        start: Starting values for any of the parameters, or a function that returns them from a
            dataset's observations and covariates. The others are found by a coarse search.
        sample: A function like `log_density` that takes a JAX key and draws one observation.
        log_survival: A function like `log_density` for log P(Y > y). It allows `censored=`.
        name: For messages. By default that of `log_density`.
    """

    log_density: Callable[..., Any]
    parameters: tuple[tuple[str, Declared], ...]
    support: Support
    covariates: tuple[tuple[str, int, bool], ...]
    """The name of each, its rank, and whether it is required."""
    start: Callable[..., Mapping[str, Any]] | tuple[tuple[str, Any], ...]
    sample: Callable[..., Any] | None
    log_survival: Callable[..., Any] | None
    label: str
    lengths: tuple[tuple[str, int], ...]

    def __init__(
        self,
        log_density: Callable[..., Any],
        parameters: Mapping[str, Any],
        *,
        support: Any = "real",
        vectors: Collection[str] = (),
        start: Callable[..., Mapping[str, Any]] | Mapping[str, Any] | None = None,
        sample: Callable[..., Any] | None = None,
        log_survival: Callable[..., Any] | None = None,
        name: str | None = None,
    ) -> None:
        observation, arguments = _arguments(log_density, parameters)
        vectors = {vectors} if isinstance(vectors, str) else set(vectors)
        covariates = tuple(
            (key, int(key in vectors or key == "X"), is_required)
            for key, is_required in arguments.items()
            if key not in parameters
        )
        sources = {key: key for key, rank, _ in covariates if rank}
        sources |= {observation: "values"} if observation in vectors else {}
        for key in vectors.difference(sources):
            raise ValueError(f"vectors: {key!r} is neither the observation nor a covariate.")
        support = as_support(support, "support")
        declared = {key: declare(value, key, sources) for key, value in parameters.items()}
        fields = {
            "log_density": log_density,
            "parameters": tuple(declared.items()),
            "support": support.vector if observation in vectors else support,
            "covariates": covariates,
            "start": start if callable(start) else _constants(start or {}, declared),
            "sample": sample,
            "log_survival": log_survival,
            "label": name or getattr(log_density, "__name__", "custom_model"),
            "lengths": (),
        }
        vars(self).update(fields)

    def __repr__(self) -> str:
        return f"CustomModel({self.name}, parameters={list(self.supports)})"

    @property
    def name(self) -> str:
        return self.label

    @property
    def supports(self) -> dict[str, Support]:
        return {name: declared.support for name, declared in self.parameters}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: declared.shape(dict(self.lengths)) for name, declared in self.parameters}

    def sized(self, lengths: dict[str, int]) -> Self:
        return replace(self, lengths=tuple(sorted((dict(self.lengths) | lengths).items())))

    def frozen(self, dataset: Mapping[str, tuple[int, ...]] | None = None) -> Self:
        roles = ("log_density", "log_survival", "sample", "start")
        functions = {
            role: frozen(function, f"{self.name}'s {role}")
            for role in roles
            if callable(function := getattr(self, role))
        }
        if dataset is not None:
            known = {name: like(dataset[name]) for name in self.known_ranks if name in dataset}
            named = {name: like(shape) for name, shape in self.shapes.items()}
            named |= {name: like(column.shape[1:]) for name, column in known.items()}
            observation = like(dataset["values"][1:])
            functions["log_density"].pinned(observation, **named)
            if "log_survival" in functions:
                functions["log_survival"].pinned_if_sound(observation, **named)
            if "sample" in functions:
                functions["sample"].pinned_if_sound(like_key(), **named)
            if start := functions.get("start"):
                start.pinned(like(dataset["values"]), **_wanted_by(start, known))
        return replace(self, **functions)

    @property
    def observation_rank(self) -> int:
        return self.support.rank

    @property
    def known_ranks(self) -> dict[str, int]:
        return {name: rank for name, rank, _ in self.covariates}

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name, _, is_required in self.covariates if is_required)

    @property
    def has_covariates(self) -> bool:
        return bool(self.covariates)

    @property
    def allows_censoring(self) -> bool:
        return self.log_survival is not None

    def distribution(self, params: Params, known: dict[str, Any]) -> CustomDistribution:
        if self.has_covariates:
            params = {k: jnp.expand_dims(params[k], -1 - s.rank) for k, s in self.supports.items()}
        ranks = {name: s.rank for name, s in self.supports.items()} | self.known_ranks
        return CustomDistribution(
            arguments=params | known,
            ranks=tuple(ranks.items()),
            support=self.support,
            density=self.log_density,
            sampler=self.sample,
        )

    def clean(self, data: Observations) -> tuple[Sample, Array]:
        return data.clean(self._admits)

    def _admits(self, sample: Sample) -> Array:
        fine = self.support.contains(sample.values) | self._says_nothing(sample)
        for value in sample.known.values():
            fine &= jnp.isfinite(value).all(tuple(range(1, value.ndim)))
        return fine

    def _says_nothing(self, sample: Sample) -> Array:
        """Which observations are censored below the support. A closed edge may hold some mass."""
        if sample.censored is None or self.support.rank:
            return jnp.asarray(False)
        return sample.censored_below(self.support) & ~self.support.contains(sample.values)

    def log_terms(self, params: Params, sample: Sample) -> Array:
        narrow = {name: jnp.asarray(value, sample.values.dtype) for name, value in params.items()}
        axes = {name: 0 if value.ndim else None for name, value in sample.known.items()}

        def each(function: Callable[..., Any]) -> Array:
            one = jax.vmap(lambda y, known: function(y, **narrow, **known), (0, axes))
            terms = one(sample.values, sample.known)
            if jnp.shape(terms) != sample.values.shape[:1]:
                raise ValueError(
                    f"{self.name} must return one number for one observation, not an array of "
                    f"shape {jnp.shape(terms)[1:]}."
                )
            return terms

        if sample.censored is None or self.log_survival is None:
            return each(self.log_density)
        survival = jnp.where(self._says_nothing(sample), 0, each(self.log_survival))
        return jnp.where(sample.censored, survival, each(self.log_density))

    def likelihood(self, data: Observations) -> "CustomLikelihood":
        sample, valid = self.clean(data)
        informative = (
            sample if sample.censored is None else sample.only(~self._says_nothing(sample))
        )
        return CustomLikelihood(self, sample.n, valid, informative)

    def suggested_start(self, sample: Sample) -> Params:
        """The user's starting values. Their function sees no missing observations."""
        if not callable(self.start):
            given = dict(self.start)
        else:
            filled = sample.filled()
            given = self.start(filled.values, **_wanted_by(self.start, filled.known))
        for name in set(given).difference(self.supports):
            raise ValueError(f"start: {self.name} has no parameter {name!r}.")
        return {
            k: jnp.broadcast_to(jnp.asarray(v, float), self.shapes[k]) for k, v in given.items()
        }


class CustomLikelihood(Likelihood):
    sample: Sample

    def __call__(self, params: Params) -> Array:
        return self.sample.sum(self.model.log_terms(params, self.sample))

    @property
    def unguided(self) -> list[str]:
        assert isinstance(self.model, CustomModel)
        suggested = self.model.suggested_start(self.sample)
        return [name for name in self.model.supports if name not in suggested]

    def starts(self, fixed: Params, screened: bool) -> list[Start]:
        assert isinstance(self.model, CustomModel)
        return searched_starts(self, self.sample, self.model.suggested_start(self.sample), fixed)


def _arguments(function: Any, parameters: Any) -> tuple[str, dict[str, bool]]:
    """The name of a log density's first argument, and whether each other one is required."""
    if not callable(function):
        raise TypeError(f"log_density must be a function, not {function!r}.")
    if not isinstance(parameters, Mapping) or not parameters:
        raise TypeError('parameters must be a dict such as {"rate": "positive"}.')
    listed = list(inspect.signature(function).parameters.values())
    if not listed or listed[0].name in parameters:
        raise TypeError("The first argument of log_density must be the observation.")
    named = [p for p in listed[1:] if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    arguments = {p.name: p.default is p.empty for p in named}
    if listed[-1].kind is not inspect.Parameter.VAR_KEYWORD:
        for name in parameters.keys() - arguments.keys():
            raise TypeError(f"log_density has no argument for the parameter {name!r}.")
    for name in _RESERVED & arguments.keys() - parameters.keys():
        raise ValueError(f"A covariate cannot be called {name!r}, which fit_mle uses. Rename it.")
    return listed[0].name, arguments


def _wanted_by(function: Callable[..., Any], known: dict[str, Any]) -> dict[str, Any]:
    wanted = inspect.signature(function).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in wanted.values())
    return {name: value for name, value in known.items() if takes_all or name in wanted}


def _constants(start: Any, declared: dict[str, Declared]) -> tuple[tuple[str, Any], ...]:
    if not isinstance(start, Mapping):
        raise TypeError("start must be a dict of starting values, or a function that returns one.")
    for name in start.keys() - declared.keys():
        raise ValueError(f"start: there is no parameter {name!r}. Choose from {list(declared)}.")
    return tuple((name, declared[name].constant(value, name)) for name, value in start.items())
