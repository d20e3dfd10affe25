"""The result of `posterior`."""

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.batch.arrays import as_floats, copied
from estimax.batch.beliefs import USUAL_LEVEL, Beliefs, plan_for
from estimax.batch.datasets import Datasets, Layout
from estimax.batch.dense import Field
from estimax.batch.failures import warn_of_failures
from estimax.batch.frames import describe, tidy_frame
from estimax.batch.job import make_job
from estimax.batch.joining import joined
from estimax.batch.later_data import read_later
from estimax.batch.predictive import Predictive, key_words
from estimax.batch.rows import Rows
from estimax.distributions.base import Distribution, Params
from estimax.inference.belief import Belief
from estimax.inference.posterior import Route
from estimax.inference.priors import Prior
from estimax.inference.uncertainty import Uncertainty
from estimax.intervals.base import Limits, check_side, sided_limits
from estimax.intervals.credible import CREDIBLE_METHODS
from estimax.intervals.methods import check_level
from estimax.labels.distributions import MemberLabels
from estimax.names import match_name
from estimax.numerics import random
from estimax.numerics.precision import call_in_float64
from estimax.numerics.supports import Support
from estimax.numerics.trees import Static, replace

if TYPE_CHECKING:
    import pandas as pd


class Source(NamedTuple):
    """What a posterior is computed from."""

    datasets: Datasets | None
    """Kept only if there is no closed form to stand in for them."""
    prior: Any
    log_evidence: Any = 0
    """Of any earlier data that the prior stands in for, as is `n`."""
    n: Any = 0


class Totals(NamedTuple):
    """Of all the data seen."""

    log_evidence: np.ndarray
    n: np.ndarray
    status: np.ndarray


