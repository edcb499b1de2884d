"""Frames of more than 8 bits, with scaled chroma, and from PyAV."""

import functools
import io
import itertools
import pickle

import numpy as np
import pytest

import pyacl
from pyacl import YUV

import reference
from reference.pictures import rgb_of, upright
from support.accuracy import assert_identical
from support.backends import threads
from support.guard import guarded_copy

SHIFTS = {"420": (1, 1), "422": (0, 1), "444": (0, 0)}


def planes_of(rng, size, sampling="420", bits=8):
    shared = [-(-n >> shift) for n, shift in zip(size, SHIFTS[sampling], strict=True)]
    dtype = np.uint8 if bits == 8 else np.uint16
    return [rng.integers(0, 2**bits, shape, dtype) for shape in (size, shared, shared)]


def pixels_of(frame, size, out_layout="NHWC", **options):
    batch = pyacl.preprocess(frame, size, dtype="uint8", out_layout=out_layout, **options)
    return batch[0] if out_layout == "NHWC" else batch[0].transpose(1, 2, 0)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_frames_follow_the_standards(backend, bits):
    rng = np.random.default_rng(bits)
    kinds = itertools.product(["bt601", "bt709", "bt2020"], [False, True], SHIFTS, ["NHWC", "NCHW"])
    for matrix, full_range, sampling, out_layout in backend.sample(kinds):
        size = tuple(rng.integers(1, [9, 300]).tolist())
        planes, options = planes_of(rng, size, sampling, bits), {"matrix": matrix, "full_range": full_range}
        frame = YUV(*planes, bits=bits, **options)
        got = pixels_of(frame, size, out_layout, device=backend.device)
        assert np.abs(got - rgb_of(*planes, bits=bits, **options)).max() < 0.6
        pairs = np.stack(planes[1:], -1)
        for same in (
            YUV(*(plane.astype(">u2", "F") for plane in planes), bits=bits, **options),
            YUV(planes[0], pairs[..., 0], pairs[..., 1], bits=bits, **options),
            pickle.loads(pickle.dumps(frame)),
        ):
            assert_identical(pixels_of(same, size), got)
        assert_identical(pyacl.preprocess(frame, (5, 7)), pyacl.preprocess(got, (5, 7), layout="HWC"))


def test_a_sample_past_its_bits_is_the_greatest(backend):
    y, u = np.full((2, 200), 1024, np.uint16), np.full((1, 100), 512, np.uint16)
    assert (pixels_of(YUV(y, u, u, bits=10), (2, 200), device=backend.device) == 255).all()


@pytest.mark.cpu
@pytest.mark.parametrize("at_end", [False, True])
def test_p010_and_uyvy_between_guards(backend, at_end):
    fenced = functools.partial(guarded_copy, at_end=at_end)
    rng = np.random.default_rng(0)
    for width, chroma in itertools.product([2, 18, 34, 66, 132], ["repeated", "scaled"]):
        y, u, v = planes_of(rng, (4, width), "420", 10)
        buffer = np.concatenate([y, np.stack([u, v], -1).reshape(2, width)]) << 6
        got = pixels_of(YUV.from_buffer(fenced(buffer), "p010", chroma=chroma), (4, width))
        assert (
            np.abs(got - pixels_of(YUV(y, u, v, bits=10, chroma=chroma), (4, width)).astype(int)).max() <= 1
        )
        y, u, v = planes_of(rng, (4, width), "422")
        buffer = np.stack([u, y[:, ::2], v, y[:, 1::2]], -1).reshape(4, width, 2)
        got = pixels_of(YUV.from_buffer(fenced(buffer), "uyvy", chroma=chroma), (4, width))
        assert_identical(got, pixels_of(YUV(y, u, v, chroma=chroma), (4, width)))


@pytest.mark.parametrize("sampling", SHIFTS)
@pytest.mark.parametrize("bits", [8, 10])
def test_scaled_planes_are_converted_last(backend, sampling, bits):
    rng = np.random.default_rng([bits, int(sampling)])
    methods = [
        {"method": "area"},
        {"method": "linear", "antialias": False},
        {"method": "cubic", "antialias": True},
    ]
    for options, code, has_box in backend.sample(itertools.product(methods, range(1, 9), [False, True])):
        stored, size = (tuple(rng.integers(8, top).tolist()) for top in ([40, 200], [30, 150]))
        planes = planes_of(rng, stored, sampling, bits)
        shown = stored[::-1] if code >= 5 else stored
        box = tuple((2.5, n - 3) if has_box else (0, n) for n in shown)
        # The same box as the frame is stored: a sample of chroma covers two pixels from an even one on.
        corners = upright(np.indices(stored).transpose(1, 2, 0), code)
        flips = corners[0, 0] > 0
        ends = zip(box[::-1] if code >= 5 else box, stored, flips, strict=True)
        within = [(n - stop, n - start) if flip else (start, stop) for (start, stop), n, flip in ends]
        scaled = []
        for plane, shifts in zip(planes, [(0, 0), *[SHIFTS[sampling]] * 2], strict=True):
            own = [
                (start / 2**shift, stop / 2**shift)
                for (start, stop), shift in zip(within, shifts, strict=True)
            ]
            exact = reference.scale(
                plane.astype(float), size[::-1] if code >= 5 else size, box=own, layout="HW", **options
            )
            scaled.append(upright(exact.values.clip(0, 2**bits - 1), code))
        frame = YUV(*planes, matrix="bt709", bits=bits, chroma="scaled")
        given = options | {"orientation": code, **({"box": box} if has_box else {})}
        got = pixels_of(frame, size, device=backend.device, **given)
        # Each plane is rounded, and blue is 1.2 times the luma and 2.1 times its chroma.
        assert np.abs(got - rgb_of(*scaled, "bt709", bits=bits)).max() < (2.6 if bits == 8 else 1.1)
        pairs = np.stack(planes[:0:-1], -1)
        with threads(3):
            interleaved = YUV(
                planes[0], pairs[..., 1], pairs[..., 0], matrix="bt709", bits=bits, chroma="scaled"
            )
            assert_identical(pixels_of(interleaved, size, "NCHW", **given), got)


