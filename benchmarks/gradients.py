#!/usr/bin/env python3
"""Time a forward and a backward pass on the CPU beside torch's, on the float workloads of a list."""

import argparse
import functools
import json
import re
import statistics
from pathlib import Path

import torch
from compare_gpu import as_tuple, torch_function
from timing import best_seconds, keep_freed_memory

import pyacl


def step_of(function, x, pull):
    x = x.detach().requires_grad_()
    return lambda: torch.autograd.grad(as_tuple(function(x))[0], x, pull)[0]


def measure(workload):
    op, args = workload["op"], workload["args"]
    args = args | {"like": "torch", "sampling": "center"} if op == "scale" else args
    rank = 3 if "D" in args["layout"] else 2
    x = torch.rand(workload["shape"]).to(getattr(torch, workload["dtype"]))
    ours = functools.partial(getattr(pyacl, op), **args)
    pull = torch.rand_like(as_tuple(ours(x))[0])

    def as_torch(t):
        t = t.movedim(-1, -1 - rank) if args["layout"].endswith("C") else t
        return t[(None,) * (rank + 2 - t.ndim)]

    steps = {
        "pyacl": step_of(ours, x, pull),
        "torch": step_of(torch_function(op, args), as_torch(x), as_torch(pull)),
    }
    torch.testing.assert_close(as_torch(steps["pyacl"]()), steps["torch"](), rtol=1e-2, atol=1e-2)
    return best_seconds(steps, rounds=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("cpu.json"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="", help="a regular expression that a name must match")
    options = parser.parse_args()
    keep_freed_memory()
    pyacl.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)
    gains = []
    for workload in json.loads(options.workloads.read_text()):
        kind = workload["args"].get("mode") or workload["args"].get("method", "max")
        is_torchs = workload["op"] != "floor" and kind in ("max", "avg", "nearest", "linear", "cubic")
        if is_torchs and "float" in workload["dtype"] and re.search(options.only, workload["name"]):
            times = measure(workload)
            gain = times["torch"] / times["pyacl"]
            gains += [gain] * (workload["name"] != "tiny-max")
            print(f"{workload['name']:24}{times['pyacl'] * 1e3:8.3f} ms{gain:8.2f}x torch")
    print(f"tiny-max aside: geometric mean {statistics.geometric_mean(gains):.2f}, worst {min(gains):.2f}")


if __name__ == "__main__":
    main()
