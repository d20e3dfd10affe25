"""From a user's first argument to a model."""

from typing import Any

from estimax.distributions.family import Family
from estimax.distributions.registry import FAMILIES, distribution_named
from estimax.models.base import Model
from estimax.models.independent import Independent


def as_model(model: Any) -> Model:
    """Accepts a model, a family, or a family's name."""
    if isinstance(model, Model):
        return model
    family = distribution_named(model) if isinstance(model, str) else model
    if isinstance(family, type) and issubclass(family, Family):
        return Independent(family)
    if isinstance(family, Family):
        name = type(family).__name__
        raise TypeError(f"Pass the family {name}, not an instance. Use fixed= to hold a parameter.")
    raise TypeError(f"{model!r} cannot be fitted to data. Choose from: {', '.join(FAMILIES)}.")


def check_keywords(model: Model, given: set[str]) -> None:
    """Refuse data keywords that the model does not take, or lacks."""
    allowed = ["weights", *model.known_ranks, *(["censored"] if model.allows_censoring else [])]
    for name in sorted(given.difference(allowed)):
        raise TypeError(f"{model.name} takes no `{name}`. Its data keywords are {allowed}.")
    for name in model.required:
        if name not in given:
            raise TypeError(f"{model.name} needs `{name}=`.")
