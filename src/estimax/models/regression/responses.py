"""How each family depends on the linear predictor η.

A log density is split in two: the family's own density where it fits an observation best, which
is computed once, and the `kernel` that is lost at η. That keeps its accuracy far in the tails.
"""

import abc
import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.binomial import Binomial
from estimax.distributions.family import Family
from estimax.distributions.gamma import Gamma, LogMoments
from estimax.distributions.negative_binomial import NegativeBinomial
from estimax.distributions.normal import Normal
from estimax.distributions.poisson import Poisson
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import expm1, log, log1p, log1p_minus_x, sigmoid, softplus
from estimax.numerics.elementwise import elementwise
from estimax.numerics.gamma_functions import log_choose, stirling_error
from estimax.numerics.normal import normal_cdf, normal_log_cdf
from estimax.numerics.saddle_point import gamma_kernel_peak
from estimax.numerics.supports import POSITIVE_OR_INFINITE


@dataclasses.dataclass(frozen=True)
class Response(abc.ABC):
    family: type[Family]
    link: ClassVar[str]
    predicted: ClassVar[str]
    """The family's parameter that η determines."""
    logit_units: ClassVar[float] = 1.0
    """The η that matches a log odds of 1."""

    @abc.abstractmethod
    def inverse_link(self, eta: Array) -> Array: ...

    @abc.abstractmethod
    def linearize(self, sample: Sample) -> tuple[Array, Array | None]:
        """A rough η for each observation and its precision, for a least-squares start."""

    def member(self, eta: Array, others: Params, known: dict[str, Array]) -> Family:
        """The distribution of each observation."""
        return self.family.of(**{self.predicted: self.inverse_link(eta)}, **others, **known)

    def prepare(self, y: Array, known: dict[str, Array]) -> Any:
        """Whatever the kernel needs of the observations."""
        return y, known

    def constant(self, y: Array, known: dict[str, Array]) -> Array | float:
        """The part of the log density that no parameter affects."""
        return 0.0

    def kernel(self, eta: Array, others: Params, prepared: Any) -> Array:
        """The rest of the log density."""
        y, known = prepared
        return self.member(eta, others, known).log_density(y)

    def guess(self, eta: Array, sample: Sample) -> Params:
        """The family's other parameters, given a rough fit."""
        return {}

    def log_information(self, eta: Array, known: dict[str, Array]) -> Array:
        """The log of an observation's Fisher information about η."""
        raise NotImplementedError


class Identity(Response):
    link, predicted = "identity", "mu"

    def inverse_link(self, eta: Array) -> Array:
        return eta

    def linearize(self, sample: Sample) -> tuple[Array, None]:
        return sample.values, None

    def guess(self, eta: Array, sample: Sample) -> Params:
        return {"sigma": sample.root_mean_square(sample.values - eta)}


class Binary(Response):
    """P(success) = F(η), for a distribution function F that is symmetric about zero."""

    predicted = "p"

    @abc.abstractmethod
    def log_cdf(self, eta: Array) -> Array: ...

    def linearize(self, sample: Sample) -> tuple[Array, Array | None]:
        if self.family is Bernoulli:
            # One Newton step from the constant model, which suits rare events too.
            p = (sample.sum(sample.values) + 0.5) / (sample.n + 1)
            log_odds = log(p / (1 - p)) + (sample.values - p) * (1 / (p * (1 - p)))
            return self.logit_units * log_odds, None
        successes, failures = sample.values + 0.5, sample.known["trials"] - sample.values + 0.5
        precision = jnp.where(successes + failures > 1, 1 / (1 / successes + 1 / failures), 0)
        return self.logit_units * log(successes / failures), precision

    def constant(self, y: Array, known: dict[str, Array]) -> Array | float:
        return log_choose(known["trials"], y) if self.family is Binomial else 0.0

    def kernel(self, eta: Array, others: Params, prepared: Any) -> Array:
        y, known = prepared
        if self.family is Bernoulli:
            return self.log_cdf((2 * y - 1) * eta)
        return self._of_counts(eta, y, known["trials"] - y)

    def _of_counts(self, eta: Array, successes: Array, failures: Array) -> Array:
        return successes * self.log_cdf(eta) + failures * self.log_cdf(-eta)


class Logit(Binary):
    link = "logit"

    def inverse_link(self, eta: Array) -> Array:
        return sigmoid(eta)

    def log_cdf(self, eta: Array) -> Array:
        return -softplus(-eta)

    def _of_counts(self, eta: Array, successes: Array, failures: Array) -> Array:
        # One logarithm serves both outcomes, and nothing cancels if it is the commoner one's.
        toward = jnp.where(successes > failures, eta, -eta)
        fewer = jnp.minimum(successes, failures)
        return (successes + failures) * self.log_cdf(toward) - fewer * toward

    def log_information(self, eta: Array, known: dict[str, Array]) -> Array:
        return log(known.get("trials", 1.0)) - softplus(eta) - softplus(-eta)


class Probit(Binary):
    link, logit_units = "probit", 0.55

    def inverse_link(self, eta: Array) -> Array:
        return normal_cdf(eta)

    def log_cdf(self, eta: Array) -> Array:
        return normal_log_cdf(eta)

    def log_information(self, eta: Array, known: dict[str, Array]) -> Array:
        log_squared_density = -(eta**2) - jnp.log(2 * jnp.pi)
        log_variance = self.log_cdf(eta) + self.log_cdf(-eta)
        return log(known.get("trials", 1.0)) + log_squared_density - log_variance


