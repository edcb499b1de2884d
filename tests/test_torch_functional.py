"""`pyacl.torch` against torch itself, and pyacl's calls in torch's traces."""

import inspect
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyacl

from support.process import run_python

torch = pytest.importorskip("torch")

import torch.nn.functional as F  # noqa: E402
from torch import nn  # noqa: E402

import pyacl.torch  # noqa: E402

NAMES = [name for name in pyacl.torch.__all__ if name != "enabled"]
PLACES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
pytestmark = pytest.mark.uninstrumented


def outcome(function, x, *arguments, **keywords):
    """The results, and the gradient for a fixed pull."""
    x = x.detach().requires_grad_()
    results = function(x, *arguments, **keywords)
    y = results[0] if isinstance(results, tuple) else results
    pull = torch.arange(y.numel(), device=y.device).cos().view(y.shape).to(y.dtype)
    return results, torch.autograd.grad(y, x, pull)[0]


def infos_of(name):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return [info for info in op_db if info.name == f"nn.functional.{name}"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", NAMES)
def test_torchs_own_samples(name, place):
    compared = 0
    for info in infos_of(name):
        samples = list(info.sample_inputs(place, torch.float32))
        for sample in samples[:: len(samples) // 300 + 1]:
            want = outcome(getattr(F, name), sample.input, *sample.args, **sample.kwargs)
            got = outcome(getattr(pyacl.torch, name), sample.input, *sample.args, **sample.kwargs)
            torch.testing.assert_close(
                got, want, rtol=1e-5, atol=2e-5, msg=lambda text, s=sample: f"{text}\n{s}"
            )
            compared += 1
    assert compared >= 4


@pytest.mark.parametrize("name", NAMES)
def test_what_torch_refuses_is_refused(name):
    errors = [
        error.sample_input
        for info in infos_of(name)
        if info.error_inputs_func
        for error in info.error_inputs("cpu")
    ]
    for arguments, keywords in [
        ((torch.ones(3), 2), {}),
        *(((each.input, *each.args), each.kwargs) for each in errors),
    ]:
        with pytest.raises((RuntimeError, ValueError, TypeError, IndexError)):
            getattr(pyacl.torch, name)(*arguments, **keywords)


@pytest.mark.parametrize("name", ["interpolate", "max_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d"])
def test_signatures_are_torchs(name):
    def parameters(function):
        return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]

    assert parameters(getattr(pyacl.torch, name)) == parameters(
        getattr(F, f"{name}_with_indices", getattr(F, name))
    )


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 1),
        nn.MaxPool2d(3, 2, 1),
        nn.Upsample(scale_factor=1.7, mode="bicubic"),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.AdaptiveMaxPool2d((5, None)),
        nn.Upsample(size=(7, 9)),
        nn.AdaptiveAvgPool2d(2),
    )


def ours_in(y):
    node, count = y.grad_fn, 0
    while node:
        count += "_Recorded" in node.name()
        node = node.next_functions[0][0] if node.next_functions else None
    return count


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_model_runs_on_pyacl_only_while_that_is_enabled(memory_format, place):
    model = network().to(place, torch.float64, memory_format=memory_format)
    x = torch.randn(2, 3, 19, 22, device=place, dtype=torch.float64).contiguous(memory_format=memory_format)
    with pyacl.torch.enabled():
        got = outcome(model, x)
    want = outcome(model, x)
    torch.testing.assert_close(got, want, check_stride=True, rtol=1e-5, atol=1e-5)
    assert (ours_in(got[0]), ours_in(want[0])) == (6, 0)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_that_enables_pyacl_keeps_the_gradients_bits(use_reentrant):
    from torch.utils.checkpoint import checkpoint

    model, x = network(), torch.randn(2, 3, 19, 22, requires_grad=True)

    def forward(x):
        with pyacl.torch.enabled():
            return model(x)

    (want,) = torch.autograd.grad(forward(x).sum(), x)
    checkpoint(forward, x, use_reentrant=use_reentrant).sum().backward()
    assert torch.equal(x.grad, want)


def test_what_pyacl_cannot_do_is_left_to_torch_only_there():
    x = torch.arange(-8, 8).view(1, 4, 4)
    with pytest.raises(NotImplementedError, match="avg_pool2d"):
        pyacl.torch.avg_pool2d(x, 2)
    want = F.avg_pool2d(x, 2)
    with pyacl.torch.enabled():
        assert torch.equal(F.avg_pool2d(x, 2), want)
        with pytest.raises(RuntimeError, match="pad should be"):
            F.max_pool2d(x.float(), 2, padding=2)


@pytest.mark.parametrize("place", PLACES)
def test_dtypes_under_autocast_are_torchs(place):
    with torch.autocast(place, torch.bfloat16):
        for name in NAMES:
            rank = 2 if name == "interpolate" else int(name[-2])
            x = torch.rand(1, 2, *[4] * rank, device=place).bfloat16()
            assert getattr(pyacl.torch, name)(x, 2).dtype == getattr(F, name)(x, 2).dtype, name
        for mode, antialias in [("bilinear", False), ("bicubic", place == "cuda"), ("nearest-exact", False)]:
            options = {
                "input": torch.rand(1, 2, 4, 4, device=place).bfloat16(),
                "size": 3,
                "mode": mode,
                "antialias": antialias,
            }
            assert pyacl.torch.interpolate(**options).dtype == F.interpolate(**options).dtype, mode


