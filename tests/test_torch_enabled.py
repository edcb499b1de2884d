"""Inside `pyacl.torch.enabled()`, every program that torch runs still runs."""

import contextlib
import threading

import pytest

import pyacl

from support.process import run_python

torch = pytest.importorskip("torch")

import torch.nn.functional as F  # noqa: E402
from torch.nn.functional import avg_pool2d  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from pyacl.torch import enabled  # noqa: E402

from support.torch_models import PLACES, assert_same, network, ours_in, outcome  # noqa: E402

pytestmark = pytest.mark.uninstrumented


@contextlib.contextmanager
def deterministic():
    torch.use_deterministic_algorithms(True)
    try:
        with enabled():
            yield
    finally:
        torch.use_deterministic_algorithms(False)


def strict():
    return enabled(strict=True)


def picture(**options):
    return torch.randn(2, 3, 19, 22, generator=torch.Generator().manual_seed(1)).to(**options)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("scope", [strict, deterministic])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_model_runs_on_pyacl_only_while_that_is_enabled(memory_format, scope, place):
    model = network().to(place, torch.float64, memory_format=memory_format)
    x = picture(device=place, dtype=torch.float64, memory_format=memory_format)
    with scope():
        got = outcome(model, x)
    want = outcome(model, x)
    torch.testing.assert_close(got, want, rtol=1e-5, atol=1e-5)
    assert (got[0].stride(), ours_in(got[0]), ours_in(want[0])) == (want[0].stride(), 7, 0)


def test_only_calls_that_gain_are_taken():
    small, large = torch.rand(1, 2, 8, 8, requires_grad=True), torch.rand(1, 64, 64, 64, requires_grad=True)
    with enabled():
        results = F.max_pool2d(small, 2), F.adaptive_avg_pool2d(large, 1), F.max_pool2d(large, 2)
        assert [*map(ours_in, results), ours_in(F.interpolate(small, 512))] == [0, 0, 1, 1]


def test_global_means_are_not_looked_at_until_determinism_asks_for_them():
    run_python("""
        import torch, pyacl.torch, torch.nn.functional as F
        from pyacl._torch import gains
        x, seen = torch.rand(1, 64, 64, 64, requires_grad=True), []
        gains._number = lambda size: seen.append(size) or size
        is_ours = lambda size: "Recorded" in str(F.adaptive_avg_pool2d(x, size).grad_fn)
        with pyacl.torch.enabled():
            assert not is_ours(1) and not seen
            assert is_ours(3)
            mapped = torch.vmap(lambda x: F.adaptive_avg_pool2d(x, 3))(x)
            torch.testing.assert_close(mapped, F.adaptive_avg_pool2d(x, 3))
        torch.use_deterministic_algorithms(True)
        with pyacl.torch.enabled():
            assert is_ours(1)
    """)


def test_any_spelling_is_taken_but_on_no_other_thread():
    x, elsewhere = picture().requires_grad_(), []
    with strict():
        results = (
            avg_pool2d(x, 2),
            torch.max_pool2d(x, 2),
            torch.ops.aten.avg_pool2d(x, 2),
            F.lp_pool2d(x, 2, 2),
        )
        thread = threading.Thread(target=lambda: elsewhere.append(F.avg_pool2d(x, 2)))
        thread.start()
        thread.join()
    assert [*map(ours_in, (*results, *elsewhere))] == [1, 1, 1, 1, 0]


def test_scopes_nest_and_end_with_an_error():
    x, scope = picture().requires_grad_(), strict()
    with pytest.raises(ZeroDivisionError), scope:
        with enabled():
            assert ours_in(F.avg_pool2d(x, 2)) == 0
        with scope, pytest.raises(RuntimeError, match="pad should be"):
            F.max_pool2d(x, 2, padding=2)
        assert ours_in(F.avg_pool2d(x, 2)) == 1
        raise ZeroDivisionError
    assert ours_in(F.avg_pool2d(x, 2)) == 0


def test_what_pyacl_cannot_do_is_left_to_torch_unless_strict():
    x = torch.arange(-8, 8).view(1, 4, 4)
    want = F.avg_pool2d(x, 2)
    with deterministic():
        assert_same(F.avg_pool2d(x, 2), want)
    with strict(), pytest.raises(NotImplementedError, match=r"avg_pool2d.*floats"):
        F.avg_pool2d(x, 2)


def test_a_device_that_fails_is_left_to_torch_with_a_warning(monkeypatch):
    def fail(*arguments):
        raise pyacl.DeviceError("no compiler")

    monkeypatch.setattr("pyacl._autograd.calls.execute", fail)
    want = F.avg_pool2d(picture(), 2)
    with deterministic(), pytest.warns(RuntimeWarning, match="no compiler"):
        assert_same(F.avg_pool2d(picture(), 2), want)
    with strict(), pytest.raises(NotImplementedError, match="no compiler"):
        F.avg_pool2d(picture(), 2)


