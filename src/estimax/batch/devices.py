"""Choosing the devices that compute, and what is known about them."""

from collections.abc import Sequence
from typing import Any

import jax

from estimax.batch.threads import core_count

Devices = tuple[jax.Device, ...]

_ASSUMED_MEMORY = 2**32
"""Of a device that does not report its own."""


def choose_devices(device: Any = None) -> Devices:
    """The local devices that "cpu", "gpu", "gpu:1", a `jax.Device` or a list of these names.

    None means JAX's default: all GPUs if it sees any, unless `jax.default_device` says otherwise.
    """
    if device is None:
        device = jax.default_device.value or "auto"
    if isinstance(device, jax.Device):
        return (device,)
    if isinstance(device, str):
        device = device.split(",")
        if len(device) == 1:
            return _named(device[0])
    if not isinstance(device, list | tuple) or not device:
        raise TypeError(
            f"device must be a name such as 'cpu', 'gpu' or 'gpu:1', a jax.Device, or a list of "
            f"these, not {device!r}."
        )
    devices = tuple(dict.fromkeys(one for item in device for one in choose_devices(item)))
    if len({one.platform for one in devices}) > 1:
        raise ValueError(f"device mixes kinds: {_names(devices)}. Choose devices of one kind.")
    return devices


def _named(name: str) -> Devices:
    platform, colon, number = name.strip().lower().partition(":")
    try:
        devices = jax.local_devices(backend=None if platform == "auto" else platform or "?")
    except RuntimeError:
        devices = []
    numbered = {str(place): device for place, device in enumerate(devices)}
    if devices and (not colon or number in numbered):
        return (numbered[number],) if colon else tuple(devices)
    seen = dict.fromkeys([*jax.local_devices(), *jax.local_devices(backend="cpu")])
    remedy = ' For a GPU, pip install "estimax[cuda]".' * (
        not devices and platform in ("gpu", "cuda")
    )
    raise ValueError(f"device {name!r} is not available. JAX sees {_names(list(seen))}.{remedy}")


def _names(devices: Sequence[jax.Device]) -> str:
    """As `choose_devices` reads them."""
    return ", ".join(
        f"{device.platform}:{jax.local_devices(backend=device.platform).index(device)}"
        for device in devices
    )


def describe_devices(devices: Sequence[jax.Device]) -> str:
    """Such as "cpu", "gpu:0 (NVIDIA L4)" or "gpu:0, gpu:1 (NVIDIA L4)"."""
    if devices[0].platform != "cpu":
        kinds = dict.fromkeys(device.device_kind for device in devices)
        return f"{_names(devices)} ({', '.join(kinds)})"
    return "cpu" if jax.local_device_count("cpu") == 1 else _names(devices)


def is_accelerator(device: jax.Device) -> bool:
    """Whether it has memory of its own, and wants one large tile in each call."""
    return device.platform != "cpu"


def worker_devices(devices: Sequence[jax.Device]) -> list[jax.Device]:
    """The device of each worker thread.

    A CPU gets a thread per core. An accelerator gets two, so that one transfers while the other
    computes.
    """
    count = 2 * len(devices) if is_accelerator(devices[0]) else max(core_count(), len(devices))
    return [devices[worker % len(devices)] for worker in range(count)]


def memory_of(device: jax.Device) -> int:
    """The bytes that JAX may use on an accelerator."""
    return (device.memory_stats() or {}).get("bytes_limit", _ASSUMED_MEMORY)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, jax.errors.JaxRuntimeError | ValueError) and (
        "RESOURCE_EXHAUSTED" in str(error) or "out of memory" in str(error).lower()
    )
