"""`like=` against the libraries themselves, on full-range noise."""

import numpy as np
import pytest

import pyacl

FLOAT_TOLERANCE = 1e-4  # of the data's range, which is 1


def sizes(seed, count=24):
    """Pairs of an input size and an output size: tiny, ordinary, and long against short."""
    rng = np.random.default_rng(seed)

    def draw():
        kind = rng.integers(4)
        if kind == 3:
            return tuple(rng.permutation([rng.integers(1, 9), rng.integers(200, 3000)]).tolist())
        return tuple(rng.integers(1, [12, 90, 200][kind], 2).tolist())

    fixed = [((1, 1), (5, 7)), ((37, 41), (1, 2)), ((64, 48), (32, 24)), ((20, 30), (40, 60))]
    return [*fixed, ((50, 70), (50, 33)), ((50, 70), (81, 70)), *((draw(), draw()) for _ in range(count))]


def factors(seed):
    rng = np.random.default_rng(seed)
    chosen = [(0.5, 0.5), (2, 2), (1 / 3, 1.5), (1.01, 2.02), *rng.uniform(0.2, 3, (8, 2)).tolist()]
    return [(tuple(rng.integers(10, 120, 2).tolist()), tuple(factor)) for factor in chosen]


def noise(shape, dtype):
    rng = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        return rng.random(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def check(backend, x, want, levels, layout="HWC", **arguments):
    """Integers may be `levels` off. Nearest must pick the same pixels."""
    got = pyacl.scale(x, layout=layout[: x.ndim], device=backend.device, **arguments)
    assert got.shape == want.shape, (x.shape, arguments)
    tolerance = FLOAT_TOLERANCE if x.dtype.kind == "f" else levels
    error = np.abs(got.astype("float64") - want).max()
    assert error <= (0 if arguments["method"] == "nearest" else tolerance), (x.shape, arguments)


PILLOW_FILTERS = {
    "nearest": "NEAREST",
    "linear": "BILINEAR",
    "cubic": "BICUBIC",
    "lanczos": "LANCZOS",
    "area": "BOX",
}


def pillow_resize(x, size, method, box=None):
    pytest.importorskip("PIL", minversion="13")  # earlier ones order the passes by another rule
    image = pytest.importorskip("PIL.Image")
    corners = box and (box[1][0], box[0][0], box[1][1], box[0][1])
    return np.asarray(
        image.fromarray(x).resize(size[::-1], image.Resampling[PILLOW_FILTERS[method]], corners)
    )


@pytest.mark.parametrize("method", PILLOW_FILTERS)
@pytest.mark.parametrize(("dtype", "channels"), [("uint8", ()), ("uint8", (3,)), ("float32", ())])
def test_pillow(backend, dtype, channels, method):
    for shape, size in backend.sample(sizes(1)):
        x = noise(shape + channels, dtype)
        check(backend, x, pillow_resize(x, size, method), 0, size=size, method=method, like="pillow")


@pytest.mark.parametrize("method", PILLOW_FILTERS)
@pytest.mark.parametrize("whole_pixels", [True, False])
def test_pillow_box(backend, whole_pixels, method):
    rng = np.random.default_rng(2)
    for shape, size in backend.sample(sizes(2)):
        box = [sorted(rng.uniform(0, n, 2).tolist()) for n in shape]
        if whole_pixels:
            box = [(int(start), int(stop) + 1) for start, stop in box]
        x = noise((*shape, 3), "uint8")
        check(
            backend,
            x,
            pillow_resize(x, size, method, box),
            0,
            size=size,
            method=method,
            box=box,
            like="pillow",
        )


@pytest.mark.parametrize("method", ["nearest", "linear", "area"])
def test_pillow_uint16(backend, method):
    for shape, size in backend.sample(sizes(3)):
        x = noise(shape, "uint16")
        check(backend, x, pillow_resize(x, size, method), 1, size=size, method=method, like="pillow")


TORCH_MODES = {
    "nearest": ({"method": "nearest"}, {"mode": "nearest"}),
    "nearest-exact": ({"method": "nearest", "sampling": "center"}, {"mode": "nearest-exact"}),
    "area": ({"method": "area"}, {"mode": "area"}),
    "lanczos": ({"method": "lanczos"}, {"mode": "lanczos", "antialias": True}),
    **{
        f"{method}-{sampling}{'-antialias' * antialias}": (
            {"method": method, "sampling": sampling, "antialias": antialias},
            {"mode": f"bi{method}", "align_corners": sampling == "align_corners", "antialias": antialias},
        )
        for method in ("linear", "cubic")
        for sampling in ("center", "align_corners")
        for antialias in (False, True)
    },
}


def torch_interpolate(x, **arguments):
    torch = pytest.importorskip("torch")
    return torch.nn.functional.interpolate(torch.from_numpy(x)[None], **arguments)[0].numpy()


@pytest.mark.parametrize(
    ("mode", "dtype"),
    [
        (mode, dtype)
        for mode in TORCH_MODES
        for dtype in ("uint8", "float32", "float64")
        if (mode, dtype) != ("area", "uint8")
    ],
)
def test_torch(backend, mode, dtype):
    if mode == "lanczos":
        pytest.importorskip("torch", minversion="2.13")
    ours, theirs = TORCH_MODES[mode]
    # torch's separable kernels misread their input when the result is one pixel wide.
    cases = [(shape, {"size": (h, max(w, 2))}) for shape, (h, w) in sizes(4)]
    for shape, how in backend.sample(cases + [(shape, {"factor": factor}) for shape, factor in factors(4)]):
        x = noise((3, *shape), dtype)
        want = torch_interpolate(x, size=how.get("size"), scale_factor=how.get("factor"), **theirs)
        check(backend, x, want, 0, "CHW", like="torch", **how, **ours)


@pytest.mark.parametrize(
    "mode", ["nearest", "nearest-exact", "area", "linear-center", "linear-align_corners"]
)
def test_torch_volumes(backend, mode):
    ours, theirs = TORCH_MODES[mode]
    theirs = {**theirs, "mode": theirs["mode"].replace("bi", "tri")}
    rng = np.random.default_rng(5)
    for shape, size in backend.sample(rng.integers(1, 30, (12, 2, 3)).tolist()):
        x = noise((2, *shape), "float32")
        for how, named in (("size", "size"), ("factor", "scale_factor")):
            value = tuple(size) if how == "size" else tuple(1 + n / 20 for n in size)
            want = torch_interpolate(x, **{named: value}, **theirs)
            check(backend, x, want, 0, "CDHW", like="torch", **{how: value}, **ours)


OPENCV_FLAGS = {
    "INTER_NEAREST": {"method": "nearest"},
    "INTER_NEAREST_EXACT": {"method": "nearest", "sampling": "center"},
    "INTER_LINEAR": {"method": "linear"},
    "INTER_CUBIC": {"method": "cubic"},
    "INTER_LANCZOS4": {"method": "lanczos"},
    "INTER_AREA": {"method": "area"},
}


@pytest.mark.parametrize("flag", OPENCV_FLAGS)
@pytest.mark.parametrize(
    ("dtype", "channels"),
    [("uint8", 3), ("uint16", 4), ("int16", 2), ("float32", 3), ("float32", 2), ("float64", 3)],
)
def test_opencv(backend, dtype, channels, flag):
    cv2 = pytest.importorskip("cv2")
    for shape, size in backend.sample(sizes(6)):
        x = noise((*shape, channels), dtype)
        want = cv2.resize(x, size[::-1], interpolation=getattr(cv2, flag))
        check(backend, x, want, 1, size=size, like="opencv", **OPENCV_FLAGS[flag])
    for shape, factor in backend.sample(factors(6)):
        x = noise((*shape, channels), dtype)
        want = cv2.resize(x, None, fy=factor[0], fx=factor[1], interpolation=getattr(cv2, flag))
        check(backend, x, want, 1, factor=factor, like="opencv", **OPENCV_FLAGS[flag])


@pytest.mark.parametrize(("length", "outputs"), [(5003, 2000), (5003, 3001), (500_009, 300_007)])
def test_opencvs_area_loses_the_weight_of_slivers(backend, length, outputs):
    cv2 = pytest.importorskip("cv2")
    for x in (noise((1, length), "float32") + 10, noise((length, 2), "float32") + 10):
        size = (1, outputs) if len(x) == 1 else (outputs, 1)
        want = cv2.resize(x, size[::-1], interpolation=cv2.INTER_AREA)
        check(backend, x, want, 1, size=size, like="opencv", method="area")


def test_acl_nearest_multiplies_in_float32():
    differences = 0
    for n in range(1, 40):
        x = np.arange(n, dtype="uint8")[None]
        for m in range(1, 60):
            want = ((np.arange(m, dtype="float32") + 0.5) * (np.float32(n) / np.float32(m))).astype("uint8")
            assert pyacl.scale(x, (1, m), method="nearest", like="acl")[0].tolist() == want.tolist()
            differences += (want != (2 * np.arange(m) + 1) * n // (2 * m)).sum()
    assert differences > 0  # from the exact choice


@pytest.mark.parametrize(
    ("like", "size"), [(None, 4), ("pillow", 4), ("acl", 4), ("torch", 3), ("opencv", 4)]
)
def test_factor_rounds_as_the_library_does(like, size):
    result = pyacl.scale(np.zeros((7, 5), "uint8"), factor=0.5, like=like)
    assert result.shape == (size, 2 if like in ("torch", "opencv") else 3)


@pytest.mark.parametrize(
    ("like", "arguments", "named"),
    [
        ("pillow", {"antialias": False}, "antialias"),
        ("pillow", {"sampling": "align_corners"}, "sampling"),
        ("pillow", {"method": "cubic", "cubic_a": -0.75}, "cubic_a"),
        ("pillow", {"border": "wrap"}, "border"),
        ("pillow", {"size": (2, 2, 2)}, "three"),
        ("torch", {"box": ((0, 2.5), (0, 2))}, "box"),
        ("torch", {"sampling": "top_left"}, "sampling"),
        ("torch", {"method": "nearest", "sampling": "align_corners"}, "sampling"),
        ("torch", {"method": "lanczos", "antialias": False}, "antialias"),
        ("torch", {"method": "cubic", "size": (2, 2, 2)}, "three"),
        ("torch", {"size": None, "factor": 0.1}, "factor"),
        ("opencv", {"antialias": True}, "antialias"),
        ("opencv", {"box": ((0, 2.5), (0, 2))}, "box"),
        ("opencv", {"sampling": "align_corners"}, "sampling"),
        ("opencv", {"border": "exclude"}, "border"),
        ("acl", {"method": "cubic"}, "method"),
        ("acl", {"antialias": True}, "antialias"),
        ("acl", {"border": "reflect"}, "border"),
    ],
)
def test_what_a_library_lacks_is_refused(like, arguments, named):
    with pytest.raises(ValueError, match=named):
        pyacl.scale(np.zeros((4, 4, 4), "float32"), **{"size": (2, 2), "like": like, **arguments})
