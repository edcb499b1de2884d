"""A DataArray's result has true coordinates and attributes, and its data is used as it is held."""

import array_api_strict
import dask.array as da
import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical

xr = pytest.importorskip("xarray")

LENGTH = 36
COORDINATES = {
    "years": lambda: np.arange(1990, 1990 + LENGTH),
    "tenths": lambda: np.arange(LENGTH) * 0.1 - 89.95,
    "singles": lambda: np.linspace(7, -3, LENGTH, dtype=np.float32),
    "uneven": lambda: np.geomspace(1, 1e3, LENGTH),
    "days": lambda: np.datetime64("2020-02-10", "ns") + np.arange(LENGTH) * np.timedelta64(1, "D"),
    "months": lambda: xr.date_range("2001-01-01", periods=LENGTH, freq="MS"),
    "spans": lambda: np.arange(LENGTH) * np.timedelta64(90 * 10**9, "ns"),
    "model days": lambda: (
        pytest.importorskip("cftime") and xr.date_range("2000", periods=LENGTH, calendar="360_day")
    ),
}


@pytest.fixture(params=COORDINATES)
def series(request):
    values = np.random.default_rng(0).random((LENGTH, 3))
    coords = {"t": COORDINATES[request.param](), "station": list("abc"), "age": ("t", np.arange(LENGTH) / 3)}
    return xr.DataArray(values, coords, ("t", "station"), "rain", {"units": "mm"})


