"""Distributions and priors as a study states them."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax

from estimax.distributions.base import Distribution
from estimax.distributions.normal_inverse_gamma import NormalInverseGamma
from estimax.distributions.registry import DISTRIBUTIONS, distribution_named
from estimax.numerics.supports import REAL, Support
from estimax.study import grid
from estimax.study.values import (
    ANY,
    Axis,
    Law,
    StudyError,
    blamed_on,
    entry,
    number,
    numeric,
    one_or_axis,
    plain,
    table,
    within,
)


def is_law(raw: Any) -> bool:
    return isinstance(raw, Distribution) or entry(raw, "family") is not None


def family_of(key: str, raw: Any) -> type[Distribution]:
    if isinstance(raw, type) and issubclass(raw, Distribution):
        return raw
    with blamed_on(key):
        return distribution_named(str(raw))


def law(key: str, raw: Any, *, of_vector: bool = False, proper: bool = False) -> Law:
    """A table such as `{ family = "beta", a = 5, b = 5 }`, or a distribution.

    A scalar family that stands for the elements of a vector may have a vector in any field.
    """
    if isinstance(raw, Distribution):
        raw = law_table(raw)
    if not is_law(raw):
        raise StudyError(key, f'must be like {{ family = "beta", a = 5, b = 5 }}, not {raw!r}')
    family = family_of(within(key, "family"), entry(raw, "family"))
    supports, fields = family.field_supports(), {}
    if any(support.rank > 1 for support in supports.values()):
        raise StudyError(key, "cannot hold a matrix. Use a scalar family, with lists if need be.")
    for name, value in table(key, raw, ["family", *supports], required_fields(family)).items():
        if name != "family":
            is_shared = family is NormalInverseGamma and name in ("shape", "scale")
            elementwise = of_vector and not is_shared and isinstance(plain(value), list)
            support = supports[name].vector if elementwise else supports[name]
            if proper:
                support = dataclasses.replace(support, closed_below=False)
            fields[name] = numeric(within(key, name), value, support)
    return Law(family, fields)


def prior(
    key: str, raw: Any, supports: Mapping[str, Support], *, lists_are_axes: bool = False
) -> Any:
    """One law, a table of them by parameter, or a user's log density. A list of them is an axis.

    Where `lists_are_axes`, as in a method, a field's list must not read as a vector too.
    """

    def term(key: str, raw: Any, of_vector: bool) -> Any:
        if callable(raw):
            return raw
        parsed = law(key, raw, of_vector=of_vector, proper=True)
        if lists_are_axes and not isinstance(raw, Distribution):
            _refuse_ambiguous_lists(key, parsed)
        return parsed

    def whole(key: str, raw: Any) -> Any:
        if isinstance(raw, str) and raw.strip().lower() == "firth":
            return "firth"
        if is_law(raw) or not isinstance(raw, Mapping):
            return term(key, raw, any(support.rank for support in supports.values()))
        names = [*supports, *(["variance"] if "sigma" in supports else [])]
        if raw and all(isinstance(value, int | float) for value in raw.values()):
            raise StudyError(within(key, "family"), 'is missing, as in family = "beta"')
        return {
            name: one_or_axis(
                within(key, name),
                value,
                functools.partial(term, of_vector=bool(supports.get(name, REAL).rank)),
            )
            for name, value in table(key, raw, names).items()
        }

    return one_or_axis(key, raw, whole)


def _refuse_ambiguous_lists(key: str, parsed: Law) -> None:
    """A list with a repeated value cannot be an axis, so it is a vector."""
    for name, value in parsed.fields.items():
        if _is_elementwise(parsed.family, name, value) and len(set(value)) == len(value) > 1:
            axis = grid.label(tuple((element,) for element in value))
            raise StudyError(
                within(key, name),
                f"could be an axis or one vector. For an axis, write {axis}. "
                f"For a value for each element, write [{grid.label(value)}].",
            )


def _is_elementwise(family: type[Distribution], name: str, value: Any) -> bool:
    return isinstance(value, tuple) and not family.field_supports()[name].rank


def has_distribution(raw: Any) -> bool:
    leaves = jax.tree.leaves(raw, is_leaf=lambda part: isinstance(part, Distribution))
    return any(isinstance(leaf, Distribution) for leaf in leaves)


def prior_table(parsed: Any) -> Any:
    """A method's parsed prior, as a study file would state it."""
    if isinstance(parsed, Axis):
        return [prior_table(value) for value in parsed.values]
    if isinstance(parsed, dict):
        return {name: prior_table(value) for name, value in parsed.items()}
    if not isinstance(parsed, Law):
        return parsed
    return {"family": parsed.family} | {
        name: [value] if _is_elementwise(parsed.family, name, value) else value
        for name, value in parsed.fields.items()
    }


def law_table(distribution: Distribution) -> dict[str, Any]:
    fields = {name: getattr(distribution, name) for name in distribution.field_supports()}
    return {"family": type(distribution)} | fields


def is_built_in(family: Any) -> bool:
    return isinstance(family, type) and family in DISTRIBUTIONS.values()


def required_fields(family: type[Distribution]) -> list[str]:
    """The parameters that have no default."""
    fields = family.__dataclass_fields__
    return [
        n for n in family.parameter_supports() if not isinstance(fields[n].default, int | float)
    ]


def free_form(key: str, raw: Any) -> Any:
    """A value for a user's code. A list is an axis, so a lone vector is written [[1, 2]]."""
    raw = plain(raw)
    if is_law(raw):
        return law(key, raw)
    if isinstance(raw, Mapping):
        return numeric(key, raw)
    if isinstance(raw, list) and raw and isinstance(raw[0], list):
        return numeric(key, raw, ANY.vector)
    return one_or_axis(key, raw, lambda k, v: v if isinstance(v, str | bool) else number(k, v, ANY))
