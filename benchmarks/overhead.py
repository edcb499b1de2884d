"""What pyacl costs apart from its kernels: the import, each call, and memory over many shapes."""

import argparse
import statistics
import subprocess
import sys
import timeit

import numpy as np
from timing import peak_mebibytes

import pyacl

IMPORTS = """
from time import perf_counter as now
start = now(); import numpy; middle = now(); import pyacl
print(middle - start, now() - middle)
"""


def report_import():
    runs = [subprocess.check_output([sys.executable, "-c", IMPORTS], text=True).split() for _ in range(9)]
    theirs, ours = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    print(f"import numpy {theirs * 1e3:.1f} ms, then pyacl {ours * 1e3:.1f} ms: {ours / theirs:.0%} more")


def report_calls(device):
    x = np.ones((1, 8, 8, 16), np.float32)
    channels_last = x.transpose(0, 3, 1, 2)
    op = pyacl.Pool2d(pyacl.TensorInfo(x.shape, x.dtype, "NHWC"), 2, device=device)
    strides = iter(range(8, 2**31))
    calls = {
        "cached call": lambda: pyacl.pool2d(x, 2, layout="NHWC", device=device),
        "cached call, transposed view": lambda: pyacl.pool2d(channels_last, 2, layout="NCHW", device=device),
        "configured operator": lambda: op(x),
        "call with new arguments": lambda: pyacl.pool2d(
            x, 2, stride=next(strides), layout="NHWC", device=device
        ),
    }
    for name, call in calls.items():
        print(f"{name:30}{min(timeit.repeat(call, number=1000, repeat=9)) * 1e3:7.2f} us")


def report_memory(device, calls):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (256, 256, 3), np.uint8)
    for done, (height, width, size) in enumerate(rng.integers(8, 257, (calls, 3)), 1):
        x = image[:height, :width]
        if done % 2:
            pyacl.scale(x, size, antialias=True, device=device)
        else:
            pyacl.pool2d(x, 2 + size % 5, mode="avg", device=device)
        if done % (calls // 5) == 0:
            print(f"after {done:7} shapes, the peak is {peak_mebibytes():.1f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--calls", type=int, default=100_000, help="for the memory check")
    options = parser.parse_args()
    report_import()
    report_calls(options.device)
    report_memory(options.device, options.calls)
