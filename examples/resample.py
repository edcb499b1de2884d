"""Resamples a NIfTI scan and its labels to a voxel spacing, as nnU-Net does before it trains or predicts.

    python examples/resample.py SCAN.nii.gz TARGET.nii.gz --spacing 1 1 4 [--labels SOURCE TARGET]

The spacing is in the file's order of axes and its units. Where two labels weigh exactly the same,
nnU-Net takes the nearest voxel's, and this the smaller. It needs nibabel.
"""

import argparse
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

import pyacl

AXES = (0, 1, 2)


def coarse_axis(old: NDArray[Any], new: NDArray[Any]) -> int | None:
    """The axis of thick slices, which are not blended: a spline across them would ring."""
    for spacing in (old, new):
        if spacing.max() > 3 * spacing.min():
            return int(spacing.argmax()) if np.sum(spacing == spacing.max()) == 1 else None
    return None


def resampled(voxels: NDArray[Any], old: NDArray[Any], new: NDArray[Any], is_labels: bool) -> NDArray[Any]:
    size, coarse = np.rint(old / new * voxels.shape).astype(int), coarse_axis(old, new)
    axes = tuple(axis for axis in AXES if axis != coarse)
    if is_labels:
        result = pyacl.scale(voxels, size[list(axes)], axes=axes, method="label")
    else:
        result = pyacl.scale(voxels, size[list(axes)], axes=axes, method="spline", dtype="float32")
        # Each slice has limits of its own, so `clip=` will not do.
        np.clip(result, voxels.min(axes, keepdims=True), voxels.max(axes, keepdims=True), out=result)
    return result if coarse is None else pyacl.scale(result, size, axes=AXES, method="nearest")


def convert(source: str, target: str, spacing: list[float], is_labels: bool) -> None:
    image = nibabel.Nifti1Image.from_filename(source)
    voxels, header = np.asarray(image.dataobj), image.header.copy()
    if is_labels and voxels.dtype.kind == "f":
        voxels = np.rint(voxels).astype(np.int32)
    result = resampled(voxels, np.array(header.get_zooms(), float), np.array(spacing), is_labels)
    # The outer edges stay where they are, so the first voxel's centre moves.
    steps = np.divide(voxels.shape, result.shape)
    stretch = nibabel.affines.from_matvec(np.diag(steps), (steps - 1) / 2)
    header.set_data_dtype(result.dtype)
    header.set_data_shape(result.shape)
    # Each transform keeps its code, which says what space it leads to: the scanner's, or an atlas's.
    header.set_qform(header.get_qform() @ stretch, int(header["qform_code"]))
    header.set_sform(header.get_sform() @ stretch, int(header["sform_code"]))
    nibabel.Nifti1Image(result, header.get_best_affine(), header).to_filename(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scan")
    parser.add_argument("target")
    parser.add_argument("--spacing", type=float, nargs=3, required=True)
    parser.add_argument("--labels", nargs=2, metavar=("SOURCE", "TARGET"))
    options = parser.parse_args()
    convert(options.scan, options.target, options.spacing, is_labels=False)
    if options.labels:
        convert(*options.labels, options.spacing, is_labels=True)


if __name__ == "__main__":
    main()
