"""The examples read a picture as a viewer shows it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

read_picture = runpy.run_path(str(Path(__file__).parents[1] / "examples/pictures.py"))["read_picture"]


@pytest.mark.parametrize(
    ("name", "stored", "shown"),
    [
        ("grey.png", np.uint16([[0, 32896, 65535]]), [0, 128, 255]),
        ("real.tif", np.float32([[0, 0.2, 1]]), [0, 51, 255]),
        ("metres.tif", np.float32([[0, 400, 2000]]), [0, 51, 255]),
        ("clear.png", np.uint8([[[9, 9, 9, 255], [9, 9, 9, 0]]]), [9, 255]),
    ],
)
def test_deep_and_transparent_pixels(tmp_path, name, stored, shown):
    Image.fromarray(stored).save(tmp_path / name)
    assert np.asarray(read_picture(tmp_path / name)).tolist() == [[[value] * 3 for value in shown]]


def test_a_turned_photograph_stands_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.uint8([[1, 2, 3]])).save(tmp_path / "turned.png", exif=exif)
    assert np.asarray(read_picture(tmp_path / "turned.png"))[..., 0].tolist() == [[1], [2], [3]]