@pytest.mark.parametrize("place", ["meta", *PLACES])
def test_torchs_deterministic_detours_are_not_taken(place):
    x = torch.rand(1, 2, 4, 5, 6, device=place, requires_grad=True)
    with deterministic():
        y = F.interpolate(F.interpolate(x, 7, mode="trilinear")[0], scale_factor=2, mode="bilinear")
        y = F.pad(F.pad(y, (1, 2, 1, 0), "replicate")[0], (2, 1), "reflect")
        y = F.max_unpool1d(*F.max_pool1d(y, 2, return_indices=True), 2)
        y.sum().backward()
    assert ours_in(y) == 6


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize(
    ("forward", "backward"),
    [(strict, strict), (strict, contextlib.nullcontext), (contextlib.nullcontext, strict)],
)
def test_a_checkpoint_runs_again_as_it_ran_first(forward, backward, use_reentrant, place):
    model, x = network().to(place), picture(device=place).requires_grad_()
    with forward():
        plain, kept = model(x), checkpoint(model, x, use_reentrant=use_reentrant)
    with backward():
        kept.sum().backward()
    exactly = {"rtol": 0, "atol": 0} if place == "cpu" else {}
    torch.testing.assert_close(x.grad, torch.autograd.grad(plain.sum(), x)[0], **exactly)


def test_a_subclass_keeps_its_type():
    class Scan(torch.Tensor):
        pass

    x = picture().requires_grad_().as_subclass(Scan)
    with strict():
        inside = F.interpolate(x, 5, mode="bicubic")
    for y in inside, pyacl.torch.interpolate(x, 5, mode="bicubic"):
        assert (type(y), ours_in(y)) == (Scan, 1)


def test_a_subclass_that_runs_operators_itself_is_left_to_do_so():
    pytest.importorskip("expecttest")
    from torch.testing._internal.two_tensor import TwoTensor

    with deterministic():
        y = F.avg_pool2d(TwoTensor(picture(), -picture()), 2)
    assert_same(y.b, F.avg_pool2d(-picture(), 2))


def loss_of(model):
    return lambda x: model(x).abs().sin().sum()


def _second_derivative(model, x):
    (gradient,) = torch.autograd.grad(model(x.requires_grad_()).abs().sum(), x, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), model[0].weight)


def _in_mode(mode):
    def run(model, x):
        with mode():
            return model(x)

    return run


def _flop_counter():
    from torch.utils.flop_counter import FlopCounterMode

    return FlopCounterMode(display=False)


def _compiled(function):
    return torch.compile(function, backend="aot_eager", fullgraph=True)


PROGRAMS = {
    "vmap": lambda model, x: torch.vmap(model)(x[:, None]),
    "jacrev": lambda model, x: torch.func.jacrev(model)(x[:1]),
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x.cos(),)),
    "hessian": lambda model, x: torch.func.hessian(loss_of(model))(x[:1, :, :6, :6]),
    "vectorised": lambda model, x: torch.autograd.functional.jacobian(model, x[:1], vectorize=True),
    "second": _second_derivative,
    "functionalize": lambda model, x: torch.func.functionalize(model)(x),
    "functionalized_vmap": lambda model, x: torch.func.functionalize(torch.vmap(model))(x[:, None]),
    "compiled_grad": lambda model, x: _compiled(torch.func.grad(loss_of(model)))(x),
    "compiled_vmap": lambda model, x: _compiled(torch.vmap(lambda x: model(x)))(x[:, None]),
    "cond": lambda model, x: torch.cond(x.sum() > 0, model, lambda x: -model(x), (x,)),
    "script": lambda model, x: torch.jit.script(model)(x),
    "trace": lambda model, x: torch.jit.trace(model, x)(x.cos()),
    "symbolic_trace": lambda model, x: torch.fx.symbolic_trace(model)(x),
    "inference": _in_mode(torch.inference_mode),
    "dispatch_mode": _in_mode(_flop_counter),
    "function_mode": _in_mode(lambda: torch.device("cpu")),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_give_torchs_results(name):
    model, results = network().double(), []
    for scope in contextlib.nullcontext, strict, deterministic:
        torch.compiler.reset()
        with scope():
            results.append(PROGRAMS[name](model, picture(dtype=torch.float64)))
        torch.testing.assert_close(results[-1], results[0], rtol=1e-5, atol=1e-5)


def test_a_gradient_under_functionalize_is_left_to_torch():
    gradient = torch.func.functionalize(torch.func.grad(lambda x: F.avg_pool2d(x, 2).sum()))
    with deterministic():
        assert_same(gradient(torch.ones(1, 2, 2)), torch.full((1, 2, 2), 0.25))


