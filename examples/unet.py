#!/usr/bin/env python3
"""Train a small U-Net with its pooling and upsampling on pyacl, and on plain torch: each twice.

    pip install torch
    python examples/unet.py [--device cuda]

It learns to find discs in noise. The model itself knows nothing of pyacl.
"""

import argparse
import contextlib
import os
import statistics
import time

import torch
import torch.nn.functional as F
from torch import nn

import pyacl.torch

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # or cuBLAS is not deterministic


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU())


class UNet(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.down = nn.ModuleList([block(1, width), block(width, 2 * width), block(2 * width, 4 * width)])
        self.up = nn.ModuleList([block(6 * width, 2 * width), block(3 * width, width)])
        self.pool, self.head = nn.MaxPool2d(2), nn.Conv2d(width, 1, 1)

    def forward(self, x):
        skips = []
        for layer in self.down:
            x = layer(self.pool(x) if skips else x)
            skips.append(x)
        for layer, skip in zip(self.up, skips[-2::-1], strict=True):
            x = layer(torch.cat([F.interpolate(x, skip.shape[2:], mode="bilinear"), skip], 1))
        return self.head(x)


def discs(count, side, device):
    """Noisy pictures, and their masks."""
    centres, radii = (
        torch.rand(2, count, 1, 1, 1, device=device),
        0.1 + 0.2 * torch.rand(count, 1, 1, 1, device=device),
    )
    axis = torch.linspace(0, 1, side, device=device)
    masks = (torch.hypot(axis[:, None] - centres[0], axis - centres[1]) < radii).float()
    return masks + torch.randn_like(masks), masks


def train(options, scope, is_deterministic):
    """The weights, the losses, and the seconds of a typical step."""
    torch.use_deterministic_algorithms(is_deterministic)
    torch.manual_seed(0)
    model, losses, seconds = UNet().to(options.device), [], []
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(options.steps):
        pictures, masks = discs(options.batch, options.side, options.device)
        start = time.perf_counter()
        with scope():
            logits = model(pictures)
        loss = F.binary_cross_entropy_with_logits(logits, masks)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())  # which waits for the device
        seconds.append(time.perf_counter() - start)
    return nn.utils.parameters_to_vector(model.parameters()), losses, statistics.median(seconds)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--side", type=int, default=96)
    options = parser.parse_args()
    print(f"{'':24}{'first loss':>12}{'last loss':>12}{'ms a step':>12}  two runs give the same weights")
    for name, scope, is_deterministic in [
        ("pyacl, deterministic", pyacl.torch.enabled, True),
        ("torch, deterministic", contextlib.nullcontext, True),
        ("torch", contextlib.nullcontext, False),
    ]:
        (first, _, _), (second, losses, seconds) = (train(options, scope, is_deterministic) for _ in range(2))
        print(
            f"{name:24}{losses[0]:12.5f}{losses[-1]:12.5f}{seconds * 1e3:12.2f}  {torch.equal(first, second)}"
        )


if __name__ == "__main__":
    main()
