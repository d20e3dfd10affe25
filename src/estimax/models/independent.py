"""Independent draws from one distribution."""

import dataclasses
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.categorical import Categorical
from estimax.distributions.family import ClosedForm, Family, Start
from estimax.distributions.sample import Sample
from estimax.models.base import Likelihood, Model
from estimax.models.observations import Observations
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace


@dataclasses.dataclass(frozen=True)
class Independent(Model):
    family: type[Family]
    categories: int | None = None
    """The length of the family's vector parameter, if it has one."""

    @property
    def name(self) -> str:
        return self.family.family_name()

    @property
    def supports(self) -> dict[str, Support]:
        return self.family.parameter_supports()

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: (self.categories or 1,) * s.rank for name, s in self.supports.items()}

    def sized(self, lengths: dict[str, int]) -> Self:
        return dataclasses.replace(self, categories=lengths.get("values", self.categories))

    @property
    def observation_rank(self) -> int:
        return self.family.support.rank

    @property
    def known_ranks(self) -> dict[str, int]:
        return dict.fromkeys(self.family.field_supports(known=True), 0)

    @property
    def required(self) -> tuple[str, ...]:
        return ("trials",) if "trials" in self.known_ranks and not self.observation_rank else ()

    @property
    def allows_censoring(self) -> bool:
        return not (self.family.support.integer or self.family.support.rank)

    def is_sample_of(self, *families: type[Family]) -> bool:
        return self.family in families

    def distribution(self, params: Params, known: dict[str, Any]) -> Family:
        return self.family.of(**params, **known)

    def clean(self, data: Observations) -> tuple[Sample, Array]:
        return data.clean(self.admits)

    def admits(self, sample: Sample) -> Array:
        """Which observations are possible."""
        params = {name: jnp.ones(shape) for name, shape in self.shapes.items()}
        any_member = self.distribution(params, sample.known)
        fine = any_member.admits(sample.values)
        if sample.censored is not None:
            fine |= sample.censored_below(self.family.support)
        for name, value in sample.known.items():
            fine &= self.family.field_supports()[name].contains(value)
        if self.observation_rank and "trials" in sample.known:
            fine &= sample.values.sum(-1) == sample.known["trials"]
        return fine

    def log_terms(self, params: Params, sample: Sample) -> Array:
        return self.distribution(params, {}).over(sample).log_terms(sample)

    def likelihood(self, data: Observations) -> "IndependentLikelihood":
        sample, valid = self.clean(data)
        if sample.censored is None:
            return IndependentLikelihood(self, sample.n, valid, self._summarize(sample))
        informative = sample.only(~sample.censored_below(self.family.support))
        exact, censored = informative.uncensored, informative.only(sample.censored)
        if self.family.summarizes_censoring:
            parts = self._summarize(informative), None, None
        else:
            as_if_uncensored = self._summarize(replace(informative, censored=None))
            parts = self._summarize(exact), censored, as_if_uncensored
        return IndependentLikelihood(self, sample.n, valid, *parts, exact.n, censored.n)

    def from_summary(self, summary: Any, n: Array) -> "IndependentLikelihood":
        """The likelihood of a summary that `Family.draw_summary` drew."""
        return IndependentLikelihood(self, jnp.asarray(n, float), jnp.asarray(True), summary)

    def _summarize(self, sample: Sample) -> Any:
        if self.family is Categorical and self.categories:
            return Categorical.count(sample, self.categories)
        return self.family.summarize(sample)


class IndependentLikelihood(Likelihood):
    summary: Any
    """The family's summary of the observations, less those in `censored`."""
    censored: Sample | None = None
    as_if_uncensored: Any = None
    """The summary of all observations, from which a fit to censored data starts."""
    failures: Array | None = None
    survivors: Array | None = None
    """With censoring: how many values are exact, and how many are censored within the support."""
    rounding: Array | None = None

    @property
    def family(self) -> type[Family]:
        assert isinstance(self.model, Independent)
        return self.model.family

    def __call__(self, params: Params) -> Array:
        member = self.family.of(**params)
        member = member if self.rounding is None else member.rounded(self.rounding)
        total = member.log_likelihood(self.summary)
        if self.censored is None:
            return total
        survival = member.over(self.censored)._log_survival(self.censored.values)
        # Far out, the summary of no observations gives 0 · inf.
        return jnp.where(self.failures == 0, 0, total) + self.censored.sum(survival)

    def near(self, params: Params) -> Self:
        return replace(self, summary=self.family.of(**params).localize(self.summary))

    def units(self, params: Params) -> Params:
        return self.family.of(**params).units()

    def closed_form(self, fixed: Params) -> ClosedForm | None:
        return self.family.closed_form(self.summary, fixed) if self.censored is None else None

    def starts(self, fixed: Params, screened: bool) -> list[Start]:
        if self.censored is None or self.failures is None:
            return self.family.starts(self.summary, fixed, screened)
        starts = self.family.starts(self.as_if_uncensored, fixed, False)
        # With no event at all, moving the distribution to the right only ever helps.
        blank = jnp.where((self.failures > 0) | (not screened), 0, jnp.nan)
        return [s._replace(params={k: v + blank for k, v in s.params.items()}) for s in starts]

    @property
    def has_no_failures(self) -> Array:
        """Whether every observation is censored, and at least one of them is informative."""
        assert self.failures is not None and self.survivors is not None
        return (self.failures == 0) & (self.survivors > 0)

    @property
    def has_concentration(self) -> bool:
        return self.family.has_concentration

    def is_past_every_peak(self, params: Params) -> Array:
        return self.family.is_past_every_peak(params, self.n)

    @property
    def has_kink(self) -> bool:
        return self.family.has_kink

    def rounded(self, width: Array) -> Self:
        return replace(self, rounding=width)

    def kink_curvature(self, params: Params, peak: Params) -> Array | float:
        if not self.has_kink:
            return 0.0
        return -0.5 * self.summary.n * ((params["loc"] - peak["loc"]) / peak["scale"]) ** 2
