"""The model that a table of a study names."""

from collections.abc import Mapping
from typing import Any

from estimax.models.base import Model
from estimax.models.lookup import as_model
from estimax.models.regression.model import Regression
from estimax.study import laws
from estimax.study.values import blamed_on


def model_entries(key: str, family: Any, link: Any, is_regression: bool) -> dict[str, Any]:
    """`family`: a family or a user's model. For a regression, the response's, and its `link`."""
    with blamed_on(f"{key}.family"):
        is_model = isinstance(family, Model) or "regression" in str(family).lower()
        named = as_model(family) if is_model else laws.family_of(f"{key}.family", family)
        if isinstance(named, type) and (is_regression or link is not None):
            named = Regression(named)  # pyright: ignore[reportArgumentType]
    if not isinstance(named, Regression):
        return {"family": named}
    with blamed_on(f"{key}.link"):
        return {"family": named.family, "link": Regression(named.family, link or named.link).link}


def model_of(table: Mapping[str, Any]) -> Model:
    return (
        Regression(table["family"], table["link"]) if "link" in table else as_model(table["family"])
    )


def is_own_model(method: Mapping[str, Any], data: Mapping[str, Any]) -> bool:
    """Whether the method fits the model that the data come from."""
    return (method.get("family"), method.get("link")) == (data.get("family", ""), data.get("link"))