@pytest.mark.parametrize("compiler", ["eager", "aot_eager", "inductor"])
def test_compiled_code_follows_the_scope_that_calls_it(compiler):
    torch.compiler.reset()

    def model(x):
        return F.interpolate(F.max_pool2d(x, 3, 1), scale_factor=1.7, mode="bilinear")

    compiled, x = torch.compile(model, fullgraph=True, backend=compiler), picture()
    for scope in contextlib.nullcontext, strict, contextlib.nullcontext:
        with scope():
            got = outcome(compiled, x)
        with strict():
            assert torch.equal(got[1], outcome(model, x)[1]) == (scope is strict)


@pytest.mark.parametrize("compiler", ["eager", "aot_eager"])
def test_compiled_code_may_enter_it(compiler):
    torch.compiler.reset()
    layers = network()

    def model(x):
        with enabled(strict=True):
            y = layers(x)
        return y + F.avg_pool2d(x.long(), 9)[:, :1]

    assert_same(
        outcome(torch.compile(model, fullgraph=True, backend=compiler), picture()), outcome(model, picture())
    )
    assert ours_in(layers(picture())) == 0


@pytest.mark.parametrize("scope", [enabled, strict])
def test_twelve_sizes_make_no_more_graphs_than_in_plain_torch(scope):
    from torch._dynamo.testing import CompileCounterWithBackend

    def model(x):
        coarse = F.avg_pool2d(F.max_pool2d(F.pad(x, (1, 2, 1, 0), "reflect"), 3, 2, 1), 2, ceil_mode=True)
        bins = F.adaptive_max_pool2d(F.interpolate(coarse, scale_factor=1.5), 3)
        return x + F.interpolate(coarse, x.shape[2:], mode="bilinear") + bins.sum()

    counts = []
    for each in contextlib.nullcontext, scope:
        torch.compiler.reset()
        counter = CompileCounterWithBackend("eager" if each is contextlib.nullcontext else "aot_eager")
        compiled = torch.compile(model, backend=counter, dynamic=True, fullgraph=True)
        for step in range(12):
            x = torch.randn(2, 3, 20 + 11 * step, 25 + 12 * step, dtype=torch.float64)
            with each():
                got = outcome(compiled, x)
            torch.testing.assert_close(got, outcome(model, x), rtol=1e-5, atol=1e-5)
        counts.append(counter.frame_count)
    assert counts[1] <= counts[0]


@pytest.mark.parametrize("is_strict_export", [False, True])
def test_an_exported_model_runs_without_pyacl(is_strict_export, tmp_path):
    with strict():
        program = torch.export.export(network(), (picture(),), strict=is_strict_export)
        programs = program, program.run_decompositions()
    for index, each in enumerate(programs):
        torch.export.save(each, tmp_path / f"{index}.pt2")
    torch.save((picture(), network()(picture())), tmp_path / "pair.pt")
    run_python(f"""
        import sys, torch
        sys.modules["pyacl"] = None
        x, y = torch.load("{tmp_path}/pair.pt")
        for index in (0, 1):
            torch.testing.assert_close(torch.export.load(f"{tmp_path}/{{index}}.pt2").module()(x), y)
    """)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_an_exported_model_runs_in_onnx_runtime(dynamo, tmp_path):
    onnxruntime, _ = pytest.importorskip("onnxruntime"), pytest.importorskip("onnxscript")
    model = network()[:4].eval()
    with strict():
        torch.onnx.export(model, (picture(),), tmp_path / "model.onnx", input_names=["x"], dynamo=dynamo)
    (y,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": picture().numpy()})
    torch.testing.assert_close(torch.from_numpy(y), model(picture()), rtol=1e-4, atol=1e-4)


def test_torchs_threads_are_borrowed_but_not_after_a_fork():
    run_python(
        """
        import os, torch, pyacl.torch
        torch.set_num_threads(3)
        x = torch.rand(8, 32, 128, 128)
        want, threads = torch.nn.functional.max_pool2d(x, 2), len(os.listdir("/proc/self/task"))
        assert torch.equal(pyacl.torch.max_pool2d(x, 2), want)
        assert len(os.listdir("/proc/self/task")) == threads
        if os.fork() == 0:
            os._exit(int(not (pyacl.torch.max_pool2d(x, 2).numpy() == want.numpy()).all()))
        assert os.wait()[1] == 0
        """,
        PYACL_NUM_THREADS="3",
    )


def test_an_older_torch_is_named_and_its_tensors_still_work():
    run_python("""
        import pytest, torch, pyacl
        torch.__version__ = type(torch.__version__)("2.6.0")
        with pytest.raises(ImportError, match="needs torch 2.7 or later, and this is 2.6.0"):
            import pyacl.torch
        del torch.library.register_fake
        pyacl.pool2d(torch.ones(2, 2, requires_grad=True), 2).sum().backward()
    """)
