"""Drawing one replication: its true parameters, and its dataset."""

import enum
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Distribution
from estimax.distributions.normal import Normal
from estimax.inference.prior_parsing import parse_prior
from estimax.models.base import Model
from estimax.models.observations import Observations
from estimax.numerics import random
from estimax.numerics.randomness import draws_without_key
from estimax.study.count_tables import count_uniform
from estimax.study.data_table import known_of, parameters_of
from estimax.study.modelling import model_of
from estimax.study.packing import distributions_in
from estimax.study.shortcuts import SHORTCUTS
from estimax.study.values import Constant, Law, StudyError

_LANES = 8


class Stream(enum.IntEnum):
    """Each use of chance has its own child of the replication's key."""

    TRUTH, VALUES, GIVEN_SUMMARY, COVARIATES, CONTAMINATED, OUTLIERS, CENSORING, METHODS = range(8)
    TIES = 8


class Layout(NamedTuple):
    """What a kernel knows of a cell's datasets when it is compiled."""

    size: int
    """The rows of a dataset, padding included. 0 if only its summary is drawn."""
    padded: bool
    summary_first: bool
    table_size: int
    """The length of the CDF table that the count is drawn from, or 0."""


class Chance(NamedTuple):
    """What decides a cell's draws."""

    cell_key: Any
    design_key: Any
    """The same in every cell, for fixed covariates."""
    least_count: Any
    cdf: Any


def no_chance(layout: Layout) -> Chance:
    """A stand-in of the right shapes."""
    key = np.zeros(2, np.uint32)
    return Chance(key, key, np.float64(0), np.ones(layout.table_size or 1))


def is_drawn(data: Mapping[str, Any]) -> bool:
    """Whether the truth differs from one replication to the next."""
    names = data if "generator" in data else parameters_of(data)
    return "prior" in data or any(isinstance(data.get(name), Law) for name in names)


