"""Builds multiscale pyramids of a volume and of its labels, from Zarr to Zarr, a few chunks at a time.

    python examples/pyramid.py TARGET.zarr [--source SOURCE.zarr] [--levels 3]

The source is a group with the 3-D arrays "image" and "labels". Without one, a made-up volume is written
to the target first. Level n of each is stored as "image/n" and "labels/n". It needs dask and zarr.
"""

import argparse
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.diagnostics.progress import ProgressBar

import pyacl

# Intensities are averaged. The mean of two labels would be a third, so labels take a vote.
MODES = {"image": "avg", "labels": "majority"}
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
    stored = zarr.open_group(target).create_array(path, shape=volume.shape, dtype=volume.dtype, chunks=CHUNKS)
    with ProgressBar():
        # With the store's own chunks, no two tasks write to one file.
        da.store(volume.rechunk(CHUNKS), stored, lock=False)
    return da.from_zarr(stored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target")
    parser.add_argument("--source")
    parser.add_argument("--levels", type=int, default=3)
    options = parser.parse_args()

    for name, mode in MODES.items():
        if options.source:
            volume = da.from_zarr(options.source, name)
        else:
            volume = store(made_up_volume()[name], options.target, f"{name}/0")
        for level in range(1, options.levels + 1):
            # ceil_mode keeps an odd last plane, which is then pooled from the voxels that it has.
            halved = pyacl.pool3d(volume, 2, mode=mode, ceil_mode=True)
            volume = store(halved, options.target, f"{name}/{level}")


if __name__ == "__main__":
    main()
