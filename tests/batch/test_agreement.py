"""The CPU and the GPU give the same answers.

With no GPU, the accelerator's code runs on the CPU. `python -m benchmarks.gpu` runs all of these.
"""

import warnings

import jax
import numpy as np
import pytest
from workloads import COMMON, RARE

import estimax as ex

HAS_GPU = jax.default_backend() == "gpu"
QUICK = {"closed form", "study"}
WORKLOADS = COMMON | RARE


def assert_close(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in QUICK else pytest.mark.exhaustive)
        for name in WORKLOADS
    ],
)
def test_an_accelerator_agrees_with_the_cpu(name, request):
    with warnings.catch_warnings(action="ignore", category=ex.EstimationWarning):
        expected = WORKLOADS[name](device="cpu")
        if not HAS_GPU:
            request.getfixturevalue("accelerator")
        found = WORKLOADS[name](device="gpu" if HAS_GPU else "cpu")
    jax.tree.map(assert_close, found, expected)
