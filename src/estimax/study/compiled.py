"""Kernels compiled once, however many threads and studies ask for them."""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any

import jax

from estimax.batch import devices
from estimax.batch.devices import Device
from estimax.numerics.compiler import tiled_jit, wide_tiles

_KERNELS_KEPT = 128
_lookup = threading.Lock()


class _Entry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.kernel: Any = None


@functools.lru_cache(_KERNELS_KEPT)
def _entry(_name: Hashable, _device: Device, _is_wide: bool) -> _Entry:
    return _Entry()


def compiled(
    name: Hashable, function: Callable[..., Any], device: Device, *example: Any
) -> Callable[..., Any]:
    """`function`, compiled for arguments like `example`. `name` must identify both."""
    is_wide = devices.is_accelerator(device)
    with _lookup:
        entry = _entry(name, device, is_wide)
    with entry.lock:
        if entry.kernel is None:
            here = jax.sharding.make_single_device_sharding(device)
            jitted = tiled_jit(function, device.platform, in_shardings=here, out_shardings=here)
            with wide_tiles() if is_wide else contextlib.nullcontext():
                entry.kernel = jitted.lower(*example).compile()
    return entry.kernel
