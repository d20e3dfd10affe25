"""Priors and fixed parameters as they are typed on the command line."""

import ast
import re
import tomllib
from collections.abc import Sequence
from typing import Any

from estimax.distributions.base import Distribution
from estimax.study.laws import family_of, law
from estimax.study.values import Axis, choose, number
from estimax.tables.text import quoted

_EXAMPLES = "write it like 'beta(5, 5)', 'beta(a=5, b=5)' or 'shape=log_normal(0, 1)'"


def parse_priors(texts: Sequence[str], parameters: Sequence[str]) -> Any:
    """One distribution, or a dict of them if each text is like `NAME=FAMILY(...)`; else None."""
    names = [*parameters, *["variance"] * ("sigma" in parameters)]
    priors = {}
    for text in texts:
        named = re.fullmatch(r"\s*(\w+)\s*[=~](.*)", text, re.DOTALL)
        if named is None and len(texts) == 1:
            return _distribution(text)
        if named is None:
            raise ValueError(f"--prior {quoted(text)}: of several priors, each needs its NAME=")
        name = choose("--prior", named[1], names, "parameter")
        if name in priors:
            raise ValueError(f"--prior is given twice for {name}")
        priors[name] = _distribution(named[2])
    return priors or None


def parse_fixed(texts: Sequence[str], parameters: Sequence[str]) -> dict[str, float] | None:
    """The values of texts like `sigma=1`."""
    fixed = {}
    for text in texts:
        typed, equals, value = text.partition("=")
        if not equals:
            raise ValueError(f"--fixed {quoted(text)}: write it like 'sigma=1'")
        name = choose("--fixed", typed, parameters, "parameter")
        if name in fixed:
            raise ValueError(f"--fixed is given twice for {name}")
        fixed[name] = number(f"--fixed {name}", value)
    return fixed or None


def _distribution(text: str) -> Distribution:
    """A call such as `beta(5, 5)`, or a study file's table such as `{family = "beta", ...}`."""
    try:
        is_table = text.lstrip().startswith("{")
        table = tomllib.loads(f"prior = {text}")["prior"] if is_table else _call_as_table(text)
    except (SyntaxError, tomllib.TOMLDecodeError):
        raise ValueError(f"--prior {quoted(text)}: {_EXAMPLES}") from None
    stated = law("--prior", table, of_vector=True, proper=True)
    if any(isinstance(value, Axis) for value in stated.fields.values()):
        raise ValueError(f"--prior {quoted(text)}: give one prior, not a range of them")
    return stated.family(**stated.fields)


def _call_as_table(text: str) -> dict[str, Any]:
    """The arguments are read as literals. Nothing is run."""
    name, bracket, arguments = text.partition("(")
    call = ast.parse(f"_{bracket}{arguments}".strip(), mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise SyntaxError
    family = family_of("--prior", name)
    supports = family.parameter_supports()
    try:
        values = [ast.literal_eval(argument) for argument in call.args]
        keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except ValueError:
        raise SyntaxError from None
    if len(values) > 1 and [support.rank for support in supports.values()] == [1]:
        values = [values]  # As in dirichlet(1, 1, 1).
    table = dict(zip(supports, values, strict=False))
    if len(values) > len(supports) or table.keys() & keywords.keys():
        raise ValueError(f"--prior {quoted(text)}: the parameters are {', '.join(supports)}")
    return {"family": family, **table, **keywords}
