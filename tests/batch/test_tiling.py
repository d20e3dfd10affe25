"""However a batch is cut up and stored, each dataset gets its own row, in bounded memory."""

import contextvars
import mmap
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import estimax as ex
from estimax.batch import slabs
from estimax.batch.rows import ALIGNMENT, RaggedRows, Rows, aligned_empty
from estimax.batch.tiling import Bucket, map_datasets, on_progress
from estimax.numerics.threads import share_out

WIDTH, TILE, SLAB = 1024, 32, 512
EDGES = [0, 1, 2, TILE - 1, TILE, TILE + 1, SLAB - 1, SLAB, SLAB + 1, 2 * SLAB, 3 * SLAB + 7]
NUMBERS = np.random.default_rng(0).integers(100, size=(EDGES[-1], WIDTH)).astype(float)


def describe(row, label, factor):
    return {"total": factor * row.sum(), "ends": row[np.array([0, -1])], "odd": label % 2 == 1}


def check(array, batch_rank=1):
    shape, rows = array.shape[:batch_rank], array.reshape(-1, WIDTH)
    labels = np.arange(len(rows), dtype=np.int8)
    found = map_datasets(describe, (Rows(array, batch_rank), Rows(labels), 3.0), shape)
    np.testing.assert_array_equal(found["total"], 3 * rows.sum(1), strict=True)
    np.testing.assert_array_equal(found["ends"], rows[:, [0, -1]], strict=True)
    np.testing.assert_array_equal(found["odd"], labels % 2 == 1, strict=True)


def placed(size, offset):
    """Rows that start `offset` bytes past an aligned address."""
    memory = aligned_empty(8 * size * WIDTH + offset, np.dtype(np.uint8))
    array = memory[offset:].view(float).reshape(size, WIDTH)
    array[:] = NUMBERS[:size]
    return array


def test_the_sizes_here_straddle_tiles_and_slabs():
    assert (slabs._TILE_ELEMENTS // WIDTH, slabs._SLAB_ELEMENTS // WIDTH) == (TILE, SLAB)


@pytest.mark.parametrize("size", EDGES)
def test_every_alignment_gives_the_same_rows(size):
    for offset in [*range(0, ALIGNMENT, 8), 3]:
        check(placed(size, offset))


@given(st.integers(0, EDGES[-1]), st.integers(0, mmap.PAGESIZE // 8))
def test_any_size_at_any_place_in_a_page(size, offset):
    check(placed(size, 8 * offset))


@pytest.mark.parametrize("size", EDGES)
def test_every_size_on_an_accelerator(size, accelerator):
    check(NUMBERS[:size])


@pytest.mark.parametrize("is_accelerated", [False, True])
def test_strided_and_broadcast_arrays(is_accelerated, request):
    if is_accelerated:
        request.getfixturevalue("accelerator")
    cube = NUMBERS[:1200].reshape(40, 30, WIDTH)
    for array in [NUMBERS[::-2], NUMBERS[:, ::-1], np.asfortranarray(NUMBERS)]:
        check(array)
    for array in [cube, cube.swapaxes(0, 1), np.broadcast_to(cube[:, :1], cube.shape)]:
        check(array, batch_rank=2)
    check(NUMBERS[5], batch_rank=0)


def test_an_array_is_read_in_place_and_within_its_own_pages():
    array, length = placed(2 * SLAB, 8), SLAB * WIDTH + 2 * ALIGNMENT // 8
    first_page = array.ctypes.data // mmap.PAGESIZE
    last_page = (array.ctypes.data + array.nbytes - 1) // mmap.PAGESIZE
    for start in (0, 100, SLAB):
        view, offset = Rows(array).window(start, start + SLAB, length)
        assert view.ctypes.data % ALIGNMENT == 0
        assert view[offset:].ctypes.data == array[start].ctypes.data
        assert view.ctypes.data // mmap.PAGESIZE >= first_page
        assert (view.ctypes.data + view.nbytes - 1) // mmap.PAGESIZE <= last_page


def test_ragged_datasets_return_in_their_own_order():
    lengths = np.array([3, 20, 1, 8, 17])
    starts, long = np.cumsum(lengths) - lengths, np.arange(lengths.sum(), dtype=float)
    buckets = [Bucket(np.array([4, 1]), 24), Bucket(np.array([0, 2, 3]), 8)]
    arguments = RaggedRows(long, starts), Rows(lengths)
    last = map_datasets(lambda row, length: row[length - 1], arguments, (5,), buckets)
    np.testing.assert_array_equal(last, np.cumsum(lengths) - 1)


def test_new_data_and_new_batch_sizes_compile_nothing(compilations):
    rng = np.random.default_rng(1)
    ex.fit_mle(ex.Exponential, rng.exponential(size=(3, 11)), fixed=None)
    ex.fit_mle(ex.Exponential, rng.exponential(size=11))
    assert compilations
    compilations.clear()
    for shape in [(), (1,), (700,), (4, 5), (70_000,)]:
        x = rng.exponential(size=(*shape, 11))
        np.testing.assert_allclose(ex.fit_mle("exponential", x).params["rate"], 1 / x.mean(-1))
    assert not compilations


def mapped_file(folder):
    array = np.memmap(folder / "large.bin", float, "w+", shape=(2**15, WIDTH))
    array[-1] = 1
    return np.memmap(folder / "large.bin", float, "r", shape=array.shape), {}


LARGE = {
    "memory-mapped": mapped_file,
    "memory-mapped by columns": lambda folder: (
        mapped_file(folder)[0].reshape(WIDTH, -1),
        {"axis": 0},
    ),
    "broadcast": lambda _: (np.broadcast_to(NUMBERS[:128], (256, 128, WIDTH)), {}),
    "strided": lambda _: (np.lib.stride_tricks.sliding_window_view(np.ones(2**15), WIDTH), {}),
    "crossed with settings": lambda _: (NUMBERS[:128], {"fixed": {"sigma": np.ones((256, 1))}}),
    "broadcast weights": lambda _: (
        np.broadcast_to(NUMBERS[0], (256, 128, WIDTH)),
        {"weights": NUMBERS[:128]},
    ),
}


@pytest.mark.parametrize("kind", LARGE)
def test_a_quarter_of_a_gigabyte_streams_through_a_few_slabs(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("estimax.batch.devices.core_count", lambda: 2)
    data, options = LARGE[kind](tmp_path)
    ex.fit_mle(ex.Normal, data, **options)
    tracemalloc.start()
    try:
        fit = ex.fit_mle(ex.Normal, data, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fit.status.size > 30_000
    assert peak < 2**25


def test_progress_counts_up_to_the_total():
    reports, context = [], contextvars.copy_context()
    context.run(on_progress.set, lambda *report: reports.append(report))
    context.run(check, NUMBERS)
    assert len(reports) > 1
    assert reports == sorted(set(reports))
    assert reports[-1] == (len(NUMBERS), len(NUMBERS))


@pytest.mark.parametrize("workers", [1, 3])
def test_an_error_in_any_worker_reaches_the_caller(workers):
    def work(worker, task):
        if task == 5:
            raise KeyError(task)

    with pytest.raises(KeyError):
        share_out(work, range(100), workers)
