"""The Bayes classifier: each class's prior probability times its posterior predictive."""

from typing import Any

import numpy as np

from estimax.batch.arrays import as_array
from estimax.batch.calls import posterior
from estimax.batch.comparison import class_probabilities, in_order
from estimax.batch.datasets import Layout, read_datasets
from estimax.batch.groups import number_groups
from estimax.models.lookup import as_model


class BayesClassifier:
    """Learns one posterior for each class, and for each feature if there are several.

    Args:
        model: The family of a feature within a class. Features are independent given the class.
        data: Shape (n,) or (n, features), then an axis for vector observations. NaN is missing.
        labels: Each observation's class.
        prior: For the model's parameters, as in `posterior`, which takes the other `options` too.
        class_prior: A probability for each class, by label or in order. By default the classes'
            counts, each plus one: the predictive under a uniform prior.

    Attributes:
        classes: The labels, sorted.
        posterior: A batch that runs over the classes, and within each over the features.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        labels: Any,
        prior: Any = None,
        *,
        class_prior: Any = None,
        **options: Any,
    ) -> None:
        self._model = as_model(model)
        values, (codes, classes) = as_array(data, "data"), number_groups(labels)
        rank = values.ndim - self._model.observation_rank
        if rank not in (1, 2) or len(values) != len(codes) or self._model.has_covariates:
            raise ValueError(
                f"data has shape {values.shape}, but needs a row of features for each of the "
                f"{len(codes)} labels, and a model without covariates."
            )
        self.classes, self._features = np.asarray(classes), values.shape[1:rank]
        self._class_prior = in_order(class_prior, classes.tolist())
        if class_prior is None:
            self._class_prior = np.bincount(codes) + 1
        count = values.shape[1] if self._features else 1
        for name in options.keys() & {"weights", "censored", *self._model.known_ranks}:
            options[name] = np.broadcast_to(options[name], values.shape[:rank]).ravel()
        groups = (codes[:, None] * count + np.arange(count)).ravel()
        long = values.reshape(-1, *values.shape[rank:])
        self.posterior = posterior(model, long, prior, groups=groups, **options)
        self._categories = self.posterior.categories or options.get("categories")

    def probabilities(self, data: Any, **known: Any) -> np.ndarray:
        """For each new observation, the probability of each of `classes`, on a last axis."""
        layout = Layout((), None, self._categories)
        field = read_datasets(self._model, data, {}, layout).fields["values"]
        shape, event = field.batch_shape, field.array.shape[len(field.batch_shape) + 1 :]
        leading = shape[: len(shape) - len(self._features)]
        if leading + self._features != shape:
            raise ValueError(f"data has shape {shape}, but needs {self._features[0]} features.")

        def for_each_class(array: Any, event: tuple[int, ...] = ()) -> np.ndarray:
            features = np.broadcast_to(array, shape + event).reshape(*leading, -1, *event)
            return np.concatenate([features] * len(self.classes), len(leading))

        x = for_each_class(field.array.reshape(shape + event).astype(float), event)
        known = {name: for_each_class(value) for name, value in known.items()}
        logs = self.posterior.predictive.log_prob(x, **known)
        logs = np.where(np.isnan(x).any(-1) if event else np.isnan(x), 0, logs)
        by_class = logs.reshape(*leading, len(self.classes), -1).sum(-1)
        return class_probabilities(by_class, self._class_prior, "class_prior")

    def predict(self, data: Any, **known: Any) -> np.ndarray:
        """The likeliest class of each new observation."""
        probabilities = self.probabilities(data, **known)
        if np.isnan(probabilities).any():
            raise ValueError(
                "No class can be chosen for an observation outside the support, or if a class's "
                "posterior failed. `probabilities` gives NaN for those."
            )
        return self.classes[probabilities.argmax(-1)]
