"""The Bayes classifier: each class's prior probability times its posterior predictive."""

import copy
from typing import Any

import numpy as np

from estimax.batch.arrays import as_labels, as_numbers
from estimax.batch.calls import posterior
from estimax.batch.categories import is_listed, refuse_one_hot
from estimax.batch.comparison import class_probabilities, in_order
from estimax.batch.datasets import Layout, read_datasets
from estimax.batch.groups import number_groups
from estimax.distributions.categorical import Categorical
from estimax.labels.axes import Axis
from estimax.labels.tables import Table, column_labels
from estimax.models.lookup import as_model


class BayesClassifier:
    """Learns one posterior for each class, and for each feature if there are several.

    Args:
        model: The family of a feature within a class. Features are independent given the class.
        data: Shape (n,) or (n, features), then an axis for vector observations. NaN is missing.
            The columns of a frame name the features, and new data are matched with them.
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
        self._one_hot = self._model.is_sample_of(Categorical) and bool(options.get("one_hot"))
        self._categories = options.get("categories")
        if self._vector_rank and not is_listed(self._categories):
            options["categories"] = self._categories = column_labels(data) or self._categories
        table = self._read(data, keeps_one_column=True)
        values, rank = table.values, len(table.axes)
        codes, classes = number_groups(labels, (*table.axes, Axis("rows"))[0], argument="labels")
        if rank not in (1, 2) or len(values) != len(codes) or self._model.has_covariates:
            raise ValueError(
                f"data has shape {values.shape}, but needs a row of features for each of the "
                f"{len(codes)} labels, and a model without covariates."
            )
        if self._model.is_sample_of(Categorical) and options.get("one_hot") is None:
            refuse_one_hot(values, self._categories)
        self._classes, self._features = classes, values.shape[1:rank]
        self._feature_names = table.axes[-1].labels if self._features else None
        self.classes = self._class_labels()
        self._class_prior = np.bincount(codes) + 1
        if class_prior is not None:
            self._class_prior = np.array(in_order(class_prior, classes.tolist()))
        for name in options.keys() & {"weights", "censored", *self._model.known_ranks}:
            array = table.keyword(name, options[name], as_numbers, 0)
            options[name] = np.broadcast_to(array, values.shape[:rank]).ravel()
        if self._features:
            groups = (codes[:, None] * values.shape[1] + np.arange(values.shape[1])).ravel()
        else:
            groups = classes.take(codes).to_frame(index=False)
        long = values.reshape(-1, *values.shape[rank:])
        self.posterior = posterior(model, long, prior, groups=groups, **options)
        self._categories = copy.copy(self.posterior.categories or self._categories)

    @property
    def _vector_rank(self) -> int:
        return 1 if self._one_hot else self._model.observation_rank

    def _read(self, data: Any, keeps_one_column: bool) -> Table:
        categories = self._categories if is_listed(self._categories) else None
        return Table.of(data, as_labels, self._vector_rank, categories, keeps_one_column)

    def _class_labels(self) -> np.ndarray:
        """Beside a missing label, whole numbers would be rounded to floats."""
        has_gap = self._classes.nlevels == 1 and self._classes.hasnans
        return np.array(self._classes.astype(object) if has_gap else self._classes)

    def probabilities(self, data: Any, **known: Any) -> np.ndarray:
        """For each new observation, the probability of each of `classes`, on a last axis."""
        table = self._read(data, keeps_one_column=bool(self._features))
        layout = Layout((), None, self._categories, self._one_hot)
        field = read_datasets(self._model, table.values, {}, layout).fields["values"]
        shape, event = field.batch_shape, field.array.shape[len(field.batch_shape) + 1 :]
        order = None
        if self._features and table.axes:
            order = Axis("the features", self._feature_names).order(
                table.axes[-1].known_labels, "data"
            )
        leading = shape[: len(shape) - len(self._features)]
        if leading + self._features != shape:
            raise ValueError(f"data has shape {shape}, but needs {self._features[0]} features.")

        def for_each_class(array: Any, event: tuple[int, ...] = ()) -> np.ndarray:
            features = np.broadcast_to(array, shape + event).reshape(*leading, -1, *event)
            features = features if order is None else features.take(order, len(leading))
            return np.concatenate([features] * len(self._classes), len(leading))

        x = for_each_class(field.array.reshape(shape + event).astype(float), event)
        known = {
            name: for_each_class(table.keyword(name, value, as_numbers, 0))
            for name, value in known.items()
        }
        logs = self.posterior.predictive.log_prob(x, **known)
        logs = np.where(np.isnan(x).any(-1) if event else np.isnan(x), 0, logs)
        by_class = logs.reshape(*leading, len(self._classes), -1).sum(-1)
        return class_probabilities(by_class, self._class_prior, "class_prior")

    def predict(self, data: Any, **known: Any) -> np.ndarray:
        """The likeliest class of each new observation."""
        probabilities = self.probabilities(data, **known)
        if np.isnan(probabilities).any():
            raise ValueError(
                "No class can be chosen for an observation outside the support, or if a class's "
                "posterior failed. `probabilities` gives NaN for those."
            )
        return self._class_labels()[probabilities.argmax(-1)]
