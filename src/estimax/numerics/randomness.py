"""Refusing a function whose random numbers would be drawn once, and compiled in as constants."""

import inspect
import pickle
import random
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax import Array

from estimax.numerics.programs import equations
from estimax.numerics.traces import Reading, Signature, Trace

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_MAKERS = {"default_rng", *(kind.__name__ for kind in _GENERATORS)}
_MOST_TRACES = 300
"""Of a function that draws numbers to no visible effect, as a rare `if` does."""
_passed: deque[Hashable] = deque(maxlen=256)


def require_repeatable(
    function: Callable[..., Any], name: str, signature: Signature, first: Reading
) -> None:
    """Raise unless tracing `function` again gives the `first` reading."""
    digest = first.digest()
    if (known := (code_of(function), digest)) in _passed:
        return
    makes_generator = not _MAKERS.isdisjoint(getattr(code_of(function), "co_names", ()))
    for _ in range(_MOST_TRACES):
        states = _generator_states(function)
        if Trace(function, signature).reading.digest() != digest:
            raise ValueError(
                f"{name} gives other numbers each time it runs, as np.random and random do. It is "
                "compiled, so one draw would serve for every call. Draw with jax.random from the "
                "key that a generator, an estimator or `sample` is given, or draw outside it."
            )
        if _generator_states(function) == states and not makes_generator:
            break
    _passed.append(known)


def draws_without_key(draw: Callable[[Array], Any], key: Array) -> bool:
    """Whether `draw` makes random numbers, but none of them from its key."""
    program = jax.make_jaxpr(draw)(key).jaxpr
    uses_key = any(x is program.invars[0] for step in program.eqns for x in step.invars)
    return not uses_key and any(step.primitive.name == "random_bits" for step in equations(program))


def code_of(function: Callable[..., Any]) -> Hashable:
    """The same for all the functions that one `def` or `lambda` makes."""
    return getattr(function, "__code__", type(function))


def _generator_states(function: Callable[..., Any]) -> bytes:
    """Of the global generators, and of those that the function names."""
    named: list[Any] = []
    if inspect.isfunction(function):
        outer = inspect.getclosurevars(function)
        named = [*outer.nonlocals.values(), *outer.globals.values(), *(function.__defaults__ or ())]
    own = [x for x in named if type(x) in _GENERATORS]
    return pickle.dumps((np.random.get_state(), random.getstate(), own))
