"""What a call on an OpenCL device costs the host, and how fast NumPy arrays travel there and back."""

import argparse
import time
from functools import partial

import numpy as np

import pyacl


def best_seconds(call, calls, waits):
    times = []
    for _ in range(7):
        pyacl.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        if waits:
            pyacl.synchronize()
        times.append((time.perf_counter() - start) / calls)
    return min(times)


def report_overhead(device):
    print("Host time of a cached call on a small DeviceArray (best of 7 batches of 200)")
    x = pyacl.asarray(np.ones((1, 8, 16, 16), np.float32), device=device)
    configured = pyacl.Pool2d(pyacl.TensorInfo(x.shape, x.dtype, layout="NCHW"), 2, device=device)
    calls = {
        "floor": lambda: pyacl.floor(x),
        "pool2d": lambda: pyacl.pool2d(x, 3, stride=2, padding=1, layout="NCHW"),
        "scale": lambda: pyacl.scale(x, (32, 32), layout="NCHW"),
        "Pool2d": lambda: configured(x),
    }
    for name, call in calls.items():
        print(f"  {name:8} {best_seconds(call, 200, waits=False) * 1e6:6.1f} us")


def report_transfers(device):
    print("GB/s of input plus output, results newly allocated (best of 7)")
    for megabytes in (4, 32, 256):
        x = np.random.default_rng(0).random((megabytes, 16, 128, 128), np.float32)
        resident = pyacl.asarray(x, device=device)
        calls = {
            "upload": (partial(pyacl.asarray, x, device=device), 1),
            "download": (resident.numpy, 1),
            "floor": (partial(pyacl.floor, x, device=device), 2),
            "pool2d": (partial(pyacl.pool2d, x, 2, layout="NCHW", device=device), 1.25),
        }
        rates = {
            name: moved * x.nbytes / best_seconds(call, 1, waits=True)
            for name, (call, moved) in calls.items()
        }
        print(
            f"  {megabytes:4} MB in ", "  ".join(f"{name} {rate / 1e9:5.1f}" for name, rate in rates.items())
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl")
    device = pyacl.asarray([0], device=parser.parse_args().device).device
    print(f"{device!r}, {pyacl.get_num_threads()} host threads")
    report_overhead(device)
    report_transfers(device)


if __name__ == "__main__":
    main()
