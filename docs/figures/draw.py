"""Draws the pictures in this folder, from pyacl's own results. Needs matplotlib and scikit-image."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from matplotlib.patches import Rectangle

import pyacl

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#e2e8f0"
plt.rcParams.update(
    {"font.size": 9, "figure.constrained_layout.use": True, "svg.hashsalt": "pyacl", "svg.fonttype": "none"}
)


def save(figure, name):
    path = Path(__file__).with_name(name)
    figure.savefig(path, dpi=100, metadata={"Date": None} if path.suffix == ".svg" else None)


def borders():
    picture, margin = pyacl.scale(skimage.data.astronaut()[20:220, 120:320], 64, method="area"), 32
    names = ["constant", "replicate", "reflect", "symmetric", "wrap"]
    figure, axes = plt.subplots(2, len(names), figsize=(8, 2.3), height_ratios=[6, 1])
    for name, image_axes, row_axes in zip(names, *axes, strict=True):
        image_axes.imshow(pyacl.pad(picture, margin, border=name))
        image_axes.add_patch(Rectangle((margin - 0.5,) * 2, 64, 64, fill=False, edgecolor="white"))
        image_axes.set_title(name)
        row = pyacl.pad(np.arange(1, 5)[None], (0, 2), border=name)
        row_axes.imshow(row, cmap="Blues", vmin=0, vmax=7)
        for column, value in enumerate(row[0]):
            row_axes.text(column, 0, "vabcd"[value], ha="center", va="center")
        row_axes.add_patch(Rectangle((1.5, -0.5), 4, 1, fill=False, clip_on=False))
        image_axes.axis("off")
        row_axes.axis("off")
    save(figure, "borders.png")


def draw_pixels(axes, count):
    for i in range(count):
        axes.add_patch(Rectangle((i - 0.5, 0), 1, 1, facecolor=GREY, edgecolor="white", linewidth=2))
        axes.text(i, 0.5, str(i), ha="center", va="center")
    axes.axis("off")


def samplings():
    figure, axes = plt.subplots(3, 2, figsize=(8, 2.6))
    for row, sampling in zip(axes, ["center", "top_left", "align_corners"], strict=True):
        for panel, (n, m) in zip(row, [(8, 3), (4, 8)], strict=True):
            # Interpolating a ramp gives back the positions. The box leaves it a pixel to spare at each end.
            ramp = np.arange(-1.0, n + 1)[None]
            positions = pyacl.scale(ramp, (1, m), sampling=sampling, box=((0, 1), (1, n + 1)))[0]
            draw_pixels(panel, n)
            panel.plot(positions, np.full(m, 1.25), "v", color=ORANGE, clip_on=False)
            panel.set(xlim=(-0.7, n - 0.3), ylim=(0, 1.5), title=f"{sampling}: {n} to {m}")
    save(figure, "samplings.svg")


def filters():
    impulse = np.eye(9)[4:5]
    figure, axes = plt.subplots(1, 4, figsize=(8, 1.7), sharey=True)
    for panel, method in zip(axes, ["nearest", "linear", "cubic", "lanczos"], strict=True):
        response = pyacl.scale(impulse, (1, 257), method=method, sampling="align_corners", border="constant")
        panel.plot(np.linspace(-4, 4, 257), response[0], color=BLUE)
        panel.set(title=method, xticks=range(-3, 4), xlim=(-3.5, 3.5))
        panel.grid(color=GREY)
    save(figure, "filters.svg")


def windows():
    size = 8
    settings = [
        {"stride": 2},
        {"stride": 2, "ceil_mode": True},
        {"stride": 2, "padding": "same_lower"},
        {"stride": 1, "dilation": 2},
        {"output_size": 3},
        {"output_size": 5},
    ]
    figure, axes = plt.subplots(2, 3, figsize=(8, 3))
    for panel, options in zip(axes.flat, settings, strict=True):
        kernel = {} if "output_size" in options else {"kernel": 3}
        # Channel c is an image in which only column c is set.
        columns = np.broadcast_to(np.eye(size, dtype=bool), (size, size, size))
        taps = pyacl.pool2d(columns, **kernel, **options, layout="HWC")[0]
        draw_pixels(panel, size)
        for output, row in enumerate(taps):
            panel.plot(np.flatnonzero(row), np.full(row.sum(), -0.5 - 0.6 * output), "o-", color=BLUE)
        title = ", ".join(f"{name}={value!r}" for name, value in {**kernel, **options}.items())
        panel.set(xlim=(-1, size), ylim=(-3.3, 1))
        panel.set_title(title, fontsize=8)
    save(figure, "windows.svg")


if __name__ == "__main__":
    for draw in (borders, samplings, filters, windows):
        draw()
