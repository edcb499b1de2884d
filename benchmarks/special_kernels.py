#!/usr/bin/env python3
"""Print what each special kernel is worth: how much longer the calls that it takes run when it is turned off.

The calls are those of cliffs.py, cpu.json and cpu_more.json, on one thread. A special kernel stays only if it
gains 1.5 times on a family of them, here or in the NEON model: see `neon/compare.py --without`.
"""

import argparse
import json
import re
import statistics
from collections import defaultdict
from pathlib import Path

import ml_dtypes  # noqa: F401 (teaches NumPy the name bfloat16)
import torch
from cliffs import Call, Draw, make_input, runner, seconds

import pyacl
from pyacl import _core


def listed_calls():
    for name in ("cpu.json", "cpu_more.json"):
        for each in json.loads(Path(__file__).with_name(name).read_text()):
            args = {key: tuple(arg) if isinstance(arg, list) else arg for key, arg in each["args"].items()}
            yield Call(each["op"], tuple(each["shape"]), each["dtype"], "dense", "noise", args)


def gains_of(call, wanted):
    """Yields each of the wanted kernels that the call takes, with its gain."""
    _core.clear_cache()
    _core.take_chosen_kernels()
    run = runner(call, make_input(call))
    run()
    for name in wanted.intersection(_core.take_chosen_kernels()):
        times = {(): [], (name,): []}
        for _ in range(2):
            for disabled, samples in times.items():
                _core.disable_kernels(list(disabled))
                samples.append(seconds(run, 5))
        _core.disable_kernels([])
        yield name, min(times[(name,)]) / min(times[()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--calls", type=int, default=2000, help="how many to draw")
    parser.add_argument("--only", default="", help="a regular expression for the kernels' names")
    parser.add_argument("--show", type=int, default=0, help="how many of each kernel's best and worst calls")
    options = parser.parse_args()
    pyacl.set_num_threads(1)
    torch.set_num_threads(1)
    names = [
        n for n, role in _core.kernel_roles().items() if role == "special" and re.search(options.only, n)
    ]
    draw, found = Draw(options.seed), defaultdict(list)
    drawn = [draw.call() for _ in range(options.calls)] + [
        draw.filtering_call() for _ in range(options.calls // 10)
    ]
    for call in [*listed_calls(), *drawn]:
        for name, gain in gains_of(call, set(names)):
            found[name].append((gain, call))
    print(f"{'kernel':28}{'calls':>6}{'worst':>8}{'mean':>8}{'best quarter':>14}")
    for name in names:
        ranked = sorted(found[name], key=lambda pair: -pair[0])
        if not (gains := [gain for gain, _ in ranked]):
            print(f"{name:28}{0:6}")
            continue
        mean, best = (statistics.geometric_mean(some) for some in (gains, gains[: -(-len(gains) // 4)]))
        print(f"{name:28}{len(gains):6}{gains[-1]:8.2f}{mean:8.2f}{best:14.2f}")
        for gain, call in ranked[: options.show] + ranked[max(len(ranked) - options.show, options.show) :]:
            print(f"  {gain:6.2f}  {call}")


if __name__ == "__main__":
    main()
