#!/usr/bin/env python3
"""Time pyacl.preprocess beside the usual ways to make a model's input, with the same threads.

Needs: pip install -r requirements.txt scikit-image. Every contender starts from decoded images in its
own format, and its result is checked against pyacl's.
"""

import argparse
import functools
import re
from concurrent.futures import ThreadPoolExecutor

import cv2
import frames
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from skimage import data
from timing import best_seconds, keep_freed_memory

import pyacl

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RESIZE, SIZE, BATCH = 256, 224, 32
CANVAS, GREY = 640, 114


def photographs():
    """Of about 500x375, each of a size of its own, and one in four upright."""
    rng, sources = np.random.default_rng(0), [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    sizes = [(500 + rng.integers(-20, 21), 375 + rng.integers(-20, 21)) for _ in range(BATCH)]
    return [
        cv2.resize(sources[i % 4], size if i % 4 else size[::-1], interpolation=cv2.INTER_CUBIC)
        for i, size in enumerate(sizes)
    ]


def scaled_size_and_corner(shape):
    height, width = (int(RESIZE * side / min(shape)) for side in shape)
    return (height, width), (round((height - SIZE) / 2), round((width - SIZE) / 2))


def pillow_route(images, pool):
    images = [Image.fromarray(image) for image in images]
    gain, bias = (np.float32(v)[:, None, None] for v in (1 / (255 * np.array(STD)), np.divide(MEAN, STD)))

    def one(image, out):
        (height, width), (top, left) = scaled_size_and_corner(image.size[::-1])
        scaled = image.resize((width, height), Image.Resampling.BILINEAR)
        out[:] = np.asarray(scaled.crop((left, top, left + SIZE, top + SIZE))).transpose(2, 0, 1)
        out *= gain
        out -= bias

    def run():
        batch = np.empty((BATCH, 3, SIZE, SIZE), np.float32)
        list(pool.map(one, images, batch))
        return batch

    return run


def torch_route(images):
    """Its vectorised path: uint8, channels last."""
    images = [torch.from_numpy(image)[None].permute(0, 3, 1, 2) for image in images]
    mean, std = (255 * torch.tensor(v)[:, None, None] for v in (MEAN, STD))

    def run():
        batch = torch.empty((BATCH, 3, SIZE, SIZE))
        for image, out in zip(images, batch, strict=True):
            size, (top, left) = scaled_size_and_corner(image.shape[2:])
            scaled = F.interpolate(image, size, mode="bilinear", antialias=True)
            out.copy_(scaled[0, :, top : top + SIZE, left : left + SIZE]).sub_(mean).div_(std)
        return batch

    return run


def classifier_routes(pool):
    images = photographs()
    options = {
        "fit": "crop",
        "resize": RESIZE,
        "like": "pillow",
        "rescale": 1 / 255,
        "mean": MEAN,
        "std": STD,
    }

    def unseen_sizes():
        pyacl._core.clear_cache()
        return pyacl.preprocess(images, SIZE, **options)

    return {
        "pyacl": lambda: pyacl.preprocess(images, SIZE, **options),
        "pyacl, no plan cached": unseen_sizes,
        "Pillow and NumPy": pillow_route(images, pool),
        "torch, uint8": torch_route(images),
    }


def detector_routes():
    frame = cv2.resize(data.coffee(), (1920, 1080), interpolation=cv2.INTER_CUBIC)
    height = CANVAS * 1080 // 1920
    margin = (CANVAS - height) // 2
    blob = cv2.dnn.Image2BlobParams()
    blob.scalefactor, blob.size, blob.swapRB = (1 / 255,) * 3, (CANVAS, CANVAS), True
    blob.paddingmode, blob.borderValue = cv2.dnn.DNN_PMODE_LETTERBOX, (GREY,) * 3

    def step_by_step():
        scaled = cv2.resize(frame, (CANVAS, height))
        boxed = cv2.copyMakeBorder(scaled, margin, margin, 0, 0, cv2.BORDER_CONSTANT, value=(GREY,) * 3)
        batch = np.empty((1, 3, CANVAS, CANVAS), np.float32)
        for plane, out in zip(cv2.split(boxed)[::-1], batch[0], strict=True):
            np.multiply(plane, np.float32(1 / 255), out=out)
        return batch

    options = {"fit": "letterbox", "border_value": GREY, "swap_rb": True, "rescale": 1 / 255}
    return {
        "pyacl": lambda: pyacl.preprocess(frame, CANVAS, like="opencv", **options),
        "pyacl, antialiased": lambda: pyacl.preprocess(frame, CANVAS, **options),
        "cv2.dnn.blobFromImageWithParams": lambda: cv2.dnn.blobFromImageWithParams(frame, blob),
        "cv2.resize, border, convert": step_by_step,
    }


def report(title, routes, rounds):
    ours = routes["pyacl"]().astype(float)
    for name, route in list(routes.items())[1:]:
        if np.abs(np.asarray(route()) - ours).mean() > 0.01 * ours.max():
            raise SystemExit(f"{title}: the result of {name} differs")
    times = best_seconds(routes, rounds, budget=0.03)
    print(f"\n{title:44}{'ms':>8}{'/ pyacl':>9}")
    for name, seconds in times.items():
        print(f"  {name:42}{seconds * 1e3:8.3f}{seconds / times['pyacl']:9.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a regular expression that a title must match")
    options = parser.parse_args()
    keep_freed_memory()
    for set_threads in (pyacl.set_num_threads, torch.set_num_threads, cv2.setNumThreads):
        set_threads(options.threads)
    with ThreadPoolExecutor(options.threads) as pool:
        jobs = {
            f"{BATCH} photographs, cropped to {SIZE}x{SIZE}": functools.partial(classifier_routes, pool),
            f"a 1080p frame, letterboxed to {CANVAS}x{CANVAS}": detector_routes,
        }
        for title, routes in (jobs | dict(frames.jobs())).items():
            if re.search(options.only, title):
                report(title, routes(), options.rounds)


if __name__ == "__main__":
    main()
