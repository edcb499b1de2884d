"""The vector kernels of the 8-bit scale give the scalar kernel's bits, and are the ones that run."""

import itertools
import math

import numpy as np
import pytest

import pyacl

from support.backends import instruction_set

BORDERS = ["exclude", "constant", "replicate", "reflect", "symmetric", "wrap"]
CHANNELS = [1, 1, 2, 3, 3, 4, 5, 8, 19, 24, 40, 70]
RATIOS = [1 / 16, 1 / 7, 1 / 4, 0.3, 1 / 2, 1 / 2, 0.7, 1, 1, 1.3, 1.5, 2, 2, 3.7, 8]

# The input's shape without its channels, as ranges to draw from.
FAMILIES = {
    "small planes": [(2, 40), (1, 16), (1, 16)],
    "images": [(1, 3), (10, 90), (10, 150)],
    "long rows": [(1, 2), (1, 7), (1500, 6000)],
    "long columns": [(1, 2), (1500, 6000), (1, 12)],
    "volumes": [(1, 3), (1, 14), (1, 45), (1, 45)],
}
BYTE_FAMILIES = {
    **FAMILIES,
    "many small planes": [(30, 400), (1, 16), (1, 30)],
    "many small volumes": [(30, 100), (1, 9), (1, 9), (1, 16)],
}
MOST_ELEMENTS = 400_000


def draw_arguments(rng, sizes):
    ratios = rng.choice(RATIOS, len(sizes)) if rng.random() < 0.6 else [rng.choice(RATIOS)] * len(sizes)
    size = tuple(max(1, int(n * ratio)) for n, ratio in zip(sizes, ratios, strict=True))
    arguments = {"size": size, "method": str(rng.choice(["linear", "linear", "cubic", "lanczos", "area"]))}
    if len(sizes) == 2 and rng.random() < 0.25:
        return {**arguments, "like": str(rng.choice(["pillow", "torch", "opencv"]))}
    if arguments["method"] != "area":
        arguments["antialias"] = bool(rng.integers(2))
        arguments["sampling"] = str(rng.choice(["center", "center", "top_left", "align_corners"]))
        arguments["border"] = str(rng.choice(BORDERS))
        arguments["border_value"] = int(rng.integers(128)) * (arguments["border"] == "constant")
    if rng.random() < 0.15:
        arguments["box"] = [tuple(sorted(rng.uniform(0, n, 2).tolist())) for n in sizes]
    if rng.random() < 0.2:
        arguments["quant"] = pyacl.Quant(2, int(rng.integers(64)))
        arguments["out_quant"] = pyacl.Quant(float(rng.uniform(0.4, 6)), int(rng.integers(128)))
    return arguments


def draw_case(family, seed):
    rng = np.random.default_rng(seed)
    while True:
        shape = (*(int(rng.integers(*limits)) for limits in BYTE_FAMILIES[family]), int(rng.choice(CHANNELS)))
        arguments = draw_arguments(rng, shape[1:-1])
        if shape[0] * np.maximum(shape[1:-1], arguments["size"]).prod() * shape[-1] <= MOST_ELEMENTS:
            break
    # Black and white drives sums to their limits.
    x = (
        rng.integers(0, 256, shape, "uint8")
        if seed % 2
        else rng.integers(0, 2, shape, "uint8") * np.uint8(255)
    )
    return (x.view("int8") ^ np.int8(-128) if rng.random() < 0.25 else x), arguments


def configure(x, arguments, device="cpu"):
    arguments = dict(arguments)
    layout = "NDHWC" if x.ndim == 5 else "NHWC"
    info = pyacl.TensorInfo(x.shape, x.dtype, layout=layout, quant=arguments.pop("quant", None))
    return pyacl.Scale(info, device=device, **arguments)


