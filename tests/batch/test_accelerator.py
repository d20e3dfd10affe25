"""The accelerator's code path, run on a CPU device."""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from simulated_devices import SMALL_TILE

import estimax as ex
from estimax.batch import accelerator as wide
from estimax.batch import devices
from estimax.batch.devices import Placement, choose_devices
from estimax.batch.rows import Rows
from estimax.batch.tiling import map_datasets

X = 1e6 + np.random.default_rng(0).normal(size=(150, 12))
"""Any fall back to float32 shows in these."""


def on_device(array):
    with jax.enable_x64():
        return jnp.array(array)


def assert_same(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(np.asarray(a), b, 1e-11), found, expected)


def total(row):
    return row.sum()


@pytest.fixture
def tiles(accelerator, fresh_kernels, monkeypatch):
    """The size of each tile that is tried. One larger than `tiles.room` runs out of memory."""

    class Tiles(list):
        room = np.inf

    seen, run_tile = Tiles(), wide.WideKernel._run_tile

    def watched(kernel, share, span, tile):
        seen.append(tile)
        if tile > seen.room:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 8 GB.")
        return run_tile(kernel, share, span, tile)

    monkeypatch.setattr(wide.WideKernel, "_run_tile", watched)
    return seen


def test_devices_are_chosen_by_name():
    cpu = jax.devices("cpu")[0]
    for name in ["cpu:0", " CPU:0", cpu, [cpu, "cpu:0"], "cpu:0,cpu:0"]:
        assert choose_devices(name) == (cpu,)
    assert choose_devices() == tuple(jax.local_devices())
    with jax.default_device(cpu):
        assert choose_devices() == (cpu,)


@pytest.mark.parametrize("name", ["gpu:99", "cpu:99", "cpu:-1", "cpu:", "abacus", ""])
def test_a_missing_device_is_refused_with_the_choices(name):
    with pytest.raises(ValueError, match=f"device '{name}' is not available. JAX sees .*cpu:0"):
        ex.fit_mle(ex.Normal, X, device=name)


@pytest.mark.parametrize("device", [0, [], True])
def test_a_device_needs_a_name(device):
    with pytest.raises(TypeError, match="device must be a name"):
        ex.fit_mle(ex.Normal, X, device=device)


def test_a_result_names_its_device_and_can_be_pickled():
    fit = pickle.loads(pickle.dumps(ex.fit_mle(ex.Normal, X, device="cpu")))
    assert fit.device.startswith("cpu")
    assert_same(fit.cov[:, 0, 0], X.var(1) / 12)


def test_tiles_are_sized_from_free_memory_and_the_widest_array(tiles, monkeypatch):
    def outer(row):
        return jnp.outer(row, row).max()

    for function, memory in [(total, 2**22), (total, 2**18), (outer, 2**18)]:
        monkeypatch.setattr(devices, "memory_of", lambda device, memory=memory: memory)
        map_datasets(function, (Rows(X),), (150,))
    assert list(dict.fromkeys(tiles)) == [SMALL_TILE, 16, 4]


@pytest.mark.parametrize("place", [np.asarray, on_device])
def test_tiles_shrink_when_memory_runs_out_and_stay_small(tiles, place):
    tiles.room = 5
    assert_same(map_datasets(total, (Rows(place(X)),), (150,)), X.sum(1))
    tiles.clear()
    assert_same(map_datasets(total, (Rows(place(X)),), (150,)), X.sum(1))
    assert max(tiles) <= 5


def test_a_dataset_too_large_for_memory_is_refused_and_leaves_no_mark(tiles):
    tiles.room = 0
    with pytest.raises(MemoryError, match="device='cpu'"):
        map_datasets(total, (Rows(X[:10]),), (10,))
    tiles.room = np.inf
    map_datasets(total, (Rows(X[:10]),), (10,))
    assert tiles[-1] == SMALL_TILE


def test_other_errors_are_not_retried(accelerator, monkeypatch):
    def fail(*_):
        raise jax.errors.JaxRuntimeError("INTERNAL: the driver stopped")

    monkeypatch.setattr(wide.WideKernel, "_run_tile", fail)
    with pytest.raises(jax.errors.JaxRuntimeError, match="driver"):
        map_datasets(total, (Rows(X),), (150,))


def test_one_tile_is_sent_while_another_is_under_way(accelerator, monkeypatch):
    both, table = threading.Barrier(2, timeout=60), wide._table
    monkeypatch.setattr(wide, "_table", lambda *a: (both.wait(), table(*a))[1])
    assert_same(map_datasets(total, (Rows(X[:128]),), (128,)), X[:128].sum(1))


