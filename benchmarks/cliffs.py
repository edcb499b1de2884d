#!/usr/bin/env python3
"""Time ordinary calls drawn at random, each against a copy of the bytes that it reads and writes.

A fixed list of workloads shows only the paths that were tuned for it. Every operator here can be done in a
bounded number of steps per element, whatever the window, so a call far above the copy is a cliff.
One thread, by the thread's CPU time. A call is stopped after two seconds, and counts as that long.
"""

import argparse
import functools
import math
import re
import signal
import statistics
import time
from dataclasses import dataclass

import numpy as np

import pyacl

DTYPES = 3 * ["uint8", "float32"] + [
    "int8",
    "uint16",
    "uint16",
    "int16",
    "float16",
    "float64",
    "float64",
    "int32",
    "int64",
]
ORDERS = 6 * ["dense"] + [
    "fortran",
    "fortran",
    "mirrored",
    "cropped",
    "every second",
    "fewer channels",
    "big-endian",
]
BORDERS = 4 * ["exclude"] + ["constant", "replicate", "reflect", "symmetric", "wrap"]
VALUES = 6 * ["noise"] + ["flat", "a NaN", "an extreme value"]
PATIENCE = 2.0


@dataclass
class Call:
    op: str
    shape: tuple
    dtype: str
    order: str
    values: str
    args: dict


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def spread(self, low, high):
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def geometry(self, rank, elements):
        """A layout, its shape and the spatial sizes: a signal, small planes, or one large image or volume."""
        channels = self.pick(1, 1, 1, 3, 3, 2, 4, 19, 32, 96, 256, 768)
        room = max(elements / channels, 7**rank)
        side = self.pick(room ** (1 / rank), room ** (1 / rank), self.spread(7, room ** (1 / rank)))
        sizes = [max(5, int(side * self.spread(0.7, 1.4))) for _ in range(rank)]
        batch = max(1, round(room / math.prod(sizes)))
        spatial = "DHW"[-rank:]
        layout = self.pick(
            *5 * [f"N{spatial}C", f"NC{spatial}"], f"N{spatial[0]}C{spatial[1:]}", f"{spatial[::-1]}CN"
        )
        extents = {"N": batch, "C": channels} | dict(
            zip([a for a in layout if a in spatial], sizes, strict=True)
        )
        return layout, tuple(extents[letter] for letter in layout), sizes

    def pooling(self, sizes, dtype):
        mode = self.pick("max", "max", "min", "avg", "avg", "avg", "l2", "sum")
        kind = self.pick("small", "small", "blocks", "sliding", "adaptive", "global")
        if kind == "global":
            return {"mode": mode, "output_size": 1}
        if kind == "adaptive":
            return {"mode": mode, "output_size": tuple(min(n, self.pick(2, 6, 7, 32)) for n in sizes)}
        width = self.pick(2, 3, 3, 5) if kind == "small" else int(self.spread(2, min(max(sizes), 4000)))
        kernel = tuple(min(n, width) for n in sizes)
        if kind == "blocks":
            if "int" in dtype and math.prod(kernel) <= 64 and self.pick(True, False):
                mode = "majority"
            return {"mode": mode, "kernel": kernel, "ceil_mode": self.pick(False, True)}
        args = {
            "mode": mode,
            "kernel": kernel,
            "stride": self.pick(1, 2) if kind == "small" else 1,
            "padding": "same",
        }
        args["border"] = self.pick(*BORDERS)
        if kind == "small" and mode == "max" and args["border"] == "exclude":
            args["return_indices"] = self.pick(False, False, True)
        return args

    def scaling(self, sizes):
        factor = self.pick(
            0.5, 2, self.spread(1 / 100, 1), self.spread(1 / 8, 1), self.spread(1, 8 ** (1 / len(sizes)))
        )
        args = {"size": tuple(max(1, round(n * factor)) for n in sizes)}
        args["method"] = self.pick("nearest", "linear", "linear", "cubic", "lanczos", "area")
        if args["method"] not in ("nearest", "area"):
            args |= {"antialias": self.pick(False, True), "border": self.pick(*BORDERS)}
        return args

    def extras(self, args, dtype):
        """Now and then a wider result, or missing values."""
        kind = args.get("mode") or args["method"]
        extras = {}
        if kind in ("avg", "sum", "l2", "linear", "area", "cubic") and self.rng.random() < 0.12:
            extras["dtype"] = "float32"
        if kind not in ("cubic", "lanczos") and not args.get("return_indices") and self.rng.random() < 0.12:
            extras["nodata"] = math.nan if "float" in dtype else 3
        return args | extras

    def call(self):
        op, dtype = self.pick(*4 * ["pool"], *4 * ["scale"], "pad", "floor"), self.pick(*DTYPES)
        rank = self.pick(1, 2, 2, 2, 2, 2, 2, 3, 3)
        layout, shape, sizes = self.geometry(rank, self.spread(1e6, 16e6) / np.dtype(dtype).itemsize)
        if op == "pool":
            op, args = f"pool{rank}d", self.extras(self.pooling(sizes, dtype), dtype)
        elif op == "scale":
            args = self.extras(self.scaling(sizes), dtype)
        else:
            args = {
                "padding": tuple(min(n - 1, self.pick(1, 4)) for n in sizes),
                "border": self.pick(*BORDERS[4:]),
            }
        return Call(
            op,
            shape,
            dtype,
            self.pick(*ORDERS),
            self.pick(*VALUES),
            {} if op == "floor" else args | {"layout": layout},
        )


