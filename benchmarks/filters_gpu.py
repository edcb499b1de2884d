"""Times medians and splines on CuPy arrays beside CuPy's own, and gives pyacl's speed-ups."""

import math
from functools import partial

import cupy
from cliffs_gpu import seconds
from cupyx.scipy import ndimage

import pyacl


def block_median(x, side):
    rows, columns = (n // side for n in x.shape)
    return cupy.median(x.reshape(rows, side, columns, side), (1, 3))


def jobs(dtype):
    """A family, the job's name, pyacl's call and CuPy's."""

    def noise(*shape):
        return (cupy.random.RandomState(0).rand(*shape) * 255).astype(dtype)

    image, volume = noise(4800, 4800), noise(192, 256, 256)
    for side in 2, 3, 4, 8, 32, 100:
        ours = partial(pyacl.pool2d, image, side, mode="median")
        yield "block median", side, ours, partial(block_median, image, side)
    for x, sides in (noise(2048, 2048), (3, 5, 7, 11, 21)), (volume, (3, 5)):
        pool = pyacl.pool2d if x.ndim == 2 else pyacl.pool3d
        for side in sides:
            ours = partial(pool, x, side, stride=1, padding="same", border="replicate", mode="median")
            theirs = partial(ndimage.median_filter, x, side, mode="nearest")
            yield "sliding median", (side,) * x.ndim, ours, theirs
    for size in (320, 205, 205), (288, 333, 333), (115, 166, 166):
        zoom = [after / before for after, before in zip(size, volume.shape, strict=True)]
        theirs = partial(ndimage.zoom, volume, zoom, order=3, mode="nearest", grid_mode=True)
        yield "spline", size, partial(pyacl.scale, volume, size, method="spline"), theirs


def main():
    families = {}
    for dtype in "float32", "uint8":
        for family, name, ours, theirs in jobs(dtype):
            # CuPy does not saturate a spline's overshoot.
            want = theirs(output="f4").clip(0, 255) if (family, dtype) == ("spline", "uint8") else theirs()
            if abs(ours().astype("f4") - want).max() > (1 if dtype == "uint8" else 0.01):
                raise SystemExit(f"{family} {dtype} {name}: pyacl's result differs from CuPy's")
            time = seconds(ours)
            families.setdefault(family, []).append(ratio := seconds(theirs) / time)
            print(f"{family:16}{dtype:9}{name!s:18}{time * 1e3:9.3f} ms{ratio:9.2f}", flush=True)
    for family, ratios in families.items():
        mean = math.prod(ratios) ** (1 / len(ratios))
        print(f"{family:16}geometric mean {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
