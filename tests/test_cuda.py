"""Arrays of torch, CuPy and JAX in CUDA memory."""

import functools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pyacl
from pyacl import _core

from support import copy_cases, pool_cases, scale_cases, science_cases, statistic_cases
from support.accuracy import assert_identical
from support.backends import Backend, sample_seed
from support.process import run_python

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
cuda = pytest.mark.cuda
GROUPS = [*pool_cases.SMALL, *scale_cases.SMALL, *copy_cases.ALL, *science_cases.SMALL, *statistic_cases.ALL]
LIBRARIES = ["torch", "cupy", "jax"]
STEM = {"kernel": 3, "stride": 2, "padding": 1, "layout": "NCHW"}


@cuda
def test_every_function_is_declared_as_nvidia_does():
    checks = """
    #include <cuda.h>
    #include <tuple>
    #include "cuda/api.h"
    using namespace pyacl::cuda;
    template <class T> struct Plain { using type = std::conditional_t<std::is_enum_v<T>, int, T>; };
    template <class T> struct Plain<T*> { using type = typename Plain<T>::type*; };
    template <class R, class... A>
    std::tuple<typename Plain<R>::type, typename Plain<A>::type...> plain(R (*)(A...));
    #define SAME(name, version, ...) \\
      static_assert(std::is_same_v<decltype(plain(Functions{}.name)), decltype(plain(cu##name##version))>);
    PYACL_CUDA_FUNCTIONS(SAME)
    #define EQUAL(name, value) static_assert(name == int(CU_##name));
    PYACL_CUDA_CONSTANTS(EQUAL)
    static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
    """
    if not Path("/usr/local/cuda/include/cuda.h").exists():
        pytest.skip("needs the CUDA toolkit")
    folders = [f"-I{folder}" for folder in (Path(__file__).parents[1] / "cpp", "/usr/local/cuda/include")]
    subprocess.run(
        ["c++", "-std=c++17", "-fsyntax-only", *folders, "-xc++", "-"], input=checks, text=True, check=True
    )


def sent(x, library):
    module = pytest.importorskip(library)
    if library == "torch":
        from support.tensors import tensor_of

        return tensor_of(x, "cuda")
    if library == "cupy":
        return module.asarray(x)
    with module.enable_x64(True):
        return module.device_put(x)


def fetched(x):
    if hasattr(x, "is_cuda"):
        from support.tensors import array_of

        assert x.is_cuda
        return array_of(x)
    return x.get() if hasattr(x, "get") else np.asarray(x)


@pytest.fixture
def gpu(request):
    limit = request.config.getoption("--cases")
    return Backend("cuda", "gpu", 2 if limit is None else limit, sample_seed(request))


@cuda
@pytest.mark.parametrize("group", GROUPS, ids=str)
def test_operators_give_opencls_bits(group, gpu):
    for case in gpu.sample(group.cases(), group.weight):
        with case.named():
            want = case.run("gpu", case.inputs)
            case.check(want)
            libraries = ["torch"] + ["cupy"] * ("bfloat16" not in repr(case)) + ["jax"] * (case.seed % 8 == 0)
            for library in libraries:
                inputs = [sent(x, library) for x in case.inputs]
                for got, expected in zip(case.run(None, inputs), want, strict=True):
                    assert type(got) is type(inputs[0])
                    assert_identical(fetched(got), expected)


@cuda
def test_gradients_are_opencls(gpu):
    from support.tensors import DIFFERENTIABLE, differentiable, gradient_of

    for case in (differentiable(case) for group in DIFFERENTIABLE for case in gpu.sample(group.cases())):
        with case.named():
            x = np.random.default_rng(0).standard_normal(case.shape).astype(np.float32)
            pull = np.cos(case.run(inputs=[x, *case.inputs[1:]])[0])
            assert_identical(gradient_of(case, x, pull, place="cuda"), gradient_of(case, x, pull, "gpu"))


VIEWS = [
    lambda x: x.swapaxes(1, 3).swapaxes(2, 3),
    lambda x: x.swapaxes(0, 3),
    lambda x: x[1:],
    lambda x: x[:, ::2, 3:, :-1],
    lambda x: x.reshape(-1)[1 : 1 + 3 * 15 * 17].reshape(1, 3, 15, 17),
    lambda x: x[:0],
]


