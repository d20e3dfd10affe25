"""The model that a table of a study names."""

from collections.abc import Mapping
from typing import Any

from estimax.models.base import Model
from estimax.models.lookup import as_model
from estimax.study import laws


def family_or_model(key: str, raw: Any) -> Any:
    return raw if isinstance(raw, Model) else laws.family_of(key, raw)


def model_of(table: Mapping[str, Any]) -> Model:
    """The `family`, or a regression with that response if the table has a `link`."""
    if "link" not in table:
        return as_model(table["family"])
    from estimax.models.regression import Regression

    return Regression(table["family"], table["link"])
