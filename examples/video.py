#!/usr/bin/env python3
"""Label a video with ResNet-50, frame by frame, and say where the time went.

    pip install av torch transformers tqdm scikit-image
    python examples/video.py [VIDEO]

The decoder's planes go to pyacl as they are: no RGB frame is ever made.
Without an argument it films scikit-image's photographs. The first run downloads the model, 100 MB.
"""

import argparse
import collections
import contextlib
import io
import itertools
import time

import av
import torch
from tqdm import tqdm
from transformers import AutoModelForImageClassification

import pyacl

#: As the model's own processor has it.
RECIPE = {
    "fit": "crop",
    "resize": 256,
    "method": "cubic",
    "like": "pillow12",
    "fit_like": "transformers",
    "rescale": 1 / 255,
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}
EXIF_CODES = {0: 1, 90: 8, 180: 3, 270: 6}  # by the degrees that a player turns a frame anticlockwise


def sample_video():
    from skimage import data

    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 8, width=1280, height=720, bit_rate=8_000_000)
        for photo, step in itertools.product([data.chelsea(), data.coffee(), data.rocket()], range(8)):
            height, width, _ = photo.shape
            zoomed = [(step, height - step), (2 * step, width - 2 * step)]
            pixels = pyacl.scale(photo, (720, 1280), box=zoomed)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    file.seek(0)
    return file


class Stopwatch(collections.Counter):
    @contextlib.contextmanager
    def stage(self, name):
        start = time.perf_counter()
        yield
        self[name] += time.perf_counter() - start


def labels(frames, model, watch):
    while True:
        with watch.stage("decode"):
            frame = next(frames, None)
        if frame is None:
            return
        with watch.stage("preprocess"):
            orientation = EXIF_CODES.get(frame.rotation % 360, 1)
            batch = pyacl.preprocess(pyacl.YUV.from_frame(frame), 224, orientation=orientation, **RECIPE)
        with watch.stage("model"), torch.inference_mode():
            best = int(model(torch.from_numpy(batch)).logits.argmax())
        yield frame.time or 0, model.config.id2label[best]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", nargs="?")
    parser.add_argument("--model", default="microsoft/resnet-50", help="a name on Hugging Face, or a folder")
    options = parser.parse_args()
    watch = Stopwatch()
    with av.open(options.video or sample_video()) as container:
        stream = container.streams.video[0]
        model = AutoModelForImageClassification.from_pretrained(options.model).eval()
        found = list(
            tqdm(labels(container.decode(stream), model, watch), total=stream.frames or None, unit="frame")
        )
    for label, run in itertools.groupby(found, key=lambda pair: pair[1]):
        print(f"{next(run)[0]:7.2f} s  {label}")
    print()
    for name, seconds in watch.items():
        print(f"{name:12}{1e3 * seconds / max(len(found), 1):8.2f} ms a frame{seconds / watch.total():8.1%}")


if __name__ == "__main__":
    main()
