"""Choosing the devices that compute, and what is known about them."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from estimax.numerics.forks import require_own_process
from estimax.numerics.threads import core_count

if TYPE_CHECKING:
    Device = Any  # JAX's own is opaque to type checkers
else:
    Device = jax.Device
Devices = tuple[Device, ...]

_ASSUMED_MEMORY = 2**32
"""Of a device that does not report its own."""


class Placement(NamedTuple):
    """Where a batch is computed. It holds names, since devices cannot be pickled."""

    names: str = "auto"
    keeps_results: bool = False
    """Whether results are JAX arrays on a device, and not NumPy arrays."""

    @staticmethod
    def of(device: Any, keep_on_device: bool = False) -> "Placement":
        return Placement(_names(choose_devices(device)), bool(keep_on_device))

    @property
    def devices(self) -> Devices:
        return _named(self.names)

    @property
    def is_accelerated(self) -> bool:
        return is_accelerator(self.devices[0])

    def near(self, array: Any) -> "Placement":
        """Only the devices that hold `array`, if they are among these."""
        if not is_resident(array) or not array.devices() <= set(self.devices):
            return self
        return self._replace(names=_names(tuple(d for d in self.devices if d in array.devices())))

    def __str__(self) -> str:
        return describe_devices(self.devices)


def choose_devices(device: Any = None) -> Devices:
    """The local devices that "cpu", "gpu", "gpu:1", a `jax.Device` or a list of these names.

    None means JAX's default: all GPUs if it sees any, unless `jax.default_device` says otherwise.
    """
    require_own_process()
    if device is None:
        device = jax.default_device.value or "auto"
    if isinstance(device, jax.Device):
        return (device,)
    if isinstance(device, str):
        return _named(device)
    if not isinstance(device, list | tuple) or not device:
        raise TypeError(
            f"device must be a name such as 'cpu', 'gpu' or 'gpu:1', a jax.Device, or a list of "
            f"these, not {device!r}."
        )
    devices = tuple(dict.fromkeys(one for item in device for one in choose_devices(item)))
    if len({one.platform for one in devices}) > 1:
        raise ValueError(f"device mixes kinds: {_names(devices)}. Choose devices of one kind.")
    return devices


@functools.cache
def _named(name: str) -> Devices:
    if "," in name:
        return choose_devices(name.split(","))
    platform, colon, number = name.strip().lower().partition(":")
    try:
        devices = jax.local_devices(backend=None if platform == "auto" else platform or "?")
    except RuntimeError:
        devices = []
    numbered = {str(place): device for place, device in enumerate(devices)}
    if devices and (not colon or number in numbered):
        return (numbered[number],) if colon else tuple(devices)
    seen = dict.fromkeys([*jax.local_devices(), *jax.local_devices(backend="cpu")])
    lacks_gpu = not devices and platform in ("gpu", "cuda")
    remedy = ' For a GPU, pip install "estimax[cuda]".' if lacks_gpu else ""
    raise ValueError(f"device {name!r} is not available. JAX sees {_names(tuple(seen))}.{remedy}")


@functools.cache
def _names(devices: Devices) -> str:
    """As `choose_devices` reads them."""
    return ", ".join(
        f"{device.platform}:{jax.local_devices(backend=device.platform).index(device)}"
        for device in devices
    )


def describe_devices(devices: Sequence[Device]) -> str:
    """Such as "cpu", "gpu:0 (NVIDIA L4)" or "gpu:0, gpu:1 (NVIDIA L4)"."""
    if devices[0].platform != "cpu":
        kinds = dict.fromkeys(device.device_kind for device in devices)
        return f"{_names(tuple(devices))} ({', '.join(kinds)})"
    return "cpu" if len(_named("cpu")) == 1 else _names(tuple(devices))


def is_accelerator(device: Device) -> bool:
    """Whether it has memory of its own, and wants one large tile in each call."""
    return device.platform != "cpu"


def is_resident(value: Any) -> bool:
    """Whether it is a JAX array in an accelerator's memory."""
    return (
        not isinstance(value, np.ndarray)
        and isinstance(value, jax.Array)
        and is_accelerator(next(iter(value.devices())))
    )


def worker_devices(devices: Sequence[Device]) -> list[Device]:
    """The device of each worker thread.

    A CPU gets a thread per core. An accelerator gets two, so that one transfers while the other
    computes.
    """
    count = 2 * len(devices) if is_accelerator(devices[0]) else max(core_count(), len(devices))
    return [devices[worker % len(devices)] for worker in range(count)]


def memory_of(device: Device) -> int:
    """The bytes that JAX may use on an accelerator."""
    return (device.memory_stats() or {}).get("bytes_limit", _ASSUMED_MEMORY)


def free_memory_of(device: Device) -> int:
    return memory_of(device) - (device.memory_stats() or {}).get("bytes_in_use", 0)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, jax.errors.JaxRuntimeError | ValueError) and (
        "RESOURCE_EXHAUSTED" in str(error) or "out of memory" in str(error).lower()
    )
