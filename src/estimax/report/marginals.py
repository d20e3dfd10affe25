"""One dataset's prior and posterior, taken apart into one scalar distribution per element."""

from dataclasses import dataclass

import numpy as np

from estimax.batch.frames import element_names
from estimax.batch.job import Job
from estimax.batch.posterior import Posterior
from estimax.distributions.base import Distribution
from estimax.numerics.precision import call_in_float64


@dataclass(frozen=True)
class Marginal:
    """One element of a batch of scalar distributions. A batch of one serves every element."""

    distribution: Distribution
    index: int

    def log_prob(self, x: np.ndarray) -> np.ndarray:
        return self._pick(self.distribution.log_prob(x[:, None]))

    def limits_and_median(self, level: float) -> np.ndarray:
        shares = np.array([1 - level, 1 + level, 1]) / 2
        return self._pick(self.distribution.quantile(shares[:, None]))

    def span(self, level: float = 0.995) -> np.ndarray:
        """The equal-tailed interval."""
        return self.limits_and_median(level)[:2]

    def _pick(self, values: np.ndarray) -> np.ndarray:
        return values[:, self.index % values.shape[1]]


def posterior_marginals(post: Posterior) -> dict[str, Marginal]:
    """By the names in `to_frame()`, such as `rate` and `p[red]`."""
    return _by_element(post._job, post.marginals())


def prior_marginals(post: Posterior) -> dict[str, Marginal]:
    """Those of the elements whose prior is a distribution, not flat or a function."""
    job, marginals = post._job, {}
    for term in job.prior.distribution_terms if job.prior else ():
        marginals |= call_in_float64(type(term).marginals, term)
    return _by_element(job, marginals)


def _by_element(job: Job, marginals: dict[str, Distribution]) -> dict[str, Marginal]:
    return {
        name: Marginal(marginals[parameter], index)
        for parameter in job.free
        if parameter in marginals
        for index, name in enumerate(element_names(job, parameter))
    }
