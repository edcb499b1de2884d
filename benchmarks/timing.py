"""The method that the CPU benchmarks share: the best of several interleaved rounds' medians."""

import ctypes
import resource
import statistics
import sys
import time


def keep_freed_memory():
    """Stop glibc from unmapping results, so that no contender is timed on page faults."""
    if sys.platform != "linux":
        return
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def median_seconds(call, budget):
    time.sleep(budget)  # lets the previous library's threads stop spinning
    call()
    samples, stop = [], time.perf_counter() + budget
    while len(samples) < 3 or time.perf_counter() < stop:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def best_seconds(calls, rounds=5, budget=0.06):
    """Name -> seconds, for name -> call. Interleaving exposes every contender to the same noise."""
    medians = [{name: median_seconds(call, budget) for name, call in calls.items()} for _ in range(rounds)]
    return {name: min(times[name] for times in medians) for name in calls}


def peak_mebibytes():
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
