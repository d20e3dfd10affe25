"""From a user's first argument to a model."""

from typing import Any

from estimax.distributions.family import Family
from estimax.distributions.registry import FAMILIES, distribution_named
from estimax.models.base import Model
from estimax.models.independent import Independent
from estimax.models.regression.model import REGRESSIONS, Regression
from estimax.names import match_name


def as_model(model: Any) -> Model:
    """Accepts a model, a family, or the name of a family or a regression."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and "regression" in model.lower():
        return _regression_named(model)
    if model is Regression:
        raise TypeError("Give Regression a family, as in Regression(Bernoulli).")
    family = distribution_named(model) if isinstance(model, str) else model
    if isinstance(family, type) and issubclass(family, Family):
        return Independent(family)
    if isinstance(family, Family):
        name = type(family).__name__
        raise TypeError(f"Pass the family {name}, not an instance. Use fixed= to hold a parameter.")
    raise TypeError(f"{model!r} cannot be fitted to data. Choose from: {', '.join(FAMILIES)}.")


def _regression_named(name: str) -> Regression:
    by_family = {f"{m.family.family_name()}_regression": m for m in reversed(REGRESSIONS.values())}
    models = REGRESSIONS | by_family
    return models[match_name(name, models, "regression")]


def check_keywords(model: Model, given: set[str]) -> None:
    """Refuse data keywords that the model does not take, or lacks."""
    allowed = ["weights", *model.known_ranks, *(["censored"] if model.allows_censoring else [])]
    for name in sorted(given.difference(allowed)):
        raise TypeError(f"{model.name} takes no `{name}`. Its data keywords are {allowed}.")
    for name in model.required:
        if name not in given:
            raise TypeError(f"{model.name} needs `{name}=`.")
