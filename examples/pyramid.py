"""Builds an OME-Zarr pyramid of a volume and of its labels, from Zarr to Zarr, a few chunks at a time.

    python examples/pyramid.py TARGET.zarr [--source SOURCE.zarr] [--levels 3] [--spacing Z Y X] [--dtype T]

The source is a group with the 3-D arrays "image" and "labels". Without one, a volume is made up.
Level n of the image is at "n" in the target, and that of its labels at "labels/objects/n". It needs zarr.
"""

import argparse
from typing import Any

import numpy as np
import zarr

import pyacl

CHUNKS = (64, 256, 256)


def made_up_volume() -> dict[str, Any]:
    """A lattice of bright balls, each with a label of its own."""
    z, y, x = np.ogrid[:100, :300, :400]
    distance = np.sqrt(sum((axis % 50 - 24.5) ** 2 for axis in (z, y, x)))
    ball = 1 + z // 50 * 48 + y // 50 * 8 + x // 50
    return {
        "image": (60_000 / (1 + np.exp(distance - 18))).astype(np.uint16),
        "labels": (ball * (distance < 18)).astype(np.uint32),
    }


def write_levels(volume: Any, group: zarr.Group, levels: int, **pooling: Any) -> None:
    """Each level is made from the source, so that it is rounded once. OME-Zarr gives them all one dtype."""
    for level in range(levels + 1):
        shape = [-(-size // 2**level) for size in volume.shape]
        dtype = pooling.get("dtype") or volume.dtype
        out = group.create_array(
            str(level), shape=shape, dtype=dtype, chunks=CHUNKS, dimension_names=[*"zyx"]
        )
        print(f"{out.path}: {out.shape} {out.dtype}")
        # ceil_mode keeps a ragged last block, which is then pooled from the voxels that it has.
        pyacl.pool3d(volume, 2**level, ceil_mode=True, out=out, **pooling)


def multiscales(spacing: list[float], levels: int) -> dict[str, Any]:
    """A voxel lies at the centre of those that it was made from."""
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
    return {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target")
    parser.add_argument("--source")
    parser.add_argument("--levels", type=int, default=3)
    parser.add_argument("--spacing", type=float, nargs=3, default=[1.0] * 3, help="in micrometres")
    parser.add_argument("--dtype", help="of the image; float32 keeps sparse counts from rounding to 0")
    options = parser.parse_args()

    source = zarr.open_group(options.source, mode="r") if options.source else made_up_volume()
    scales = multiscales(options.spacing, options.levels)
    image = zarr.create_group(options.target, attributes={"ome": scales})
    write_levels(source["image"], image, options.levels, mode="avg", dtype=options.dtype)

    # Viewers find labels by the list in their parent, and the image by the link back.
    parent = image.create_group("labels", attributes={"ome": {"version": "0.5", "labels": ["objects"]}})
    link = {"image-label": {"source": {"image": "../../"}}}
    labels = parent.create_group("objects", attributes={"ome": scales | link})
    write_levels(
        source["labels"], labels, options.levels, mode="majority"
    )  # a mean of labels is another label


if __name__ == "__main__":
    main()
