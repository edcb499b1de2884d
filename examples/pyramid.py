"""Builds multiscale pyramids of a volume and of its labels, from Zarr to Zarr, a few chunks at a time.

    python examples/pyramid.py TARGET.zarr [--source SOURCE.zarr] [--levels 3] [--spacing Z Y X]

The source is a group with the 3-D arrays "image" and "labels". Without one, a volume is made up.
Each becomes an OME-Zarr image in the target, with level n at "image/n" and "labels/n".
It needs dask and zarr.
"""

import argparse
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.diagnostics.progress import ProgressBar

import pyacl

# Means are kept as float32: rounded to whole numbers at each level, sparse counts would fade to 0.
# The mean of two labels would be a third, so labels take a vote.
HALVINGS: dict[str, dict[str, Any]] = {
    "image": {"mode": "avg", "dtype": "float32"},
    "labels": {"mode": "majority"},
}
CHUNKS = (64, 256, 256)


def made_up_volume() -> dict[str, Any]:
    """A lattice of bright balls, each with a label of its own."""
    z, y, x = np.ogrid[:100, :500, :600]
    z, y, x = (da.from_array(axis, CHUNKS) for axis in (z, y, x))
    distance = np.sqrt(sum((axis % 50 - 24.5) ** 2 for axis in (z, y, x)))
    ball = 1 + z // 50 * 120 + y // 50 * 12 + x // 50
    return {
        "image": (60_000 / (1 + np.exp(distance - 18))).astype(np.uint16),
        "labels": (ball * (distance < 18)).astype(np.uint32),
    }


def store(volume: Any, target: str, path: str) -> Any:
    """Writes `volume`, and gives what was written, so that the next level need not compute it again."""
    print(f"{path}: {volume.shape} {volume.dtype}")
    stored = zarr.open_group(target).create_array(
        path, shape=volume.shape, dtype=volume.dtype, chunks=CHUNKS, dimension_names=tuple("zyx")
    )
    with ProgressBar():
        # With the store's own chunks, no two tasks write to one file.
        da.store(volume.rechunk(CHUNKS), stored, lock=False)
    return da.from_zarr(stored)


def multiscales(spacing: list[float], levels: int) -> dict[str, Any]:
    """The attributes of an OME-Zarr image. A voxel lies at the centre of those that it was made from."""
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [step * 2**level for step in spacing]},
                {"type": "translation", "translation": [step * (2**level - 1) / 2 for step in spacing]},
            ],
        }
        for level in range(levels + 1)
    ]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    return {"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target")
    parser.add_argument("--source")
    parser.add_argument("--levels", type=int, default=3)
    parser.add_argument("--spacing", type=float, nargs=3, default=[1.0] * 3, help="in micrometres")
    options = parser.parse_args()

    for name, halving in HALVINGS.items():
        attributes = multiscales(options.spacing, options.levels)
        zarr.open_group(options.target).create_group(name, attributes=attributes)
        volume = da.from_zarr(options.source, name) if options.source else made_up_volume()[name]
        volume = store(volume, options.target, f"{name}/0")
        for level in range(1, options.levels + 1):
            # ceil_mode keeps an odd last plane, which is then pooled from the voxels that it has.
            halved = pyacl.pool3d(volume, 2, ceil_mode=True, **halving)
            volume = store(halved, options.target, f"{name}/{level}")


if __name__ == "__main__":
    main()
