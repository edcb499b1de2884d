#!/usr/bin/env python3
"""Classify photographs with ResNet-50, its input made by one call of pyacl.preprocess.

    pip install torch transformers pillow scikit-image
    python examples/classify.py [IMAGE ...]

The same batch is also made the usual way, and the two sets of logits are compared.
Without arguments it takes photographs from scikit-image. The first run downloads the model, 100 MB.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoModelForImageClassification

import pyacl

from pictures import RGB_PIXEL, open_picture

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RESIZE, SIZE = 256, 224


def load_photographs(paths):
    if paths:
        return {path.name: open_picture(path) for path in paths}
    from skimage import data

    return {
        name: Image.fromarray(getattr(data, name)()) for name in ("chelsea", "coffee", "rocket", "astronaut")
    }


def the_usual_way(image):
    """What torchvision's Resize, CenterCrop, ToTensor and Normalize do to an upright RGB image."""
    image = ImageOps.exif_transpose(image).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    width, height = (int(RESIZE * side / min(image.size)) for side in image.size)
    left, top = round((width - SIZE) / 2), round((height - SIZE) / 2)
    crop = image.resize((width, height), Image.Resampling.BILINEAR).crop((left, top, left + SIZE, top + SIZE))
    pixels = np.asarray(crop).astype(np.float32) / 255
    return ((pixels - np.float32(MEAN)) / np.float32(STD)).transpose(2, 0, 1)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", nargs="*", type=Path)
    parser.add_argument("--model", default="microsoft/resnet-50", help="a name on Hugging Face, or a folder")
    options = parser.parse_args()
    photographs = load_photographs(options.images)
    images = list(photographs.values())

    recipe = {"fit": "crop", "resize": RESIZE, "like": "pillow", "rescale": 1 / 255, "mean": MEAN, "std": STD}
    batch = pyacl.preprocess([*images, RGB_PIXEL], SIZE, **recipe)[:-1]
    usual = np.ascontiguousarray([the_usual_way(image) for image in images])

    model = AutoModelForImageClassification.from_pretrained(options.model).eval()
    with torch.inference_mode():
        logits, usual_logits = (model(torch.from_numpy(x)).logits for x in (batch, usual))
    for name, scores in zip(photographs, logits.softmax(1), strict=True):
        print(f"{name:20}{scores.max():6.1%}  {model.config.id2label[int(scores.argmax())]}")
    print(f"largest difference of an input: {np.abs(batch - usual).max():.1e}")
    print(f"largest difference of a logit:  {(logits - usual_logits).abs().max():.1e}")


if __name__ == "__main__":
    main()
