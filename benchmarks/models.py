#!/usr/bin/env python3
"""Whole models inside `pyacl.torch.enabled()`, as a multiple of plain torch's speed.

    pip install torch torchvision timm transformers
    python benchmarks/models.py [--device cuda] [--compile] [--deterministic] [--only REGEX]

The two take turns, step by step, and a figure is the median ratio of such a pair. Weights are random.
"""

import argparse
import contextlib
import itertools
import os
import re
import statistics
import time

import timing
import timm
import torch
import torch.nn.functional as F
import torchvision
import transformers
from torch import nn

import pyacl.torch

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # or cuBLAS is not deterministic


class UNet3d(nn.Module):
    def __init__(self, widths=(8, 16, 32)):
        super().__init__()
        self.down = nn.ModuleList(map(self.block, (1, *widths), widths))
        self.up = nn.ModuleList([self.block(a + b, a) for a, b in itertools.pairwise(widths)])

    @staticmethod
    def block(inputs, outputs):
        return nn.Sequential(nn.Conv3d(inputs, outputs, 3, padding=1), nn.ReLU())

    def forward(self, x):
        skips = []
        for layer in self.down:
            x = layer(F.max_pool3d(x, 2) if skips else x)
            skips.append(x)
        for layer, skip in zip(self.up[::-1], skips[-2::-1], strict=True):
            x = layer(torch.cat([F.interpolate(x, skip.shape[2:], mode="trilinear"), skip], 1))
        return x


class SegFormer(nn.Module):
    """B0, with its logits enlarged to the picture as for its loss."""

    def __init__(self):
        super().__init__()
        self.net = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(num_labels=19))

    def forward(self, x):
        return F.interpolate(self.net(x).logits, x.shape[2:], mode="bilinear")


class Detector(nn.Module):
    """Faster R-CNN's resizing and its feature pyramid. Its heads take a time that depends on the weights."""

    def __init__(self, side):
        super().__init__()
        net = torchvision.models.detection.fasterrcnn_resnet50_fpn(
            weights_backbone=None, min_size=side, max_size=2 * side
        )
        self.transform, self.pyramid = net.transform, net.backbone

    def forward(self, x):
        return list(self.pyramid(self.transform(list(x))[0].tensors).values())


def models(scale):
    """Name -> what makes it, and the shapes of one sample. `scale` enlarges those that take any size."""
    picture, large = [(3, 224, 224)], [(3, 256 * scale, 256 * scale)]
    photos = [(3, 200 * scale + 7 * i, 330 * scale - 5 * i) for i in range(12)]
    return {
        "ViT-Ti": (lambda: timm.create_model("vit_tiny_patch16_224"), picture),
        "MobileNetV3": (lambda: timm.create_model("mobilenetv3_large_100"), picture),
        "ResNet-50": (torchvision.models.resnet50, picture),
        "DeepLabV3": (
            lambda: torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None),
            large,
        ),
        "SegFormer": (SegFormer, large),
        "PoolFormer": (lambda: timm.create_model("poolformer_s12"), picture),
        "detector": (lambda: Detector(200 * scale), photos),
        "3-D U-Net": (UNet3d, [(1, 48 * scale, 48 * scale, 48 * scale)]),
    }


def step(model, x, trains):
    with torch.set_grad_enabled(trains):
        results = model(x)
    if trains:
        model.zero_grad()
        sum(y.square().mean() for y in torch.utils._pytree.tree_leaves(results)).backward()
    if x.is_cuda:
        torch.cuda.synchronize()


def compare(model, inputs, trains, budget):
    """Plain torch's seconds for a step, and how many times as fast pyacl is."""

    def seconds(scope, x):
        start = time.perf_counter()
        with scope():
            step(model, x, trains)
        return time.perf_counter() - start

    scopes = [contextlib.nullcontext, pyacl.torch.enabled]
    for x, scope in itertools.product(inputs * 2 if len(inputs) == 1 else inputs, scopes):
        seconds(scope, x)
    pairs, stop = [], time.perf_counter() + budget
    while len(pairs) < 8 or time.perf_counter() < stop:
        x, turn = inputs[len(pairs) // 2 % len(inputs)], -1 if len(pairs) % 2 else 1
        pairs.append([seconds(scope, x) for scope in scopes[::turn]][::turn])
    return statistics.median(plain for plain, _ in pairs), statistics.median(a / b for a, b in pairs)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--deterministic", action="store_true")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--only", default="")
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    timing.keep_freed_memory()
    # Plain torch has no deterministic gradient of max_pool3d on a GPU.
    torch.use_deterministic_algorithms(options.deterministic, warn_only=True)
    scale, most = (1, 4) if options.device == "cpu" else (2, 16)
    print(f"{'':12}{'batch 1, ms':>12}{'pyacl':>7}{'training, ms':>18}{'pyacl':>7}")
    for name, (build, shapes) in models(scale).items():
        if not re.search(options.only, name):
            continue
        torch.manual_seed(0)
        model, figures, batch = build().to(options.device), [], 4 if name == "detector" else most
        for trains in (False, True):
            inputs = [torch.rand(batch if trains else 1, *shape, device=options.device) for shape in shapes]
            if options.channels_last:
                layout = torch.channels_last if len(shapes[0]) == 3 else torch.channels_last_3d
                model, inputs = model.to(memory_format=layout), [x.to(memory_format=layout) for x in inputs]
            torch.compiler.reset()
            timed = torch.compile(model.train(trains), disable=not options.compile)
            figures.append(compare(timed, inputs, trains, options.seconds))
        (one, one_gain), (many, many_gain) = figures
        print(f"{name:12}{one * 1e3:12.2f}{one_gain:7.2f}{many * 1e3:18.2f}{many_gain:7.2f}", flush=True)


if __name__ == "__main__":
    main()