@pytest.mark.parametrize("shape", [(150, 12), (10, 15, 12), (12,)])
def test_data_on_the_device_are_read_where_they_lie(shape, accelerator, monkeypatch):
    x, addresses, run_tile = (
        X.ravel()[: np.prod(shape)].reshape(shape),
        set(),
        wide.WideKernel._run_tile,
    )

    def watched(kernel, share, span, tile):
        addresses.update(array.unsafe_buffer_pointer() for array in share.arguments)
        return run_tile(kernel, share, span, tile)

    monkeypatch.setattr(wide.WideKernel, "_run_tile", watched)
    data = on_device(x)
    fit = ex.fit_mle(ex.Normal, data)
    assert addresses == {data.unsafe_buffer_pointer()}
    assert isinstance(fit.params["mu"], np.ndarray)
    assert_same(fit.params, {"mu": x.mean(-1), "sigma": x.std(-1)})


def test_other_axes_and_keywords_stay_on_the_device(accelerator, monkeypatch):
    monkeypatch.setattr(wide, "_table", lambda *_: pytest.fail("Rows were sent from the host."))
    x, weights = X.reshape(10, 12, 15), 1 + np.arange(180).reshape(12, 15) / 7
    fit = ex.fit_mle(ex.Normal, on_device(x), weights=on_device(weights), axis=1)
    assert_same(fit.params["mu"], (x * weights).sum(1) / weights.sum(0))
    labels = np.arange(600).reshape(50, 12) % 3
    assert_same(ex.fit_mle(ex.Categorical, on_device(labels), categories=3).params["p"], 1 / 3)


def test_an_array_of_another_gpu_library_is_shared_by_dlpack(accelerator, monkeypatch):
    class Foreign:
        __cuda_array_interface__ = None
        source = on_device(X)
        __dlpack__, __dlpack_device__ = source.__dlpack__, source.__dlpack_device__

    monkeypatch.setattr(wide, "_table", lambda *_: pytest.fail("Rows were sent from the host."))
    assert_same(ex.fit_mle(ex.Normal, Foreign()).params["mu"], X.mean(1))


def answers(fit):
    arrays = [fit.params, fit.stderr, fit.loglik, fit.n, fit.status, fit.interval()]
    others = [fit.aic, fit.bic, fit.distribution.mean(), fit.to_frame()["estimate"].to_numpy()]
    return arrays, others, repr(fit)


def test_results_can_stay_on_the_device_with_all_their_digits(request):
    x = X.reshape(10, 15, 12)
    expected = answers(ex.fit_mle(ex.Normal, x))
    request.getfixturevalue("accelerator")
    found = answers(ex.fit_mle(ex.Normal, on_device(x), keep_on_device=True))
    assert all(isinstance(array, jax.Array) for array in jax.tree.leaves(found[0]))
    assert_same(found[:2], expected[:2])
    assert found[2] == expected[2]


@pytest.mark.parametrize("is_accelerated", [False, True])
def test_ragged_and_empty_batches_can_keep_their_results(is_accelerated, request):
    if is_accelerated:
        request.getfixturevalue("accelerator")
    kept = Placement.of(None, keep_on_device=True)
    assert map_datasets(total, (Rows(X[:0]),), (0,), placement=kept).shape == (0,)
    with pytest.warns(ex.EstimationWarning, match="1 INVALID_DATA"):
        fit = ex.fit_mle(ex.Exponential, [[1.0, 3.0], [-1.0], [4.0]], keep_on_device=True)
    assert isinstance(fit.status, jax.Array)
    assert_same(fit.params["rate"], np.array([0.5, np.nan, 0.25]))


@pytest.mark.exhaustive
def test_a_posterior_can_stay_on_the_device(request):
    def answers(post):
        later = post.update(counts[:, :3])
        return (
            post.log_evidence,
            post.mean(),
            later.mean(),
            later.log_evidence,
            post.predictive.mean(),
        )

    counts = np.round(X)
    expected = answers(ex.posterior(ex.Poisson, counts, ex.Gamma(2, 1e-6)))
    request.getfixturevalue("accelerator")
    post = ex.posterior(ex.Poisson, on_device(counts), ex.Gamma(2, 1e-6), keep_on_device=True)
    assert isinstance(post.mean()["rate"], jax.Array)
    assert post.device.startswith("cpu")
    assert_same(answers(post), expected)


def test_several_devices():
    """In another process, since each device would compile every other test's kernels again."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        Path(__file__).with_name("on_three_devices.py"),
    ]
    settings = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    run = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
