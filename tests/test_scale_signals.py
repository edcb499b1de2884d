"""A signal's plan keeps a rule in place of a table, and gives what the table would."""

import functools
import hashlib
import itertools

import numpy as np
import pytest

import pyacl
from pyacl import _core

from support import signal_cases
from support.accuracy import assert_identical
from support.backends import threads
from support.case import Case
from support.opencl import discrete_gpu, imitation, operators_of, verify_candidates
from support.scale_cases import FILTERS, METHODS

BORDERS = ["exclude", "constant", "replicate", "reflect", "symmetric", "wrap"]
REQUANTIZED = {"quant": pyacl.Quant(0.5, 3), "out_quant": pyacl.Quant(0.3, 0)}


def scrambled(shape, dtype):
    """Noise that no version of NumPy changes."""
    index = np.arange(np.prod(shape), dtype=np.uint64)
    return (index * index * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(dtype).reshape(shape)


@pytest.mark.parametrize("group", signal_cases.ALL, ids=str)
def test_signals_match_the_reference(cases, backend):
    for case in cases:
        case.verify(backend.device)


# Elements for each output. Just past most of these, the format of an 8-bit pass changes.
STEPS = [0.37, 1 / 2, 1 / 8, 1.3, 5 / 3, 2, 2.5, 4, 5, 6, 9, 12, 16, 23, 32, 87.6]
RELEASED_DIGESTS = {
    "nearest": "335598b18c3e9ab2",
    "linear": "23a0feca92aecc08",
    "cubic": "93eae00a47bc4105",
    "lanczos": "df8484295b3f8579",
    "area": "32810b828febb998",
}


def digest_of_signals(method):
    digest, borders = hashlib.sha256(), itertools.cycle(BORDERS)
    for index, (step, extra) in enumerate(itertools.product(STEPS, (0, 1))):
        outputs = 2**14 if step < 1 else 3 * round(6000 / step)
        x = scrambled(
            (1, round(outputs * step) + extra, 1 + index % 3), "int8" if index % 5 == 0 else "uint8"
        )
        options = {"antialias": index % 7 > 0, "border": next(borders)} if method in FILTERS else {}
        digest.update(pyacl.scale(x, (1, outputs), method=method, **options, layout="HWC").tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.cpu
@pytest.mark.parametrize("method", METHODS)
def test_eight_bit_signals_keep_the_bits_of_their_tables(backend, method):
    assert digest_of_signals(method) == RELEASED_DIGESTS[method]


RELEASED_PRESET_DIGESTS = {
    "pillow": "714651f21795afe8",
    "torch": "6bfaaa38fe87325e",
    "opencv": "00fee2c03481f4cc",
}


def digest_of_presets(like):
    digest = hashlib.sha256()
    for index, (method, step) in enumerate(itertools.product(METHODS, (0.37, 1.3, 2.5, 23))):
        # Nearest and linear keep a table until it is large.
        outputs = {"nearest": 2_200_003, "linear": 300_007}.get(method, 20_011) if step < 2 else 20_011
        x = scrambled((1, round(outputs * step), 1 + index % 3), "uint8")
        digest.update(pyacl.scale(x, (1, outputs), method=method, like=like, layout="HWC").tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.cpu
@pytest.mark.parametrize("like", RELEASED_PRESET_DIGESTS)
def test_presets_keep_the_bits_of_their_tables(backend, like):
    assert digest_of_presets(like) == RELEASED_PRESET_DIGESTS[like]


@pytest.mark.cpu
@pytest.mark.parametrize(
    "options",
    [
        {"like": "torch"},
        {"like": "pillow", "method": "lanczos"},
        {"like": "opencv", "method": "nearest"},
        {"box": ((0, 1), (-70_000, 3_100_000)), "border": "reflect"},
        {"box": ((0, 1), (0.25, 2_999_990.5)), "antialias": True},
        REQUANTIZED,
        {"size": (1, 30), "antialias": True},
        {"like": "pillow", "method": "area"},
        {"size": (1, 9_000_003), "like": "torch", "method": "area"},
        {"size": (1, 9_000_001), "method": "nearest", "box": ((0, 1), (-70_000.5, 3e6)), "border": "wrap"},
        {"size": (1, 9_000_001), "method": "nearest", **REQUANTIZED},
    ],
    ids=str,
)
def test_no_option_brings_the_table_back(options):
    x = np.zeros((1, 3_000_001), "uint8")
    _core.clear_cache()
    pyacl.scale(x, **{"size": (1, 4_000_000)} | options)
    jobs, table_bytes = _core.cache_use()
    assert jobs > 0  # a job with a large table is not kept at all
    assert table_bytes < x.nbytes


@pytest.mark.opencl
@pytest.mark.parametrize(
    ("dtype", "length", "outputs", "options"),
    [
        ("float32", 18_000_001, 700_003, {"like": "torch"}),
        ("float16", 200_001, 450_007, {"like": "torch", "sampling": "align_corners"}),
        ("float32", 300_007, 130_003, {"like": "pillow", "method": "lanczos"}),
        ("int16", 200_001, 450_007, {"like": "opencv", "method": "cubic"}),
        ("float32", 200_001, 450_007, {"like": "acl", "border": "constant", "border_value": 7}),
        ("float64", 18_000_001, 700_003, {"like": "torch"}),
        ("float32", 200_001, 130_003, {"like": "opencv", "method": "lanczos"}),
        ("uint8", 200_001, 450_007, {"like": "opencv", "method": "lanczos"}),
        ("uint8", 200_001, 450_007, {"like": "torch"}),
        ("int8", 200_001, 400_002, {"like": "pillow", "method": "cubic"}),
        ("uint8", 900_001, 130_003, {"like": "pillow", "box": ((70.25, 899_000),)}),
        (
            "uint8",
            200_001,
            450_007,
            {"box": ((-50_000.5, 260_000),), "border": "constant", "border_value": 9},
        ),
        (
            "float32",
            200_000,
            600_000,
            {"box": ((-40_000, 260_000),), "border": "replicate", "method": "cubic"},
        ),
        ("float32", 200_000, 600_000, {"box": ((-40_000, 260_000),), "border": "reflect", "method": "cubic"}),
        ("uint8", 200_000, 600_000, {"box": ((-40_000, 260_000),), "border": "symmetric", **REQUANTIZED}),
        ("int8", 200_001, 130_003, {"box": ((-190_000.5, 390_000),), "border": "wrap", "method": "area"}),
        ("uint8", 150_001, 100_003, {"method": "spline"}),
        ("float32", 100_003, 50_021, {"method": "spline"}),
        ("uint8", 900_001, 130_003, {"like": "pillow", "method": "area"}),
        ("float32", 17_000_003, 17_000_000, {"like": "torch", "method": "area"}),
        ("float32", 900_001, 130_003, {"like": "opencv", "method": "area"}),
        ("uint8", 200_001, 450_007, {"like": "opencv", "method": "area"}),
        ("uint8", 200_001, 2_200_003, {"like": "pillow", "method": "nearest"}),
        ("uint8", 200_001, 17_000_003, {"like": "torch", "method": "nearest", "sampling": "center"}),
        ("uint8", 200_001, 9_000_001, {"like": "acl", "method": "nearest", "sampling": "align_corners"}),
        (
            "uint8",
            200_001,
            8_000_001,
            {"method": "nearest", "box": ((-5e5, 7e5 + 0.5),), "border": "reflect"},
        ),
        ("int8", 200_001, 8_000_001, {"method": "nearest", "box": ((-9_000, 3e5),), "border": "constant"}),
    ],
    ids=str,
)
def test_a_device_follows_presets_and_boxes_without_a_table(dtype, length, outputs, options):
    x, device = scrambled((1, length), "uint8").astype(dtype), discrete_gpu()
    call = functools.partial(pyacl.scale, x, (outputs,), **options, layout="CW")
    got, (operator,) = operators_of(lambda: call(device=device))
    assert operator.table_bytes < 4096
    slack = {"float64": 1e-10, "float32": 1e-3, "float16": 0.25, "int16": 1}.get(dtype, 0)
    np.testing.assert_allclose(got, call(), atol=slack)
    for number in range(len(operator.candidates()[:2])):
        operator.select(number)
        assert_identical(call(device=device), got)


@pytest.mark.parametrize("border", BORDERS[1:])
def test_millions_of_picks_and_their_gradient_follow_a_border(border):
    torch = pytest.importorskip("torch")
    length, outputs, start, stop = 1_000_003, 8_000_009, -300_000, 1_700_001
    x = torch.arange(1, length + 1, dtype=torch.float32, requires_grad=True)
    mode = {"replicate": "edge"}.get(border, border)
    padded = np.pad(np.arange(1, length + 1), (-start, stop - length), mode)
    want = padded[(2 * np.arange(outputs) + 1) * (stop - start) // (2 * outputs)]
    got = pyacl.scale(x, (outputs,), method="nearest", box=[(start, stop)], border=border, layout="W")
    np.testing.assert_array_equal(got.detach(), want)
    got.sum().backward()
    np.testing.assert_array_equal(x.grad, np.bincount(want, minlength=length + 1)[1:])


@pytest.mark.parametrize(
    ("length", "outputs"), [(3, 2_500_000), (2_000_003, 2_999_999), (9_000_001, 2**21 + 1)]
)
def test_pillows_nearest_follows_a_running_sum_to_its_end(length, outputs):
    steps = np.full(outputs, length / outputs)
    steps[0] /= 2
    x = np.arange(length, dtype="int32")
    got = pyacl.scale(x, (outputs,), method="nearest", like="pillow", layout="W")
    np.testing.assert_array_equal(got, np.add.accumulate(steps).astype("int32"))


@pytest.mark.opencl
@pytest.mark.parametrize(
    ("dtype", "outputs", "options"),
    [
        ("float32", 101, {"method": "area"}),
        ("float32", 7, {"method": "area", "nodata": 3}),
        ("uint8", 101, {"method": "lanczos", "antialias": True, "border": "constant", "border_value": 200}),
        ("float64", 53, {"antialias": True, "box": ((-250_000.5, 700_000),), "border": "reflect"}),
        ("int16", 300, {"method": "cubic", "antialias": True}),
    ],
    ids=str,
)
def test_a_device_shares_out_the_taps_of_few_outputs(dtype, outputs, options):
    case = Case("scale", (2, 600_000), dtype, {"size": (outputs,), "layout": "CW", **options})
    assert verify_candidates(case, discrete_gpu(), lambda names: [name for name in names if "teams" in name])


@pytest.mark.opencl
def test_shared_taps_keep_flat_regions_and_infinities():
    x = np.repeat(np.float32([0.1, np.inf, -3e38, np.nan]), 200_003)
    got = pyacl.scale(x, (163,), method="lanczos", antialias=True, layout="W", device=discrete_gpu())
    assert_identical(got[:36], np.full(36, 0.1, "float32"))
    assert np.isposinf(got[45:77]).all()
    assert_identical(got[86:118], np.full(32, -3e38, "float32"))
    assert np.isnan(got[127:]).all()


@pytest.mark.opencl
def test_a_devices_sum_of_many_weights_does_not_drift():
    """On a device that any call fills, one work-item adds up all the weights of an output."""
    x = np.zeros((1, 3_000_001), "float32")
    x[:, 1::2] = 1
    device = imitation(compute_units=0)
    got, (operator,) = operators_of(lambda: pyacl.scale(x, (11,), method="area", layout="CW", device=device))
    assert "teams" not in operator.name
    np.testing.assert_allclose(got, 0.5, atol=1e-5)


@pytest.mark.opencl
def test_a_device_keeps_a_table_that_outweighs_the_data_once_its_call_recurs():
    x = np.zeros((1, 200_017), "uint8")

    def call():
        pyacl.scale(x, (1, 900_001), method="cubic", nodata=3, device="opencl")
        return _core.cache_use()[0]

    _core.clear_cache()
    assert [call(), call(), call()] == [0, 1, 1]


@pytest.mark.cpu
def test_long_signals_get_the_vector_kernel_and_small_tables(backend):
    if backend.name == "scalar":
        return
    rng = np.random.default_rng(0)
    for _ in range(100):
        method, length = str(rng.choice(list(METHODS))), int(10 ** rng.uniform(5.5, 7.5))
        shape, layout, size = signal_cases.signal_shapes(
            rng, length, round(length * 10 ** rng.uniform(-2, 0.5)), int(rng.integers(1, 5))
        )
        options = (
            {"antialias": rng.random() < 0.5, "border": str(rng.choice(BORDERS))} if method in FILTERS else {}
        )
        info = pyacl.TensorInfo(shape, str(rng.choice(METHODS[method])), layout=layout)
        name = pyacl.Scale(info, size, method=method, **options).kernel_name
        assert name.startswith(backend.kernel_prefixes), (info, size, options)
        assert "signal" in name, (info, size, options)

    x = np.zeros((1, 300_001), "uint8")
    for outputs in (3_001, 200_000, 700_001):
        _core.clear_cache()
        pyacl.scale(x, (1, outputs), method="lanczos", antialias=True)
        assert _core.cache_use()[1] < x.nbytes


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_value_reaches_only_the_outputs_that_weigh_it(backend, dtype):
    """At these ratios many taps lie right on a zero of the filter."""
    jobs = itertools.product(FILTERS, [(6000, 18_000), (18_000, 6000), (18_000, 12_000)])
    for method, (length, outputs) in backend.sample(jobs):
        options = {
            "size": (1, outputs),
            "method": method,
            "antialias": True,
            "sampling": "top_left",
            "layout": "HW",
        }
        case = Case("scale", (1, length), dtype, options)
        for offset, value in enumerate([np.nan, np.inf, np.finfo(dtype).max / 4]):
            case.inputs[0][0, 100 * offset :: 301] = value
        case.verify()


@pytest.mark.cpu
@pytest.mark.threads
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_threads_and_views_keep_the_bits(backend, dtype):
    if backend.name == "scalar":
        return
    x = scrambled((1, 300_007, 3), dtype)
    views = [np.asfortranarray(x), x[:, ::-1].copy()[:, ::-1], np.dstack([x, x])[..., :3]]
    for method, outputs in backend.sample([("cubic", 400_001), ("lanczos", 30_011), ("nearest", 200_003)]):
        options = {"method": method, "layout": "HWC"}
        if method in FILTERS:
            options |= {"antialias": True, "border": "wrap"}
        with threads(1):
            want = pyacl.scale(x, (1, outputs), **options)
        with threads(7):
            for view in [x, *views * (dtype != "float32")]:
                assert_identical(pyacl.scale(view, (1, outputs), **options), want)


@pytest.mark.parametrize("border", ["constant", "wrap"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_chunks_of_any_length_keep_the_bits(dtype, border):
    da = pytest.importorskip("dask.array")
    x = scrambled((2, 20_000), dtype)
    for outputs in (1_234, 41_111):
        options = {"size": (2, outputs), "method": "lanczos", "antialias": True, "border": border}
        lazy = pyacl.scale(da.from_array(x, (1, (1, 20, 9_000, 10_960, 18, 1))), **options)
        assert_identical(lazy.compute(scheduler="synchronous"), pyacl.scale(x, **options))
