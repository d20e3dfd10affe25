"""Run by test_accelerator.py, in a process that has three CPU devices."""

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import estimax as ex
from estimax.batch import slabs
from estimax.batch.accelerator import WideKernel
from estimax.batch.rows import Rows
from estimax.batch.tiling import map_datasets

X = np.random.default_rng(0).exponential(size=(300, 12))
CPUS = jax.devices("cpu")


def total(row, shift):
    return row.sum() + shift


def put(array, where):
    with jax.enable_x64():
        return jax.device_put(array, where)


def split(*axes):
    return NamedSharding(Mesh(np.array(CPUS), "all"), PartitionSpec(*axes))


@pytest.fixture
def shares(accelerator, monkeypatch):
    """The datasets that each device computes."""
    seen, run_tile = {}, WideKernel._run_tile

    def watched(kernel, share, span, tile):
        outputs = run_tile(kernel, share, span, tile)
        (device,) = outputs[0].devices()
        seen.setdefault(device.id, set()).update(span)
        return outputs

    monkeypatch.setattr(WideKernel, "_run_tile", watched)
    return seen


THIRDS = {number: set(range(100 * number, 100 * number + 100)) for number in range(3)}


def test_cpu_slabs_go_to_every_device(monkeypatch):
    def in_turns(work, tasks, workers):
        for number, task in enumerate(tasks):
            work(number % workers, task)

    used, new = set(), slabs.SlabKernel._new_workspace
    monkeypatch.setattr(slabs, "share_out", in_turns)
    monkeypatch.setattr(slabs, "_LEAST_SHARE", 0)  # or so small a batch would not be shared
    monkeypatch.setattr("estimax.batch.devices.core_count", lambda: 1)
    monkeypatch.setattr(slabs.SlabKernel, "_new_workspace", lambda k, d: used.add(d) or new(k, d))
    x = np.tile(X, (10, 1))
    np.testing.assert_allclose(map_datasets(total, (Rows(x), 1.0), (3000,)), x.sum(1) + 1)
    assert used == set(CPUS)


def test_a_fit_names_its_devices():
    fit = ex.fit_mle(ex.Exponential, X, device="cpu:1,cpu:2")
    assert fit.device == "cpu:1, cpu:2"
    np.testing.assert_allclose(fit.params["rate"], 1 / X.mean(1))


@pytest.mark.parametrize("where", [None, split("all"), split(None, "all")])
def test_accelerators_take_equal_shares(shares, where):
    data = X if where is None else put(X, where)
    found = map_datasets(total, (Rows(data), put(1.0, CPUS[1])), (300,))
    np.testing.assert_allclose(found, X.sum(1) + 1)
    assert shares == THIRDS


def test_data_on_one_device_are_fitted_there(shares):
    fit = ex.fit_mle(ex.Exponential, put(X, CPUS[2]), keep_on_device=True)
    assert (fit.device, list(shares), fit.status.devices()) == ("cpu:2", [2], {CPUS[2]})


def test_data_move_to_the_device_that_is_asked_for(shares):
    found = ex.fit_mle(ex.Exponential, put(X, CPUS[1]), device="cpu:2")
    np.testing.assert_allclose(found.params["rate"], 1 / X.mean(1))
    assert list(shares) == [2]


def test_results_of_several_devices_are_kept_on_the_first(shares):
    fit = ex.fit_mle(ex.Exponential, put(X, split("all")), keep_on_device=True)
    assert shares == THIRDS
    assert fit.params["rate"].devices() == {CPUS[0]}
    np.testing.assert_allclose(np.asarray(fit.params["rate"]), 1 / X.mean(1), 1e-13)