class Posterior:
    """Posteriors for a batch of datasets. Every array has the batch's leading shape.

    Attributes:
        log_evidence: The log marginal likelihood of all the data seen, with all constants.
        n: The number of observations used, each counted by its weight.
        status: An `estimax.Status` code for each dataset.
        method: The route taken: "conjugate", "quadrature" or "importance".
        effective_draws: The effective sample size of importance sampling, or else None.
        device: Where it was computed, such as "cpu" or "gpu:0 (NVIDIA L4)".
        groups: The labels of the datasets, as a pandas index, if `groups=` was given.
        categories: What each element of a vector parameter stands for.
    """

    def __init__(self, beliefs: Beliefs, layout: Layout, source: Source) -> None:
        job, found = beliefs.job, beliefs.digest or beliefs.stored
        self._job, self._beliefs, self._layout, self._source = job, beliefs, layout, source
        self._totals = Totals(
            _plus(job.shaped(found.log_evidence), source.log_evidence),
            _plus(job.shaped(found.n), source.n),
            job.shaped(found.status),
        )
        draws = job.shaped(getattr(found, "effective_draws", None))
        self.effective_draws = jax.tree.map(copied, draws)
        self.method: str = beliefs.plan.method
        self.groups, self.categories = job.groups, job.element_labels

    @staticmethod
    def of(source: Source, layout: Layout, route: Route, fixed: Any, dtype: Any) -> "Posterior":
        datasets = source.datasets
        assert datasets is not None
        job = make_job(datasets, source.prior, fixed, None, dtype)
        plan, source = plan_for(job, route), source._replace(prior=job.prior)
        if plan.method == "conjugate":
            return Posterior(Beliefs(job, route, plan), layout, source._replace(datasets=None))
        # Later questions read the data again, and by then the caller may have reused its arrays.
        fields = {k: Field(copied(field.array), field.rank) for k, field in datasets.fields.items()}
        datasets = datasets._replace(
            fields=fields, labels=job.labels, partition=jax.tree.map(copied, datasets.partition)
        )
        job = make_job(datasets, job.prior, job.fixed, None, dtype)
        return Posterior(Beliefs(job, route, plan), layout, source._replace(datasets=datasets))

    @staticmethod
    def path(source: Source, layout: Layout, fixed: Any) -> "Posterior":
        assert source.datasets is not None
        beliefs = Beliefs.along_path(
            make_job(source.datasets, source.prior, fixed, None, "float64")
        )
        return Posterior(beliefs, layout, source._replace(datasets=None))

    # The caller gets copies, so that editing one changes no later result.

    @functools.cached_property
    def log_evidence(self) -> np.ndarray:
        return copied(self._totals.log_evidence)

    @functools.cached_property
    def n(self) -> np.ndarray:
        return copied(self._totals.n)

    @functools.cached_property
    def status(self) -> np.ndarray:
        return copied(self._totals.status)

    @property
    def device(self) -> str:
        return str(self._job.placement)

    @property
    def flat_parameters(self) -> list[str]:
        """The free parameters that were given no prior, and so have a flat one."""
        prior = self._job.problem.prior
        named = {name for term in (prior.terms if prior else ()) for name in term.names}
        return [name for name in self._job.free if name not in named]

    @functools.cached_property
    def distribution(self) -> Distribution:
        """A conjugate posterior, as a distribution of the prior's family."""
        if not self._beliefs.is_conjugate:
            raise AttributeError(f"A posterior by {self.method} has no family. Use marginals().")
        job, term = self._job, self._beliefs.stored.term
        elements = job.labels.of_parameter(job.model, term.names[0])
        distribution = jax.tree.map(copied, job.shaped(term.distribution))
        return distribution.labelled(MemberLabels(job.labels.datasets, elements))

    @functools.cached_property
    def predictive(self) -> Distribution | Predictive:
        """The distribution of one more observation. Its methods take keywords such as `trials=`."""
        if not self._beliefs.is_conjugate or self._job.model.has_covariates:
            return Predictive(self._beliefs)
        job, stored = self._job, self._beliefs.stored
        posterior = job.shaped(stored.term.distribution)
        predictive = call_in_float64(stored.pair.predictive, posterior, job.fixed)
        return predictive.labelled(job.labels.of_members(job.model))

    def marginals(self) -> dict[str, Distribution]:
        """Each free parameter's own distribution, with `log_prob`, `cdf` and `quantile`."""
        labels, model = self._job.labels, self._job.model
        return {
            name: marginal.labelled(labels.of_marginal(model, name))
            for name, marginal in self._each(_marginals).items()
        }

    def mean(self) -> dict[str, np.ndarray]:
        digest = self._beliefs.digest
        return self._copied(digest.mean) if digest else self._each(Belief.mean)

    def std(self) -> dict[str, np.ndarray]:
        digest = self._beliefs.digest
        return self._copied(digest.std) if digest else self._each(Belief.std)

    def mode(self) -> dict[str, np.ndarray]:
        """The MAP estimate: the joint mode, in the parameters that the prior is stated on."""
        return self._job.by_parameter(self._beliefs.mode())

    def interval(
        self, method: str | None = None, level: float = USUAL_LEVEL, *, side: str = "both"
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The (lower, upper) credible limits of each free parameter.

        `method` is "equal_tailed" (the default) or "hpd", the shortest interval. With `side`
        "lower" or "upper", that limit is a one-sided bound and the other is the support's end.
        """
        kind, level, side = "interval method for a posterior", check_level(level), check_side(side)
        method = match_name(method or "equal_tailed", list(CREDIBLE_METHODS), kind)
        if method == "hpd" and side != "both":
            raise ValueError("An hpd interval has no side. Leave out the method for a bound.")
        digest = self._beliefs.digest
        if digest and (method, level, side) == ("equal_tailed", USUAL_LEVEL, "both"):
            return self._copied(digest.limits)
        return self._each(_limits, Static((method, side)), level)

    def probability(self, parameter: str, *, above: Any = None, below: Any = None) -> np.ndarray:
        """P(above < parameter ≤ below). Give either bound or both: one value or one per dataset."""
        if parameter not in self._job.free:
            raise ValueError(
                f"{parameter!r} is not a free parameter. Choose from {self._job.free}."
            )
        if above is None and below is None:
            raise TypeError("probability needs `above=`, `below=` or both.")
        shape, bounds = self._job.shape + self._job.model.shapes[parameter], []
        axes = self._job.labels.parameter_axes(self._job.model)
        for name, bound in {"above": above, "below": below}.items():
            if bound is not None:
                bound = axes.values(bound, as_floats, parameter, name)
                if bound.ndim > len(shape) or any(map(_clashes, bound.shape[::-1], shape[::-1])):
                    raise ValueError(f"{name} has shape {bound.shape}, and the parameter {shape}.")
                bound = Rows(np.broadcast_to(bound, shape), len(self._job.shape))
            bounds.append(bound)
        return self._job.shaped(self._beliefs.ask(_probability, Static(parameter), *bounds))

    def sample(self, key: Any, shape: int | tuple[int, ...] = ()) -> dict[str, np.ndarray]:
        """Joint draws of shape `shape` + the batch's. `key` is a JAX key or a whole number."""
        job, shape = self._job, tuple(np.atleast_1d(shape).astype(int).tolist())
        settings = Static(math.prod(shape)), key_words(key), Rows(np.arange(math.prod(job.shape)))
        draws = self._beliefs.ask(_draw, *settings, is_joint=True, cost=math.prod(shape))
        return {
            name: np.swapaxes(draws[name], 0, 1).reshape(shape + job.shape + job.model.shapes[name])
            for name in job.free
        }

    def predictive_interval(
        self, level: float = USUAL_LEVEL, *, side: str = "both", **known: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Equal-tailed limits for one more observation. For counts they hold at least `level`."""
        return Predictive(self._beliefs).interval(check_level(level), check_side(side), **known)

    def uncertainty(self, **known: Any) -> Uncertainty:
        """The variance of one more observation, as its `aleatoric` and `epistemic` parts."""
        return Predictive(self._beliefs).uncertainty(**known)

    def update(self, data: Any, *, groups: Any = None, **keywords: Any) -> "Posterior":
        """The posterior after `data` too. It takes the data keywords of `posterior`.

        `axis` stays as it was unless given. Groups that `groups` leaves out are unchanged.
        """
        job, axis = self._job, keywords.pop("axis", self._layout.axis)
        categories = keywords.pop("categories", self._layout.categories)
        one_hot = keywords.get("one_hot", self._layout.one_hot)
        layout = Layout(axis, groups, categories, one_hot, job.placement)
        datasets, source = read_later(job, data, keywords, layout), self._source
        if source.datasets is None:
            prior = Prior((job.shaped(self._beliefs.stored.term),))
            source = Source(datasets, prior, self._totals.log_evidence, self._totals.n)
        else:
            source = source._replace(datasets=joined(source.datasets, datasets))
        later = Posterior.of(source, layout, self._beliefs.route, job.fixed, job.problem.dtype)
        if later._job.shape == job.shape:
            later._job, later.groups = replace(later._job, groups=job.groups), job.groups
        warn_of_failures(later.status, stacklevel=2)
        return later

    def to_frame(
        self, interval: str | None = None, level: float = USUAL_LEVEL, *, side: str = "both"
    ) -> "pd.DataFrame":
        """As `Fit.to_frame`, with the posterior mean as `estimate` and its sd as `stderr`."""
        columns = {"estimate": self.mean(), "stderr": self.std()}
        limits = self.interval(interval, level, side=side)
        return tidy_frame(self._job, columns, limits, self._totals.n, self._totals.status)

    def __repr__(self) -> str:
        title = f"{self._job.model.name} posterior by {self.method}"
        columns = {"mean": self.mean(), "sd": self.std()}
        return describe(title, self._job, columns, self._totals.n, self._totals.status)

    def _each(self, question: Any, *arguments: Any) -> dict[str, Any]:
        return self._job.by_parameter(self._beliefs.ask(question, *arguments))

    def _copied(self, values: dict[str, Any]) -> dict[str, Any]:
        return self._job.by_parameter(jax.tree.map(copied, values))


def _plus(values: np.ndarray, earlier: Any) -> np.ndarray:
    return values if isinstance(earlier, int) else np.asarray(np.add(values, earlier))


def _clashes(length: int, wanted: int) -> bool:
    return length not in (1, wanted)


def _marginals(belief: Belief) -> dict[str, Distribution]:
    return belief.marginals()


def _limits(belief: Belief, kind: Static, level: Array) -> Limits:
    method, side = kind.value
    supports: dict[str, Support] = {k: x.support for k, x in belief.marginals().items()}
    return sided_limits(functools.partial(CREDIBLE_METHODS[method], belief), supports, level, side)


def _probability(belief: Belief, name: Static, above: Array | None, below: Array | None) -> Array:
    return belief.probability(name.value, above, below)


def _draw(belief: Belief, count: Static, words: Array, index: Array) -> Params:
    draws = belief.draw(random.child_key(words, index), count.value)
    return {name: jnp.where(belief.status == 0, x, jnp.nan) for name, x in draws.items()}
