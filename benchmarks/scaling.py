#!/usr/bin/env python3
"""Time each workload on every vector instruction set with one thread, then on more and more threads.

Both are speed-ups: over the plainest of those instruction sets, and over one thread.
"""

import argparse
import json
import re
import statistics
from functools import partial
from pathlib import Path

import ml_dtypes  # noqa: F401 (lets NumPy parse "bfloat16")
import numpy as np
from timing import keep_freed_memory, median_seconds

import pyacl
from pyacl import _core

HERE = Path(__file__).parent


def seconds(call, settings, rounds=3):
    """The best time under each (instruction set, threads); "" leaves the choice to pyacl."""
    best = dict.fromkeys(settings, np.inf)
    for _ in range(rounds):
        for isa, threads in settings:
            _core.force_isa(isa)
            pyacl.set_num_threads(threads)
            best[isa, threads] = min(best[isa, threads], median_seconds(call, 0.01))
    return list(best.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, nargs="+", default=sorted(HERE.glob("cpu*.json")))
    parser.add_argument("--only", default="", help="a regular expression, matched against 'op name'")
    options = parser.parse_args()
    keep_freed_memory()
    isas = _core.supported_isas()[1:]
    counts = [2**power for power in range(pyacl.get_num_threads().bit_length())]
    print(f"{'workload':24}{'us':>9}", *(f"{name:>7}" for name in isas + [f"{n} thr" for n in counts[1:]]))

    table = []
    for workload in (entry for path in options.workloads for entry in json.loads(path.read_text())):
        if not re.search(options.only, f"{workload['op']} {workload['name']}"):
            continue
        noise = (100 * np.random.default_rng(0).random(10007)).astype(workload["dtype"])
        x = np.resize(noise, workload["shape"])
        call = partial(getattr(pyacl, workload["op"]), x, **workload["args"])
        by_isa = seconds(call, [(isa, 1) for isa in isas])
        alone, *shared = seconds(call, [("", count) for count in counts])
        table.append([by_isa[0] / time for time in by_isa] + [alone / time for time in shared])
        print(f"{workload['name']:24}{alone * 1e6:9.1f}", *(f"{r:7.2f}" for r in table[-1]), flush=True)
    means = (statistics.geometric_mean(column) for column in zip(*table, strict=True))
    print(f"{'geometric mean':33}", *(f"{mean:7.2f}" for mean in means))


if __name__ == "__main__":
    main()
