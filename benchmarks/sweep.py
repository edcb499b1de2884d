#!/usr/bin/env python3
"""Look for cliffs: vary one thing at a time around a few ordinary jobs, in both layouts.

Each cell is `time / a copy of the same bytes (speed-up over torch)`; a dash is work that torch
refuses. The cells that lead torch by least are listed again at the end.
"""

import argparse
import re
import statistics
import warnings

import ml_dtypes  # noqa: F401 (lets NumPy parse "bfloat16")
import numpy as np
from peers import torch_peer
from timing import best_seconds, keep_freed_memory

import pyacl

DTYPES = ["uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
SHAPES = {"channels": [1, 2, 3, 4, 5, 19, 24, 40, 144], "width": [7, 13, 28, 57, 113, 500, 1333, 4000]}
WINDOWS = [(k, s) for k in (2, 3, 4, 5, 7, 9, 15) for s in (1, 2, 3, 4) if s <= k]
RATIOS = [1 / 16, 1 / 8, 0.3, 1 / 2, 0.7, 1.3, 2, 3, 8]
JOBS = {
    "max": ("pool2d", {"mode": "max"}, {"window": (3, 2)}),
    "avg": ("pool2d", {"mode": "avg"}, {"window": (3, 1)}),
    "nearest": ("scale", {"method": "nearest"}, {"ratio": 1.3}),
    "linear": ("scale", {"method": "linear"}, {"ratio": 1.3}),
    "cubic-aa": ("scale", {"method": "cubic", "antialias": True}, {"ratio": 0.3}),
}
ELEMENTS = 1 << 20


def make_workload(op, args, layout, dtype, channels, width, window=None, ratio=None):
    """A batch with about ELEMENTS elements in the larger of its input and its result."""
    height = min(width, 112)
    growth = max(ratio or 1, 1) ** 2
    height = max(min(height, int(ELEMENTS / growth / channels / width)), min(height, 16))
    batch = max(round(ELEMENTS / growth / (channels * height * width)), 1)
    shape = (batch, channels, height, width) if layout == "NCHW" else (batch, height, width, channels)
    if window:
        args = args | {"kernel": window[0], "stride": window[1], "padding": (window[0] - 1) // 2}
    else:
        args = args | {"size": tuple(max(round(size * ratio), 1) for size in (height, width))}
    return {"op": op, "shape": shape, "dtype": dtype, "args": args | {"layout": layout}}


def contexts(setting):
    """Yields the dtypes and layouts in which one setting varies: a title, and the other settings."""
    for dtype in ["any"] if setting == "dtype" else ["uint8", "float32"]:
        if setting == "channels":  # channels first, they would only add planes
            yield f"{dtype} NHWC", {"dtype": dtype, "layout": "NHWC"}
            continue
        for layout, channels in [("NCHW", 16), ("NHWC", 3), ("NHWC", 64)]:
            yield f"{dtype} {layout} C={channels}", {"dtype": dtype, "layout": layout, "channels": channels}


def rows():
    """Yields a title and, for each value of the setting that varies, a workload."""
    for job, (op, args, usual) in JOBS.items():
        geometry = {"window": WINDOWS} if op == "pool2d" else {"ratio": RATIOS}
        for setting, values in (SHAPES | geometry | {"dtype": DTYPES}).items():
            for title, context in contexts(setting):
                fixed = {"width": 112} | usual | context
                workloads = {value: make_workload(op, args, **fixed | {setting: value}) for value in values}
                yield f"{op} {job} {title} by {setting}", workloads


def measure(workload, options):
    noise = (100 * np.random.default_rng(0).random(10007)).astype(workload["dtype"])
    x = np.resize(noise, workload["shape"])
    operator, args = getattr(pyacl, workload["op"]), workload["args"]
    source = np.ones((x.nbytes + operator(x, **args).nbytes) // 2, np.uint8)
    target = source.copy()
    calls = {"pyacl": lambda: operator(x, **args), "copy": lambda: np.copyto(target, source)}
    if not options.no_torch:
        try:
            call, _ = torch_peer(workload, x, options.threads)
            call()
            calls["torch"] = call
        except (RuntimeError, TypeError):  # includes NotImplementedError
            pass
    return best_seconds(calls, options.rounds, options.budget)


def label(value):
    if isinstance(value, tuple):
        return "{}/{}".format(*value)
    return f"{value:.3g}" if isinstance(value, float) else value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression, matched against each row's title")
    parser.add_argument("--threads", type=int, default=1, help="the copy always has one")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--budget", type=float, default=0.003, help="seconds for each contender in a round")
    parser.add_argument("--no-torch", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    keep_freed_memory()
    pyacl.set_num_threads(options.threads)

    copies, leads = {}, {}
    for title, workloads in rows():
        if not re.search(options.only, title):
            continue
        cells = []
        for value, workload in workloads.items():
            times, name = measure(workload, options), f"{title}: {label(value)}"
            copies[name] = times["pyacl"] / times["copy"]
            if "torch" in times:
                leads[name] = times["torch"] / times["pyacl"]
            lead = "" if options.no_torch else f" ({leads[name]:.1f})" if name in leads else " (-)"
            cells.append(f"{label(value)}: {copies[name]:.1f}{lead}")
        print(title, "  " + " | ".join(cells), sep="\n", flush=True)

    print(f"\n{len(copies)} cells, {statistics.geometric_mean(copies.values()):.1f}x a copy (geometric mean)")
    if leads:
        print(
            f"{len(leads)} with torch, {statistics.geometric_mean(leads.values()):.1f}x faster; the closest:"
        )
        for name in sorted(leads, key=leads.get)[:10]:
            print(f"  {leads[name]:5.2f}x  {name}")


if __name__ == "__main__":
    main()
