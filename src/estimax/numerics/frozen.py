"""Users' functions, fixed at the values that they read when a call began.

A global, a closure or an array may change at any time, and JAX compiles a function only once. So
each call traces the function, and from then on uses the trace. Equal traces share their kernels.
"""

import contextlib
import functools
from collections.abc import Callable, Hashable
from typing import Any, Self

import jax
import numpy as np

from estimax.numerics.randomness import code_of, require_repeatable
from estimax.numerics.traces import Reading, Signature, Trace


class FrozenFunction:
    """`function`, with the values that it reads when first called or `pinned`.

    `name` says in messages what the function is for.
    """

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        functools.update_wrapper(self, function, ("__name__", "__qualname__"), ())
        self._function, self._name = function, name
        self._identity: Hashable = object()
        self._opaque: list[Any] = []
        self._readings: dict[Signature, Reading] = {}
        self._traces: dict[Signature, Trace] = {}

    def pinned(self, *example: Any, **named: Any) -> Self:
        """Trace it now. It then equals any function of the same code that computes the same."""
        if not self._readings:
            with jax.enable_x64():
                trace = self._trace(Signature.of(example, named))
            self._identity = code_of(self._function), trace.reading.digest()
            self._opaque = trace.opaque
        return self

    def pinned_if_sound(self, *example: Any, **named: Any) -> Self:
        """For a function that may never be needed. If it fails, it does so when called."""
        if not self._readings:
            self._identity = code_of(self._function)
        with contextlib.suppress(Exception):
            self.pinned(*example, **named)
        return self

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._trace(Signature.of(arguments, named))(*arguments, **named)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, FrozenFunction)
            and self._identity == other._identity
            and self._opaque == other._opaque
        )

    def __getstate__(self) -> dict[str, Any]:
        """Traces cannot be pickled. They are made again, with the constants of the readings."""
        return vars(self) | {"_identity": object(), "_opaque": [], "_traces": {}}

    def _trace(self, signature: Signature) -> Trace:
        if signature not in self._traces:
            trace = Trace(self._function, signature)
            require_repeatable(self._function, self._name, signature, trace.reading)
            self._readings[signature] = self._restore(trace, signature)
            self._traces[signature] = trace
        return self._traces[signature]

    def _restore(self, trace: Trace, signature: Signature) -> Reading:
        """Put back into a later trace the constants that have changed since the first."""
        if not self._readings:
            return trace.reading
        first = signature if signature in self._readings else next(iter(self._readings))
        then, constants = self._readings[first], list(trace.reading.constants)
        now = (trace if first == signature else Trace(self._function, first)).reading
        if now.steps != then.steps:
            raise self._changed()
        for number, (old, new) in enumerate(zip(then.constants, now.constants, strict=True)):
            if _is_same(old, new):
                continue
            place = _counterpart(number, now, trace.reading)
            if place is None or old.shape != new.shape:
                raise self._changed()
            constants[place] = old.astype(constants[place].dtype)
            trace.set_constant(place, constants[place])
        return Reading(trace.reading.steps, tuple(constants))

    def _changed(self) -> RuntimeError:
        return RuntimeError(
            f"{self._name} no longer computes what it did in the call that gave this result. "
            "Restore its code, the values that it reads and JAX's version, or repeat that call."
        )


def frozen(function: Callable[..., Any], name: str) -> FrozenFunction:
    """A function that is frozen already stays as it is."""
    return function if isinstance(function, FrozenFunction) else FrozenFunction(function, name)


def like(shape: tuple[int, ...]) -> jax.ShapeDtypeStruct:
    """A stand-in for a float64 argument."""
    return jax.ShapeDtypeStruct(shape, np.float64)


@functools.cache
def like_key() -> jax.ShapeDtypeStruct:
    return jax.eval_shape(lambda: jax.random.key(0, impl="threefry2x32"))


def _counterpart(number: int, reading: Reading, other: Reading) -> int | None:
    """Where a constant stands in a reading of the same moment for other arguments, if clear."""
    value = reading.constants[number]
    here, there = (
        [i for i, x in enumerate(each.constants) if _is_same(x, value)] for each in (reading, other)
    )
    if len(here) == len(there):
        return there[here.index(number)]
    return number if number in there and len(reading.constants) == len(other.constants) else None


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    """Floats are compared in the precision of the first."""
    if first.dtype.kind == second.dtype.kind == "f":
        second = second.astype(first.dtype)
    return first.shape == second.shape and first.tobytes() == second.tobytes()