def make_input(call):
    layout = call.args.get("layout", "NCHW")
    width, channels = layout.index("W"), layout.index("C")
    shape, view = list(call.shape), [slice(None)] * len(call.shape)
    if call.order == "mirrored":
        view[width] = slice(None, None, -1)
    elif call.order in ("cropped", "every second", "fewer channels"):
        axis = channels if call.order == "fewer channels" else width
        view[axis] = slice(None, None, 2) if call.order == "every second" else slice(shape[axis])
        shape[axis] += shape[axis] if call.order == "every second" else 1
    dtype = np.dtype(call.dtype).newbyteorder(">" if call.order == "big-endian" else "=")
    x = np.random.default_rng(0).integers(
        1, 8 if call.args.get("mode") == "majority" else 120, shape, np.int8
    )
    x = x.astype(dtype, order="F" if call.order == "fortran" else "C")[tuple(view)]
    middle = tuple(n // 2 for n in x.shape)
    if "nodata" in call.args:
        x[x < 3] = call.args["nodata"]
    if call.values == "flat":
        x[...] = 7
    elif call.values == "a NaN" and dtype.kind == "f":
        x[middle] = np.nan
    elif call.values == "an extreme value":
        x[middle] = np.finfo(dtype).tiny if dtype.kind == "f" else np.iinfo(dtype).max // 4096
    return x


def seconds(run, repeats):
    best = math.inf
    for _ in range(repeats):
        start = time.thread_time()
        run()
        best = min(best, time.thread_time() - start)
        if best > 0.2:
            break
    return best


def give_up(*_):
    raise TimeoutError


def times_a_copy(call):
    x, results = make_input(call), []
    run = functools.partial(getattr(pyacl, call.op), x, **call.args)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        taken = seconds(lambda: results.append(run()), 1)
        signal.setitimer(signal.ITIMER_PROF, 0)
        moved = x.nbytes + sum(y.nbytes for y in (results[0] if call.args.get("return_indices") else results))
        results.clear()
        taken = taken if taken > 0.2 else seconds(run, 3)
    except TimeoutError:
        taken, moved = PATIENCE, 2 * x.nbytes
    source, target = np.ones(moved // 2, np.uint8), np.ones(moved // 2, np.uint8)
    return taken / seconds(lambda: np.copyto(target, source), 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--show", type=int, default=25, help="how many of the slowest to print")
    parser.add_argument("--only", default="", help="a regular expression that a printed call must match")
    options = parser.parse_args()
    pyacl.set_num_threads(1)
    signal.signal(signal.SIGPROF, give_up)
    draw = Draw(options.seed)
    calls = [draw.call() for _ in range(options.calls)]
    calls = [call for call in calls if re.search(options.only, repr(call))]
    ranked = sorted(((times_a_copy(call), call) for call in calls), key=lambda pair: -pair[0])
    for ratio, call in ranked[: options.show]:
        print(f"{ratio:7.0f}  {call}")
    ratios = [ratio for ratio, _ in ranked]
    print(
        f"{len(calls)} calls, times a copy: geometric mean {statistics.geometric_mean(ratios):.1f}, "
        f"90% under {ratios[len(ratios) // 10]:.0f}, 99% under {ratios[len(ratios) // 100]:.0f}, "
        f"worst {ratios[0]:.0f}"
    )


if __name__ == "__main__":
    main()
