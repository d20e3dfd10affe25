"""Every kind of kernel lowers for CUDA, and none calls back to the host. No GPU is needed."""

import functools
import re
import types
import warnings

import jax
import numpy as np
import pytest
from families import TWINS
from workloads import COMMON, RARE, own_model, sampler

import estimax as ex
from estimax.batch.accelerator import WideKernel
from estimax.study import compiled

ON_THE_HOST = re.compile(r"callback|lapack_|is_host_transfer|stablehlo\.(infeed|outfeed|send|recv)")


def lower(function, *arguments):
    exported = jax.export.export(function, platforms=["cuda"])(*arguments)
    assert not ON_THE_HOST.search(exported.mlir_module())
    return exported


@pytest.fixture
def programs(accelerator, fresh_kernels, monkeypatch):
    """The CUDA text of each kernel that is called. It is not compiled, and returns constants."""
    texts = []

    def stand_in(fill, function, *arguments):
        exported = lower(function, *arguments)
        texts.append(exported.mlir_module())
        return exported.out_tree.unflatten(
            [np.full(x.shape, fill, x.dtype) for x in exported.out_avals]
        )

    def run_tile(kernel, share, span, tile):
        on_rows = jax.jit(functools.partial(kernel.on_rows, tile))
        arguments = kernel._signature.example(tile)
        return [x[: len(span)] for x in stand_in(0, on_rows, np.int64(0), *arguments)]

    def study_jit(function, *_, **settings):
        def lowered(*example):
            results = stand_in(1, jax.jit(function), *example)
            return types.SimpleNamespace(compile=lambda: lambda *_: results)

        return types.SimpleNamespace(lower=lowered)

    monkeypatch.setattr(WideKernel, "_run_tile", run_tile)
    monkeypatch.setattr(WideKernel, "_tile_rows", lambda *_: 256)
    monkeypatch.setattr(compiled, "tiled_jit", study_jit)
    monkeypatch.setattr(compiled, "_entry", functools.cache(compiled._entry.__wrapped__))
    with warnings.catch_warnings(action="ignore"):
        yield texts


@pytest.mark.parametrize(
    "name", [*COMMON, *(pytest.param(name, marks=pytest.mark.exhaustive) for name in RARE)]
)
def test_kernels_stay_on_the_device(name, programs):
    (COMMON | RARE)[name]()
    assert programs


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name == "beta_binomial" else pytest.mark.exhaustive)
        for name in TWINS
    ],
)
def test_samplers_stay_on_the_device(name, x64):
    assert lower(sampler(name), jax.random.key(0)).platforms == ("cuda",)


@pytest.mark.exhaustive
def test_float32_products_are_not_rounded_to_tf32(programs):
    own_model(dtype="float32")
    products = [x for x in programs[0].splitlines() if "dot_general" in x and "xf32>" in x]
    assert products
    assert all("HIGHEST" in line for line in products)


def test_a_call_to_the_host_would_be_noticed(programs):
    def log_density(y, mu):
        return -((jax.pure_callback(np.abs, y, y, vmap_method="expand_dims") - mu) ** 2)

    with pytest.raises((AssertionError, ValueError, NotImplementedError), match=r"callback|cuda"):
        ex.fit_mle(ex.CustomModel(log_density, {"mu": "real"}, start={"mu": 0}), np.ones((2, 3)))
