"""The public regression model."""

import dataclasses
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import Family
from estimax.distributions.registry import distribution_named
from estimax.distributions.sample import Sample
from estimax.models.base import Model
from estimax.models.independent import Independent
from estimax.models.observations import Observations
from estimax.models.regression.design import Design
from estimax.models.regression.likelihood import RegressionLikelihood, family_known
from estimax.models.regression.linear import LinearLikelihood
from estimax.models.regression.overdispersed import OverdispersedLikelihood
from estimax.models.regression.responses import RESPONSES, Identity, NegativeBinomialLog, Response
from estimax.numerics.supports import REAL, Support
from estimax.numerics.trees import replace

_NICKNAMES = {
    ("normal", "identity"): "linear",
    ("bernoulli", "logit"): "logistic",
    ("bernoulli", "probit"): "probit",
    ("binomial", "probit"): "binomial_probit",
}
_LIKELIHOODS: dict[type[Response], type[RegressionLikelihood]] = {
    Identity: LinearLikelihood,
    NegativeBinomialLog: OverdispersedLikelihood,
}
MOST_COEFFICIENTS = 1000


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Regression(Model):
    """A generalised linear model: link(mean) = X coef + offset.

    Args:
        family: Normal, Bernoulli, Binomial, Poisson, NegativeBinomial or Gamma, or its name.
        link: "logit" (the default) or "probit" for Bernoulli and Binomial. Normal has the
            identity link, and the others the log link.

    The parameters are `coef`, one for each column of X, then `sigma` for Normal, `size` for
    NegativeBinomial and `shape` for Gamma. X includes the intercept's column, if there is one.
    """

    response: Response
    width: int
    """The number of coefficients, once the data have told it."""

    def __init__(self, family: type[Family] | str, link: str | None = None) -> None:
        chosen = distribution_named(family) if isinstance(family, str) else family
        links = {response.link: response for response in RESPONSES if response.family is chosen}
        if not links:
            names = ", ".join(dict.fromkeys(response.family.__name__ for response in RESPONSES))
            given = getattr(chosen, "__name__", chosen)
            raise ValueError(f"Regression takes one of the families {names}, not {given!r}.")
        spelled = next(iter(links)) if link is None else str(link).strip().lower()
        if spelled not in links:
            raise ValueError(f"link must be one of {list(links)} for this family, not {link!r}.")
        object.__setattr__(self, "response", links[spelled])
        object.__setattr__(self, "width", 1)

    def __repr__(self) -> str:
        return f"Regression({self.family.__name__}, link={self.link!r})"

    @property
    def family(self) -> type[Family]:
        return self.response.family

    @property
    def link(self) -> str:
        return self.response.link

    @property
    def name(self) -> str:
        family = self.family.family_name()
        return f"{_NICKNAMES.get((family, self.link), family)}_regression"

    @property
    def supports(self) -> dict[str, Support]:
        others = self.family.parameter_supports().items()
        return {"coef": REAL.vector} | {k: s for k, s in others if k != self.response.predicted}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return super().shapes | {"coef": (self.width,)}

    def sized(self, lengths: dict[str, int]) -> Self:
        width = lengths.get("X", self.width)
        if not 1 <= width <= MOST_COEFFICIENTS:
            raise ValueError(f"X needs from 1 to {MOST_COEFFICIENTS} columns, not {width}.")
        return replace(self, width=width)

    @property
    def known_ranks(self) -> dict[str, int]:
        return {"X": 1, "offset": 0} | Independent(self.family).known_ranks

    @property
    def required(self) -> tuple[str, ...]:
        return "X", *Independent(self.family).required

    @property
    def has_covariates(self) -> bool:
        return True

    def distribution(self, params: Params, known: dict[str, Any]) -> Family:
        eta = jnp.einsum("...nk,...k->...n", known["X"], params["coef"]) + known.get("offset", 0)
        others = {k: jnp.asarray(params[k])[..., None] for k in self.supports if k != "coef"}
        return self.response.member(eta, others, family_known(known))

    @property
    def allows_float32(self) -> bool:
        """It would lose an ill-conditioned design."""
        return False

    def clean(self, data: Observations) -> tuple[Sample, Array]:
        return data.clean(self._admits)

    def _admits(self, sample: Sample) -> Array:
        is_finite = jnp.isfinite(sample.known["X"]).all(1)
        is_finite &= jnp.isfinite(sample.known.get("offset", 0.0))
        without_design = replace(sample, known=family_known(sample.known))
        return Independent(self.family).admits(without_design) & is_finite

    def log_terms(self, params: Params, sample: Sample) -> Array:
        y, known = sample.values, family_known(sample.known)
        eta = params["coef"] @ sample.known["X"].T + sample.known.get("offset", 0.0)
        others = {name: value for name, value in params.items() if name != "coef"}
        kernel = self.response.kernel(eta, others, self.response.prepare(y, known))
        return kernel + self.response.constant(y, known)

    def likelihood(self, data: Observations) -> RegressionLikelihood:
        sample, valid = self.clean(data)
        kind = _LIKELIHOODS.get(type(self.response), RegressionLikelihood)
        design = Design.of(sample.known["X"], sample.used)
        return kind.of(self, self.response, design, sample, valid)


REGRESSIONS: dict[str, Regression] = {
    model.name: model for model in (Regression(r.family, r.link) for r in RESPONSES)
}
"""Every regression, by the name that configs and the command line use."""
