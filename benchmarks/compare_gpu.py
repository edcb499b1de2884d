"""Times pyacl's GPU kernels beside torch (CUDA, eager and compiled), as shares of a copy's bandwidth.

Data stays on the device. Each time is the best of five batches of 20 calls by the host's clock, so launch
and allocation count. The copy moves as many bytes as the workload's input and outputs hold.
"""

import argparse
import functools
import json
import re
import statistics
import time
from pathlib import Path

import torch
import torch._functorch.config
from torch.nn import functional

import pyacl

BATCHES, CALLS = 5, 20


def seconds_per_call(call, synchronize, is_new=False):
    """A shape that is new gets too few calls to count as recurring."""
    times, calls = [], 7 if is_new else CALLS
    for _ in range(BATCHES):
        if is_new:
            pyacl._core.clear_cache()
        call()
        synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        synchronize()
        times.append((time.perf_counter() - start) / calls)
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
    mode = args.get("mode", "max")
    if "output_size" in args:
        return lambda t: getattr(functional, f"adaptive_{mode}_pool{rank}d")(t, args["output_size"])
    pool = getattr(functional, f"{mode}_pool{rank}d")
    extra = {"count_include_pad": False} if mode == "avg" else {"return_indices": "return_indices" in args}
    extra |= {name: args[name] for name in ("ceil_mode", "dilation") if name in args}
    return lambda t: pool(t, args["kernel"], args.get("stride"), args.get("padding", 0), **extra)


def through_half(function):
    """torch has no 8-bit kernels for these workloads on a GPU."""
    return lambda t: function(t.half()).round().to(torch.uint8)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def backward_of(function, x):
    """A call that runs only the backward pass."""
    x = x.detach().requires_grad_()
    y = as_tuple(function(x))[0]
    pull = torch.rand_like(y)
    return lambda: torch.autograd.grad(y, x, pull, retain_graph=True)


def measure(workload, options):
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
    timed = backward_of if options.backward else lambda function, given: lambda: function(given)
    calls = {"copy": lambda: target.copy_(source), "eager": timed(eager, view)}
    if not options.no_compile:
        torch.compiler.reset()
        calls["compiled"] = timed(torch.compile(eager, dynamic=False), view)
    times = {
        name: seconds_per_call(call, torch.cuda.synchronize, options.new_shapes)
        for name, call in calls.items()
    }

    args = {key: tuple(value) if isinstance(value, list) else value for key, value in args.items()}
    operator = functools.partial(getattr(pyacl, op), **args)
    as_tensor = options.tensors or options.backward
    resident = x if as_tensor else pyacl.asarray(x.cpu().numpy(), device="gpu")
    call, synchronize = timed(operator, resident), torch.cuda.synchronize if as_tensor else pyacl.synchronize
    call()
    # Unless it was the first with its settings, a shape gets its own kernel in the background.
    if not options.new_shapes:
        seconds_per_call(call, synchronize)
    pyacl._core.finish_compiling()
    times["pyacl"] = seconds_per_call(call, synchronize, options.new_shapes)

    # Checked after the timing, so that the kernel that was timed is the one that is checked.
    result = as_tuple(operator(resident))[0]
    result = result if as_tensor else torch.from_numpy(result.numpy()).cuda()
    expected = outputs[0].movedim(1, -1) if channels_last else outputs[0]
    if not (result.float() - expected.float()).abs().max() <= (1 if dtype == torch.uint8 else 0.2):
        raise SystemExit(f"{workload['name']}: pyacl's result differs from torch's")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("gpu.json"))
    parser.add_argument("--only", default="", help="a regular expression, matched against 'op name'")
    parser.add_argument("--no-compile", action="store_true", help="skip torch.compile, which takes minutes")
    parser.add_argument("--tensors", action="store_true", help="give pyacl CUDA tensors, not DeviceArrays")
    parser.add_argument(
        "--backward", action="store_true", help="time the gradients of float pooling and scale"
    )
    parser.add_argument(
        "--new-shapes", action="store_true", help="time the kernels of shapes that have not recurred"
    )
    options = parser.parse_args()
    torch._functorch.config.donated_buffer = False  # lets a compiled backward pass run again
    print(f"{torch.cuda.get_device_name()}: share of a copy's bandwidth")
    shares = {}
    for workload in json.loads(options.workloads.read_text()):
        if not re.search(options.only, f"{workload['op']} {workload['name']}"):
            continue
        if options.backward and (workload["op"] == "floor" or "float" not in workload["dtype"]):
            continue
        times = measure(workload, options)
        copy = times.pop("copy")
        for name, seconds in times.items():
            shares.setdefault(name, []).append(copy / seconds)
        columns = "  ".join(f"{name} {shares[name][-1]:.2f}" for name in times)
        print(f"{workload['name']:22} copy {copy * 1e6:4.0f} us  {columns}", flush=True)
    means = "  ".join(f"{name} {statistics.geometric_mean(values):.2f}" for name, values in shares.items())
    print(f"{'geometric mean':35} {means}")


if __name__ == "__main__":
    main()