@cuda
@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_any_strides_and_offsets_in_and_out(library, dtype):
    x = np.random.default_rng(0).integers(0, 200, (3, 13, 15, 17)).astype(dtype)
    calls = [
        functools.partial(pyacl.pool2d, **STEM),
        functools.partial(pyacl.scale, size=(7, 21), axes=(3, 1)),
        functools.partial(pyacl.scale, size=(7, 21), method="nearest", layout="NCHW"),
        functools.partial(pyacl.pool2d, kernel=7, stride=1, padding=3, mode="avg", layout="NCHW"),
        functools.partial(pyacl.pad, padding=1, layout="NCHW"),
        pyacl.floor,
    ]
    for view in VIEWS:
        for call in calls:
            want, given = call(view(x), device="gpu"), view(sent(x, library))
            got = fetched(call(given))
            assert_identical(got, want)
            for start in (16, 17):
                canvas = sent(np.full(want.size + 64, 7, dtype), library)
                out = canvas[start : start + want.size].reshape(want.shape)
                assert call(given, out=out) is out
                assert_identical(
                    fetched(canvas), np.pad(want.ravel(), (start, 64 - start), constant_values=7)
                )
    given = sent(x, library)
    pyacl.pool2d(given, 3, stride=1, padding=1, layout="NCHW", out=given)
    assert_identical(fetched(given), pyacl.pool2d(x, 3, stride=1, padding=1, layout="NCHW"))


@cuda
def test_results_lie_as_their_input_and_come_from_its_allocator():
    torch = pytest.importorskip("torch")
    x = torch.rand(8, 16, 64, 64, device="cuda").contiguous(memory_format=torch.channels_last)
    held = torch.cuda.memory_allocated()
    y = pyacl.pool2d(x, **STEM)
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert torch.cuda.memory_allocated() - held == y.nbytes


@cuda
@pytest.mark.parametrize("library", LIBRARIES)
def test_preprocess(library):
    images = np.random.default_rng(0).integers(0, 256, (3, 41, 50, 3), np.uint8)
    given, options = sent(images, library), {"size": 20, "fit": "letterbox", "mean": 100, "std": 50}
    want = pyacl.preprocess(images, layout="NHWC", **options)
    assert_identical(fetched(pyacl.preprocess(given, layout="NHWC", **options)), want)
    assert_identical(
        fetched(pyacl.preprocess(given.swapaxes(1, 3).swapaxes(2, 3), layout="NCHW", **options)), want
    )
    assert_identical(fetched(pyacl.preprocess([given[i] for i in range(3)], **options)), want)


@cuda
@pytest.mark.parametrize("library", LIBRARIES)
def test_boxes_and_planes_may_be_on_the_gpu(library):
    rng = np.random.default_rng(0)
    boxes = (np.sort(rng.uniform(0, 30, (5, 2, 2))) + np.array([0, 2])).astype(np.float32)
    for name, shape in [("nv12", (60, 48)), ("i420", (60, 48)), ("uyvy", (40, 48, 2))]:
        buffer = rng.integers(0, 256, shape, np.uint8)
        for chroma in ("repeated", "scaled"):
            frame = functools.partial(pyacl.YUV.from_buffer, format=name, size=(37, 45), chroma=chroma)
            got = pyacl.preprocess(frame(sent(buffer, library)), 20, box=sent(boxes, library))
            assert_identical(fetched(got), pyacl.preprocess(frame(buffer), 20, box=boxes))
    with pytest.raises(ValueError, match="move the planes to one place"):
        pyacl.YUV(sent(buffer[..., 0], library), buffer[..., 0], buffer[..., 0])


@cuda
@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("size", [5, 90], ids=["scaled-on-the-host", "sent"])
def test_host_images_go_to_an_out_on_the_gpu(library, size):
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (41, width, 3), np.uint8)[::-1] for width in (50, 33)]
    want = pyacl.preprocess(images, size)
    out = sent(np.zeros_like(want), library)
    assert pyacl.preprocess(images, size, out=out) is out
    assert_identical(fetched(out), want)


@cuda
def test_lanczos_of_a_very_long_signal():
    x = np.random.default_rng(0).random(26_000_000, np.float32)
    call = functools.partial(pyacl.scale, size=23_888_881, method="lanczos", antialias=True, axes=0)
    np.testing.assert_allclose(fetched(call(sent(x, "torch"))), call(x), rtol=0, atol=1e-6)


@cuda
@pytest.mark.parametrize(
    "options",
    [
        {"size": 101, "method": "lanczos", "antialias": True},
        {"size": 130_003, "method": "area", "like": "opencv"},
        {"size": 3_000_001, "method": "nearest", "like": "pillow"},
        {"size": 700_001, "method": "spline", "box": [(-9000.5, 1e6)], "border": "reflect"},
    ],
    ids=str,
)
def test_signals_of_bytes_get_the_cpus_bits(options):
    x = np.random.default_rng(0).integers(0, 256, 900_001, np.uint8)
    call = functools.partial(pyacl.scale, **options, axes=0)
    assert_identical(fetched(call(sent(x, "torch"))), call(x))


@cuda
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_call_is_ordered_on_the_current_stream_and_does_not_wait(library):
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    x, side = sent(np.zeros((2, 3, 200, 300), np.float32), library), torch.cuda.Stream()

    def chain(size):
        x[...] += 1
        return pyacl.scale(pyacl.pool2d(x, **STEM), size, antialias=True, layout="NCHW") * 2

    with torch.cuda.stream(side), cupy.cuda.ExternalStream(side.cuda_stream):
        chain(30)
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)
        y = chain(31)
        assert not side.query()
        side.synchronize()
    assert (fetched(y) == 4).all()


