"""Takes a NIfTI volume to an exact voxel spacing, with the same first voxel and orientation.

    python examples/resample.py SOURCE.nii.gz TARGET.nii.gz --spacing 1 1 4

The spacing is in the file's order of axes and its units. It needs nibabel.
"""

import argparse

import nibabel
import numpy as np

import pyacl


def resampled(image: nibabel.Nifti1Image, spacing: list[float]) -> nibabel.Nifti1Image:
    steps = np.divide(spacing, np.linalg.norm(image.affine[:3, :3], axis=0))
    # Every voxel that lies within the source's, but for the rounding of the header's float32.
    size = np.floor(np.subtract(image.shape[:3], 1) / steps + 1e-3).astype(int) + 1
    voxels = pyacl.scale(
        np.asarray(image.dataobj),
        size,
        axes=(0, 1, 2),
        box=[(0, stop) for stop in size * steps],
        sampling="top_left",
        border="replicate",
        dtype="float32",
    )
    # Each transform keeps its code, which says what space it leads to: the scanner's, or an atlas's.
    header, stretch = image.header.copy(), np.diag([*steps, 1])
    header.set_data_dtype(voxels.dtype)
    header.set_data_shape(voxels.shape)
    header.set_qform(header.get_qform() @ stretch, int(header["qform_code"]))
    header.set_sform(header.get_sform() @ stretch, int(header["sform_code"]))
    return nibabel.Nifti1Image(voxels, header.get_best_affine(), header)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--spacing", type=float, nargs=3, required=True)
    options = parser.parse_args()
    resampled(nibabel.Nifti1Image.from_filename(options.source), options.spacing).to_filename(options.target)


if __name__ == "__main__":
    main()
