"""Compiler settings for kernels that work through tiles of datasets."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

# By default XLA's CPU backend cuts sums into trees, hands them to a kernel library and spreads
# each operation over its own threads. On a tile that sits in cache, one plain vectorised loop per
# sum is two to three times faster, and the threads are better spent on other tiles.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
}
if jax.__version_info__ < (0, 12):
    # These versions drop `optimization_barrier` before fusion, and so repeat what it was to share.
    # Their emitter for tiny loops cannot compile a barrier that is kept.
    _CPU_OPTIONS["xla_disable_hlo_passes"] += ",cse_barrier_expander,small-while-loop-hoisting"


@functools.cache
def _cpu_options() -> dict[str, Any]:
    """The options, or none if this JAX has retired one: they affect speed alone."""
    on_cpu = jax.sharding.make_single_device_sharding(jax.devices("cpu")[0])
    try:
        jax.jit(lambda: 0, out_shardings=on_cpu).lower().compile(_CPU_OPTIONS)
    except jax.errors.JaxRuntimeError:
        return {}
    return _CPU_OPTIONS


def tiled_jit(function: Callable[..., Any], platform: str, **settings: Any) -> Any:
    """`jax.jit` for an outermost kernel that runs on one CPU thread, or on a whole accelerator."""
    options = _cpu_options() if platform == "cpu" else None
    return jax.jit(function, compiler_options=options, **settings)


tiles_are_wide = contextvars.ContextVar("tiles_are_wide", default=False)


@contextlib.contextmanager
def wide_tiles() -> Iterator[None]:
    """The scope in which to trace a kernel for an accelerator.

    Loops may set their finished lanes aside, and float32 matrix products keep all their digits,
    where a GPU would by default round the factors to three.
    """
    token = tiles_are_wide.set(True)
    try:
        with jax.default_matmul_precision("highest"):
            yield
    finally:
        tiles_are_wide.reset(token)