@cuda
def test_a_training_step_is_captured_in_a_graph_that_outlives_the_caches():
    pytest.importorskip("torch")
    # In a process without JAX, which polls its streams from a thread and so spoils any long capture.
    run_python("""
        import torch

        def step(x, size):
            y, indices = pyacl.pool2d(x, 3, stride=2, padding=1, layout="NCHW", return_indices=True)
            y = pyacl.unpool2d(y, indices, x.shape[2:], layout="NCHW")
            y = pyacl.scale(y, size, method="lanczos", layout="NCHW")
            loss = pyacl.pool2d(y, 2, mode="avg", layout="NCHW").square().sum()
            return y.detach(), torch.autograd.grad(loss, x)[0]

        x, graph = torch.rand(4, 8, 100, 120, device="cuda", requires_grad=True), torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            step(x[:1, :1, :9, :9].detach().requires_grad_(), 8)  # torch itself needs that
        with torch.cuda.graph(graph):
            captured = step(x, 77)
        pyacl._core.clear_cache()
        for size in range(200_000, 200_030):  # enough tables for the old ones to be freed
            pyacl.scale(x.detach()[0, 0, 0], size, method="area", like="torch")
            pyacl._core.clear_cache()
        x.data.uniform_()
        graph.replay()
        torch.testing.assert_close(captured, step(x.detach().requires_grad_(), 77), rtol=0, atol=0)
    """)


@cuda
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_every_tier_gives_the_same_bits(dtype):
    x = np.random.default_rng(0).random((3, 8, 211, 223)).astype(dtype)
    given = sent(x, "torch")
    for name, options in [
        ("Pool2d", {"kernel": 3, "stride": 1, "mode": "avg"}),
        ("Pool2d", {"output_size": 1}),
        ("Scale", {"size": 50, "antialias": True}),
    ]:
        operator = getattr(pyacl, name)(pyacl.TensorInfo(x.shape, dtype, "NCHW"), **options)
        function = functools.partial(getattr(pyacl, name.lower()), **options, layout="NCHW")
        want = function(x, device="gpu")
        assert_identical(fetched(operator(given)), want)
        for _ in range(2):
            results = [function(given) for _ in range(400)]
            assert_identical(fetched(results[-1]), want)
            _core.finish_compiling()


@cuda
def test_refusals():
    x = sent(np.zeros((4, 4), np.float32), "torch")
    for error, message, call in [
        (ValueError, "move x there", lambda: pyacl.floor(x, device="cpu")),
        (TypeError, "one place", lambda: pyacl.floor(x, out=x.cpu())),
        (TypeError, "one place", lambda: pyacl.floor(x, out=sent(fetched(x), "cupy"))),
        (TypeError, "not in host memory", lambda: pyacl.floor(x.cpu(), out=x)),
        (ValueError, "share memory", lambda: pyacl.floor(x, out=x[:1].expand(4, 4))),
        (ValueError, "indices holds 16", lambda: pyacl.unpool2d(x, x.long() + 16, 4)),
        (TypeError, "immutable", lambda: pyacl.floor(sent(fetched(x), "jax"), out=sent(fetched(x), "jax"))),
    ]:
        with pytest.raises(error, match=message):
            call()


@cuda
def test_a_data_array_is_used_in_place_on_the_gpu():
    xarray, values = pytest.importorskip("xarray"), np.int16([[10, -99, 1, 3], [10, 10, 1, 3]])
    x = xarray.DataArray(sent(values, "cupy"), {"x": np.arange(4)}, ("y", "x"), attrs={"_FillValue": -99})
    labelled = pyacl.pool2d(x, 2, mode="avg", axes=("y", "x"))
    assert labelled.x.values.tolist() == [0.5, 2.5]
    for result in (labelled.data, pyacl.pool2d(x, 2, mode="avg")):
        assert result.get().tolist() == [[10, 2]]


@cuda
@pytest.mark.parametrize("library", LIBRARIES)
def test_preprocess_blends_bool(library):
    mask = np.random.default_rng(0).random((20, 30)) < 0.5
    np.testing.assert_allclose(
        pyacl.preprocess(sent(mask, library), 7).tolist(), pyacl.preprocess(mask, 7), atol=1e-6
    )


@cuda
@pytest.mark.parametrize("border", ["exclude", "reflect"])
def test_the_gradient_of_a_long_sliding_mean(border):
    torch = pytest.importorskip("torch")
    pull, gradients = torch.rand(3, 200_000), []
    for place in ("cpu", "cuda"):
        x = torch.zeros(pull.shape, device=place, requires_grad=True)
        pyacl.pool1d(x, 501, stride=1, padding=250, mode="avg", border=border, axes=1).backward(
            pull.to(place)
        )
        gradients.append(x.grad.cpu())
    torch.testing.assert_close(*gradients)
