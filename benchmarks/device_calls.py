"""What a call on a device costs the host, and how fast NumPy arrays travel there and back."""

import argparse
import itertools
import time
import timeit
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


def report_tensors():
    import torch

    print("Host time on a CUDA tensor")
    x, large = torch.ones(1, 8, 16, 16, device="cuda"), torch.ones(2 * 3 * 1100 * 1400, device="cuda")
    tracked, sizes = x.clone().requires_grad_(), itertools.product(range(600, 1100), range(801, 1400, 7))

    def new_shape():
        height, width = next(sizes)
        return pyacl.scale(
            large[: 6 * height * width].view(2, 3, height, width), 224, antialias=True, layout="NCHW"
        )

    calls = {
        "floor": lambda: pyacl.floor(x),
        "pool2d": lambda: pyacl.pool2d(x, 3, stride=2, padding=1, layout="NCHW"),
        "scale": lambda: pyacl.scale(x, (32, 32), layout="NCHW"),
        "pool2d, requiring grad": lambda: pyacl.pool2d(tracked, 2, layout="NCHW"),
        "and its backward pass": lambda: torch.autograd.grad(
            pyacl.pool2d(tracked, 2, layout="NCHW"), tracked, x[..., :8, :8].clone()
        ),
        "scale of a new shape": new_shape,
    }
    for name, call in calls.items():
        print(f"  {name:24} {best_seconds(call, 200, waits=False) * 1e6:6.1f} us")
    print(f"  the slowest of 1000 more {max(timeit.repeat(new_shape, number=1, repeat=1000)) * 1e6:6.0f} us")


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
    parser.add_argument("--tensors", action="store_true", help="time torch's CUDA tensors instead")
    options = parser.parse_args()
    if options.tensors:
        return report_tensors()
    device = pyacl.asarray([0], device=options.device).device
    print(f"{device!r}, {pyacl.get_num_threads()} host threads")
    report_overhead(device)
    report_transfers(device)


if __name__ == "__main__":
    main()
