"""Gradients, against the adjoint of the NumPy reference and against torch's finite differences."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import pyacl

import reference
from support.accuracy import assert_identical
from support.backends import instruction_set, threads
from support.case import Case
from support.guard import guarded
from support.opencl import discrete_gpu, operators_of

torch = pytest.importorskip("torch")

from pyacl._autograd.gradients import marking_winners  # noqa: E402
from pyacl._jobs.kinds import job_for  # noqa: E402
from pyacl._jobs.specs import AdjointSpec  # noqa: E402

from support.tensors import DIFFERENTIABLE, differentiable, gradient_of  # noqa: E402

BORDERS = ["exclude", "constant", "replicate", "reflect", "symmetric", "wrap"]
PRECISION = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5}


def distinct_values(rng, shape):
    """No two are equal, even in bfloat16 along a short way, and none is 0."""
    return rng.permutation(np.prod(shape)).reshape(shape) % 251 - 125.5


def slope(case, x, direction):
    """The reference's derivative."""
    step = {"max": 1e-4, "min": 1e-4, "l2": 1e-5}.get(
        case.arguments.get("mode"), 1
    )  # l2 bends sharply near 0
    ends = [
        getattr(reference, case.op)(x + s * direction, *case.inputs[1:], **case.arguments).values
        for s in (step, -step)
    ]
    return (ends[0] - ends[1]) / (2 * step)


@pytest.mark.parametrize("group", DIFFERENTIABLE, ids=str)
def test_the_gradient_is_the_adjoint(backend, cases):
    for case in map(differentiable, cases):
        with case.named():
            rng = np.random.default_rng(case.seed)
            x, direction = (
                rng.permutation(np.prod(case.shape)).reshape(case.shape) * 0.01 + 0.0037,
                rng.random(case.shape),
            )
            change = slope(case, x, direction)
            pull = rng.standard_normal(change.shape).astype("bfloat16").astype(float)
            gradient = gradient_of(case, x, pull, backend.device)
            assert (
                abs(np.vdot(gradient, direction) - np.vdot(pull, change)) <= 1e-7 * np.abs(pull).sum() + 1e-9
            )

            dtype, x = list(PRECISION)[case.seed % 3], distinct_values(rng, case.shape)
            want, bound = (gradient_of(case, x, each) for each in (pull, np.abs(pull)))
            got = gradient_of(case, x.astype(dtype), pull.astype(dtype), backend.device)
            assert got.dtype == dtype
            assert np.abs(got.astype(float) - want).max() <= 3 * PRECISION[dtype] * np.abs(bound).max()


@pytest.mark.parametrize("border", BORDERS)
def test_gradients_without_tables_are_those_with_them(backend, border, monkeypatch):
    rng = np.random.default_rng(BORDERS.index(border))
    for rank, op in backend.sample(itertools.product([1, 1, 2, 2, 3] * 2, ["avg", "avg", "sum", "pad"])):
        shape, draw = (2, *rng.integers(9, 16, rank)), lambda *span: tuple(rng.integers(*span, rank).tolist())  # noqa: B023
        options = {"layout": "C" + "DHW"[-rank:], "border": border}
        if op == "pad":
            options |= {"padding": list(zip(draw(0, 40), draw(0, 40), strict=True))}
            options["border"] = border.replace("exclude", "constant")
        else:
            options |= {"mode": op, "kernel": draw(3, 6), "stride": draw(1, 4), "dilation": draw(1, 3)}
            options |= {
                "padding": list(zip(draw(0, 3), draw(0, 3), strict=True)),
                "ceil_mode": rng.random() < 0.5,
            }
            if rng.random() < 0.3:  # blocks
                options |= {"stride": options["kernel"], "dilation": 1, "padding": 0}
            elif rng.random() < 0.3 and border == "exclude":
                options = {"layout": options["layout"], "mode": op, "output_size": draw(1, 9)}
        case, x = (
            Case("pad" if op == "pad" else f"pool{rank}d", shape, "float32", options),
            np.zeros(shape, "f4"),
        )
        pull = rng.integers(-9, 9, case.expected.values.shape).astype("f4")
        gradients = []
        for is_costly in (False, True):
            pyacl._core.clear_cache()
            monkeypatch.setattr(
                "pyacl._autograd.gradients.has_costly_table", lambda job, answer=is_costly: answer
            )
            gradients.append(gradient_of(case, x, pull, backend.device))
        with case.named():
            np.testing.assert_allclose(*gradients, atol=1e-4)


