"""Medians, variances, splines and labels against the libraries that people use for them."""

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical

CENTRED = {"stride": 1, "padding": "same_lower"}
VOLUME = np.random.default_rng(0).random((14, 31, 40))
HOLED = np.where(np.random.default_rng(1).random(VOLUME.shape) < 0.3, np.nan, VOLUME)


@pytest.mark.parametrize("side", [3, 5, 9])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_median_filters(side, dtype):
    ndimage = pytest.importorskip("scipy.ndimage")
    x = (VOLUME * 255).astype(dtype)
    ours = pyacl.pool3d(x, side, mode="median", border="symmetric", **CENTRED)
    assert_identical(ours, ndimage.median_filter(x, side))


@pytest.mark.parametrize("side", [3, 5, 11])
def test_opencvs_median_blur(side):
    cv2 = pytest.importorskip("cv2")
    x = (VOLUME.reshape(70, 62, 4) * 255).astype(np.uint8)
    assert_identical(
        pyacl.pool2d(x, side, mode="median", border="replicate", **CENTRED), cv2.medianBlur(x, side)
    )


@pytest.mark.parametrize(
    ("ours", "theirs"), [("replicate", "nearest"), ("symmetric", "reflect"), ("wrap", "grid-wrap")]
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-9)])
def test_scipys_zoom(ours, theirs, dtype, tolerance):
    ndimage = pytest.importorskip("scipy.ndimage")
    size = (30, 19, 53)
    want = ndimage.zoom(VOLUME, np.divide(size, VOLUME.shape), order=3, mode=theirs, grid_mode=True)
    got = pyacl.scale(VOLUME.astype(dtype), size, method="spline", border=ours)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance)


def test_scipys_zoom_between_corners():
    ndimage = pytest.importorskip("scipy.ndimage")
    got = pyacl.scale(VOLUME, factor=(2, 2, 2), method="spline", sampling="align_corners")
    np.testing.assert_allclose(got, ndimage.zoom(VOLUME, 2, mode="nearest"), rtol=0, atol=1e-9)


def test_scikit_images_resize():
    transform = pytest.importorskip("skimage.transform")
    want = transform.resize(VOLUME, (30, 19, 53), order=3, mode="edge", anti_aliasing=False)
    got = pyacl.scale(VOLUME, want.shape, method="spline", clip=(VOLUME.min(), VOLUME.max()))
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-9)


def test_labels_are_the_heaviest_of_scikit_images_masks():
    transform = pytest.importorskip("skimage.transform")
    labels, size = (VOLUME * 5).astype(np.uint8), (23, 19, 53)
    masks = [transform.resize(1.0 * (labels == k), size, 1, "edge", anti_aliasing=False) for k in range(5)]
    got = pyacl.scale(labels, size, method="label")
    np.testing.assert_allclose(np.choose(got, masks), np.max(masks, 0), rtol=0, atol=1e-12)


@pytest.mark.parametrize("mode", ["median", "var", "std"])
@pytest.mark.parametrize(("length", "least"), [(4, 1), (31, 20), (200, 130)])
def test_pandas_rolling(mode, length, least):
    pandas = pytest.importorskip("pandas")
    x = HOLED.ravel()[:3000]
    rolling = pandas.Series(x).rolling(length, min_periods=least)
    want = rolling.median() if mode == "median" else getattr(rolling, mode)(ddof=0)
    got = pyacl.pool1d(
        x, length, mode=mode, stride=1, padding=[(length - 1, 0)], nodata=np.nan, min_valid=least
    )
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-7 if mode == "std" else 1e-12)


@pytest.mark.parametrize("side", [2, 3, 7])
def test_astropys_median_binning(side):
    nddata = pytest.importorskip("astropy.nddata")
    assert_identical(pyacl.pool3d(VOLUME, side, mode="median"), nddata.block_reduce(VOLUME, side, np.median))
    want = nddata.block_reduce(HOLED, 4, np.nanmedian)
    assert_identical(pyacl.pool3d(HOLED, 4, mode="median", nodata=np.nan), want)
