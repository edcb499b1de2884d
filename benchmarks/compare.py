#!/usr/bin/env python3
"""Time pyacl beside the fastest peer, and beside a copy of as many bytes, in one run.

Needs: pip install -r requirements.txt. A contender whose result differs from the others'
does not count. Each figure is the best of five interleaved rounds' medians. For tuning,
`--only NAME --peers torch --rounds 2` takes seconds, and `--peers ""` times only the copy.
"""

import argparse
import json
import re
import statistics
import warnings
from pathlib import Path

import ml_dtypes  # noqa: F401 (teaches NumPy the name bfloat16)
import numpy as np
import torch
from peers import PEERS
from timing import best_seconds, keep_freed_memory

import pyacl


def make_input(workload):
    """Noise on a slow wave: no shortcuts on flat data, no clipping at the ends of the range."""
    rng, shape, dtype = np.random.default_rng(0), workload["shape"], np.dtype(workload["dtype"])
    values = 20 * rng.random(shape, np.float32) + 60 + 40 * np.sin(np.arange(shape[-1], dtype=np.float32) / 9)
    return values.astype(dtype)


def agree(a, b):
    return a.size == b.size and np.abs(a.ravel().astype(np.float32) - b.ravel()).mean() < 0.8


def contenders(workload, x, threads, peers):
    """Name -> (call, result) for each of `peers` that can do the work, and for pyacl."""
    found = {}
    for name in peers:
        try:
            call, to_numpy = PEERS[name](workload, x, threads)
            found[name] = call, np.array(to_numpy(call()))
        except ImportError:
            raise
        except Exception:  # each library refuses unsupported work with an error of its own
            continue
    pyacl.set_num_threads(threads)
    operator = getattr(pyacl, workload["op"])
    args = {key: tuple(arg) if isinstance(arg, list) else arg for key, arg in workload["args"].items()}
    y = operator(x, **args)
    return found | {"pyacl": (lambda: operator(x, **args), y[0] if args.get("return_indices") else y)}


def measure(workload, threads, peers, rounds):
    x = make_input(workload)
    found = contenders(workload, x, threads, peers)
    reference = next(iter(found.values()))[1]
    shifted = {"litert"} if workload["args"].get("padding") else set()  # its SAME pads on the other side
    calls = {name: call for name, (call, y) in found.items() if name in shifted or agree(y, reference)}
    if "pyacl" not in calls and next(iter(found)) not in shifted:
        raise SystemExit(f"{workload['name']}: pyacl's result differs from {next(iter(found))}'s")
    calls["pyacl"] = found["pyacl"][0]
    moved = x.nbytes + reference.size * (x.itemsize + 8 * workload["args"].get("return_indices", False))
    torch.set_num_threads(threads)
    source, target = torch.ones(moved // 8), torch.ones(moved // 8)
    calls["copy"] = lambda: target.copy_(source)
    return best_seconds(calls, rounds)


def peer_names(text):
    names = [name for name in text.split(",") if name]
    if unknown := set(names) - set(PEERS):
        raise argparse.ArgumentTypeError(f"{', '.join(unknown)}: choose from {', '.join(PEERS)}")
    return [name for name in PEERS if name in names]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=Path(__file__).with_name("cpu.json"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="", help="a regular expression, matched against 'op name'")
    parser.add_argument("--peers", type=peer_names, default=list(PEERS), help="names, joined by commas")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="write every time, in seconds, to this file")
    return parser.parse_args()


def main():
    options = parse_options()
    warnings.simplefilter("ignore")
    keep_freed_memory()
    results, speedups = {}, {}
    print(
        f"{'workload':26}{'pyacl ms':>9}{'pyacl/copy':>12}"
        f"{'fastest peer':>19}{'ms':>9}{'peer/copy':>11}{'speed-up':>10}"
    )
    for workload in json.loads(options.workloads.read_text()):
        name = workload["name"]
        if not re.search(options.only, f"{workload['op']} {name}"):
            continue
        times = results[name] = measure(workload, options.threads, options.peers, options.rounds)
        line = f"{name:26}{times['pyacl'] * 1e3:9.3f}{times['pyacl'] / times['copy']:12.1f}"
        if peer := min(set(times) & set(PEERS), key=times.get, default=None):
            speedups[name] = times[peer] / times["pyacl"]
            line += f"{peer:>19}{times[peer] * 1e3:9.3f}{times[peer] / times['copy']:11.1f}"
            line += f"{speedups[name]:10.2f}"
        print(line, flush=True)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if len(speedups) > 1:
        speedups.pop("tiny-max", None)  # all overhead: it says nothing of the kernels
        mean, worst = statistics.geometric_mean(speedups.values()), min(speedups, key=speedups.get)
        print(f"speed-up, tiny-max aside: geometric mean {mean:.2f}, worst {speedups[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
