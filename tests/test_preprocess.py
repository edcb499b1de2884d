"""The results of preprocess and placement. The pixels of scale itself are checked in test_scale.py."""

import importlib.util
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import pyacl
from pyacl import Quant, _core

import reference
from support.accuracy import assert_accurate, assert_identical
from support.arrays import STRIDE_PATTERNS, random_array, restrided
from support.backends import threads
from support.guard import guarded

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGENET = {"rescale": 1 / 255, "mean": MEAN, "std": STD}


def noise(*shape, dtype="uint8"):
    return random_array(np.random.default_rng(shape), shape, dtype)


def fitted(image, size, fit="stretch", resize=None, border_value=0, **options):
    """An HWC image on its canvas, by way of a scaled copy of all of it."""
    ratios = [Fraction(m, n) for m, n in zip(size, image.shape, strict=False)]
    if fit != "stretch":
        ratio = Fraction(resize, min(image.shape[:2])) if resize else (max if fit == "crop" else min)(ratios)
        ratios = [ratio, ratio]
    sizes = [
        max(1, math.floor(n * ratio + Fraction(1, 2))) for n, ratio in zip(image.shape, ratios, strict=False)
    ]
    if options.get("method") not in ("nearest", "area") and options.get("like") not in ("opencv", "acl"):
        options.setdefault("antialias", True)
    scaled = pyacl.scale(image, sizes, layout="HWC", **options)
    kept, covered = [], []
    for n, m in zip(sizes, size, strict=True):
        cut, margin = max(n - m, 0) // 2, max(m - n, 0) // 2
        kept.append(slice(cut, cut + m))
        covered.append(slice(margin, margin + n))
    canvas = np.full((*size, image.shape[2]), border_value, image.dtype)
    canvas[tuple(covered)] = scaled[tuple(kept)]
    return canvas


def step_by_step(
    images,
    size,
    *,
    swap_rb=False,
    rescale=1,
    mean=0,
    std=1,
    dtype="float32",
    out_quant=None,
    out_layout="NCHW",
    **options,
):
    batch = np.stack([fitted(image, size, **options) for image in images])
    if swap_rb:
        batch[..., :3] = batch[..., 2::-1].copy()
    with np.errstate(all="ignore"):
        values = (batch.astype(np.float32) * np.float32(rescale) - np.float32(mean)) / np.float32(std)
        if not reference.is_float(dtype):
            values = reference.quantize(values, out_quant or Quant(1), dtype).values
        return np.ascontiguousarray(values.transpose(0, 3, 1, 2) if out_layout == "NCHW" else values, dtype)


def check(images, size, device=None, layout="HWC", **options):
    given = [np.ascontiguousarray(x.transpose(2, 0, 1)) for x in images] if layout == "CHW" else images
    got = pyacl.preprocess(given, size, layout=layout, device=device, **options)
    assert_identical(got, step_by_step(images, size, **options), zero_sign=False)


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos", "area"])
@pytest.mark.parametrize(
    "framing",
    [
        {},
        {"fit": "crop"},
        {"fit": "crop", "resize": 57},
        {"fit": "crop", "resize": 30, "border_value": 9},
        {"fit": "letterbox", "border_value": (114, 3, 250)},
    ],
    ids=str,
)
def test_fits(backend, method, framing):
    images = [
        noise(h, w, 3) for h, w in [(75, 100), (101, 37), (40, 51), (9, 14), (1, 60), (33, 1), (75, 100)]
    ]
    check(images, (40, 51), backend.device, method=method, **framing, **IMAGENET)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("out_layout", ["NCHW", "NHWC"])
def test_channels_and_widths(backend, layout, out_layout):
    for channels, width in backend.sample((c, w) for c in (1, 2, 3, 4, 5, 19) for w in (1, 3, 7, 8, 17, 64)):
        options = {
            "mean": np.arange(channels),
            "std": np.arange(channels) + 1.5,
            "swap_rb": channels > 2 and width != 8,
        }
        check([noise(11, 30, channels)], (6, width), backend.device, layout, out_layout=out_layout, **options)


