"""The `[data]` table of a study: where its datasets come from."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from estimax.models.base import Model
from estimax.numerics.supports import REAL, UNIT, Support
from estimax.study import laws, values
from estimax.study.modelling import model_entries, model_of
from estimax.study.values import Constant, Law, Ordered, StudyError, blamed_on, choices

_SAMPLE_SIZES = Support(1, 1e12, closed_below=True, closed_above=True, integer=True)
_RESERVED = ("method", "parameter", "measure", "value", "mcse", "status", "count", "bin", "key")
_RESERVED += ("replication", "truth", "estimate", "stderr", "lower", "upper", "level", "family")


def parse_data(raw: Mapping[str, Any]) -> dict[str, Any]:
    """The table's entries, in their order, under their proper names."""
    if values.entry(raw, "generator") is not None:
        return _for_generator(raw)
    if values.entry(raw, "family") is None:
        raise StudyError("data.family", 'is missing, as in family = "normal"')
    family, link, coef = (values.entry(raw, name) for name in ("family", "link", "coef"))
    data = model_entries("data", family, link, coef is not None)
    parameters, known, extras = _entries_of(data)
    given = values.table("data", raw, ["family", "n", *parameters, *known, "prior", *extras])
    for name, value in given.items():
        key = f"data.{name}"
        if name in parameters:
            data[name] = _true_value(key, value, parameters[name])
        elif name == "n":
            data[name] = values.numeric(key, value, _SAMPLE_SIZES)
        elif name in known:
            data[name] = _known(key, value, known[name])
        elif name == "prior":
            drawn = {name: s for name, s in parameters.items() if name not in given}
            data[name] = laws.prior(key, value, drawn)
        elif name not in data:
            data[name] = _EXTRAS[name](key, value)
    _check_complete(data, parameters, known)
    return data


def parameters_of(data: Mapping[str, Any]) -> dict[str, Support]:
    """The parameters of the data's family. A user's generator declares none."""
    return {} if "generator" in data else _entries_of(data)[0]


def known_of(data: Mapping[str, Any]) -> list[str]:
    """The data keywords, other than `X`, that the table gives."""
    return [name for name in _entries_of(data)[1] if name in data]


def with_sample_size(point: dict[str, Any]) -> dict[str, Any]:
    """A cell's values with `n` filled in. A lone `n` for a binomial counts its trials."""
    if "generator" in point:
        return point
    if "X" in point:
        return point | {"n": len(point["X"].value)}
    if _n_counts_trials(point):
        return point | {"n": 1, "trials": point.get("trials", point.get("n"))}
    return point


def _n_counts_trials(data: Mapping[str, Any]) -> bool:
    is_plain = "link" not in data and isinstance(data["family"], type)
    has_both = "n" in data and "trials" in data
    return is_plain and not has_both and data["family"].family_name() in ("binomial", "multinomial")


def _entries_of(
    data: Mapping[str, Any],
) -> tuple[dict[str, Support], dict[str, Support], list[str]]:
    """The parameters, the known quantities such as `trials`, and the other keys allowed."""
    family = data["family"]
    extras = ["contamination"]
    if "link" not in data and not isinstance(family, Model):
        extras += [] if family.support.integer or family.support.rank else ["censor_at"]
        return family.parameter_supports(), family.field_supports(known=True), extras
    with blamed_on("data"):
        model = model_of(data)
    fields = getattr(model, "family", family)
    supports = fields.field_supports(known=True) if isinstance(fields, type) else {}
    known = {name: supports.get(name, REAL) for name in model.known_ranks if name != "X"}
    extras += ["censor_at"] if model.allows_censoring else []
    extras += ["link"] if "link" in data else []
    extras += ["covariates", "X"] if "X" in model.known_ranks else []
    extras += ["fixed_covariates"] if model.has_covariates else []
    return model.supports, known, extras


