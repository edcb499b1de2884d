"""Orientations, YUV and alpha."""

import numpy as np

from .resize import scale

LUMA_SHARES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def upright(image, orientation):
    mirrored = image[:, ::-1] if orientation in (2, 4, 5, 7) else image
    return np.rot90(mirrored, {1: 0, 2: 0, 3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1}[orientation])


def rgb_of(y, u, v, matrix="bt601", full_range=False, bits=8):
    """Not rounded."""
    rows, columns = (np.arange(n) // (1 if n == m else 2) for n, m in zip(y.shape, u.shape, strict=True))
    unit = 255 / (2**bits - 1) if full_range else 2.0 ** (8 - bits)
    y, (u, v) = y * unit, ((plane[rows][:, columns] - 2.0 ** (bits - 1)) * unit for plane in (u, v))
    if not full_range:
        y, u, v = (y - 16.0) * 255 / 219, u * 255 / 224, v * 255 / 224
    of_red, of_blue = LUMA_SHARES[matrix]
    red, blue = y + 2 * (1 - of_red) * v, y + 2 * (1 - of_blue) * u
    green = (y - of_red * red - of_blue * blue) / (1 - of_red - of_blue)
    return np.stack([red, green, blue], -1).clip(0, 255)


def scale_with_alpha(x, size, border_value=0, **options):
    """Colours and alpha of an array with its channels last, in float64 and not rounded."""
    x = x.astype(np.float64)
    alpha = scale(x[..., -1:], size, border_value=border_value, **options).values
    colours = scale(x[..., :-1] * x[..., -1:], size, border_value=border_value**2, **options).values
    return np.divide(colours, alpha, out=np.zeros_like(colours), where=alpha != 0), alpha