@pytest.mark.parametrize(
    "source",
    ["uint8", "int8", "uint16", "int16", "int32", "float16", "bfloat16", "float32", "float64", "bool"],
)
def test_dtypes(backend, source):
    data = "special" if reference.is_float(source) else "noise"
    image = random_array(np.random.default_rng(1), (9, 40, 3), source, data)
    targets = [
        {"dtype": dtype} for dtype in ("float32", "float16", "bfloat16", "float64", "uint8", "int16", "int32")
    ]
    targets += [
        {"dtype": "int8", "out_quant": Quant(0.5, -3)},
        {"dtype": "uint16", "out_quant": Quant(0.0037, 30001)},
    ]
    for target, layout, out_layout in backend.sample(
        (target, layout, out_layout)
        for target in targets
        for layout in ("HWC", "CHW")
        for out_layout in ("NCHW", "NHWC")
    ):
        options = {
            "method": "nearest",
            "fit": "letterbox",
            "border_value": 1,
            "mean": (0.5, 100, -7),
            "std": (1, 2, 0.3),
        }
        check([image], (12, 37), backend.device, layout, out_layout=out_layout, **options, **target)


def test_every_byte_is_normalised_and_quantized_exactly(backend):
    ramp, rng = np.arange(256, dtype=np.uint8).repeat(3).reshape(4, 64, 3), np.random.default_rng(2)
    extremes = [
        {"std": 1e-38},
        {"std": 3e38},
        {"std": np.nextafter(np.float32(2), 0)},
        {"rescale": 3e38, "std": 3},
    ]
    ordinary = [{"mean": rng.random(3), "std": rng.random(3) + 0.01} for _ in range(10)]
    for options in backend.sample([{"mean": 0.5, "std": 0.5}, *ordinary, *extremes]):
        for target in ({}, {"dtype": "int8", "out_quant": Quant(2 / 255, -1)}):
            check([ramp], (4, 64), backend.device, **{"rescale": 1 / 255, **options, **target})


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint16"])
def test_wider_input_is_scaled_in_its_own_dtype(backend, dtype):
    image = noise(50, 70, 3, dtype=dtype)
    options = {"fit": "crop", "dtype": dtype, "out_layout": "NHWC", "method": "cubic"}
    got = pyacl.preprocess(image, 20, device=backend.device, **options)[0]
    whole = reference.scale(image, (20, 28), layout="HWC", method="cubic", antialias=True)
    assert_accurate(
        got, reference.Expected(whole.values[:, 4:24], whole.magnitude[:, 4:24]), interpolated=True
    )


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_many_strips_and_threads(backend, dtype, layout):
    images = [noise(300, 410, 3, dtype=dtype), noise(120, 50, 3, dtype=dtype)]
    for count in (1, 3):
        with threads(count):
            check(images, (260, 301), layout=layout, fit="letterbox", border_value=5)


@pytest.mark.cpu
def test_a_very_wide_canvas_is_done_in_panels(backend):
    check([noise(2, 900, 5, dtype="uint16")], (4, 90_001), out_layout="NHWC", dtype="uint16")


@pytest.mark.parametrize(
    "options", [{"like": "torch"}, {"like": "opencv"}, {"like": "acl"}, {"antialias": False}], ids=str
)
def test_antialias_is_on_unless_the_library_has_none(backend, options):
    check([noise(60, 90, 3)], (16, 16), backend.device, fit="crop", **options)


@pytest.mark.parametrize("method", ["nearest", "area"])
def test_nearest_and_area_ignore_antialias(method):
    results = [pyacl.preprocess(noise(9, 9, 3), 4, method=method, antialias=flag) for flag in (True, False)]
    assert_identical(*results)


@pytest.fixture
def transforms(monkeypatch):
    """torchvision's, without the package's compiled operators, which load only beside one build of torch."""
    pytest.importorskip("torch")
    found = importlib.util.find_spec("torchvision") or pytest.skip("torchvision is not installed")
    monkeypatch.setitem(sys.modules, "torchvision", importlib.util.module_from_spec(found))
    return importlib.import_module("torchvision.transforms")


