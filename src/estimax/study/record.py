"""A folder's `study.json`: what it must hold, and which studies may go on from it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pydantic

from estimax.study.provenance import version_conflict

FORMAT_VERSION = 1
ELSEWHERE = "Choose another folder for this study."

Record = dict[str, Any]

_MAY_GROW = ("replications", "target_mcse", "keep_replicates")


class _Extent(pydantic.BaseModel):
    replications: int | Literal["exact"]
    target_mcse: float | None


class _Config(_Extent):
    keep_replicates: bool


class _Versions(pydantic.BaseModel):
    estimax: str
    jax: str


class _Origin(pydantic.BaseModel):
    """What marks a record of any format as estimax's."""

    format_version: int
    versions: _Versions


class _Contents(_Origin):
    config: _Config
    cells: list[str] = pydantic.Field(min_length=1)
    cells_without_code: list[str] = []
    finished: _Extent | None


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        origin = _Origin.model_validate(record)
        if origin.format_version == FORMAT_VERSION:
            _Contents.model_validate(record)
            return record
    except (ValueError, RecursionError):
        raise ValueError(f"{path} is damaged or not from estimax. {ELSEWHERE}") from None
    raise ValueError(
        f"{path} has format {origin.format_version}, from estimax {origin.versions.estimax}. "
        f"This version reads format {FORMAT_VERSION}."
    )


def refuse_unless_extended(folder: Path, held: Record, new: Record) -> None:
    """Raise unless all the work in the folder is a part of the new study."""
    if conflict := version_conflict(held["versions"]):
        raise ValueError(
            f"{folder} {conflict} to go on, or choose another folder. "
            "A finished study still opens with `estimax report` and `load_results`."
        )
    if not set(held["cells"]) <= set(new["cells"]):
        raise ValueError(f"{folder} holds a different study ({_cause(held, new)}). {ELSEWHERE}")
    if (finished := held["finished"]) and (
        new["config"]["replications"] < finished["replications"]
        or (new["config"]["target_mcse"] or 0) > (finished["target_mcse"] or 0)
    ):
        raise ValueError(
            f"{folder} holds the results of what may be a larger run of this study, with "
            f"{', '.join(f'{key} = {x}' for key, x in finished.items() if x)}. {ELSEWHERE}"
        )


def _cause(held: Record, new: Record) -> str:
    """Why some of the held cells are not among the new ones."""
    before, after = (set(record.get("cells_without_code", ())) for record in (held, new))
    if before and before <= after:
        return "its code has changed"
    old, now = _settings(held["config"]), _settings(new["config"])
    changed = [key for key in now if old.get(key) != now[key]]
    return f"changed: {', '.join(changed)}" if changed else "its code has changed"


def _settings(config: Mapping[str, Any]) -> Mapping[str, object]:
    """What decides the cells. It is text, so that another order of the methods shows too."""
    texts = {key: repr(value) for key, value in config.items() if key not in _MAY_GROW}
    return texts | {"replications": config["replications"] == "exact"}
