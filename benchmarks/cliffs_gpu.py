"""The random calls of cliffs.py on CuPy arrays of 32 to 256 MB, each as a share of a copy's bandwidth.

Workers first make every call once, side by side. That fills the kernel cache, times the first call, and
compares each result with the CPU's. Then one process times the calls on a quiet GPU.
"""

import argparse
import dataclasses
import itertools
import json
import math
import multiprocessing
import statistics
import time

import cupy
import numpy as np
from cliffs import Call, Draw

import pyacl

PIECE = 1 << 24


class LargeDraw(Draw):
    def call(self):
        return dataclasses.replace(super().call(), is_gradient=False)

    def geometry(self, rank, elements):
        return super().geometry(rank, elements * self.spread(32e6, 256e6) / self.drawn_bytes)

    def spread(self, low, high):
        value = super().spread(low, high)
        if (low, high) == (1e6, 16e6):
            self.drawn_bytes = value
        return value


def corner_calls():
    """Kinds of call that a draw seldom has, or never."""
    length, box = 60_000_001, ((-9_000_000.5, 70_000_000),)
    signals = [
        (2003, {"method": "area"}),
        (2003, {"method": "lanczos", "antialias": True}),
        (101, {"antialias": True}),
        (100_003, {"antialias": True}),
        (7_000_003, {"method": "lanczos", "antialias": True}),
        (80_000_003, {"method": "lanczos"}),
        (80_000_003, {"method": "spline"}),
        (80_000_003, {"method": "cubic", "box": box, "border": "reflect"}),
        (80_000_003, {"method": "nearest", "box": box, "border": "wrap"}),
        *[
            (size, {"method": method, "like": like})
            for like in ("pillow", "torch", "opencv")
            for size, method in ((80_000_003, "nearest"), (7_000_003, "area"), (2 * length, "area"))
        ],
    ]
    sliding = {"stride": 1, "padding": "same", "nodata": 3, "layout": "NCHW"}
    for dtype in ("uint8", "float32"):
        for size, args in signals:
            yield Call(
                "scale", (1, 1, length), dtype, "dense", "noise", {"size": (size,), "layout": "NCW"} | args
            )
    for dtype, mode, side in itertools.product(("uint8", "uint16"), ("avg", "l2"), (11, 301, 957)):
        yield Call(
            "pool2d", (1, 1, 8001, 8003), dtype, "dense", "noise", {"mode": mode, "kernel": side} | sliding
        )


def make_input(call):
    layout = call.args.get("layout", "NC" + "DHW"[2 - len(call.shape) :])
    shape, view = list(call.shape), [slice(None)] * len(call.shape)
    axis = layout.index("C" if call.order == "fewer channels" else "W")
    if call.order == "mirrored":
        view[axis] = slice(None, None, -1)
    elif call.order in ("cropped", "every second", "fewer channels"):
        view[axis] = slice(None, None, 2) if call.order == "every second" else slice(shape[axis])
        shape[axis] += shape[axis] if call.order == "every second" else 1
    x = cupy.random.RandomState(0).randint(
        1, 8 if call.args.get("mode") == "majority" else 120, shape, "int32"
    )
    x = x.astype(call.dtype, order="F" if call.order == "fortran" else "C")
    if "nodata" in call.args:
        x = cupy.where(x < 3, x.dtype.type(call.args["nodata"]), x).copy(
            "F" if call.order == "fortran" else "C"
        )
    return x[tuple(view)]


def results(call, x):
    y = getattr(pyacl, call.op)(x, **call.args)
    return y if call.args.get("return_indices") else (y,)


def seconds(run):
    best, repeats = math.inf, 1
    for _ in range(4):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            run()
        cupy.cuda.Device().synchronize()
        best = min(best, (time.perf_counter() - start) / repeats)
        repeats = max(1, min(20, int(0.01 / best)))
    return best


def agree(ours, host):
    """A piece at a time, as all workers share the GPU's memory."""
    for start in range(0, host.size, PIECE):
        got, want = (cupy.asarray(y[start : start + PIECE]).astype("f8") for y in (ours, host))
        limit = 0 if host.itemsize == 1 else 1 + 2e-3 * abs(want)
        if not ((abs(got - want) <= limit) | (got == want) | (cupy.isnan(got) & cupy.isnan(want))).all():
            return False
    return True


def first_call(call):
    """The seconds of the first call, and what is wrong with it."""
    pyacl.set_num_threads(1)
    try:
        x = make_input(call)
        start = time.perf_counter()
        got = results(call, x)
        cupy.cuda.Device().synchronize()
        taken = time.perf_counter() - start
        for ours, host in zip(got, results(call, x.get()), strict=True):
            if not agree(ours.ravel(), host.ravel()):
                return taken, "differs from the CPU"
        return taken, None
    except Exception as error:
        return math.nan, f"{type(error).__name__}: {error}"
    finally:
        cupy.get_default_memory_pool().free_all_blocks()


def share(call):
    cupy.get_default_memory_pool().free_all_blocks()
    x = make_input(call)
    moved = x.nbytes + sum(y.nbytes for y in results(call, x))
    taken = seconds(lambda: results(call, x))
    source, target = cupy.ones(moved // 2, "u1"), cupy.ones(moved // 2, "u1")
    copy = seconds(lambda: cupy.copyto(target, source))
    return copy / taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--corners", action="store_true", help="long signals and windows, in place of a draw")
    parser.add_argument("--workers", type=int, default=12)
    parser.add_argument("--show", type=int, default=25, help="how many of the slowest to print")
    parser.add_argument("--json", help="a file for every call's figures")
    options = parser.parse_args()
    draw = LargeDraw(options.seed)
    calls = list(corner_calls()) if options.corners else [draw.call() for _ in range(options.calls)]
    with multiprocessing.get_context("spawn").Pool(options.workers) as workers:
        firsts = workers.map(first_call, calls, 1)
    faults = [(fault, call) for (_, fault), call in zip(firsts, calls, strict=True) if fault]
    rows = [
        (share(call), first, call) for (first, fault), call in zip(firsts, calls, strict=True) if not fault
    ]
    rows.sort(key=lambda row: row[0])
    if options.json:
        with open(options.json, "w") as file:
            json.dump(
                [vars(call) | {"share": part, "first": first} for part, first, call in rows],
                file,
                default=repr,
            )
    for first, call in [(f"{part:.4f}", call) for part, _, call in rows[: options.show]] + faults:
        print(first, call)
    shares, waits = [row[0] for row in rows], [row[1] for row in rows]
    print(
        f"first call: median {statistics.median(waits):.1f} s, worst {max(waits):.1f} s; {len(faults)} faults"
    )
    print(
        f"share of a copy: geometric mean {statistics.geometric_mean(shares):.3f}, "
        f"90% over {np.quantile(shares, 0.1):.3f}, worst {shares[0]:.4f}"
    )


if __name__ == "__main__":
    main()