@pytest.mark.cpu
@pytest.mark.parametrize("family", BYTE_FAMILIES)
def test_vector_kernels_match_the_scalar_one(request, backend, family):
    first = 1000 * request.config.getoption("--case-seed")
    for seed in backend.sample(list(range(first, first + (100 if backend.name != "scalar" else 2)))):
        x, arguments = draw_case(family, seed)
        operator = configure(x, arguments)
        name = operator.kernel_name
        assert name.startswith(backend.kernel_prefixes) or "nearest" in name, (x.shape, arguments)
        with instruction_set("scalar"):
            want = configure(x, arguments)(x)
        assert np.array_equal(operator(x), want), (seed, x.shape, x.dtype, arguments)


def assert_matches_scalar(backend, x, arguments, axes=None):
    """With `axes`, the array's axes lie in memory in that order."""
    operator = configure(x, arguments)
    assert operator.kernel_name.startswith("scalar") == (backend.name == "scalar"), (x.shape, arguments)
    with instruction_set("scalar"):
        want = configure(x, arguments)(x)
    if axes:
        x = np.ascontiguousarray(x.transpose(axes)).transpose(np.argsort(axes))
    assert np.array_equal(operator(x), want), (x.shape, x.dtype, arguments, axes)


@pytest.mark.cpu
@pytest.mark.parametrize("order", list(itertools.permutations((1, 2, 3))), ids=str)
def test_passes_may_take_the_axes_of_memory_in_any_order(backend, order):
    for seed in backend.sample(list(range(12 if backend.name != "scalar" else 1))):
        x, arguments = draw_case("volumes" if seed % 3 else "many small volumes", seed)
        for axes in (0, *order, 4), (4, *order, 0):
            assert_matches_scalar(backend, x, arguments, axes)


@pytest.mark.cpu
@pytest.mark.parametrize("family", BYTE_FAMILIES)
def test_sums_in_64_bits_match_the_scalar_ones(backend, family):
    for seed in backend.sample(list(range(8 if backend.name != "scalar" else 1))):
        x, arguments = draw_case(family, seed)
        arguments = {name: arguments[name] for name in ("size", "method")}
        arguments |= {"quant": pyacl.Quant([150, 1e20][seed == 7], 1), "out_quant": pyacl.Quant(1, 60)}
        assert_matches_scalar(backend, x & 3, arguments)


# The input's shape, and the size.
STEEP = [
    ((1, 3, 20_000, 3), (2, 2)),
    ((1, 20_000, 40, 1), (2, 3)),
    ((1, 3, 60_000, 1), (1, 1)),
    ((1, 140, 133, 40, 1), (1, 1, 2)),
    ((1, 3, 3, 100, 2000), (2, 2, 2)),
]


@pytest.mark.cpu
@pytest.mark.parametrize(("shape", "size"), STEEP, ids=str)
def test_steep_reductions_fit_the_vector_kernels(backend, shape, size):
    x = np.random.default_rng(0).integers(-128, 128, shape, "int8")
    assert_matches_scalar(backend, x, {"size": size, "antialias": True, "border": "wrap"})


