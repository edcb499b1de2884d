"""Each equivalence that docs/migrating.md gives for a scientific library, and the examples that use one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical

EXAMPLES = Path(__file__).parent.parent / "examples"
SCIPY_MODES = {
    "constant": "constant",
    "replicate": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
    "wrap": "wrap",
}
CENTRED = {"stride": 1, "padding": "same_lower"}


def reals(shape):
    return np.random.default_rng(0).random(shape)


def levels(shape, dtype, stop=256):
    return np.random.default_rng(0).integers(0, stop, shape).astype(dtype)


def with_holes(x):
    return np.where(np.random.default_rng(1).random(x.shape) < 0.3, np.nan, x)


def assert_close(got, want, tolerance=1e-12):
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance)


def run_example(name, *arguments):
    subprocess.run([sys.executable, EXAMPLES / name, *map(str, arguments)], check=True, capture_output=True)


@pytest.mark.parametrize("border", SCIPY_MODES)
@pytest.mark.parametrize(("axes", "size"), [((1,), (8,)), ((3, 0), (5, 2)), ((2, 0, 3), (3, 4, 7))])
def test_scipy_filters(axes, size, border, backend):
    ndimage = pytest.importorskip("scipy.ndimage")
    x, pool = reals((9, 40, 5, 37)), getattr(pyacl, f"pool{len(axes)}d")
    filters = {"avg": ndimage.uniform_filter, "max": ndimage.maximum_filter, "min": ndimage.minimum_filter}
    for mode, theirs in filters.items():
        ours = pool(x, size, mode=mode, axes=axes, border=border, device=backend.device, **CENTRED)
        assert_close(ours, theirs(x, size, mode=SCIPY_MODES[border], axes=axes))


@pytest.mark.parametrize("size", [(14, 25, 9), (3, 40, 50)])
def test_scipy_zoom(size, backend):
    ndimage = pytest.importorskip("scipy.ndimage")
    x = reals((7, 31, 22))
    zoom = np.divide(size, x.shape)
    corners = pyacl.scale(x, size, sampling="align_corners", device=backend.device)
    assert_close(corners, ndimage.zoom(x, zoom, order=1, mode="nearest"))
    edges = ndimage.zoom(x, zoom, order=1, mode="nearest", grid_mode=True)
    assert_close(pyacl.scale(x, size, device=backend.device), edges)


@pytest.mark.parametrize("border", SCIPY_MODES)
def test_scipy_affine_transform(border, backend):
    ndimage = pytest.importorskip("scipy.ndimage")
    x, size = reals((9, 31, 22)), (12, 20, 50)
    steps, offsets = np.array([1.6, 2.37, 0.7]), np.array([-3.2, 0, -5.5])
    mode = {"constant": "grid-constant", "wrap": "grid-wrap"}.get(border, SCIPY_MODES[border])
    box = np.stack([offsets, offsets + size * steps], 1)
    ours = pyacl.scale(x, size, box=box, sampling="top_left", border=border, device=backend.device)
    assert_close(ours, ndimage.affine_transform(x, steps, offsets, size, order=1, mode=mode))


def test_scikit_image(backend):
    skimage = pytest.importorskip("skimage")
    x, counts, device = reals((31, 46)), levels((31, 46), "uint16"), backend.device
    sums = pyacl.pool2d(counts, (4, 3), mode="sum", ceil_mode=True, device=device)
    assert_identical(sums, skimage.measure.block_reduce(counts, (4, 3)))
    to_whole_blocks = {"padding": ((0, 1), (0, 2)), "border": "constant", "device": device}
    means = pyacl.pool2d(counts, (4, 3), mode="avg", dtype="float64", **to_whole_blocks)
    assert_close(means, skimage.transform.downscale_local_mean(counts, (4, 3)))
    for size in [(12, 19), (70, 50)]:
        resized = skimage.transform.resize(x, size, anti_aliasing=False)
        assert_close(pyacl.scale(x, size, border="reflect", device=device), resized)
        assert_close(
            pyacl.scale(x, size, method="area", device=device), skimage.transform.resize_local_mean(x, size)
        )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("boundary", ["trim", "pad"])
@pytest.mark.parametrize(
    ("mode", "method"), [("avg", "mean"), ("max", "max"), ("min", "min"), ("sum", "sum")]
)
def test_xarray_coarsen(mode, method, boundary, backend):
    xarray = pytest.importorskip("xarray")
    coords = {"lat": np.linspace(60, 30, 31), "lon": np.arange(46) ** 2, "band": ["r", "g"]}
    x = xarray.DataArray(
        with_holes(reals((31, 2, 46))), coords, ("lat", "band", "lon"), "rain", {"units": "mm"}
    )
    options = {"mode": mode, "ceil_mode": boundary == "pad", "nodata": np.nan, "device": backend.device}
    ours = pyacl.pool2d(x, (3, 2), axes=("lon", "lat"), **options)
    theirs = getattr(x.coarsen(lon=3, lat=2, boundary=boundary), method)()
    xarray.testing.assert_allclose(ours.fillna(0) if mode == "sum" else ours, theirs, rtol=1e-12)


def test_xarray_rolling():
    xarray = pytest.importorskip("xarray")
    x = xarray.DataArray(with_holes(reals((60, 3))), dims=("time", "station"))
    ours = pyacl.pool1d(x, 6, mode="avg", axes="time", nodata=np.nan, **CENTRED)
    assert_close(ours.values, x.rolling(time=6, center=True, min_periods=1).mean().values)


def read_by_gdal(x, size, resampling, nodata=None):
    rasterio = pytest.importorskip("rasterio")
    options = {"transform": rasterio.Affine.scale(2), "dtype": x.dtype, "nodata": nodata}
    with rasterio.open("", "w+", "MEM", *x.shape[::-1], 1, **options) as raster:
        raster.write(x, 1)
        return raster.read(1, out_shape=size, resampling=rasterio.enums.Resampling[resampling])


def test_gdal(backend):
    counts, x, device = levels((48, 64), "uint8"), reals((48, 64)).astype(np.float32), backend.device
    for nodata in (None, 0):
        halved = pyacl.pool2d(counts, 2, mode="avg", rounding="half_up", nodata=nodata, device=device)
        assert_identical(halved, read_by_gdal(counts, (24, 32), "average", nodata))
    holed = with_holes(x)
    means = pyacl.scale(holed, (19, 27), method="area", nodata=np.nan, device=device)
    assert_close(means, read_by_gdal(holed, (19, 27), "average", np.nan), 1e-6)
    assert_close(
        pyacl.scale(x, (19, 27), antialias=True, device=device), read_by_gdal(x, (19, 27), "bilinear"), 1e-6
    )


@pytest.mark.parametrize(("mode", "method"), [("avg", "mean"), ("majority", "mode")])
def test_tensorstore(mode, method, backend):
    tensorstore = pytest.importorskip("tensorstore")
    x = levels((9, 31, 46), "uint16", 5)
    theirs = tensorstore.downsample(tensorstore.array(x), (2, 3, 2), method).read().result()
    assert_identical(pyacl.pool3d(x, (2, 3, 2), mode=mode, ceil_mode=True, device=backend.device), theirs)


def test_simpleitk_bin_shrink():
    sitk = pytest.importorskip("SimpleITK")
    x = reals((9, 31, 46))
    theirs = sitk.GetArrayFromImage(sitk.BinShrink(sitk.GetImageFromArray(x), (4, 3, 2)))
    assert_close(pyacl.pool3d(x, (2, 3, 4), mode="avg"), theirs)


def test_simpleitks_resampling_to_a_spacing():
    sitk = pytest.importorskip("SimpleITK")
    x, steps, size = levels((60, 33, 40), "int16"), np.array([1.6, 0.4, 1 / 0.7]), np.array([37, 81, 28])
    grid = (size[::-1].tolist(), sitk.Transform(), sitk.sitkLinear, (0, 0, 0), steps[::-1].tolist())
    theirs = sitk.Resample(sitk.GetImageFromArray(x), *grid, (), 0, sitk.sitkFloat32)
    box = [(0, stop) for stop in size * steps]
    ours = pyacl.scale(x, size, box=box, sampling="top_left", border="replicate", dtype="float32")
    assert_close(ours, sitk.GetArrayFromImage(theirs), 2e-3)


@pytest.mark.parametrize(
    ("old", "new"),
    [((0.7, 0.8, 1.5), (1.1, 0.6, 1)), ((0.7, 0.8, 5), (1.1, 0.6, 3)), ((1, 1, 1), (4, 0.6, 0.7))],
)
def test_the_resampled_scan_and_labels_are_nnunets(tmp_path, monkeypatch, old, new):
    monkeypatch.setenv("nnUNet_n_proc_DA", "1")
    nibabel = pytest.importorskip("nibabel")
    nnunet = pytest.importorskip("nnunetv2.preprocessing.resampling.default_resampling")
    scan = levels((41, 37, 23), "int16", 3000)
    labels = pyacl.scale(levels((6, 5, 4), "uint8", 14), scan.shape, method="nearest")
    paths = [tmp_path / f"{name}.nii" for name in ("scan", "new_scan", "labels", "new_labels")]
    for voxels, path in [(scan, paths[0]), (labels, paths[2])]:
        nibabel.Nifti1Image(voxels, np.diag([*old, 1])).to_filename(path)
    run_example("resample.py", *paths[:2], "--spacing", *new, "--labels", *paths[2:])

    def theirs(voxels, **options):
        return nnunet.resample_data_or_seg_to_spacing(
            voxels[None], old, new, force_separate_z=None, **options
        )[0]

    assert_close(nibabel.load(paths[1]).get_fdata(), theirs(scan.astype(np.float32)), 3000e-5)
    ours, want = np.asarray(nibabel.load(paths[3]).dataobj).copy(), theirs(labels, is_seg=True, order=1)
    # They differ only at exact ties, where reversing the labels' order changes the winner.
    nibabel.Nifti1Image(~labels, np.diag([*old, 1])).to_filename(paths[2])
    run_example("resample.py", *paths[:2], "--spacing", *new, "--labels", *paths[2:])
    is_clear = ours == ~np.asarray(nibabel.load(paths[3]).dataobj)
    assert is_clear.mean() > 0.95
    assert_identical(ours[is_clear], want[is_clear])


@pytest.mark.parametrize("codes", [(1, 4), (1, 0), (0, 2), (0, 0)])
def test_the_resampled_volume_keeps_its_edges_and_its_transforms_codes(tmp_path, codes):
    nibabel = pytest.importorskip("nibabel")
    source = nibabel.Nifti1Image(levels((8, 8, 8), "int16"), None)
    source.set_qform(np.diag([2, 2, 2, 1]), codes[0])
    source.set_sform(np.diag([2, 2, 2, 1]) + 7 * np.eye(4, k=3), codes[1])
    source.to_filename(tmp_path / "in.nii")
    run_example("resample.py", tmp_path / "in.nii", tmp_path / "out.nii", "--spacing", 1, 1, 4)
    header = nibabel.load(tmp_path / "out.nii").header
    assert (header["qform_code"], header["sform_code"], header.get_zooms()) == (*codes, (1, 1, 4))
    corner = [-0.5, -0.5, -0.5, 1]
    np.testing.assert_allclose(header.get_qform() @ corner, source.get_qform() @ corner)
    np.testing.assert_allclose(header.get_sform() @ corner, source.get_sform() @ corner)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_the_pyramid_is_ome_zarr_of_one_dtype_with_its_labels(tmp_path, dtype):
    zarr, ngff = pytest.importorskip("zarr"), pytest.importorskip("ngff_zarr")
    volumes = {"image": levels((17, 40, 27), "uint16"), "labels": levels((17, 40, 27), "uint32", 4)}
    for name, volume in volumes.items():
        zarr.open_group(tmp_path / "in.zarr").create_array(name, data=volume, chunks=(5, 16, 24))
    target, options = tmp_path / "out.zarr", ["--dtype", dtype] * (dtype != "uint16")
    run_example("pyramid.py", target, "--source", tmp_path / "in.zarr", "--spacing", 2, 0.5, 0.25, *options)
    (name,) = zarr.open_group(target / "labels").attrs["ome"]["labels"]
    link = zarr.open_group(target / "labels" / name).attrs["ome"]["image-label"]["source"]["image"]
    assert (target / "labels" / name / link).resolve() == target.resolve()
    images, labels = (ngff.from_ngff_zarr(str(path)).images for path in (target, target / "labels" / name))
    assert len(images) == len(labels) == 4
    for level, (image, label) in enumerate(zip(images, labels, strict=True)):
        assert image.scale == label.scale == {"z": 2 * 2**level, "y": 2**level / 2, "x": 2**level / 4}
        assert image.translation["z"] == 2**level - 1
        blocks = {"kernel": 2**level, "ceil_mode": True}
        assert_identical(
            np.asarray(image.data), pyacl.pool3d(volumes["image"], mode="avg", dtype=dtype, **blocks)
        )
        assert_identical(np.asarray(label.data), pyacl.pool3d(volumes["labels"], mode="majority", **blocks))
