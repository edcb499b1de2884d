"""Halves a uint16 volume that is larger than its workers' memory, with pyacl and with dask.array.coarsen.

Each chunk is made in memory by its own task, so no disk is timed; making it is, on both sides.
"""

import argparse
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from timing import peak_mebibytes

import pyacl

CHUNK = (64, 512, 512)
PLANE = (2048, 2048)


def make_chunk(block_id=None):
    rng = np.random.default_rng(block_id)
    plane = rng.integers(0, 2**15, CHUNK[1:], np.uint16)
    return plane + rng.integers(0, 2**15, (CHUNK[0], 1, 1), np.uint16)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=int, default=4)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    shape = (128 * options.gigabytes, *PLANE)
    volume = da.map_blocks(
        make_chunk, chunks=da.core.normalize_chunks(CHUNK, shape), meta=np.empty((0, 0, 0), np.uint16)
    )
    halvings = {
        "chunks alone": lambda x: x[::2, ::2, ::2],
        "pyacl": lambda x: pyacl.pool3d(x, 2, mode="avg"),
        "coarsen": lambda x: da.coarsen(np.mean, x, {0: 2, 1: 2, 2: 2}),
    }
    print(f"{shape} uint16, {volume.nbytes / 2**30:.0f} GiB, through {options.workers} workers of 1 GB")

    seconds = {}
    cluster = LocalCluster(
        options.workers,
        threads_per_worker=1,
        memory_limit="1GB",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client:
        for name, halve in halvings.items():
            halve(volume.blocks[0, 0]).max().compute()  # imports, and warms the workers' allocators
            start = time.perf_counter()
            halve(volume).max().compute()
            seconds[name] = time.perf_counter() - start
            peak = max(client.run(peak_mebibytes).values())
            print(f"{name:14}{seconds[name]:7.2f} s   largest worker so far {peak:.0f} MiB", flush=True)
        ours, theirs = (halvings[name](volume.blocks[0, 0, 0]).compute() for name in ("pyacl", "coarsen"))
    if not np.array_equal(ours, np.rint(theirs)):
        raise SystemExit("the results differ")
    print(f"speed-up {seconds['coarsen'] / seconds['pyacl']:.1f}")


if __name__ == "__main__":
    main()
