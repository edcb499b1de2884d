"""Shrinks a uint16 volume from Zarr to Zarr, and gives the time, the peak memory and the reads of each chunk.

Each job runs in a process of its own. The directory needs room for the volume and a half.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections import Counter

import numpy as np
import zarr
from timing import peak_mebibytes

import pyacl

CHUNKS, PLANE = (64, 256, 256), (2048, 2048)
#: A call, the factor by which it shrinks each axis, and how the result is stored.
JOBS = {
    "2x2x2 means": (lambda x, out: pyacl.pool3d(x, 2, mode="avg", out=out), 2, {"chunks": CHUNKS}),
    "3x3x3 maxima, by 2, to shards": (
        lambda x, out: pyacl.pool3d(x, 3, stride=2, padding=1, out=out),
        2,
        {"chunks": (32, 64, 64), "shards": (64, 256, 256)},
    ),
    "antialiased by 3, to odd chunks": (
        lambda x, out: pyacl.scale(x, out.shape, antialias=True, out=out),
        3,
        {"chunks": (50, 100, 100)},
    ),
    "2x2x2 means, to planes": (
        lambda x, out: pyacl.pool3d(x, 2, mode="avg", out=out),
        2,
        {"chunks": (1, 1024, 1024)},
    ),
}


READS = Counter()


class CountingStore(zarr.storage.WrapperStore):
    async def get(self, key, *arguments, **options):
        READS[key] += 1
        return await super().get(key, *arguments, **options)


def run(name, directory):
    call, factor, storage = JOBS[name]
    x = zarr.open_array(CountingStore(zarr.storage.LocalStore(f"{directory}/in")))
    shape = [size // factor for size in x.shape]
    out = zarr.create_array(f"{directory}/out", shape=shape, dtype=x.dtype, overwrite=True, **storage)
    READS.clear()
    start = time.perf_counter()
    call(x, out)
    reads = list(READS.values())
    print(
        f"{name:34}{time.perf_counter() - start:6.1f} s{peak_mebibytes():6.0f} MiB"
        f"   reads of a chunk: mean {np.mean(reads):.2f}, most {max(reads)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=int, default=4)
    parser.add_argument("--directory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.directory) as directory:
        x = zarr.create_array(
            f"{directory}/in", shape=(128 * options.gigabytes, *PLANE), dtype="u2", chunks=CHUNKS
        )
        rows = np.random.default_rng(0).integers(0, 4096, CHUNKS[1:], np.uint16)
        for place in np.ndindex(x.cdata_shape):
            x.blocks[place] = np.broadcast_to(rows + sum(place), CHUNKS)
        for name in JOBS:
            process = multiprocessing.get_context("spawn").Process(target=run, args=(name, directory))
            process.start()
            process.join()


if __name__ == "__main__":
    main()
