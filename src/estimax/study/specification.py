"""A study as its author states it, in a TOML file or in Python."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import pydantic

from estimax.distributions.base import Distribution
from estimax.numerics.supports import Support
from estimax.study import grid, laws, values
from estimax.study.data_table import parse_data
from estimax.study.method_table import parse_level, parse_methods
from estimax.study.values import StudyError

MAX_REPLICATIONS = 10**12
_DEFAULT_CAP = 1_000_000
_LARGEST_FILE = 2**26


class Study(pydantic.BaseModel):
    """A simulation study. Its fields are the keys of a study file, and creating it checks them.

    Attributes:
        data: The family (or a `generator`), `n` and the true parameters. A list is a grid axis.
        methods: A table of settings for each method's name.
        replications: How many for each cell, or "exact" to enumerate the outcomes instead.
        seed: With a cell's data values and a replication's number, it decides the dataset.
        level: The level of the intervals, for methods that state none.
        target_mcse: Stop a cell once the Monte Carlo error of its coverage is this small, or of
            its bias if it has no interval. `replications` is then the cap, a million by default.
        keep_replicates: Write every fit to Parquet files in the study's folder.
        dtype: The precision of the fits' passes over the data. Draws and tallies are in float64.
    """

    model_config = pydantic.ConfigDict(frozen=True)

    seed: int = pydantic.Field(0, ge=0)
    replications: int | Literal["exact"]
    level: Any = 0.95
    target_mcse: float | None = pydantic.Field(None, gt=0, lt=0.5)
    keep_replicates: bool = False
    dtype: Literal["float64", "float32"] = "float64"
    data: dict[str, Any]
    methods: dict[str, Any]

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except pydantic.ValidationError as invalid:
            raise _first_mistake(invalid) from None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, raw: Any) -> dict[str, Any]:
        given = values.table("", raw, list(cls.model_fields))
        if given.get("target_mcse") is not None:
            given.setdefault("replications", _DEFAULT_CAP)
        return values.table("", given, list(cls.model_fields), ["replications", "data", "methods"])

    @pydantic.field_validator("replications", mode="before")
    @classmethod
    def _count_or_exact(cls, raw: Any) -> Any:
        if isinstance(raw, str) and raw.strip().lower() == "exact":
            return "exact"
        allowed = Support(1, MAX_REPLICATIONS, closed_below=True, closed_above=True, integer=True)
        try:
            return values.number("", raw, allowed)
        except StudyError:
            raise StudyError("replications", f'takes "exact" or {allowed}, not {raw!r}') from None

    @pydantic.field_validator("dtype", mode="before")
    @classmethod
    def _spell_dtype(cls, raw: Any) -> str:
        return values.choose("dtype", raw, ["float64", "float32"])

    @pydantic.model_validator(mode="after")
    def _check_whole(self) -> Self:
        data, methods = self.parsed()
        cells = grid.size(data) * max(map(grid.size, methods.values()))
        values.check_size("data", cells)
        if self.replications == "exact":
            for key in ("target_mcse", "keep_replicates"):
                if getattr(self, key):
                    raise StudyError(key, 'has no meaning with replications = "exact". Remove it.')
        elif self.target_mcse is None and cells * self.replications > MAX_REPLICATIONS:
            raise StudyError(
                "replications",
                f"{cells:,} cells of {self.replications:,} pass the limit of {MAX_REPLICATIONS:,}",
            )
        return self

    @property
    def is_exact(self) -> bool:
        return self.replications == "exact"

    def parsed(self) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """The data and the methods in the form that `values` describes."""
        data = parse_data(self.data)
        methods = parse_methods(self.methods, data, parse_level("level", self.level))
        return data, {name: method | {"dtype": self.dtype} for name, method in methods.items()}

    def to_dict(self) -> dict[str, Any]:
        """The study in JSON's types. Python code appears as `<its name>`."""

        def with_plain_level(table: Mapping[str, Any]) -> dict[str, Any]:
            rest = {key: value for key, value in table.items() if key.lower() != "level"}
            level = values.entry(table, "level")
            return rest if level is None else rest | {"level": parse_level("level", level)}

        methods = {
            name: with_plain_level(method if isinstance(method, Mapping) else {"estimator": method})
            for name, method in self.methods.items()
        }
        for name, parsed in self.parsed()[1].items():
            for key, value in methods[name].items():
                if key.lower() == "prior" and laws.has_distribution(value):
                    methods[name][key] = laws.prior_table(parsed["prior"])
        return _as_json(
            dict(self) | {"level": parse_level("level", self.level), "methods": methods}
        )


def as_study(source: Study | Mapping[str, Any] | str | Path) -> Study:
    """A study from itself, from a dict of its fields, or from the path of a TOML file."""
    if isinstance(source, Study):
        return source
    if isinstance(source, Mapping):
        return Study(**source)
    if not isinstance(source, str | Path):
        raise TypeError(f"study must be a path, a dict or a Study, not {type(source).__name__}")
    try:
        return Study(**_read_toml(Path(source).expanduser()))
    except StudyError as mistake:
        raise StudyError(str(source), str(mistake)) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except UnicodeDecodeError:
        raise StudyError("", "is not UTF-8 text. Save it again as UTF-8.") from None
    if len(text) > _LARGEST_FILE:
        raise StudyError("", f"is longer than the limit of {_LARGEST_FILE:,} characters")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip()[:100] if place else ""
        raise StudyError(
            "",
            f"is not valid TOML. {error}: {line}\n"
            'Write text in straight quotes ("wald"), numbers like 0.5 or 100_000, each key once.',
        ) from None


def _first_mistake(invalid: pydantic.ValidationError) -> StudyError:
    detail = invalid.errors()[0]
    if isinstance(cause := detail.get("ctx", {}).get("error"), StudyError):
        return cause
    return StudyError(
        ".".join(map(str, detail["loc"])), f"{detail['msg']}, not {detail['input']!r}"
    )


def _as_json(value: Any) -> Any:
    if isinstance(value, Distribution):
        value = laws.law_table(value)
    value = list(value.values) if isinstance(value, values.Axis) else values.plain(value)
    if isinstance(value, Mapping):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_as_json(part) for part in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return grid.name_of(value) if laws.is_built_in(value) else f"<{grid.name_of(value)}>"
