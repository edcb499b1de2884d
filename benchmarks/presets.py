#!/usr/bin/env python3
"""Time each `like=` preset beside the library that it matches, on uint8 RGB images."""

import argparse
import statistics
from functools import partial

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from timing import best_seconds, keep_freed_memory

import pyacl

SIZES = [((1080, 1920), (224, 224)), ((375, 500), (256, 341)), ((720, 1280), (1080, 1920))]
PILLOW = {"nearest": "NEAREST", "linear": "BILINEAR", "cubic": "BICUBIC", "lanczos": "LANCZOS", "area": "BOX"}
TORCH = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}
OPENCV = {"nearest": "NEAREST", "linear": "LINEAR", "cubic": "CUBIC", "lanczos": "LANCZOS4", "area": "AREA"}


def pillow(x, size, method):
    return partial(Image.fromarray(x).resize, size[::-1], Image.Resampling[PILLOW[method]])


def torch_channels_last(x, size, method):
    return partial(F.interpolate, torch.from_numpy(x)[None].movedim(-1, 1), size, mode=TORCH[method])


def opencv(x, size, method):
    return partial(cv2.resize, x, size[::-1], interpolation=getattr(cv2, f"INTER_{OPENCV[method]}"))


LIBRARIES = {"pillow": (pillow, PILLOW), "torch": (torch_channels_last, TORCH), "opencv": (opencv, OPENCV)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2, help="Pillow has only one")
    threads = parser.parse_args().threads
    keep_freed_memory()
    for set_threads in (pyacl.set_num_threads, torch.set_num_threads, cv2.setNumThreads):
        set_threads(threads)

    print("speed-up for", ", ".join(f"{source} to {size}" for source, size in SIZES))
    images = [np.random.default_rng(0).integers(0, 256, (*source, 3), np.uint8) for source, _ in SIZES]
    for like, (theirs, methods) in LIBRARIES.items():
        speedups = []
        for method in methods:
            for x, (_, size) in zip(images, SIZES, strict=True):
                ours = partial(pyacl.scale, x, size, method=method, like=like)
                times = best_seconds({"ours": ours, "theirs": theirs(x, size, method)}, 3, 0.015)
                speedups.append(times["theirs"] / times["ours"])
            print(f"{like:8}{method:9}", *(f"{speedup:6.1f}" for speedup in speedups[-len(SIZES) :]))
        print(f"{like:8}geometric mean {statistics.geometric_mean(speedups):.1f}")


if __name__ == "__main__":
    main()
