"""Comparing models of the same data by their evidence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from estimax.batch.arrays import as_numbers
from estimax.batch.posterior import Posterior
from estimax.labels.alignment import aligned
from estimax.labels.axes import Axis, labels_of


def log_bayes_factor(first: Posterior, second: Posterior) -> np.ndarray:
    """The log of `bayes_factor`, which does not overflow."""
    evidence = _log_evidences([first, second])
    return np.asarray(evidence[..., 0] - evidence[..., 1])


def bayes_factor(first: Posterior, second: Posterior) -> np.ndarray:
    """For each dataset, how many times likelier the data are under the first model and prior."""
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(log_bayes_factor(first, second)))


def model_probabilities(
    posteriors: Sequence[Posterior] | Mapping[Any, Posterior], prior: Any = None
) -> Any:
    """Each model's posterior probability: on a last axis for a list, or by key for a dict.

    `prior` holds their prior probabilities or odds in the same form. By default they are equal.
    """
    if not isinstance(posteriors, Mapping):
        return class_probabilities(_log_evidences(list(posteriors)), prior, "prior")
    shares = model_probabilities(list(posteriors.values()), in_order(prior, list(posteriors)))
    return {key: shares[..., index] for index, key in enumerate(posteriors)}


def in_order(prior: Any, keys: list[Any]) -> Any:
    """Prior probabilities in order, if they are given by key or as a Series."""
    if labels := labels_of(prior):
        name = "the prior probabilities"
        return aligned(as_numbers(prior, name), labels, [Axis(str(keys), keys)], name)
    if isinstance(prior, Mapping) and set(prior) != set(keys):
        raise ValueError(f"The prior probabilities are for {list(prior)}, but must be for {keys}.")
    return [prior[key] for key in keys] if isinstance(prior, Mapping) else prior


def class_probabilities(log_likelihoods: np.ndarray, prior: Any, argument: str) -> np.ndarray:
    """Bayes' rule over the last axis."""
    count = log_likelihoods.shape[-1]
    odds = np.ones(count) if prior is None else as_numbers(prior, argument)
    if odds.shape != (count,) or not (np.all(odds >= 0) and 0 < odds.sum() < np.inf):
        raise ValueError(f"{argument} needs {count} probabilities, not all zero. It is {prior}.")
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = log_likelihoods + np.log(odds)
        shares = np.exp(logs - logs.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)


def _log_evidences(posteriors: list[Posterior]) -> np.ndarray:
    if not posteriors or not all(isinstance(post, Posterior) for post in posteriors):
        raise TypeError("Models are compared by their posteriors: pass results of `posterior`.")
    first, results = posteriors[0], [post._totals for post in posteriors]
    for post, totals in zip(posteriors, results, strict=True):
        if post.flat_parameters:
            raise ValueError(
                f"The evidence is arbitrary with no proper prior for {post.flat_parameters}. "
                "Give every free parameter a prior."
            )
        pairs = zip(first._job.labels.datasets[::-1], post._job.labels.datasets[::-1], strict=False)
        if not all(one is None or other is None or one.equals(other) for one, other in pairs):
            raise ValueError(
                "Evidences are comparable only for the same data, but these datasets have other "
                "labels, or come in another order."
            )
        compared = (results[0].status == 0) & (totals.status == 0)
        if (compared & ~np.isclose(results[0].n, totals.n, 1e-9, 0)).any():
            raise ValueError("Evidences are comparable only for the same data, but these differ.")
    return np.stack(np.broadcast_arrays(*(totals.log_evidence for totals in results)), -1)