class Log(Response):
    link = "log"

    def inverse_link(self, eta: Array) -> Array:
        return jnp.exp(eta)


class PoissonLog(Log):
    predicted = "rate"

    def linearize(self, sample: Sample) -> tuple[Array, Array]:
        exposure = sample.known.get("exposure", 1.0)
        # Shrinking toward the common rate gives a zero count a finite logarithm.
        common = (sample.sum(sample.values) + 0.5) / sample.sum(exposure) * exposure
        mean = sample.values + (common - sample.values) / (2 + common)
        mean = jnp.where(common < 1, (mean + common) / 2, mean)
        return log(mean / exposure) + sample.values / mean - 1, mean

    def prepare(self, y: Array, known: dict[str, Array]) -> tuple[Array, Array]:
        return y, log(known.get("exposure", 1.0) / jnp.maximum(y, 1))

    def constant(self, y: Array, known: dict[str, Array]) -> Array:
        return Poisson.of(rate=y).log_density(y)

    def kernel(self, eta: Array, others: Params, prepared: Any) -> Array:
        y, shift = prepared
        return _poisson_fit(eta + shift, y)

    def log_information(self, eta: Array, known: dict[str, Array]) -> Array:
        return eta + log(known.get("exposure", 1.0))


def _poisson_fit(log_ratio: Array, y: Array) -> Array:
    """Minus half the deviance, where `log_ratio` is log(mean / max(y, 1))."""
    return jnp.where(y > 0, y * (log_ratio - expm1(log_ratio)), -jnp.exp(log_ratio))


def _surprise(log_ratio: Array, size: Array, y: Array) -> Array:
    """(y − mean) / (size + mean)."""
    mean = jnp.maximum(y, 1) * jnp.exp(log_ratio)
    return (y - mean) / (size + mean)


def _overdispersed_fit_formula(log_ratio: Array, size: Array, y: Array) -> Array:
    """`_poisson_fit` for a negative binomial, which it approaches without cancellation."""
    surprise = _surprise(log_ratio, size, y)
    return _poisson_fit(log_ratio + log1p(surprise), y) + size * log1p_minus_x(surprise)


_overdispersed_fit = elementwise(
    "overdispersed_fit",
    _overdispersed_fit_formula,
    [
        lambda log_ratio, size, y: size * _surprise(log_ratio, size, y),
        lambda log_ratio, size, y: log1p_minus_x(_surprise(log_ratio, size, y)),
    ],
)


class NegativeBinomialLog(PoissonLog):
    predicted = "mu"

    def kernel(self, eta: Array, others: Params, prepared: Any) -> Array:
        (y, shift), size = prepared, POSITIVE_OR_INFINITE.nudge(others["size"])
        below_poisson = stirling_error(size + y) - stirling_error(size) - 0.5 * log1p(y / size)
        return below_poisson + _overdispersed_fit(eta + shift, size, y)

    def linearize(self, sample: Sample) -> tuple[Array, Array]:
        target, mean = super().linearize(sample)
        return target, mean / (1 + 0.1 * mean)

    def guess(self, eta: Array, sample: Sample) -> Params:
        mean = jnp.exp(eta) * sample.known.get("exposure", 1.0)
        excess = sample.sum(((sample.values - mean) ** 2 - sample.values) / (1 + mean) ** 2)
        size = sample.sum((mean / (1 + mean)) ** 2) / excess
        size = jnp.where(excess > 0, jnp.maximum(size, 0.1), 10 + sample.average(mean))
        return {"size": jnp.where(sample.sum(sample.values) > 0, size, jnp.nan)}


class GammaLog(Log):
    """The mean is exp(η), so the rate is shape / exp(η)."""

    predicted = "rate"

    def member(self, eta: Array, others: Params, known: dict[str, Array]) -> Family:
        return Gamma.of(shape=others["shape"], rate=others["shape"] * jnp.exp(-eta))

    def linearize(self, sample: Sample) -> tuple[Array, None]:
        return log(sample.values), None

    def prepare(self, y: Array, known: dict[str, Array]) -> Array:
        return log(y)

    def constant(self, y: Array, known: dict[str, Array]) -> Array:
        return -log(y)

    def kernel(self, eta: Array, others: Params, prepared: Any) -> Array:
        log_ratio, shape = prepared - eta, others["shape"]
        return gamma_kernel_peak(shape) + shape * (log_ratio - expm1(log_ratio))

    def guess(self, eta: Array, sample: Sample) -> Params:
        log_ratio = log(sample.values) - eta
        gap = sample.average(log_ratio - expm1(log_ratio))
        is_exact = -gap < 1e-26 * (1 + sample.average(eta**2))
        shape = Gamma.guess(LogMoments(sample.n, jnp.ones(()), gap), {})["shape"]
        return {"shape": jnp.where(is_exact, jnp.nan, shape)}


RESPONSES: list[Response] = [
    Identity(Normal),
    Logit(Bernoulli),
    Probit(Bernoulli),
    Logit(Binomial),
    Probit(Binomial),
    PoissonLog(Poisson),
    NegativeBinomialLog(NegativeBinomial),
    GammaLog(Gamma),
]
"""A family's first entry has its default link."""