class Replication:
    """One replication inside a trace. Only what a method asks for is drawn."""

    def __init__(
        self, data: dict[str, Any], layout: Layout, chance: Chance, index: Any, count: Any = None
    ) -> None:
        self._data, self._layout, self._chance, self._count = data, layout, chance, count
        self._index, self._key = index, random.child_key(chance.cell_key, index)
        # A few spare draws cost less than finishing each dataset without the vector units.
        self._rows_drawn = -(-layout.size // _LANES) * _LANES if layout.size > 2 else layout.size
        self.family: Any = data.get("family")
        self.truth_is_drawn = is_drawn(data)
        self.is_clean = isinstance(self.family, type) and "contamination" not in data

    def key(self, stream: Stream) -> Array:
        return random.child_key(self._key, int(stream))

    @functools.cached_property
    def values(self) -> dict[str, Any]:
        """The cell's `[data]` entries, with this replication's draw in place of each prior."""
        data = distributions_in(self._data)
        supports = parameters_of(data)
        for number, name in enumerate(sorted(data if "generator" in data else supports)):
            if isinstance(law := data.get(name), Distribution):
                if (
                    name in supports
                    and len(law.batch_shape) + law.support.rank < supports[name].rank
                ):
                    raise StudyError(
                        f"data.{name}", "needs a list, as in mu = [0, 0], for its length"
                    )
                data[name] = law._draw(self._truth_key(number), law.batch_shape)
        if "prior" in data and supports:
            prior = parse_prior(data["prior"], supports, data.keys() & supports.keys())
            for number, term in enumerate(prior.distribution_terms, start=len(supports)):
                law = term.distribution
                data |= term.params_at(law._draw(self._truth_key(number), law.batch_shape))
            for name in supports.keys() - data.keys():
                raise StudyError(f"data.{name}", "is missing, and the prior does not draw it")
        return data

    @property
    def has_summary(self) -> bool:
        return self._layout.summary_first

    @functools.cached_property
    def summary(self) -> Any:
        """The sufficient statistics, for a source that draws them first."""
        count = self._count
        if count is None and self._layout.table_size:
            u = count_uniform(self._chance.cell_key, self._index)
            position = jnp.searchsorted(self._chance.cdf, u, method="scan")
            count = self._chance.least_count + position
        if count is None:
            summary = self._member({}).draw_summary(self.key(Stream.VALUES), self.values["n"])
            return lax.optimization_barrier(summary)
        summary_of: Any = SHORTCUTS[self.family].summary_of
        return summary_of(count, self.values)

    @functools.cached_property
    def observations(self) -> Observations:
        values, size = self.values, self._rows_drawn
        if "generator" in values:
            return self._generated()
        known = {name: self._known(i, values[name]) for i, name in enumerate(known_of(values))}
        if "link" in values or "X" in getattr(self.family, "known_ranks", ()):
            known["X"] = self._design()
        if self.has_summary:
            given_summary = SHORTCUTS[self.family].observations
            x = given_summary(self.key(Stream.GIVEN_SUMMARY), self.summary, values, size)
        else:
            x = self._member(known)._draw(self.key(Stream.VALUES), (size,))
        if "contamination" in values:
            x = self._contaminated(x)
        censored = None
        if "censor_at" in values:
            end = values["censor_at"]
            if isinstance(end, Distribution):
                end = end._draw(self.key(Stream.CENSORING), (size,))
            x, censored = jnp.minimum(x, end), x > end
        length = values["n"].astype(jnp.int32) if self._layout.padded else None
        # The barrier keeps XLA from drawing the data again in each pass over them.
        x, censored = lax.optimization_barrier((x, censored))
        x, censored, known = jax.tree.map(self._without_spares, (x, censored, known))
        return Observations(x, censored=censored, known=known, length=length)

    def _without_spares(self, field: Array) -> Array:
        return field[: self._layout.size] if jnp.ndim(field) else field

    def _truth_key(self, number: int) -> Array:
        return random.child_key(self.key(Stream.TRUTH), number)

    def _known(self, number: int, value: Any) -> Array:
        size = self._rows_drawn
        if isinstance(value, Distribution):
            return value._draw(random.child_key(self._covariate_key(), -1 - number), (size,))
        return jnp.resize(value, (size,)) if jnp.ndim(value) else value

    def _covariate_key(self) -> Array:
        is_fixed = self.values.get("fixed_covariates")
        return self._chance.design_key if is_fixed else self.key(Stream.COVARIATES)

    def _member(self, known: dict[str, Array]) -> Any:
        values = self.values
        if "link" not in values and not isinstance(self.family, Model):
            fields = self.family.field_supports()
            return self.family.of(
                **{name: values[name] for name in fields if name in values} | known
            )
        model = model_of(values).sized({"X": known["X"].shape[1]} if "X" in known else {})
        return model.distribution({name: values[name] for name in model.supports}, known)

    def _design(self) -> Array:
        """An intercept, then standard normal columns unless `covariates` says otherwise."""
        values, size = self.values, self._rows_drawn
        coef, laws = values.get("coef"), values.get("covariates", Normal.of(mu=0.0, sigma=1.0))
        if isinstance(values.get("X"), Constant):
            design = jnp.asarray(np.resize(values["X"].value, (size, values["X"].value.shape[1])))
        else:
            key = self._covariate_key()
            slopes = 1 if coef is None else len(coef) - 1
            laws = laws.values() if isinstance(laws, dict) else [laws] * slopes
            columns = [law._draw(random.child_key(key, i), (size,)) for i, law in enumerate(laws)]
            design = jnp.vstack(
                [jnp.ones(size), *(column.T for column in lax.optimization_barrier(columns))]
            )
            design = lax.optimization_barrier(design).T
        if coef is not None and design.shape[1] != len(coef):
            raise StudyError(
                "data.coef", f"needs {design.shape[1]} values, intercept included, not {len(coef)}"
            )
        return design

    def _contaminated(self, x: Array) -> Array:
        law, size = self.values["contamination"], len(x)
        outliers = law._draw(self.key(Stream.OUTLIERS), (size,))
        if outliers.shape != x.shape:
            raise StudyError("data.contamination", "must give observations of the data's shape")
        share = self._data["contamination"].fields["share"]
        replaced = random.uniform(self.key(Stream.CONTAMINATED), (size,)) < share
        return jnp.where(replaced.reshape(size, *[1] * (x.ndim - 1)), outliers, x)

    def _generated(self) -> Observations:
        values = {name: value for name, value in self.values.items() if name != "n"}
        generator, key = values.pop("generator"), self.key(Stream.VALUES)

        def draw(key: Array) -> Any:
            return generator(key, self._layout.size, **values)

        if draws_without_key(draw, key):
            raise StudyError(
                "data.generator", "ignores its key, so every replication would get the same draws"
            )
        made = draw(key)
        made = dict(made) if isinstance(made, Mapping) else {"data": made}
        if "data" not in made:
            raise StudyError(
                "data.generator", 'must return an array, or a dict with the key "data"'
            )
        fields = {name: jnp.asarray(value, float) for name, value in made.items()}
        weights, censored = fields.pop("weights", None), fields.pop("censored", None)
        return Observations(jnp.atleast_1d(fields.pop("data")), weights, censored, fields)
