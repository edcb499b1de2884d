"""Times sliding means and maxima on CuPy arrays beside cupyx.scipy.ndimage, and gives pyacl's speed-ups."""

import argparse
import functools

import cupy
from cliffs_gpu import seconds
from cupyx.scipy import ndimage

import pyacl

SIDES = (3, 5, 7, 15, 31, 61, 101)
FILTERS = {"avg": ndimage.uniform_filter, "max": ndimage.maximum_filter}


def speed_up(x, mode, side):
    pool = pyacl.pool2d if x.ndim == 2 else pyacl.pool3d
    layout = "DHW"[-x.ndim :]
    ours = functools.partial(
        pool, x, side, stride=1, padding="same", mode=mode, border="symmetric", layout=layout
    )
    theirs = functools.partial(FILTERS[mode], x, side)
    # CuPy rounds an integer mean down after each axis.
    if abs(ours().astype("f4") - theirs()).max() > (3 if x.dtype.kind == "u" else 0.01):
        raise SystemExit(f"{mode} over {side}: pyacl's result differs from CuPy's")
    return seconds(theirs) / seconds(ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "uint8"])
    options = parser.parse_args()
    print(f"{'sides':30}" + "".join(f"{side:7}" for side in SIDES))
    for shape in ((4096, 4096), (192, 192, 192)):
        for dtype in options.dtypes:
            x = (cupy.random.RandomState(0).rand(*shape) * 255).astype(dtype)
            for mode in FILTERS:
                name = f"{mode} {dtype} {'x'.join(map(str, shape))}"
                print(f"{name:30}" + "".join(f"{speed_up(x, mode, side):7.1f}" for side in SIDES), flush=True)


if __name__ == "__main__":
    main()