@pytest.mark.parametrize("method", ["bilinear", "bicubic", "lanczos", "nearest"])
@pytest.mark.parametrize("resize", [None, 33, 35, 40, 25])
def test_torchvision(backend, transforms, method, resize):
    pytest.importorskip("PIL", minversion="13")  # earlier ones order the passes of tall images otherwise
    sizes = [*backend.sample(np.random.default_rng(3).integers(20, 130, (14, 2))), (400, 45)]
    images = [Image.fromarray(noise(*size, 3)) for size in sizes]
    theirs = transforms.Compose(
        [
            transforms.Resize(resize or 32, transforms.InterpolationMode(method)),
            transforms.CenterCrop(32),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )
    options = {"fit": "crop", "resize": resize, "method": method, "like": "pillow"}
    got = pyacl.preprocess(images, 32, device=backend.device, **options, **IMAGENET)
    np.testing.assert_allclose(got, [theirs(image).numpy() for image in images], rtol=0, atol=1e-6)


@pytest.mark.parametrize("like", [None, "pillow"])
def test_boxes(backend, like):
    images, boxes = [noise(40, 50, 3), noise(40, 50, 3)[::-1]], [((3, 30), (10.5, 49.25)), ((0, 7), (20, 50))]
    want = np.concatenate(
        [step_by_step([x], (12, 13), box=box, like=like) for x, box in zip(images, boxes, strict=True)]
    )
    for given in (boxes, np.array(boxes)):
        assert_identical(
            pyacl.preprocess(images, (12, 13), box=given, like=like, device=backend.device), want
        )
    check(images, (12, 13), backend.device, box=boxes[0], like=like)


def test_every_way_to_give_images(backend):
    batch = noise(2, 10, 12, 3)
    want, grey = step_by_step(batch, (5, 7)), step_by_step(batch[..., :1], (5, 7))
    planes = np.ascontiguousarray(batch.transpose(0, 3, 1, 2))
    for images, layout, expected in [
        (batch, "NHWC", want),
        (planes, "nchw", want),
        (batch.transpose(0, 3, 1, 2), "NCHW", want),
        (tuple(batch), "NHWC", want),
        ([Image.fromarray(batch[0]), batch[1]], "HWC", want),
        (planes[0], "CYX", want[:1]),
        (batch[..., 0], "NHW", grey),
        (list(batch[..., 0]), "HWC", grey),
        (batch[0, ..., 0], "HW", grey[:1]),
        (batch[:0], "NHWC", want[:0]),
        (batch[..., :0], "NHWC", want[:, :0]),
    ]:
        assert_identical(pyacl.preprocess(images, (5, 7), layout=layout, device=backend.device), expected)


def test_nested_lists():
    assert pyacl.preprocess([[1, 2], [3, 4]], 2).tolist() == [[[[1, 2], [3, 4]]]]
    assert pyacl.preprocess([[[[1, 2]]], [[[3, 4]]]], 1).tolist() == [[[[1]], [[2]]], [[[3]], [[4]]]]


@pytest.mark.parametrize("pattern", STRIDE_PATTERNS)
@pytest.mark.parametrize("out_layout", ["NCHW", "NHWC"])
def test_strides(backend, pattern, out_layout):
    batch, options = noise(2, 10, 21, 3, dtype="uint16"), {"method": "nearest", "out_layout": out_layout}
    want = step_by_step(batch, (6, 19), **options)
    out = restrided(np.zeros_like(want), pattern, (2, 3) if out_layout == "NCHW" else (1, 2))
    given = restrided(batch, pattern, (1, 2))
    assert pyacl.preprocess(given, (6, 19), layout="NHWC", out=out, device=backend.device, **options) is out
    np.testing.assert_array_equal(out, want)


@pytest.mark.parametrize("swap_rb", [False, True])
def test_a_view_with_its_channels_reversed(backend, swap_rb):
    images = [noise(20, 30, 4)[..., ::-1], noise(20, 30, 4)]
    check(
        images,
        (16, 16),
        backend.device,
        fit="letterbox",
        border_value=(1, 2, 3, 4),
        mean=(9, 8, 7, 6),
        swap_rb=swap_rb,
    )


def test_out_may_overlap_the_images():
    batch = noise(3, 16, 16, 3)
    want = step_by_step(batch[::-1], (16, 16), swap_rb=True, dtype="uint8", out_layout="NHWC")
    pyacl.preprocess(list(batch[::-1]), 16, swap_rb=True, dtype="uint8", out_layout="NHWC", out=batch)
    assert_identical(batch, want)


@pytest.mark.cpu
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("out_layout", ["NCHW", "NHWC"])
def test_nothing_outside_the_rows_is_touched(backend, at_end, out_layout):
    for dtype, width in [(dtype, width) for dtype in ("uint8", "float32") for width in (1, 5, 16, 23)]:
        image = guarded((7, 19, 3), np.dtype("uint8"), at_end=at_end, split=1, slot="input")
        image[...] = noise(7, 19, 3)
        options = {"fit": "letterbox", "border_value": 1, "dtype": dtype, "out_layout": out_layout}
        want = step_by_step([image], (9, width), **options)
        out = guarded(
            want.shape, want.dtype, at_end=at_end, split=3 if out_layout == "NCHW" else 2, slot="output"
        )
        assert_identical(pyacl.preprocess(image, (9, width), out=out, **options), want)


@pytest.mark.cpu
@pytest.mark.parametrize("at_end", [False, True])
def test_nor_outside_the_rows_of_wide_integers(backend, at_end):
    for width in (1, 5, 16, 23):
        image = guarded((7, width, 3), np.dtype("int32"), at_end=at_end, split=1, slot="input")
        image[...] = noise(7, width, 3, dtype="int32")
        out = guarded((1, 3, 7, width), np.dtype("int64"), at_end=at_end, split=3, slot="output")
        pyacl.preprocess(image, (7, width), method="nearest", dtype="int64", out=out)
        assert (out[0].transpose(1, 2, 0) == image).all()


def test_torch_in_torch_out():
    torch = pytest.importorskip("torch")
    image = noise(10, 12, 3)
    tensor, mean = torch.from_numpy(image).permute(2, 0, 1), torch.tensor([1.0, 2, 3])
    got = pyacl.preprocess(
        [tensor], 4, layout="CHW", mean=mean, dtype=torch.bfloat16, box=torch.tensor([[[0, 10], [0, 12]]])
    )
    assert got.dtype == torch.bfloat16
    np.testing.assert_array_equal(
        got.float(), step_by_step([image], (4, 4), mean=(1, 2, 3), dtype="bfloat16")
    )


@pytest.mark.opencl
def test_device_arrays_stay_on_their_device():
    batch = noise(2, 10, 12, 3)
    want, sent = step_by_step(batch, (5, 5)), pyacl.asarray(batch, device="opencl")
    got = pyacl.preprocess(sent, 5, layout="NHWC")
    assert got.device == sent.device
    assert_identical(got.numpy(), want)
    out = pyacl.asarray(np.zeros_like(want), device="opencl")
    assert pyacl.preprocess(list(batch), 5, out=out, device="opencl") is out
    assert_identical(out.numpy(), want)
    with pytest.raises(ValueError, match="different devices"):
        pyacl.preprocess([pyacl.asarray(batch[0], device="opencl"), batch[1]], 5)


@pytest.mark.threads
def test_python_threads_share_one_pipeline():
    images = [noise(20 + i % 7, 30 + i % 5, 3) for i in range(64)]
    with ThreadPoolExecutor(8) as pool:
        got = np.concatenate(list(pool.map(lambda image: pyacl.preprocess(image, 16), images)))
    assert_identical(got, step_by_step(images, (16, 16)))


@pytest.mark.uninstrumented
def test_tables_of_ever_new_sizes_are_bounded():
    _core.clear_cache()
    image = noise(1, 4000, 1)
    for width in range(3700, 4000):
        pyacl.preprocess(image[:, :width], (1, 2000))
    entries, held = _core.cache_use()
    assert entries == 1 and 0 < held < 9 << 20


@pytest.mark.parametrize(
    ("source", "options", "scale", "offset"),
    [
        ((50, 200), {}, (2, 0.5), (0, 0)),
        ((50, 200), {"fit": "letterbox"}, (0.5, 0.5), (37, 0)),
        ((50, 200), {"fit": "crop"}, (2, 2), (0, -150)),
        ((30, 40), {"fit": "crop", "resize": 125}, (125 / 30, 167 / 40), (-12, -33)),
        ((30, 40), {"fit": "crop", "resize": 125, "like": "pillow"}, (125 / 30, 166 / 40), (-12, -33)),
        ((30, 30), {"fit": "crop", "resize": 103, "like": "pillow"}, (103 / 30, 103 / 30), (-2, -2)),
        ((1, 1000), {"fit": "letterbox"}, (1, 0.1), (49, 0)),
        ((50, 200), {"box": ((10, 35), (0.5, 50.5))}, (4, 2), (-40, -1)),
        ((50, 200), {"box": ((-10, 15), (0, 50)), "fit": "letterbox"}, (2, 2), (45, 0)),
        ((200, 50), {"fit": "letterbox", "orientation": 6}, (0.5, 0.5), (37, 0)),
        ((49, 200), {"fit": "letterbox", "fit_like": "ultralytics"}, (24 / 49, 0.5), (38, 0)),
        ((30, 30), {"fit": "crop", "resize": 103, "fit_like": "transformers"}, (103 / 30,) * 2, (-1, -1)),
        ((30, 30), {"fit": "crop", "resize": 103, "fit_like": "torchvision"}, (103 / 30,) * 2, (-2, -2)),
        ((30, 30), {"fit": "crop", "resize": 103, "like": "pillow12"}, (103 / 30,) * 2, (-2, -2)),
    ],
)
def test_placement(source, options, scale, offset):
    where = pyacl.placement(source, 100, **options)
    assert (where.scale, where.offset) == (scale, offset)
    points = np.array([[0, 0], [7.5, 31]])
    np.testing.assert_allclose(where.to_source(points * scale + offset), points, atol=1e-12)
    np.testing.assert_allclose(where.to_output(points[None]), [points * scale + offset])


@pytest.mark.parametrize(
    "options",
    [{"fit": "letterbox"}, {"fit": "crop", "resize": 71, "like": "pillow"}, {"box": ((5, 80), (30, 99))}],
)
def test_placement_finds_a_spot_again(options):
    image = np.zeros((90, 141), np.float32)
    image[40:50, 60:76] = 1
    spot = pyacl.preprocess(image, 64, **options)[0, 0]
    centre = (np.indices(spot.shape) * spot).sum((1, 2)) / spot.sum() + 0.5
    np.testing.assert_allclose(
        pyacl.placement(image.shape, 64, **options).to_source(centre), (45, 68), atol=0.05
    )


RGB = np.zeros((8, 9, 3), np.uint8)


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "empty list", {"images": []}),
        (ValueError, "layout='NHWC'", {"images": RGB[None]}),
        (ValueError, "does not fit layout 'NHWC'", {"images": RGB, "layout": "NHWC"}),
        (ValueError, "layout is 'DHWC2'", {"layout": "DHWC2"}),
        (TypeError, "layout is 3", {"layout": 3}),
        (ValueError, "out_layout is 'CHW'", {"out_layout": "CHW"}),
        (ValueError, r"images\[1\].*no spatial axis may be empty", {"images": [RGB, RGB[:0]]}),
        (ValueError, r"images\[1\] has 2 channels", {"images": [RGB, RGB[..., :2]]}),
        (TypeError, r"images\[1\] has dtype float32", {"images": [RGB, RGB.astype(np.float32)]}),
        (TypeError, "complex", {"images": RGB.astype(complex)}),
        (TypeError, "palette", {"images": [Image.new("P", (4, 4))], "method": "nearest"}),
        (TypeError, "'cat.jpg'", {"images": ["cat.jpg"]}),
        (TypeError, "bool", {"images": [RGB > 0] * 2, "dtype": "uint8", "out": None}),
        (ValueError, "size has 0", {"size": 0}),
        (ValueError, "size is", {"size": (4, 4, 3)}),
        (MemoryError, "result", {"size": 2**30}),
        (ValueError, "fit is 'pad'", {"fit": "pad"}),
        (ValueError, 'resize=5 needs fit="crop"', {"resize": 5}),
        (ValueError, "would scale an axis", {"fit": "crop", "resize": 2**31 - 1}),
        (ValueError, "pass a box instead", {"fit": "crop", "resize": 2**25}),
        (ValueError, "opencv.*whole numbers", {"like": "opencv", "box": ((0, 4), (0, 4.5))}),
        (ValueError, "with its filter spans over", {"box": ((0, 4), (0, 1e10))}),
        (ValueError, 'ultralytics" needs fit="letterbox"', {"fit": "crop", "fit_like": "ultralytics"}),
        (ValueError, 'transformers" needs fit="crop"', {"fit_like": "transformers"}),
        (ValueError, "channels has 3, but the images have 3", {"channels": (0, 1, 3)}),
        (ValueError, "channels has -1", {"channels": (0, 1, -1)}),
        (TypeError, "channels is 3", {"channels": 3}),
        (ValueError, "channels.*swap_rb", {"channels": (0, 1, 2), "swap_rb": True}),
        (ValueError, "orientation has 9", {"orientation": 9}),
        (ValueError, "orientation has 3 codes for 2", {"orientation": (1, 2, 3)}),
        (ValueError, "only Pillow images have a tag", {"orientation": "exif"}),
        (ValueError, "box has 3 boxes for 2", {"box": [((0, 4), (0, 4))] * 3}),
        (ValueError, "width; it must have start < stop", {"box": [((0, 4), (0, 4)), ((0, 4), (3, 3))]}),
        (ValueError, "box is", {"box": (0, 0, 4, 4)}),
        (ValueError, "border_value=114 has no margin", {"border_value": 114}),
        (ValueError, "border_value", {"fit": "letterbox", "border_value": 256}),
        (ValueError, "rescale=1/255", {"mean": MEAN, "std": STD}),
        (ValueError, "mean has 2 values", {"mean": (1, 2)}),
        (ValueError, "std is 0", {"std": (1, 0, 1)}),
        (ValueError, "mean has nan", {"mean": math.nan}),
        (ValueError, "rescale is 1e", {"rescale": 1e39}),
        (TypeError, "std has 'a'", {"std": "a"}),
        (ValueError, "swap_rb", {"images": RGB[..., :2], "swap_rb": True}),
        (TypeError, "dtype is bool", {"dtype": bool}),
        (TypeError, "out_quant", {"out_quant": Quant(1)}),
        (ValueError, "opencv.*antialias", {"like": "opencv", "antialias": True}),
        (ValueError, "out has shape", {"size": 5}),
        (TypeError, "out has dtype float32", {"dtype": "float16"}),
    ],
)
def test_refusals(error, message, arguments):
    out = np.full((2, 3, 4, 4), 7, np.float32)
    with pytest.raises(error, match=f"^preprocess: .*{message}"):
        pyacl.preprocess(**{"images": [RGB, RGB], "size": 4, "out": out, **arguments})
    assert (out == 7).all()


def test_placement_refusals():
    with pytest.raises(ValueError, match=r"^placement: source_size is"):
        pyacl.placement(RGB.shape, 4)
    with pytest.raises(ValueError, match=r"^placement: box"):
        pyacl.placement((8, 9), 4, fit="letterbox", box=((0, 4), (4, 0)))
    with pytest.raises(ValueError, match=r"^to_source: points has shape \(1, 4\)"):
        pyacl.placement((8, 9), 4).to_source([[0, 0, 4, 4]])
