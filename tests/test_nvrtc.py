"""The kernels as CUDA. NVRTC needs no GPU, so an OpenCL device makes the recipes."""

from pathlib import Path

import numpy as np
import pytest

import pyacl
from pyacl import _core
from pyacl._arrays.nvrtc import nvrtc_paths

from support.kernel_cases import FAMILIES, STEM, pool, scale
from support.opencl import discrete_gpu, operators_of

pytestmark = pytest.mark.opencl

CASES = [case for _, case in FAMILIES] + [
    scale((9, 11, 4), "uint8", "HWC", (5, 20), alpha=True),
    scale((300_000,), "uint8", "W", (400_009,), method="lanczos"),
    scale((300_000,), "float32", "W", (400_009,), like="torch"),
    scale((300_000,), "uint8", "W", (301,), method="area", like="pillow"),
    scale((1000,), "uint8", "W", (3_000_001,), method="nearest", like="pillow"),
    scale((9, 11), "float32", "HW", (5, 20), nodata=3, like="pillow"),
    scale((9, 11), "float32", "HW", (5, 20), method="cubic", clip=(0, 1)),
]
#: Only a device without float64 gets these.
OPENCL_ONLY = {"reduce_wide", "scale_wide"}


def operator_sources(call):
    for operator in operators_of(call)[1]:
        yield from operator.sources(0, "general")
        for number, name in enumerate(operator.candidates()):
            if number == 0 or ("_in_" in name and number == 1):
                yield from operator.sources(number, "specialised")


def preprocess_sources(images, **options):
    _, (native,) = operators_of(
        lambda: pyacl.preprocess(images, 12, **options, device=discrete_gpu()), "Preprocessor"
    )
    return native.device_sources()


def sample_sources():
    from support.tensors import gradient_of

    for case in CASES:
        yield from operator_sources(lambda case=case: case.run(discrete_gpu()))
    x = np.zeros((2, 8, 8), np.float32)
    case = pool(x.shape, "float32", "CHW", **STEM)
    yield from operator_sources(lambda: gradient_of(case, x, x[:, :4, :4], discrete_gpu()))
    images = [np.zeros((40, width, 3), np.uint8) for width in (48, 50)]
    yield from preprocess_sources(images, antialias=True)
    yield from preprocess_sources(images[0].astype(np.float32), method="nearest")
    yield from preprocess_sources(pyacl.YUV.from_buffer(np.zeros((30, 20), np.uint8), "nv12"))


def test_a_sample_of_every_recipe_compiles():
    if not any(map(Path.exists, map(Path, nvrtc_paths()))):
        pytest.skip("needs NVRTC")
    pytest.importorskip("torch")
    texts = set(sample_sources())
    for text in texts:
        _core.compile_for_cuda(nvrtc_paths(), 90, text)
    files = sorted((Path(__file__).parents[1] / "cl").glob("*.cl"))
    unused = {file.stem for file in files if not any(f'"{file.name}"' in text for text in texts)}
    assert unused == OPENCL_ONLY


def test_a_missing_compiler_is_named_with_its_package():
    with pytest.raises(pyacl.DeviceError, match="pip install nvidia-cuda-nvrtc"):
        _core.compile_for_cuda(["libnowhere.so"], 90, "")
