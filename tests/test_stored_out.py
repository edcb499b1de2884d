"""Zarr, h5py and TensorStore arrays as `out`."""

import itertools

import numpy as np
import pytest

import pyacl
from pyacl._arrays import operand

from support.accuracy import assert_identical

VOLUME = np.random.default_rng(0).integers(0, 99, (21, 40, 50), np.int16)
CALLS = [
    lambda x, out=None: pyacl.pool3d(x, 3, stride=2, padding=1, mode="median", border="wrap", out=out),
    lambda x, out=None: pyacl.pool3d(x, output_size=(2, 1, 3), mode="sum", out=out),
    lambda x, out=None: pyacl.scale(x, (30, 9, 61), method="cubic", out=out),
    lambda x, out=None: pyacl.pad(x, 5, layout="ZYX", border="reflect", out=out),
    lambda x, out=None: pyacl.floor(x, out=out),
]


@pytest.fixture(params=["zarr", "h5py", "tensorstore"])
def create(request, tmp_path, monkeypatch):
    """Makes a stored copy of an array."""
    library, names = pytest.importorskip(request.param), map(str, itertools.count())
    monkeypatch.setattr(operand, "BLOCK_BYTES", 16_000)

    def make(data, chunks=(4, 8, 25)):
        path, chunks = tmp_path / next(names), tuple(map(min, chunks[: data.ndim], data.shape))
        if request.param == "zarr":
            return library.create_array(path, data=data, chunks=chunks)
        if request.param == "h5py":
            return library.File(path, "w").create_dataset("x", data=data, chunks=chunks)
        layout = library.ChunkLayout(chunk_shape=chunks)
        spec = {"driver": "zarr3", "kvstore": f"file://{path}", "context": {"file_io_sync": False}}
        store = library.open(
            spec, create=True, dtype=data.dtype, shape=data.shape, chunk_layout=layout
        ).result()
        store[...] = data
        return store.translate_by[3]

    return make


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("source", ["memory", "stored", "dask"])
def test_it_gets_the_result_of_a_call_in_memory(call, source, create):
    x = create(VOLUME) if source == "stored" else VOLUME
    if source == "dask":
        x = pytest.importorskip("dask.array").from_array(VOLUME, (9, 17, 50))
    want = call(VOLUME)
    out = create(np.ones_like(want), (7, 11, 20))
    assert call(x, out) is out
    assert_identical(np.asarray(out), want)


def test_values_and_indices_go_to_stores_with_other_chunks(create):
    want = pyacl.pool3d(VOLUME, 2, return_indices=True)
    outs = create(np.zeros_like(want[0]), (2, 6, 25)), create(np.zeros_like(want[1]), (3, 4, 9))
    pyacl.pool3d(create(VOLUME), 2, return_indices=True, out=outs)
    values, _ = pyacl.pool3d(VOLUME, 2, return_indices=True, out=(None, outs[1]))
    for got, each in zip([*outs, values], [*want, want[0]], strict=True):
        assert_identical(np.asarray(got), each)
    unpooled = create(np.ones_like(VOLUME))
    pyacl.unpool3d(*outs, VOLUME.shape, out=unpooled)
    assert_identical(np.asarray(unpooled), pyacl.unpool3d(*want, VOLUME.shape))


def test_preprocess_fills_it(create):
    images = VOLUME.astype(np.uint8)[..., :3]
    want = pyacl.preprocess([images] * 2, 8)
    out = create(np.zeros_like(want), (1, 3, 8, 8))
    assert pyacl.preprocess([images] * 2, 8, out=out) is out
    assert_identical(np.asarray(out), want)


def test_a_bad_call_writes_nothing(create):
    x = create(VOLUME)
    with pytest.raises(ValueError, match="being read"):
        pyacl.pool3d(x, 3, stride=1, padding=1, out=x)
    with pytest.raises(ValueError, match="shape"):
        pyacl.pool3d(VOLUME, 2, out=x)
    with pytest.raises(TypeError, match="dtype"):
        pyacl.floor(VOLUME.astype(float), out=x)
    assert_identical(np.asarray(x), VOLUME)


def test_floor_works_in_place(create):
    x = create(VOLUME / 7)
    assert_identical(np.asarray(pyacl.floor(x, out=x)), np.floor(VOLUME / 7))


def test_other_handles_of_a_zarr_array_are_known(tmp_path):
    zarr = pytest.importorskip("zarr")
    x = zarr.create_group(tmp_path).create_array("x", data=VOLUME)
    with pytest.raises(ValueError, match="being read"):
        pyacl.pool3d(x, 3, stride=1, padding=1, out=zarr.open_array(tmp_path / "x"))
    with pytest.raises(ValueError, match="read-only"):
        pyacl.floor(VOLUME, out=zarr.open_array(tmp_path / "x", mode="r"))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("chunks", "storage"),
    [
        ((4, 8, 25), {"chunks": (2, 3, 5), "shards": (4, 9, 10)}),
        ((1, 40, 50), {"chunks": (30, 4, 9)}),
        ((21, 5, 7), {"chunks": (1, 50, 70)}),
    ],
)
def test_each_shard_is_written_once_and_no_chunk_read_more_than_twice(call, chunks, storage, monkeypatch):
    zarr = pytest.importorskip("zarr")
    want = call(VOLUME)
    x = zarr.create_array({}, data=VOLUME, chunks=chunks)
    out = zarr.create_array({}, shape=want.shape, dtype=want.dtype, **storage)
    counts = {}

    def count(method, array, steps):
        counts[method], original = (
            np.zeros(-(-np.array(array.shape) // steps), int),
            getattr(zarr.Array, method),
        )

        def counting(self, key, *value):
            spans = [slice(k.start // n, -(-k.stop // n)) for k, n in zip(key[:-1], steps, strict=True)]
            counts[method][tuple(spans)] += 1
            return original(self, key, *value)

        monkeypatch.setattr(zarr.Array, method, counting)

    count("__getitem__", x, chunks)
    count("__setitem__", out, out.shards or out.chunks)
    monkeypatch.setattr(operand, "BLOCK_BYTES", 6000)
    call(x, out)
    monkeypatch.undo()
    assert counts["__getitem__"].max() <= 2
    assert (counts["__setitem__"] == 1).all()
    assert_identical(out[...], want)


def test_tensorstores_in_memory_are_told_apart():
    tensorstore = pytest.importorskip("tensorstore")
    spec = {"driver": "zarr3", "kvstore": "memory://"}
    x, out = (tensorstore.open(spec, create=True, dtype="int16", shape=VOLUME.shape).result() for _ in "xy")
    x[...] = VOLUME
    assert_identical(np.asarray(pyacl.pool3d(x, 1, out=out)), VOLUME)
    with pytest.raises(ValueError, match="being read"):
        pyacl.pool3d(x, 3, stride=1, padding=1, out=x[...])
