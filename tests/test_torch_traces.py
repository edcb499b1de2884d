"""pyacl's own calls in torch's traces: compiled, exported, and with sizes that change."""

import functools
import io
import random

import numpy as np
import pytest

import pyacl

from support.process import run_python

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

import pyacl.torch  # noqa: E402

from support.torch_models import PLACES, outcome  # noqa: E402

pytestmark = pytest.mark.uninstrumented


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
def test_calls_compile_whole_with_dynamic_sizes(compiler, place):
    torch.compiler.reset()
    model, layout = EveryCall(), torch.channels_last if compiler == "inductor" else torch.contiguous_format
    compiled = torch.compile(model, fullgraph=True, backend=compiler, dynamic=True)
    for batch, *size in (2, 10, 12), (5, 17, 9), (4, 300, 31):
        x = torch.randn(batch, 3, *size, device=place).contiguous(memory_format=layout).requires_grad_()
        with torch.compiler.set_stance("default" if batch == 2 else "fail_on_recompile"):
            y = compiled(x)
        torch.testing.assert_close(
            (y, torch.autograd.grad(y.sum(), x)), (model(x), torch.autograd.grad(model(x).sum(), x))
        )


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
    sizes = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, (torch.randn(2, 3, 10, 12),), dynamic_shapes=[sizes], strict=strict)
    torch.export.save(program.run_decompositions(), file)
    x = torch.randn(7, 3, 19, 14)
    torch.testing.assert_close(outcome(torch.export.load(file).module(), x), outcome(model, x))


@pytest.mark.parametrize("place", PLACES)
def test_the_operator_keeps_torchs_rules(place):
    calls = []

    class Noting(torch.fx.Interpreter):
        def call_function(self, target, arguments, keywords):
            if getattr(target, "namespace", None) == "pyacl":
                calls.append((target, arguments))
            return super().call_function(target, arguments, keywords)

    x = torch.randn(2, 3, 10, 12, device=place).contiguous(memory_format=torch.channels_last)
    Noting(make_fx(lambda x: outcome(EveryCall(), x))(x)).run(x)
    assert len(calls) > 15
    for target, (operand, *others) in calls:
        has_gradient = target is torch.ops.pyacl.run.default
        others = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, others)
        torch.library.opcheck(target, (operand.detach().requires_grad_(has_gradient), *others))


def _random_call(rng):
    """On the last axis of a tensor."""
    kernel, factor = rng.randint(1, 5), rng.choice([0.1, 0.35, 0.5, 1.5, 2, 2.3])
    like = rng.choice([None, "torch", "opencv", "pillow"])
    windows = {
        "stride": rng.randint(1, 6),
        "dilation": rng.randint(1, 2),
        "padding": rng.choice(["valid", "same", "same_lower", [(rng.randint(0, 7), rng.randint(0, 7))]]),
        "ceil_mode": rng.random() < 0.6,
    }
    return rng.choice(
        [
            *[lambda x: pyacl.pool1d(x, kernel, border="wrap", axes=-1, **windows)] * 4,
            lambda x: pyacl.scale(x, factor=(1, factor), like=like),
            lambda x: pyacl.scale(x, (2, x.shape[1] // 2), box=((0, 2), (1, x.shape[1] - kernel))),
            lambda x: pyacl.pad(x, [(x.shape[1] % 4, kernel)], axes=-1),
            lambda x: pyacl.pool1d(x, x.shape[1] - kernel, stride=2, mode="avg", axes=-1),
            lambda x: pyacl.pool1d(x, output_size=x.shape[1] // kernel, axes=-1),
        ]
    )


def _with_length(call, x):
    y = call(x)
    return y, y.shape[1]


def test_symbolic_sizes_are_the_plans():
    rng = random.Random(0)
    for _ in range(120):
        call = _random_call(rng)
        traced = make_fx(functools.partial(_with_length, call), tracing_mode="symbolic")(torch.ones(2, 23))
        for length in range(10, 30):
            x = torch.rand(2, length)
            y, promised = traced(x)
            assert torch.equal(y, call(x))
            assert promised == y.shape[1]