class EveryCall(nn.Module):
    def forward(self, x):
        y, indices = pyacl.pool2d(x * 2, 2, layout="NCHW", return_indices=True)
        y = pyacl.unpool2d(y, indices, x.shape[2:], layout="NCHW") + pyacl.floor(x)
        y = pyacl.pad(
            pyacl.pool2d(y + x, 3, stride=2, layout="NCHW"), (1, 2), border="reflect", layout="NCHW"
        )
        y = pyacl.pool2d(y, 3, stride=1, padding=1, border="wrap", axes=(2, 3))
        y = pyacl.scale(pyacl.pool1d(y, 2, mode="l2", axes=-1), x.shape[2:], method="cubic", layout="NCHW")
        return pyacl.torch.avg_pool2d(pyacl.torch.interpolate(y, scale_factor=1.5), 2).sin()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_calls_compile_whole_with_a_dynamic_batch(compiler, place):
    torch.compiler.reset()
    model, layout = EveryCall(), torch.channels_last if compiler == "inductor" else torch.contiguous_format
    compiled = torch.compile(model, fullgraph=True, backend=compiler)
    for batch in (2, 5):
        x = torch.randn(batch, 3, 10, 12, device=place).contiguous(memory_format=layout).requires_grad_()
        torch._dynamo.mark_dynamic(x, 0)
        with torch.compiler.set_stance("default" if batch == 2 else "fail_on_recompile"):
            y = compiled(x)
        torch.testing.assert_close(
            (y, torch.autograd.grad(y.sum(), x)), (model(x), torch.autograd.grad(model(x).sum(), x))
        )


@pytest.mark.parametrize("compiler", ["eager", "aot_eager"])
def test_an_enabled_model_compiles_whole(compiler):
    torch.compiler.reset()
    model, x = network(), torch.randn(2, 3, 19, 22)

    def both(x):
        return model(x) + F.avg_pool2d(x.long(), 9)[:, :1]

    with pyacl.torch.enabled():
        got = outcome(torch.compile(both, fullgraph=True, backend=compiler), x)
        torch.testing.assert_close(got, outcome(both, x), rtol=0, atol=0)


def test_other_calls_break_the_graph_and_keep_their_results():
    floor = pyacl.Floor(pyacl.TensorInfo((4, 4), "float32"))

    def function(x, array):
        out = pyacl.floor(x + 1, out=torch.empty(4, 4))
        return (
            out,
            pyacl.quantize(x, pyacl.Quant(0.5), "int8"),
            pyacl.pool2d(array, 2),
            pyacl.preprocess(x, 3),
            floor(x),
        )

    arguments = torch.rand(4, 4), np.arange(16.0).reshape(4, 4)
    got = torch.compile(function, backend="eager")(*arguments)
    torch.testing.assert_close(got, function(*arguments))
    assert type(got[2]) is np.ndarray


def test_compiled_code_trains_without_this_module_too():
    run_python("""
        import torch, pyacl
        x = torch.ones(4, 4, requires_grad=True)
        torch.compile(lambda x: pyacl.pool2d(x * 4, 2, mode="avg").sum(), backend="eager")(x).backward()
        assert (x.grad == 1).all()
    """)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_stored_and_trains(strict):
    model, file = EveryCall(), io.BytesIO()
    program = torch.export.export(
        model, (torch.randn(2, 3, 10, 12),), dynamic_shapes=[{0: torch.export.Dim("batch")}], strict=strict
    )
    torch.export.save(program.run_decompositions(), file)
    x = torch.randn(7, 3, 10, 12)
    torch.testing.assert_close(outcome(torch.export.load(file).module(), x), outcome(model, x))


@pytest.mark.parametrize("place", PLACES)
def test_the_operator_keeps_torchs_rules(place):
    from torch.fx.experimental.proxy_tensor import make_fx

    calls = []

    class Noting(torch.fx.Interpreter):
        def call_function(self, target, arguments, keywords):
            if target is torch.ops.pyacl.run.default:
                calls.append(arguments)
            return super().call_function(target, arguments, keywords)

    x = torch.randn(2, 3, 10, 12, device=place).contiguous(memory_format=torch.channels_last)
    Noting(make_fx(lambda x: outcome(EveryCall(), x))(x)).run(x)
    assert len(calls) > 15
    for operand, *others in calls:
        torch.library.opcheck(
            torch.ops.pyacl.run.default,
            (operand.detach().requires_grad_(operand.is_floating_point()), *others),
        )


def test_the_unet_example_trains_as_torch_does_and_to_the_same_bits():
    script = Path(__file__).parents[1] / "examples" / "unet.py"
    command = [sys.executable, script, "--steps", "8", "--side", "24"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    (first, last, _, repeats), (_, torchs, _, _) = lines[1].split()[-4:], lines[3].split()[-4:]
    assert repeats == "True"
    assert float(last) < float(first)
    assert float(last) == pytest.approx(float(torchs), abs=2e-3)
