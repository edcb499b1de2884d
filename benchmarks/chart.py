#!/usr/bin/env python3
"""Draw the speed-ups of one run of `compare.py --json`, for docs/performance.md."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()

    bars = []
    for workload, times in json.loads(options.times.read_text()).items():
        peer = min(set(times) - {"pyacl", "copy"}, key=times.get)
        bars.append((times[peer] / times["pyacl"], workload, peer))
    speedups, workloads, peers = zip(*sorted(bars), strict=True)

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "pyacl", "font.size": 9}
    figure, axes = plt.subplots(figsize=(7.5, 0.8 + 0.2 * len(bars)), layout="constrained")
    drawn = axes.barh(workloads, [speedup - 1 for speedup in speedups], left=1, color="#2a6fb0", log=True)
    axes.bar_label(drawn, [f" {speedup:.1f}x {peer}" for speedup, peer in zip(speedups, peers, strict=True)])
    ticks = [0.5, 1, 2, 4, 8, 16, 32, 64]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set(xlim=(min(0.9, speedups[0] / 2), 2.5 * speedups[-1]), xlabel="speed-up over the fastest peer")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.minorticks_off()
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(options.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
