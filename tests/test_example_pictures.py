"""The examples read a picture as a viewer shows it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def read_pixels(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return runpy.run_path(str(EXAMPLES / "quickstart.py"))["read_pixels"]


@pytest.mark.parametrize(
    ("name", "stored", "shown"),
    [
        ("grey.png", np.uint16([[0, 32896, 65535]]), [0, 128, 255]),
        ("real.tif", np.float32([[0, 0.2, 1]]), [0, 51, 255]),
        ("metres.tif", np.float32([[0, 400, 2000]]), [0, 51, 255]),
        ("clear.png", np.uint8([[[9, 9, 9, 255], [9, 9, 9, 0]]]), [9, 255]),
    ],
)
def test_deep_and_transparent_pixels(read_pixels, tmp_path, name, stored, shown):
    Image.fromarray(stored).save(tmp_path / name)
    assert read_pixels(tmp_path / name).tolist() == [[[value] * 3 for value in shown]]


@pytest.mark.parametrize("stored", [np.uint8([[1, 2, 3]]), np.uint16([[257, 514, 771]])])
def test_a_turned_photograph_stands_upright(read_pixels, tmp_path, stored):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(stored).save(tmp_path / "turned.png", exif=exif)
    assert read_pixels(tmp_path / "turned.png")[..., 0].tolist() == [[1], [2], [3]]
