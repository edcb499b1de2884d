"""`pyacl.torch` against torch itself: its functions, and torch's own inside `enabled()`."""

import functools
import inspect
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyacl

torch = pytest.importorskip("torch")

import torch.nn.functional as F  # noqa: E402

import pyacl.torch  # noqa: E402

from support.torch_calls import STEMS, random_call  # noqa: E402
from support.torch_models import PLACES, outcome  # noqa: E402

NAMES = [name for name in pyacl.torch.__all__ if name != "enabled"]
pytestmark = pytest.mark.uninstrumented


def infos_of(name):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return [info for info in op_db if info.name == f"nn.functional.{name}"]


def inside(name):
    def call(*arguments, **keywords):
        with pyacl.torch.enabled(strict=True):
            return getattr(F, name)(*arguments, **keywords)

    return call


def strides_of(results):
    return [y.stride() for y in (results if isinstance(results, tuple) else [results]) if y.numel()]


def samples_of(name, place, dtype, count):
    for info in infos_of(name):
        samples = list(info.sample_inputs(place, dtype))
        yield from samples[:: len(samples) // count + 1]


SAMPLED = [name for name in NAMES if not name.startswith("lp_")]  # torch has no samples of those


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", SAMPLED)
def test_torchs_own_samples(name, place):
    samples = list(samples_of(name, place, torch.float32, 300))
    assert len(samples) >= 4
    for sample in samples:
        want = outcome(getattr(F, name), sample.input, *sample.args, **sample.kwargs)
        for function in getattr(pyacl.torch, name), inside(name):
            got = outcome(function, sample.input, *sample.args, **sample.kwargs)
            torch.testing.assert_close(
                got, want, rtol=1e-5, atol=2e-5, msg=lambda text, s=sample: f"{text}\n{s}"
            )
            assert strides_of(got[0]) == strides_of(want[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLED)
def test_torchs_own_samples_under_its_transforms(name):
    for sample in samples_of(name, "cpu", torch.float64, 3):
        x = sample.input
        if not x.numel():
            continue

        def call(x, sample=sample):
            results = getattr(F, name)(x, *sample.args, **sample.kwargs)
            return results[0] if isinstance(results, tuple) else results

        def some(x, call=call):
            return call(x).flatten()[:8]

        want = torch.stack([call(x), call(-x)]), torch.autograd.functional.jacobian(some, x), outcome(call, x)
        torch.compiler.reset()
        with pyacl.torch.enabled(strict=True):
            compiled = torch.compile(call, backend="aot_eager", fullgraph=True)
            got = torch.vmap(call)(torch.stack([x, -x])), torch.func.jacrev(some)(x), outcome(compiled, x)
            if "unpool" not in name:  # whose gradient is not exact where indices repeat
                checks = {"check_batched_grad": True, "check_forward_ad": True, "fast_mode": True}
                torch.autograd.gradcheck(call, x.detach().requires_grad_(), **checks)
        torch.testing.assert_close(got, want, rtol=1e-5, atol=1e-5)


def error_of(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        return error
    return None


@pytest.mark.parametrize("name", NAMES)
def test_what_torch_refuses_is_refused_in_its_words(name):
    errors = [
        error.sample_input
        for info in infos_of(name)
        if info.error_inputs_func
        for error in info.error_inputs("cpu")
    ]
    for arguments, keywords in [
        ((torch.ones(3), *{"lp_pool": [2], "max_unpool": [torch.ones(3)]}.get(name[:-2], []), 2), {}),
        *(((each.input, *each.args), each.kwargs) for each in errors),
    ]:
        want = error_of(getattr(F, name), *arguments, **keywords)
        assert want
        assert type(error_of(getattr(pyacl.torch, name), *arguments, **keywords)) is type(want)
        assert repr(error_of(inside(name), *arguments, **keywords)) == repr(want)


def _is_torchs_own_fault(name, x, arguments, y):
    """As docs/presets.md and docs/gradients.md list them."""
    if name != "interpolate":
        return False
    factors = arguments[1] if isinstance(arguments[1], tuple) else [arguments[1]] * (x.ndim - 2)
    is_kept = any(
        n == m and f not in (None, 1) for n, m, f in zip(x.shape[2:], y.shape[2:], factors, strict=True)
    )
    return is_kept or (y.shape[-1] == 1 and (arguments[-1] or x.dtype is torch.uint8))


def _assert_same_values(ours, theirs, arguments, call, their_place):
    x, moved = arguments[0], [each.to(their_place) if torch.is_tensor(each) else each for each in arguments]
    has_gradient = x.element_size() > 2 and x.requires_grad and x.numel()
    run = outcome if has_gradient else lambda function, *given: function(*given)
    tolerance = {torch.float16: 0.02, torch.bfloat16: 0.1}.get(x.dtype, 1e-4)
    torch.testing.assert_close(
        run(ours, *arguments),
        run(theirs, *moved),
        rtol=tolerance,
        atol=tolerance,
        check_device=x.device.type == their_place,
        msg=lambda text: f"{text}\n{call}",
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("stem", STEMS)
def test_random_calls_have_torchs_values_strides_and_errors(stem, place):
    rng, compared = random.Random(stem), 0
    for _ in range(600):
        name, x, arguments = random_call(rng, stem, place)
        x.requires_grad_(x.is_floating_point() and rng.random() < 0.5)
        call, function = (
            (name, x.shape, x.stride(), x.dtype, arguments),
            rng.choice([getattr(pyacl.torch, name), inside(name)]),
        )
        if stem == "max_unpool" and place == "cuda" and np.any(arguments[-1]):
            continue  # an index that is out of range ends torch's use of the GPU
        ours, theirs = error_of(function, x, *arguments), error_of(getattr(F, name), x, *arguments)
        if theirs and not ours:  # torch lacks some kernels
            lacks = "not implemented for|Unsupport(ed)? memory format|Expected input_depth"
            assert re.search(lacks + "|CUDA error: invalid argument" * (x.numel() == 0), str(theirs)), call
        elif ours:
            assert type(ours) is type(theirs) if theirs else "pyacl cannot" in str(ours), call
        else:
            got, want = function(x, *arguments), getattr(F, name)(x, *arguments)
            assert strides_of(got) == strides_of(want), call
            if _is_torchs_own_fault(name, x, arguments, want):
                continue
            compare = functools.partial(
                _assert_same_values, function, getattr(F, name), (x, *arguments), call
            )
            try:
                compare(place)
            except AssertionError:  # where torch's CUDA differs from its CPU, pyacl follows the CPU
                compare("cpu")
            compared += 1
    assert compared > 200


@pytest.mark.parametrize(
    "name",
    [
        "interpolate",
        "max_pool2d",
        "adaptive_avg_pool3d",
        "adaptive_max_pool1d",
        "pad",
        "lp_pool2d",
        "max_unpool3d",
    ],
)
def test_signatures_are_torchs(name):
    def parameters(function):
        return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]

    assert parameters(getattr(pyacl.torch, name)) == parameters(
        getattr(F, f"{name}_with_indices", getattr(F, name))
    )


def test_what_pyacl_cannot_do_is_not_implemented():
    with pytest.raises(NotImplementedError, match="avg_pool2d"):
        pyacl.torch.avg_pool2d(torch.arange(-8, 8).view(1, 4, 4), 2)


@pytest.mark.parametrize("place", PLACES)
def test_dtypes_under_autocast_are_torchs(place):
    with torch.autocast(place, torch.bfloat16):
        for name in NAMES:
            rank = int(name[-2]) if name[-1] == "d" and name != "pad" else 2
            x = torch.rand(1, 2, *[4] * rank, device=place).bfloat16()
            others = {"lp": (2, 2), "pa": ([1] * 4, "reflect")}.get(name[:2], (2,))
            arguments = (x, x.long(), 2) if "unpool" in name else (x, *others)
            want = getattr(F, name)(*arguments).dtype
            assert getattr(pyacl.torch, name)(*arguments).dtype == inside(name)(*arguments).dtype == want, (
                name
            )
        for mode, antialias in [("bilinear", False), ("bicubic", place == "cuda"), ("nearest-exact", False)]:
            options = {
                "input": torch.rand(1, 2, 4, 4, device=place).bfloat16(),
                "size": 3,
                "mode": mode,
                "antialias": antialias,
            }
            assert pyacl.torch.interpolate(**options).dtype == F.interpolate(**options).dtype, mode


def test_the_unet_example_trains_as_torch_does_and_to_the_same_bits():
    script = Path(__file__).parents[1] / "examples" / "unet.py"
    command = [sys.executable, script, "--steps", "8", "--side", "24"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    (first, last, _, repeats), (_, torchs, _, _) = lines[1].split()[-4:], lines[3].split()[-4:]
    assert repeats == "True"
    assert float(last) < float(first)
    assert float(last) == pytest.approx(float(torchs), abs=2e-3)