def test_long_windows_and_borders_have_gradients():
    x = torch.zeros(2_000_000, requires_grad=True)
    (gradient,) = torch.autograd.grad(pyacl.pool1d(x, 500_000, stride=1, mode="sum").sum(), x)
    assert gradient[[0, 1000, 1_000_000, -2]].tolist() == [1, 1001, 500_000, 2]
    (gradient,) = torch.autograd.grad(pyacl.pad(x, 200, border="reflect").sum(), x)
    assert gradient[[0, 1, 200, 201, -2]].tolist() == [1, 2, 2, 1, 2]


@pytest.mark.parametrize("value", [1e-39, 1e-30, 1e30])
def test_the_gradient_of_l2_is_finite_at_any_magnitude(value):
    x = torch.full((4,), value, requires_grad=True)
    pyacl.pool1d(x, 2, mode="l2").sum().backward()
    np.testing.assert_allclose(x.grad, 0.5, rtol=1e-3)


WINDOWS = [
    ((2, 13, 11, 8), {"kernel": 3, "stride": 2, "padding": 1, "layout": "NHWC"}),
    ((3, 21, 24), {"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True, "layout": "CHW"}),
    ((3, 9, 256), {"kernel": (3, 2), "stride": 1, "dilation": (2, 3), "layout": "CHW"}),
    ((2, 7, 9, 8), {"kernel": 2, "layout": "CDHW"}),
    ((7, 6, 9, 45), {"kernel": 3, "stride": (1, 2, 3), "padding": 1, "layout": "DHWC"}),
    ((19, 23, 12), {"output_size": (4, 30), "layout": "HWC"}),
    ((40, 41, 3), {"kernel": 17, "stride": 5, "layout": "HWC"}),
    ((2, 40, 37), {"kernel": 9, "stride": 1, "padding": 4, "layout": "CHW"}),
    ((3, 900), {"kernel": 200, "stride": 2, "padding": 70, "layout": "CW"}),
    ((16, 16, 9), {"output_size": 1, "layout": "HWC"}),
    ((2, 70000), {"kernel": 5, "stride": 2, "layout": "CW"}),
    ((150, 300, 2), {"kernel": 2, "stride": 3, "layout": "WHC"}),
]


def extreme_case(shape, arguments, dtype="float32"):
    rank = sum(letter in "DHW" for letter in arguments["layout"])
    return Case(f"pool{rank}d", shape, dtype, arguments | {"mode": "min" if shape[0] % 2 else "max"})


@pytest.mark.parametrize(("shape", "arguments"), WINDOWS, ids=str)
def test_an_extremes_gradient_goes_where_its_index_says(backend, shape, arguments):
    rng, spatial = (
        np.random.default_rng(0),
        [i for i, letter in enumerate(arguments["layout"]) if letter in "DHW"],
    )
    for dtype, order, indexed in backend.sample(
        itertools.product([*PRECISION, "float64"], "CF", [False, True])
    ):
        case = extreme_case(shape, arguments | {"return_indices": indexed}, dtype)
        x = rng.choice(
            [0, 1, 1, 2, np.inf, -np.inf, np.nan], shape, p=[0.3, 0.3, 0.3, 0.07, 0.01, 0.01, 0.01]
        ).astype(dtype, order)
        _, indices = getattr(pyacl, case.op)(x, **case.arguments | {"return_indices": True})
        pull, want = (
            rng.standard_normal(indices.shape).astype(dtype),
            np.zeros(shape, np.result_type(dtype, "f4")),
        )
        places = list(np.indices(indices.shape))
        for axis, positions in zip(
            spatial, np.unravel_index(indices, [shape[axis] for axis in spatial]), strict=True
        ):
            places[axis] = positions
        np.add.at(want, tuple(places), pull.astype(want.dtype))
        with threads(3):
            assert_identical(gradient_of(case, x, pull, backend.device), want.astype(dtype))


def winners_by_search(case, x, pull):
    """The gradient of a maximum, tap by tap, in an array of positions that has its border."""
    options = case.arguments
    positions = np.arange(x.size).reshape(x.shape)
    if options["border"] == "exclude":
        padded, values = np.pad(positions, options["padding"], constant_values=-1), np.append(x, -np.inf)
    else:
        padded = reference.pad(
            positions, options["padding"], axes=range(x.ndim), border=options["border"], border_value=-1
        ).values
        values = np.append(x, options["border_value"])
    gradient = np.zeros(x.size + 1)
    for place in np.ndindex(pull.shape):
        steps = zip(place, options["stride"], options["kernel"], options["dilation"], strict=True)
        taps = padded[tuple(slice(i * s, i * s + (k - 1) * d + 1, d) for i, s, k, d in steps)].ravel()
        gradient[taps[np.argmax(values[taps])]] += pull[place]
    return gradient[:-1].reshape(x.shape)


@pytest.mark.parametrize("border", BORDERS)
def test_far_borders_and_wide_windows_send_the_gradient_to_the_first_maximum(backend, border):
    rng = np.random.default_rng(BORDERS.index(border))
    for rank in backend.sample([1, 1, 2, 2, 2, 3] * 6):
        shape, kernel = (tuple(rng.integers(1, top, rank).tolist()) for top in (7, rng.choice([5, 14])))
        dilation = tuple(
            rng.choice([1] if border == "exclude" else [1, 2, 9 if rank == 3 else 31], rank).tolist()
        )
        spans = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
        options = {
            "kernel": kernel,
            "dilation": dilation,
            "stride": tuple(rng.choice([1, 1, 3], rank).tolist()),
        }
        options |= {
            "padding": [(span // 2, span - span // 2) for span in spans],
            "border": border,
            "layout": "DHW"[-rank:],
        }
        options |= {"ceil_mode": rng.random() < 0.5, **({"border_value": 2} if border == "constant" else {})}
        case = Case(f"pool{rank}d", shape, "float32", options)
        x = rng.integers(0, 4, shape).astype("f4")
        pull = rng.integers(1, 9, case.run(inputs=[x])[0].shape).astype("f4")
        with case.named():
            want = winners_by_search(replace(case, arguments={"border_value": 0} | options), x, pull)
            assert_identical(gradient_of(case, x, pull, backend.device), want.astype("f4"))


@pytest.mark.parametrize("border", BORDERS[1:])
def test_the_gradient_of_a_maximum_builds_no_far_border(border):
    x = torch.arange(1.0, 65).view(8, 8).requires_grad_()
    y = pyacl.pool2d(x, 3, stride=1, dilation=10**8 + 1, padding="same", border=border)
    (gradient,) = torch.autograd.grad(y.sum(), x)
    assert gradient.flatten().tolist() == (y.long() - 1).flatten().bincount(minlength=64).tolist()


def test_long_signals_have_the_gradient_of_their_tables(backend):
    """Vector kernels scatter by the rule. The others' table cannot hold an edge that repeats far."""
    rng = np.random.default_rng(0)
    far_border = "constant" if backend.name in ("scalar", "opencl") else "wrap"
    jobs = [
        (600_011, 200_003, {"method": "cubic", "antialias": True, "border": "reflect"}),
        (150_001, 410_007, {"method": "linear", "like": "torch"}),
        (400_009, 300_007, {"method": "lanczos", "box": ((-900.5, 400_700),), "border": far_border}),
        (700_001, 9, {"method": "area"}),
    ]
    for (length, outputs, options), channels in backend.sample(itertools.product(jobs, [1, 3])):
        case = Case("scale", (length, channels), "float32", options | {"size": (outputs,), "layout": "WC"})
        x, pull = rng.standard_normal((length, channels)), rng.standard_normal((outputs, channels))
        with case.named():
            gradient = gradient_of(case, x.astype("f4"), pull.astype("f4"), backend.device)
            for direction in (
                x,
                np.sign(gradient),
                np.abs(np.arange(length) - length / 2)[:, None] > length / 2 - 9,
            ):
                direction = np.broadcast_to(direction, x.shape).astype(float)
                want = np.vdot(case.run(inputs=[direction.astype("f4")])[0], pull)
                assert abs(np.vdot(gradient, direction) - want) < 1e-5 * np.abs(gradient * direction).sum()


@pytest.mark.cpu
@pytest.mark.parametrize(("shape", "arguments"), WINDOWS, ids=str)
def test_marks_and_their_gradients_stay_between_guards(backend, shape, arguments):
    case, rng = extreme_case(shape, arguments), np.random.default_rng(0)
    options = {name: value for name, value in case.arguments.items() if name != "layout"}
    for dtype, at_end in itertools.product(["float16", "float32"], [False, True]):
        pool = marking_winners(
            getattr(pyacl, case.op.title().replace("D", "d"))(
                pyacl.TensorInfo(shape, dtype, arguments["layout"]), **options
            )._job,
            torch.empty(0),
        )
        x = rng.random(shape).astype(dtype)
        pull, marks = (
            guarded(pool.out_shape, each, at_end=at_end, split=1, slot=slot)
            for each, slot in zip(pool.out_dtypes, ["input", "indices"], strict=True)
        )
        pool.host.run(x, pull, marks, None)
        result = guarded(shape, np.dtype(dtype), at_end=at_end, split=1, slot="output")
        job_for(
            AdjointSpec(pool.spec, pool.axes.sizes(shape), dtype), pool.out_shape, x.dtype, pool.axes
        ).host.run(pull, result, marks, None)
        with instruction_set("scalar"):
            assert_identical(result, gradient_of(case, x, pull))


@pytest.mark.opencl
@pytest.mark.parametrize(
    "case",
    [
        *(
            extreme_case(*each, dtype)
            for each, dtype in zip(WINDOWS[:4], [*PRECISION, "float32"], strict=True)
        ),
        extreme_case((2, 7, 12), {"kernel": 5, "stride": 1, "padding": 2, "layout": "CHW"}, "float16"),
        Case("pool2d", (3, 9, 8), "float16", {"kernel": 2, "mode": "avg", "layout": "CHW"}),
        Case(
            "pool2d",
            (9, 7, 8),
            "float32",
            {"kernel": 3, "stride": 1, "padding": 1, "mode": "avg", "layout": "HWC"},
        ),
        Case("scale", (3, 9, 16), "float32", {"size": (27, 32), "layout": "CHW"}),
    ],
    ids=repr,
)
def test_every_tier_of_a_device_gives_the_same_bits(case, request):
    x, pull = case.inputs[0], case.run()[0]
    want, (forward, backward) = operators_of(lambda: gradient_of(case, x, pull, discrete_gpu()))
    for of_family in (True, False):
        forward.select(0, of_family)
        for number in range(
            len(backward.candidates(of_family)) if request.config.getoption("--cases") == 0 else 1
        ):
            backward.select(number, of_family)
            gradient_of(case, x, -pull, discrete_gpu())  # so that no buffer holds the answer already
            assert_identical(gradient_of(case, x, pull, discrete_gpu()), want)


def small_calls():
    window = {
        "kernel": (3, 2),
        "stride": (2, 1),
        "padding": ((2, 1), (1, 0)),
        "dilation": (1, 2),
        "ceil_mode": True,
    }
    for border in BORDERS:
        edge = {"border": border} | ({"border_value": 0.5} if border == "constant" else {})
        yield from (("pool2d", window | edge | {"mode": mode}) for mode in ("max", "min", "avg", "sum", "l2"))
        yield from (("scale", edge | {"size": (8, 3), "method": method}) for method in ("nearest", "area"))
        for method in ("linear", "cubic", "lanczos"):
            yield (
                "scale",
                edge | {"size": (8, 3), "method": method, "antialias": True, "box": ((-0.4, 4.2), (1, 6.3))},
            )
        if border != "exclude":
            yield "pad", edge | {"padding": ((2, 7), (0, 3))}
    for like, method in itertools.product(
        ["pillow", "pillow12", "torch", "opencv", "acl"], ["nearest", "linear", "cubic", "lanczos", "area"]
    ):
        if like != "acl" or method in ("nearest", "linear"):
            yield "scale", {"factor": (1.7, 0.6), "method": method, "like": like}
    yield "scale", {"size": 3, "like": "torch", "box": ((1, 5), (0, 2))}
    yield from (("pool2d", {"output_size": (2, 4), "mode": mode}) for mode in ("max", "avg", "l2"))
    yield "pool2d", {"kernel": 2, "return_indices": True}
    yield "unpool2d", {"indices": np.arange(60).reshape(2, 5, 6) % 7, "size": (2, 4)}


@pytest.mark.parametrize(
    ("name", "arguments"), list(small_calls()), ids=lambda value: " ".join(str(value).split())[:150]
)
def test_first_and_second_derivatives(name, arguments):
    x = torch.from_numpy(np.random.default_rng(0).standard_normal((2, 5, 6))).requires_grad_()

    def call(x):
        y = getattr(pyacl, name)(x, **arguments, layout="CHW")
        return (y[0] if isinstance(y, tuple) else y).sin()

    assert torch.autograd.gradcheck(call, x, check_batched_grad=False)
    assert torch.autograd.gradgradcheck(call, x, fast_mode=True)


def test_gradients_do_not_depend_on_threads_or_on_how_the_pull_lies():
    rng = np.random.default_rng(0)
    for case in [
        Case("scale", (2, 3, 150, 130), "float32", {"size": (333, 290), "method": "cubic", "layout": "NCHW"}),
        Case(
            "pool2d",
            (2, 150, 130, 16),
            "float32",
            {"kernel": 3, "stride": 1, "mode": "avg", "layout": "NHWC"},
        ),
    ]:
        x = case.inputs[0]
        pull = rng.standard_normal(case.run()[0].shape).astype(np.float32)
        with threads(1):
            want = gradient_of(case, x, pull)
        with threads(5):
            assert_identical(gradient_of(case, x, pull), want)
            assert_identical(gradient_of(case, x, np.asfortranarray(pull)), want)


def test_halves_add_up_in_float32():
    x = torch.ones(1, 1, dtype=torch.bfloat16, requires_grad=True)
    pyacl.scale(x, (64, 64)).sum().backward()
    assert x.grad.item() == 4096


def test_a_maximum_keeps_a_byte_for_each_result():
    x = torch.rand(2, 8, 30, 30, requires_grad=True)
    y = pyacl.pool2d(x, 3, stride=2, layout="NCHW")
    assert [(kept.shape, kept.dtype) for kept in y.grad_fn.saved_tensors] == [(y.shape, torch.uint8)]


@pytest.mark.parametrize("options", [{"kernel": 2}, {"output_size": 1, "mode": "avg"}])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_gradient_lies_as_its_input_and_results_may_change_in_place(options, dtype):
    x = torch.rand(2, 8, 6, 6, dtype=dtype).contiguous(memory_format=torch.channels_last).requires_grad_()
    (gradient,) = torch.autograd.grad(pyacl.pool2d(x, **options, layout="NCHW").relu_().sum(), x)
    assert gradient.stride() == x.stride()


def test_other_result_dtypes_floor_and_configured_operators():
    x = torch.rand(4, 6, dtype=torch.float16, requires_grad=True)
    for y, want in [
        (pyacl.pool2d(x, 2, mode="avg", dtype="float32"), 0.25),
        (pyacl.scale(x, factor=2, method="nearest", dtype="bfloat16"), 4),
        (pyacl.floor(x), 0),
        (pyacl.Pool2d(pyacl.TensorInfo((4, 6), "float16"), 2, mode="sum")(x), 1),
    ]:
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], torch.full_like(x, want))


def test_transforms_of_torch_func():
    x = torch.rand(3, 6, 8, dtype=torch.float64)

    def loss(x):
        return pyacl.scale(pyacl.pool2d(x, 2), 5, method="cubic").square().sum()

    want = torch.stack([torch.autograd.grad(loss(each), each)[0] for each in x.clone().requires_grad_()])
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(loss))(x), want)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "out cannot", lambda x: pyacl.floor(x, out=torch.empty(4, 4, 2))),
        (ValueError, "nodata cannot", lambda x: pyacl.pool2d(x, 2, nodata=0)),
        (ValueError, "alpha cannot", lambda x: pyacl.scale(x, 2, alpha=True)),
        (TypeError, "int8 has none", lambda x: pyacl.quantize(x, pyacl.Quant(1), "int8")),
        (TypeError, "int32 has none", lambda x: pyacl.scale(x, 2, dtype="int32")),
        (TypeError, "requires grad", lambda x: pyacl.preprocess(x, 2)),
    ],
)
def test_what_has_no_gradient_is_refused_unless_none_is_wanted(error, message, call):
    x = torch.rand(4, 4, 2, requires_grad=True)
    with pytest.raises(error, match=message):
        call(x)
    with torch.no_grad():
        assert not call(x).requires_grad


@pytest.mark.parametrize("mode", ["max", "avg", "l2"])
@pytest.mark.parametrize("length", [9, 90_000])
def test_a_repeated_step_plans_nothing(mode, length, monkeypatch):
    x = torch.ones(length, requires_grad=True)
    pyacl.pool1d(x, 5, stride=1, padding=2, mode=mode).sum().backward()
    monkeypatch.delattr(pyacl._core, "Plan")
    pyacl.pool1d(x, 5, stride=1, padding=2, mode=mode).sum().backward()
    assert x.grad.sum().item() == pytest.approx(2 * length)
