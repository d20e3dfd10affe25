"""Looking into a traced program."""

import hashlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params


def equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    """Every step, those inside loops and calls included."""
    for step in jaxpr.eqns:
        yield step
        for part in jaxprs_in_params(step.params):
            yield from equations(part)


def fingerprint(traced: Any) -> str:
    """A digest of what a program computes. Its text alone leaves out large constants."""
    digest = hashlib.sha256(traced.lower().as_text().encode())
    for constant in constants(traced.jaxpr):
        is_key = isinstance(constant, jax.Array) and jnp.issubdtype(
            constant.dtype, jax.dtypes.prng_key
        )
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return digest.hexdigest()


def constants(program: Any) -> Iterator[Any]:
    """Its literals and arrays, those inside loops and calls included."""
    yield from getattr(program, "consts", ())
    jaxpr = getattr(program, "jaxpr", program)
    operands = [*jaxpr.outvars, *(x for step in jaxpr.eqns for x in step.invars)]
    yield from (x.val for x in operands if isinstance(x, Literal))
    for part in jax.tree.leaves([step.params for step in jaxpr.eqns]):
        if hasattr(part, "eqns"):
            yield from constants(part)
