"""A function traced afresh, with a description of its steps and copies of its constants."""

import dataclasses
import hashlib
import itertools
import os
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxpr_as_fun
from jax.extend.linear_util import WrappedFun

from estimax.numerics.compiler import tiles_are_wide
from estimax.numerics.precision import cache_epoch

_LIBRARIES = [
    f"{folder}{os.sep}" for folder in (Path(jax.__file__).parent, Path(__file__).parents[1])
]
_RULE_ORDERS = 3
"""The derivatives for which a user's `custom_jvp` rule is traced at once. JAX would wait."""

_epochs = itertools.count()


@dataclasses.dataclass(frozen=True, eq=False)
class _Setting:
    """An argument that is not an array. It may be anything, hashable or not."""

    value: Any

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Setting) or type(self.value) is not type(other.value):
            return False
        is_plain = isinstance(self.value, int | float | str)
        return self.value == other.value if is_plain else self.value is other.value


class Signature(NamedTuple):
    """The arguments of a call: the shape and type of each array, and the other leaves whole."""

    structure: Any
    leaves: tuple[Any, ...]
    tiles_are_wide: bool

    @staticmethod
    def of(arguments: tuple[Any, ...], named: dict[str, Any]) -> "Signature":
        leaves, structure = jax.tree.flatten((arguments, named))
        described = (
            jax.ShapeDtypeStruct(x.shape, x.dtype) if _is_array(x) else _Setting(x) for x in leaves
        )
        return Signature(structure, tuple(described), tiles_are_wide.get())


class Reading(NamedTuple):
    """What a function computed at one moment, in a form that can be pickled."""

    steps: bytes
    """A digest of the operations and their settings."""
    constants: tuple[np.ndarray, ...]

    def digest(self) -> bytes:
        digest = hashlib.sha256(self.steps)
        for constant in self.constants:
            digest.update(f"{constant.dtype}{constant.shape}".encode() + constant.tobytes())
        return digest.digest()


class Trace:
    """`function` as it is now. Later changes to what it reads have no effect on the trace."""

    def __init__(self, function: Callable[..., Any], signature: Signature) -> None:
        self._record(function, signature)
        if self._has_own_parts:
            # JAX caches the trace of a jitted helper or a loop's body, with the values it read.
            with cache_epoch(next(_epochs)):
                self._record(function, signature)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        arrays = filter(_is_array, jax.tree.leaves((arguments, named)))
        return self._outputs.unflatten(jaxpr_as_fun(self._program)(*arrays))

    def set_constant(self, number: int, value: np.ndarray) -> None:
        holder, place = self._places[number]
        if isinstance(holder, Literal):
            holder.val = value
        elif _is_key(holder[place]):
            with jax.core.eval_context():
                holder[place] = jax.random.wrap_key_data(
                    jnp.asarray(value), impl=jax.random.key_impl(holder[place])
                )
        else:
            holder[place] = value

    def _record(self, function: Callable[..., Any], signature: Signature) -> None:
        def call(*arrays: jax.Array) -> Any:
            given = iter(arrays)
            leaves = [next(given) if _is_array(x) else x.value for x in signature.leaves]
            arguments, named = signature.structure.unflatten(leaves)
            return _in_order(function(*arguments, **named))

        # A product records its precision, which must not depend on where the trace is made.
        with jax.default_matmul_precision("highest"):
            self._program, outputs = jax.make_jaxpr(call, return_shape=True)(
                *filter(_is_array, signature.leaves)
            )
        self._outputs = jax.tree.structure(outputs)
        self._has_own_parts = False
        self._places: list[tuple[Any, int]] = []
        self._constants: list[np.ndarray] = []
        self.opaque: list[Any] = []
        """What the reading cannot describe: callbacks, and a token for each outer tracer."""
        words = self._describe(self._program.jaxpr, self._program.consts, _RULE_ORDERS)
        text = " ".join([str(self._outputs), *words])
        self.reading = Reading(hashlib.sha256(text.encode()).digest(), tuple(self._constants))

    def _describe(self, jaxpr: Jaxpr, consts: list[Any], orders: int) -> Iterator[str]:
        for place, value in enumerate(consts):
            self._keep(value, consts, place)
        numbers = {variable: n for n, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

        def operands(atoms: Any) -> str:
            for atom in atoms:
                if isinstance(atom, Literal):
                    self._keep(atom.val, atom, 0)
            return str([None if isinstance(x, Literal) else numbers[x] for x in atoms])

        for step in jaxpr.eqns:
            yield step.primitive.name + operands(step.invars)
            yield from self._describe_settings(step, orders)
            for variable in step.outvars:
                numbers[variable] = len(numbers)
        yield operands(jaxpr.outvars)

    def _describe_settings(self, step: JaxprEqn, orders: int) -> Iterator[str]:
        is_own = False
        for value in step.params.values():
            for part in value if isinstance(value, tuple) else [value]:
                if hasattr(part, "eqns"):
                    jaxpr: Any = getattr(part, "jaxpr", part)
                    is_own |= not any(x in jaxpr.debug_info.func_src_info for x in _LIBRARIES)
                    yield from self._describe(jaxpr, getattr(part, "consts", []), orders)
                elif isinstance(part, WrappedFun):
                    continue
                elif " at 0x" in (text := repr(part)):
                    self.opaque.append(part)
                else:
                    yield text
            yield ";"
        self._has_own_parts |= is_own
        if is_own and orders and (rule := step.params.get("jvp_jaxpr_fun")):
            is_zero = [False] * (len(step.invars) - step.params["num_consts"])
            jaxpr, consts, _ = rule.call_wrapped(*is_zero)
            yield from self._describe(jaxpr, consts, orders - 1)

    def _keep(self, value: Any, holder: Any, place: int) -> None:
        """Note a constant, and give the program its own copy of one in a user's memory."""
        if isinstance(value, jax.core.Tracer):
            self.opaque.append(object())
            return
        with jax.core.eval_context():
            copy = np.array(jax.random.key_data(value) if _is_key(value) else value)
        self._places.append((holder, place))
        self._constants.append(copy)
        if _is_array(value):
            # `copy` keeps the weak type of JAX's own subclass.
            own = value.copy() if isinstance(value, np.ndarray) else copy
            self.set_constant(len(self._places) - 1, own)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray | jax.ShapeDtypeStruct)


def _is_key(value: Any) -> bool:
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def _in_order(value: Any) -> Any:
    """JAX would sort the keys of a plain dict."""
    if not isinstance(value, Mapping):
        return value
    return OrderedDict((key, _in_order(part)) for key, part in value.items())