def _check_complete(
    data: dict[str, Any], parameters: Mapping[str, Support], known: Mapping[str, Support]
) -> None:
    needed = [] if "prior" in data else list(parameters)
    if isinstance(data["family"], Model):
        needed += [name for name in data["family"].required if name != "X"]
    elif "link" not in data:
        needed = [name for name in needed if name in laws.required_fields(data["family"])]
    if _n_counts_trials(data):
        needed += [] if "trials" in data else ["n"]
    else:
        needed += ([] if "X" in data else ["n"]) + (["trials"] if "trials" in known else [])
    values.table("data", data, data, needed)
    if "X" in data:
        if clash := {"covariates", "fixed_covariates"} & data.keys():
            raise StudyError(f"data.{clash.pop()}", "cannot be used with X, which is the design")
        if choices(data.get("n", len(data["X"].value))) != (len(data["X"].value),):
            raise StudyError("data.n", f"must be the {len(data['X'].value)} rows of X, or left out")


def _true_value(key: str, raw: Any, support: Support) -> Any:
    """Numbers, or a distribution from which each replication draws afresh."""
    raw = values.plain(raw)
    if not laws.is_law(raw[0] if isinstance(raw, list) and raw else raw):
        return values.numeric(key, raw, support)
    drawn = values.one_or_axis(key, raw, functools.partial(laws.law, of_vector=bool(support.rank)))
    for law in choices(drawn):
        own = law.family.support
        inside = support.lower <= own.lower and own.upper <= support.upper
        inside &= own.integer >= support.integer and own.sums_to_one >= support.sums_to_one
        if not inside or own.rank > support.rank:
            raise StudyError(
                key, f"takes {support}, which {law.family.family_name()} does not give"
            )
    return drawn


def _known(key: str, raw: Any, support: Support) -> Any:
    """One number for all observations, a distribution, or [[values]] that they take in turn."""
    raw = values.plain(raw)
    if isinstance(raw, list) and raw and isinstance(raw[0], list):
        return values.numeric(key, raw, support.vector)
    return _true_value(key, raw, support)


def _for_generator(raw: Mapping[str, Any]) -> dict[str, Any]:
    generator = values.entry(raw, "generator")
    if not callable(generator):
        raise StudyError("data.generator", "must be a Python function (key, n, **values)")
    data: dict[str, Any] = {"generator": generator}
    for name, value in raw.items():
        if name in _RESERVED:
            raise StudyError(f"data.{name}", "is a name that the results use. Choose another.")
        if name == "n":
            data[name] = values.numeric("data.n", value, _SAMPLE_SIZES)
        elif value is not generator:
            data[name] = laws.free_form(f"data.{name}", value)
    return values.table("data", data, data, ["n"])


def _contamination(key: str, raw: Any) -> Law:
    """A law with the extra field `share`."""
    if (share := values.entry(raw, "share")) is None:
        raise StudyError(key, 'must be like { share = 0.1, family = "normal", mu = 0, sigma = 10 }')
    law = laws.law(key, {name: value for name, value in raw.items() if name.lower() != "share"})
    return Law(law.family, {"share": values.numeric(f"{key}.share", share, UNIT)} | law.fields)


def _censor_at(key: str, raw: Any) -> Any:
    return _true_value(key, raw, values.ANY)


def _covariates(key: str, raw: Any) -> Any:
    """One law for every column after the intercept, or a table with a law for each."""
    if isinstance(raw, Mapping) and not laws.is_law(raw):
        return Ordered({name: laws.law(f"{key}.{name}", law) for name, law in raw.items()})
    return values.one_or_axis(key, raw, laws.law)


def _matrix(key: str, raw: Any) -> Constant:
    with blamed_on(key):
        matrix = np.array(raw, float)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise StudyError(key, "must be a list of rows of finite numbers, intercept included")
    return Constant(matrix)


_EXTRAS = {
    "contamination": lambda key, raw: values.one_or_axis(key, raw, _contamination),
    "censor_at": _censor_at,
    "covariates": _covariates,
    "fixed_covariates": values.flags,
    "X": _matrix,
}
