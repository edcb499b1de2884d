"""Zarr and h5py arrays are read only where they are needed, and a DataArray keeps its labels."""

import numpy as np
import pytest

import pyacl
from pyacl._arrays import operand

from support.accuracy import assert_identical
from support.process import run_python

VOLUME = np.random.default_rng(0).integers(0, 9, (21, 40, 50), np.int16)
CALLS = [
    lambda x: pyacl.pool3d(x, 3, stride=2, padding=1, mode="avg", border="wrap"),
    lambda x: pyacl.pool2d(x, (3, 2), axes=(2, 0), return_indices=True),
    lambda x: pyacl.pool3d(x, output_size=(2, 1, 1), mode="sum", nodata=3),
    lambda x: pyacl.pool2d(x, output_size=1, layout="NHW", return_indices=True),
    lambda x: pyacl.pool1d(x, 7, axes=1, mode="majority"),
    lambda x: pyacl.scale(x, (30, 9, 20), method="cubic"),
    lambda x: pyacl.scale(x, 9, axes=(1,), box=[(50, 60)], border="constant", border_value=4),
    lambda x: pyacl.pad(x, 5, layout="ZYX", border="reflect"),
    lambda x: pyacl.dequantize(x, pyacl.Quant(np.arange(1, 41), axis=1)),
    pyacl.floor,
]


@pytest.fixture(params=["zarr", "h5py"])
def on_disk(request, tmp_path, monkeypatch):
    """The stored array, and a mask of what has been read of it."""
    library = pytest.importorskip(request.param)
    if request.param == "zarr":
        array = library.create_array(tmp_path / "x", data=VOLUME, chunks=(4, 8, 25))
    else:
        array = library.File(tmp_path / "x", "w").create_dataset("x", data=VOLUME, chunks=(4, 8, 25))
    was_read, read = np.zeros(VOLUME.shape, bool), type(array).__getitem__

    def noting(self, key):
        was_read[key] = True
        return read(self, key)

    monkeypatch.setattr(type(array), "__getitem__", noting)
    monkeypatch.setattr(operand, "BLOCK_BYTES", 8000)
    return array, was_read


@pytest.mark.parametrize("call", CALLS)
def test_a_stored_array_gives_the_result_of_one_in_memory(call, on_disk):
    got, want = call(on_disk[0]), call(VOLUME)
    for pair in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        assert type(pair[0]) is np.ndarray
        assert_identical(*pair)


def test_nothing_is_read_before_the_arguments_are_checked(on_disk):
    array, was_read = on_disk
    with pytest.raises(ValueError, match="kernel"):
        pyacl.pool3d(array, 0)
    with pytest.raises(ValueError, match="out"):
        pyacl.pool3d(array, 2, out=np.empty(3, np.int16))
    assert not was_read.any()


def test_only_what_a_box_needs_is_read(on_disk):
    array, was_read = on_disk
    pyacl.scale(array, (2, 4, 4), method="area", box=((4, 8), (8, 16), (0, 20)))
    assert was_read.sum() == was_read[4:8, 8:16, :20].size


def test_chunks_that_a_stride_skips_are_not_read(on_disk):
    array, was_read = on_disk
    assert_identical(pyacl.pool1d(array, 1, stride=10, axes=0), VOLUME[::10])
    assert was_read.any(axis=(1, 2)).nonzero()[0].tolist() == [0, 10, 20]


@pytest.fixture
def labelled():
    xarray = pytest.importorskip("xarray")
    coords = {
        "time": np.arange(21).astype("datetime64[D]"),
        "y": ("y", np.arange(40) * -30.0, {"units": "m"}),
        "x": np.arange(50),
        "column": ("x", [f"c{i}" for i in range(50)]),
        "height": (("y", "x"), np.add.outer(np.arange(40.0), np.arange(50.0))),
        "crs": 4326,
    }
    return xarray.DataArray(VOLUME, coords, ("time", "y", "x"), "rain", {"source": "made up"})


def test_names_give_a_data_array_with_coordinates_of_the_results(labelled):
    y = pyacl.pool2d(labelled, (5, 2), axes=("x", "y"), mode="sum")
    assert (y.dims, y.name, y.attrs) == (labelled.dims, "rain", labelled.attrs)
    assert set(y.coords) == {"time", "y", "x", "height", "crs"} and y.y.attrs == {"units": "m"}
    assert_identical(y.values, pyacl.pool2d(VOLUME, (2, 5), layout="NHW", mode="sum"))
    assert y.x.values.tolist() == list(range(2, 50, 5)) and y.y.values.tolist() == list(
        range(-15, -1200, -60)
    )
    assert y.height[1, 1] == 2.5 + 7


@pytest.mark.parametrize(
    ("options", "positions"),
    [
        ({}, np.arange(100) / 2 - 0.25),
        ({"sampling": "align_corners"}, np.linspace(0, 49, 100)),
        ({"sampling": "top_left", "box": [(-10, 70)], "border": "constant"}, np.arange(100) * 0.8 - 10),
    ],
)
def test_a_scaled_coordinate_gives_the_samples_positions(labelled, options, positions):
    y = pyacl.scale(labelled, 100, axes="x", **options)
    np.testing.assert_allclose(y.x, positions, atol=1e-12)
    assert y.y.identical(labelled.y)


def test_a_padded_coordinate_goes_on(labelled):
    assert pyacl.pad(labelled, 2, axes="x").x.values.tolist() == list(range(-2, 52))


def test_without_names_the_result_is_numpys(labelled):
    assert type(pyacl.pool2d(labelled, 2, axes=(1, 2))) is np.ndarray
    with pytest.raises(ValueError, match="dimensions of the input"):
        pyacl.pool2d(labelled, 2, axes=("y", "z"))


def test_a_lazy_data_array_stays_lazy(labelled):
    def unreadable(block):
        raise AssertionError("it was computed")

    lazy = labelled.chunk(time=4, x=13)
    y = pyacl.pool2d(lazy, 3, axes=("y", "x"), mode="avg", nodata=0)
    assert y.chunks and y.compute().identical(
        pyacl.pool2d(labelled, 3, axes=("y", "x"), mode="avg", nodata=0)
    )
    broken = lazy.copy(data=lazy.data.map_blocks(unreadable, meta=lazy.data._meta))
    assert pyacl.scale(broken, 7, axes=("y", "x")).shape == (21, 7, 7)
    with pytest.raises(ValueError, match="kernel"):
        pyacl.pool3d(broken, 0)


def test_xarray_is_not_imported_for_other_arrays():
    run_python("import sys, pyacl; pyacl.pool1d([1, 2], 2, axes=0); assert 'xarray' not in sys.modules")