@pytest.mark.cpu
def test_no_ordinary_call_reaches_the_scalar_kernels(backend):
    rng = np.random.default_rng(0)

    def spread(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    for _ in backend.sample(list(range(300))):
        rank, elements = int(rng.choice([2, 2, 3])), spread(1e6, 16e6)
        channels = int(rng.choice([1, 3, 19, 256, int(spread(1, elements / 7**rank))]))
        side = spread(7, (elements / channels) ** (1 / rank))
        sizes = [int(side * spread(0.7, 1.4)) for _ in range(rank)]
        shape = (math.ceil(elements / channels / math.prod(sizes)), *sizes, channels)
        factor = spread(1 / 100, 3)
        arguments = {**draw_arguments(rng, sizes), "size": tuple(math.ceil(n * factor) for n in sizes)}
        x = np.broadcast_to(np.zeros((), rng.choice(["uint8", "int8"])), shape)
        assert configure(x, arguments).kernel_name.startswith(backend.kernel_prefixes), (shape, arguments)


@pytest.mark.cpu
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("method", ["linear", "area"])
def test_halving_is_the_rounded_mean_of_four(backend, method, channels):
    rng = np.random.default_rng(channels)
    for width in [*range(1, 100), 333]:
        x = rng.integers(0, 256, (2, 7, 2 * width + 1, channels), "uint8")
        want = (x[:, 1:, 1:].reshape(2, 3, 2, width, 2, channels).sum((2, 4)) + 2) // 4
        arguments = {"size": (3, width), "method": method, "layout": "NHWC"}
        assert np.array_equal(pyacl.scale(x, box=((1, 7), (1, 2 * width + 1)), **arguments), want)
        assert np.array_equal(pyacl.scale(x[:, 1:, 1:], **arguments), want)


@pytest.mark.cpu
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("like", [None, "opencv", "torch"])
def test_area_by_three_is_the_rounded_mean_of_nine(backend, like, channels):
    rng = np.random.default_rng(channels)
    for width in [*range(1, 100, 3), 9000]:
        # Rounded weights err most where the middle tap is far from the others.
        is_middle = [np.arange(n) % 3 == 1 for n in (18, 3 * width)]
        stripes = np.stack(np.broadcast_arrays(is_middle[0][:, None], is_middle[1]))
        levels = 240 * np.concatenate([stripes, ~stripes])[..., None]
        x = (levels + rng.integers(0, 16, (4, 18, 3 * width, channels))).astype("uint8")
        want = (x.reshape(4, 6, 3, width, 3, channels).sum((2, 4)) + 4) // 9
        assert np.array_equal(pyacl.scale(x, (6, width), method="area", like=like, layout="NHWC"), want)
        signed = pyacl.pool2d((x ^ 128).view("int8"), 3, mode="avg", layout="NHWC")
        assert np.array_equal(signed, want.astype(int) - 128)


@pytest.mark.cpu
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_doubling_rounds_once(backend, channels):
    rng = np.random.default_rng(channels)
    for width in [*range(7, 52), 333]:
        x = rng.integers(0, 256, (2, 1 + width % 5, width, channels), "uint8")
        want = x.astype(int)
        for axis in (1, 2):
            outputs = np.arange(2 * x.shape[axis])
            near, far = outputs // 2, outputs // 2 + outputs % 2 * 2 - 1
            want = 3 * want.take(near, axis) + want.take(far, axis, mode="clip")
        assert np.array_equal(pyacl.scale(x, factor=2, layout="NHWC"), (want + 8) // 16)


@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos", "area"])
def test_a_requantized_constant_stays_constant_at_a_tie(backend, method):
    x = np.full((37, 53), 101, "uint8")  # becomes 50.5
    quants = {"quant": pyacl.Quant(1), "out_quant": pyacl.Quant(2)}
    for size in backend.sample([(11, 90), (80, 7), (3, 3)]):
        result = pyacl.scale(
            x, size, method=method, antialias=method != "area", device=backend.device, **quants
        )
        assert np.unique(result).tolist() == [50]


@pytest.mark.cpu
@pytest.mark.parametrize("magnification", [1, 30, 3000])
@pytest.mark.parametrize("shape", [(9, 11), (700, 900), (40, 60_000), (60_000, 40)])
def test_any_ratio_is_within_a_level_however_errors_are_magnified(backend, shape, magnification):
    x = np.full(shape, 200, "uint8")
    x[::7, ::5] += np.uint8(magnification < 100)
    x[shape[0] // 2, 3] = 199
    exact = (x.mean() - 200) * magnification + 128
    quants = {"quant": pyacl.Quant(magnification, 200), "out_quant": pyacl.Quant(1, 128)}
    assert abs(pyacl.scale(x, (1, 1), method="area", **quants).item() - exact) < 1


@pytest.mark.cpu
@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos"])
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_many_taps_down_long_rows(backend, method, dtype):
    rng = np.random.default_rng(0)
    x = rng.choice(np.uint8([0, 1, 127, 128, 255]), (1, 150, 181, 3)).view(dtype)
    for size, border in [
        ((2, 181), "exclude"),
        ((19, 50), "wrap"),
        ((47, 181), "constant"),
        ((101, 90), "reflect"),
    ]:
        assert_matches_scalar(
            backend, x, {"size": size, "method": method, "antialias": True, "border": border}
        )