def assert_same(ours, theirs):
    xr.testing.assert_identical(ours.copy(data=theirs.data), theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize("window", [1, 3, 4, 9])
@pytest.mark.parametrize("center", [False, True])
def test_a_sliding_mean_is_rolling(series, window, center):
    before = window // 2 if center else window - 1
    padding = [(before, window - 1 - before)]
    ours = pyacl.pool1d(series, window, stride=1, padding=padding, mode="avg", axes="t")
    assert_same(ours, series.rolling(t=window, center=center, min_periods=1).mean())


@pytest.mark.parametrize("window", [2, 3, 5, 12, LENGTH])
@pytest.mark.parametrize(("mode", "method"), [("avg", "mean"), ("max", "max")])
def test_windows_that_tile_are_coarsen(series, window, mode, method):
    theirs = getattr(series.coarsen(t=window, boundary="trim"), method)()
    assert_same(pyacl.pool1d(series, window, mode=mode, axes="t"), theirs)
    if LENGTH % window == 0:
        assert_same(pyacl.pool1d(series, output_size=LENGTH // window, mode=mode, axes="t"), theirs)
    if LENGTH % window == 0 and mode == "avg":
        assert_same(pyacl.scale(series, LENGTH // window, method="area", axes="t"), theirs)


@pytest.mark.parametrize(
    "options",
    [
        {"factor": 0.33, "method": "area", "like": "torch"},
        {"factor": 1.04, "like": "torch"},
        {"factor": 0.37, "like": "torch"},
        {"size": 17, "like": "opencv"},
        {"factor": 0.25, "method": "nearest", "like": "opencv"},
        {"factor": 1.02, "like": "torch"},
        {"size": 13, "sampling": "align_corners"},
        {"size": 9, "box": [(3.5, 30), (2, 20)]},
    ],
    ids=str,
)
def test_a_scaled_ramp_equals_its_coordinates(options):
    ramp = xr.DataArray(np.tile(np.arange(40.0), (40, 1)), {"y": np.arange(40), "x": np.arange(40)})
    y = pyacl.scale(ramp, axes=("y", "x"), **options)
    np.testing.assert_allclose(y[0], y.x.clip(0, 39), atol=1e-4)


@pytest.mark.parametrize("first", [171, 351, -9])
def test_longitudes_are_not_averaged_across_their_seam(first):
    unwrapped = first + 2.0 * np.arange(12)
    stored = (unwrapped + 180) % 360 - 180 if first == 171 else unwrapped % 360
    x = xr.DataArray(unwrapped, {"lon": ("x", stored, {"units": "degrees_east"})}, "x")
    for y in (pyacl.pool1d(x, 2, mode="avg", axes="x"), pyacl.scale(x, 5, axes="x")):
        np.testing.assert_allclose((y.lon - y + 180) % 360, 180)


@pytest.mark.parametrize("name", ["_FillValue", "missing_value", "nodata"])
def test_a_declared_marker_is_nodata(name):
    x = xr.DataArray(np.int16([[10, 10, -9999, -9999], [10, -9999, -9999, -9999]]), dims=("y", "x"))
    x.attrs[name] = -9999
    for given in (x, x.chunk(1)):
        for y in (pyacl.pool2d(given, 2, mode="avg"), pyacl.scale(given, (1, 2), method="area", axes=x.dims)):
            assert np.asarray(y).tolist() == [[10, -9999]]
    assert pyacl.pool2d(x, 2, mode="min", nodata=10, axes=x.dims).values.tolist() == [[-9999, -9999]]
    values, indices = pyacl.pool2d(x, 2, mode="min", return_indices=True, axes=x.dims)
    assert (values.attrs, indices.attrs, indices.values.tolist()) == (x.attrs, {}, [[0, 2]])


def test_a_sum_of_packed_values_decodes_to_the_sum():
    packing = {"scale_factor": 0.5, "add_offset": 100.0, "valid_range": (0, 20)}
    x = xr.DataArray(np.arange(12, dtype=np.int16), dims="t", name="x", attrs=packing)
    y = pyacl.pool1d(x, 4, mode="sum", axes="t")
    assert "valid_range" not in y.attrs
    decoded, decoded_sum = (xr.decode_cf(each.to_dataset()).x for each in (x, y))
    np.testing.assert_array_equal(decoded_sum, decoded.coarsen(t=4).sum())
    with pytest.raises(ValueError, match="add_offset"):
        pyacl.pool1d(x, 5, ceil_mode=True, mode="sum", axes="t")


@pytest.mark.parametrize(
    "shrink",
    [
        lambda x: pyacl.pool2d(x, (4, 5), mode="avg", axes=("y", "x")),
        lambda x: pyacl.scale(x, (10, 12), method="area", axes=("y", "x")),
        lambda x: pyacl.pool2d(x.chunk(16), (4, 5), mode="avg", axes=("y", "x")),
    ],
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_geotiff_is_written_back_through_rioxarray(tmp_path, shrink):
    rasterio, rioxarray = pytest.importorskip("rasterio"), pytest.importorskip("rioxarray")
    heights = np.full((1, 40, 60), 700, np.int16)
    heights[0, :6, :7] = -9999
    grid = {"transform": rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000), "crs": "EPSG:32633"}
    with rasterio.open(
        tmp_path / "in.tif", "w", "GTiff", 60, 40, 1, dtype="int16", nodata=-9999, **grid
    ) as file:
        file.write(heights)
    with rioxarray.open_rasterio(tmp_path / "in.tif") as x:
        y = shrink(x)
        assert (y.rio.resolution(), y.rio.bounds(), y.rio.crs) == ((150, -120), x.rio.bounds(), x.rio.crs)
        y.rio.to_raster(tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.transform, file.crs) == (
            rasterio.Affine(150, 0, 500_000, 0, -120, 4_000_000),
            grid["crs"],
        )
        written = file.read(1, masked=True)
    assert (np.argwhere(written.mask).tolist(), written.min(), written.max()) == ([[0, 0]], 700, 700)


CALLS = [
    pyacl.floor,
    lambda x: pyacl.quantize(x, pyacl.Quant(0.1), "int8"),
    lambda x: pyacl.pool2d(x, 2),
    lambda x: pyacl.scale(x, (5, 7)),
    lambda x: pyacl.pad(x, 1),
]


@pytest.mark.parametrize("call", CALLS)
def test_without_names_the_result_is_that_of_the_data(call):
    values = np.random.default_rng(0).random((12, 16), np.float32)
    for data in (da.from_array(values, 5), array_api_strict.asarray(values)):
        y = call(xr.DataArray(data))
        assert type(y) is type(data)
        np.testing.assert_allclose(np.asarray(y), call(values), rtol=1e-6, strict=True)


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_a_lazily_opened_store_is_read_about_once(tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    values = np.random.default_rng(0).integers(0, 99, (32, 128, 128), np.int16)
    xr.Dataset({"v": (("z", "y", "x"), values)}).to_zarr(tmp_path, encoding={"v": {"chunks": (16, 32, 32)}})
    monkeypatch.setattr("pyacl._arrays.operand.BLOCK_BYTES", 200_000)
    keys, get = [], zarr.storage.LocalStore.get
    monkeypatch.setattr(
        zarr.storage.LocalStore,
        "get",
        lambda store, key, *rest, **named: keys.append(key) or get(store, key, *rest, **named),
    )
    for stored in (xr.open_zarr(tmp_path, chunks=None).v, zarr.open(tmp_path)["v"]):
        for options in ({"kernel": 2}, {"kernel": 3, "stride": 1, "padding": 1}):
            keys.clear()
            assert_identical(pyacl.pool3d(stored, **options), pyacl.pool3d(values, **options))
            assert 32 <= sum(key.startswith("v/c") for key in keys) <= 48


def test_dates_keep_their_time_zone():
    hours = pytest.importorskip("pandas").date_range(
        "2020-03-28 22:00", periods=12, freq="h", tz="Europe/Paris"
    )
    x = xr.DataArray(np.ones(12), {"t": hours})
    for y in (pyacl.pool1d(x, 3, axes="t"), pyacl.scale(x, 4, axes="t")):
        assert y.indexes["t"].equals(hours[1::3]) and y.t.dtype == x.t.dtype


def test_a_declared_marker_is_never_blended_unseen():
    x = xr.DataArray(np.float32([[1, -9999], [3, 5]]), dims=("y", "x"), attrs={"_FillValue": -9999})
    assert pyacl.pool2d(x.variable, 2, mode="avg").item() == 3
    with pytest.raises(ValueError, match=r"images\[1\] holds its _FillValue"):
        pyacl.preprocess([x[1:], x], 1)
    assert pyacl.preprocess(x[1:], 1).item() == 4
    assert pyacl.preprocess(x, 2, method="nearest").min() == -9999


def test_preprocess_computes_a_lazy_image_once():
    computed = []
    data = da.ones((4, 4)).map_blocks(lambda block: computed.append(block) or block, meta=np.empty((0, 0)))
    assert pyacl.preprocess(xr.DataArray(data, attrs={"_FillValue": -9999}), 1).item() == 1
    assert len(computed) == 1
