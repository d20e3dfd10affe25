"""Fixtures that stand in for an accelerator, and that watch what is compiled."""

import jax
import pytest

from estimax.batch import accelerator as wide
from estimax.batch import devices, tiling

SMALL_TILE = 64


@pytest.fixture
def accelerator(monkeypatch):
    """Treats CPU devices as accelerators that take tiles of `SMALL_TILE` datasets."""
    monkeypatch.setattr(devices, "is_accelerator", lambda device: True)
    monkeypatch.setattr(wide, "_FEWEST_ROWS", SMALL_TILE)
    monkeypatch.setattr(wide, "_MOST_ROWS", SMALL_TILE)


@pytest.fixture
def fresh_kernels():
    """For a test that leaves its mark on a kernel."""
    tiling._kernel.cache_clear()
    yield
    tiling._kernel.cache_clear()


@pytest.fixture
def compilations():
    """A list that gets an entry for each program that JAX compiles or loads."""
    seen = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
