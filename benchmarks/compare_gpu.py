"""Times pyacl's OpenCL kernels beside torch (CUDA, eager and compiled), as shares of a copy's bandwidth.

Data stays on the device. Each time is the best of five batches of 20 calls by the host's clock, so launch
and allocation count. The copy moves as many bytes as the workload's input and outputs hold.
"""

import argparse
import json
import re
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import pyacl

BATCHES, CALLS = 5, 20


def seconds_per_call(call, synchronize):
    times = []
    for _ in range(BATCHES):
        call()
        synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        synchronize()
        times.append((time.perf_counter() - start) / CALLS)
    return min(times)


def torch_function(op, args):
    """The workload on a channels-first view."""
    rank = 3 if "D" in args.get("layout", "") else 2
    if op == "floor":
        return torch.floor
    if op == "scale":
        modes = {
            "linear": ("bilinear", "trilinear")[rank - 2],
            "cubic": "bicubic",
            "nearest": "nearest-exact",
        }
        mode, antialias = modes[args["method"]], args.get("antialias", False)
        return lambda t: functional.interpolate(t, args["size"], mode=mode, antialias=antialias)
    if "output_size" in args:
        return lambda t: functional.adaptive_avg_pool2d(t, args["output_size"])
    mode = args.get("mode", "max")
    pool = getattr(functional, f"{mode}_pool{rank}d")
    extra = {"count_include_pad": False} if mode == "avg" else {"return_indices": "return_indices" in args}
    return lambda t: pool(t, args["kernel"], args.get("stride"), args.get("padding", 0), **extra)


def through_half(function):
    """torch has no 8-bit kernels for these workloads on a GPU."""
    return lambda t: function(t.half()).round().to(torch.uint8)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def measure(workload, compiles):
    """Seconds per call, by contender."""
    op, args, dtype = workload["op"], workload["args"], getattr(torch, workload["dtype"])
    x = (20 + 80 * torch.rand(workload["shape"], device="cuda")).to(dtype)
    channels_last = args.get("layout", "").endswith("C")
    view = x.movedim(-1, 1) if channels_last else x
    eager = torch_function(op, args)
    if dtype == torch.uint8:
        eager = through_half(eager)
    outputs = as_tuple(eager(view))

    source = torch.ones((x.nbytes + sum(y.nbytes for y in outputs)) // 8, device="cuda")
    target = torch.empty_like(source)
    calls = {"copy": lambda: target.copy_(source), "eager": lambda: eager(view)}
    if compiles:
        torch.compiler.reset()
        compiled = torch.compile(eager, dynamic=False)
        calls["compiled"] = lambda: compiled(view)
    times = {name: seconds_per_call(call, torch.cuda.synchronize) for name, call in calls.items()}

    args = {key: tuple(value) if isinstance(value, list) else value for key, value in args.items()}
    resident, operator = pyacl.asarray(x.cpu().numpy(), device="gpu"), getattr(pyacl, op)
    times["pyacl"] = seconds_per_call(lambda: operator(resident, **args), pyacl.synchronize)

    # Checked after the timing, so that the kernel that was timed is the one that is checked.
    result = torch.from_numpy(np.asarray(as_tuple(operator(resident, **args))[0])).cuda()
    expected = outputs[0].movedim(1, -1) if channels_last else outputs[0]
    if not (result.float() - expected.float()).abs().max() <= (1 if dtype == torch.uint8 else 0.2):
        raise SystemExit(f"{workload['name']}: pyacl's result differs from torch's")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("gpu.json"))
    parser.add_argument("--only", default="", help="a regular expression, matched against 'op name'")
    parser.add_argument("--no-compile", action="store_true", help="skip torch.compile, which takes minutes")
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}: share of a copy's bandwidth")
    shares = {}
    for workload in json.loads(options.workloads.read_text()):
        if not re.search(options.only, f"{workload['op']} {workload['name']}"):
            continue
        times = measure(workload, not options.no_compile)
        copy = times.pop("copy")
        for name, seconds in times.items():
            shares.setdefault(name, []).append(copy / seconds)
        columns = "  ".join(f"{name} {shares[name][-1]:.2f}" for name in times)
        print(f"{workload['name']:22} copy {copy * 1e6:4.0f} us  {columns}", flush=True)
    means = "  ".join(f"{name} {statistics.geometric_mean(values):.2f}" for name, values in shares.items())
    print(f"{'geometric mean':35} {means}")


if __name__ == "__main__":
    main()
