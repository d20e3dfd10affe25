"""Settings for the whole suite. 64-bit mode stays off, as it is for a user."""

import json
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

pytest_plugins = ["simulated_devices"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def x64():
    """64-bit mode, for tests of the pure layer."""
    with jax.enable_x64():
        yield


@pytest.fixture(scope="session")
def reference_dir():
    """The folder of outside data with known answers."""
    if "ESTIMAX_REFERENCE_DIR" not in os.environ:
        pytest.skip("ESTIMAX_REFERENCE_DIR is not set")
    return Path(os.environ["ESTIMAX_REFERENCE_DIR"])


@pytest.fixture(scope="session")
def reference_cases(reference_dir):
    return json.loads((reference_dir / "cases.json").read_text())