@pytest.mark.parametrize(
    "options",
    [
        {"fit": "letterbox", "border_value": 114},
        {"fit": "crop", "resize": 70, "like": "torch"},
        {"box": [((-20, 70), (30, 230)), ((3, 40), (5, 90))], "border_value": (200, 90, 40)},
        {"like": "opencv", "channels": (2, 1, 0), "rescale": 1 / 255},
        {"like": "pillow", "method": "lanczos"},
    ],
    ids=str,
)
def test_scaled_chroma_lands_where_repeated_chroma_does(backend, options):
    rows, columns = np.indices((91, 151))
    y, u, v = (60 + rows + columns // 3), (110 + rows // 6)[::2, ::2], (140 - columns // 9)[::2, ::2]
    planes = [plane.astype(np.uint8) for plane in (y, u, v)]
    got, want = (
        pyacl.preprocess(YUV(*planes, chroma=each), 64, **options, device=backend.device)
        for each in ("scaled", "repeated")
    )
    # The edge of a border is sharper than shared chroma can be.
    assert np.quantile(np.abs(got - want), 0.9 if "box" in options else 1) <= 4 * options.get("rescale", 1)


@pytest.mark.parametrize(
    ("format", "tag", "matrix", "full_range"),
    [
        ("yuv420p", 1, "bt709", False),
        ("yuv420p", 2, "bt601", False),
        ("yuv444p", 5, "bt601", True),
        ("yuv420p10le", 9, "bt2020", False),
        ("yuv422p12le", 1, "bt709", True),
    ],
)
def test_clips_that_pyav_encodes(backend, format, tag, matrix, full_range):
    av = pytest.importorskip("av")
    (height, width), clip = (90, 150), io.BytesIO()
    ramps = np.indices((height, width)).transpose(1, 2, 0) @ [[2, 0, -1], [0, 1.5, -0.5]] + [20, 10, 220]
    with av.open(clip, "w", "matroska") as container:
        stream = container.add_stream("ffv1", 25, width=width, height=height, pix_fmt=format)
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, 1 + full_range
        picture = av.VideoFrame.from_ndarray(ramps.astype(np.uint8), "rgb24")
        space = {"bt601": "ITU601", "bt709": "ITU709", "bt2020": 9}[matrix]
        container.mux(
            stream.encode(
                picture.reformat(format=format, dst_colorspace=space, dst_color_range=1 + full_range)
            )
        )
        container.mux(stream.encode())
    with av.open(io.BytesIO(clip.getvalue())) as container:
        (frame,) = container.decode(video=0)
    assert f"matrix={matrix!r}, full_range={full_range}" in repr(YUV.from_frame(frame))
    for chroma in ("repeated", "scaled"):
        got = pixels_of(YUV.from_frame(frame, chroma=chroma), (height, width), device=backend.device)
        assert np.abs(got - ramps).max() <= 4  # chroma is shared, and rounded twice


@pytest.mark.parametrize(
    "format", ["nv12", "nv21", "nv24", "yuyv422", "uyvy422", "yuvj420p", "yuva420p", "p010le", "yuv420p10be"]
)
def test_pyavs_formats_are_read_in_place(format):
    av = pytest.importorskip("av")
    colours = np.repeat(np.uint8([[[200, 60, 90]], [[40, 180, 120]]]), 40, 0).repeat(70, 1)
    frame = av.VideoFrame.from_ndarray(colours, "rgb24").reformat(format=format, dst_colorspace="ITU601")
    described = YUV.from_frame(frame)
    assert np.abs(pixels_of(described, (80, 70)) - colours.astype(int))[[0, -1]].max() <= 3
    np.frombuffer(frame.planes[0], np.uint8)[:] = 0
    assert pixels_of(described, (80, 70))[0, 0, 0] < 150


BYTES, WORDS = np.zeros((2, 2), np.uint8), np.zeros((2, 2), np.uint16)


@pytest.mark.parametrize(
    ("error", "message", "make"),
    [
        (ValueError, "bits is None.*10, 12 or 16", lambda: YUV(WORDS, WORDS, WORDS)),
        (ValueError, "bits is 9", lambda: YUV(WORDS, WORDS, WORDS, bits=9)),
        (ValueError, "bits is 10.*uint8", lambda: YUV(BYTES, BYTES, BYTES, bits=10)),
        (TypeError, "u has dtype uint8 and y has uint16", lambda: YUV(WORDS, BYTES, BYTES, bits=10)),
        (ValueError, "chroma is 'linear'", lambda: YUV(BYTES, BYTES, BYTES, chroma="linear")),
        (TypeError, "'p010' it must be uint16", lambda: YUV.from_buffer(np.zeros((3, 2), np.uint8), "p010")),
        (TypeError, "VideoFrame", lambda: YUV.from_frame(BYTES)),
    ],
)
def test_refusals(error, message, make):
    with pytest.raises(error, match=message):
        make()


def test_a_frame_of_rgb_is_refused():
    av = pytest.importorskip("av")
    with pytest.raises(ValueError, match=r"'rgb24'.*reformat"):
        YUV.from_frame(av.VideoFrame(4, 4, "rgb24"))
