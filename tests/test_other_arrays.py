"""Other libraries' arrays come back in their own kind, and what cannot be read is refused."""

import numpy as np
import pytest

import pyacl
from pyacl import Quant

from support.accuracy import assert_identical
from support.process import run_python

X = np.random.default_rng(0).integers(0, 100, (2, 3, 6, 8)).astype(np.float32)
VALUES, INDICES = pyacl.pool2d(X, 2, layout="NCHW", return_indices=True)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    module = pytest.importorskip("jax")
    with module.default_device(module.devices("cpu")[0]):  # arrays on a GPU are refused
        yield module


def pooled(x, **arguments):
    return pyacl.pool2d(x, 2, layout="NCHW", return_indices=True, **arguments)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "uint8", "int64"])
@pytest.mark.parametrize("memory_format", ["contiguous_format", "channels_last"])
def test_torch(torch, dtype, memory_format):
    dtype, memory_format = getattr(torch, dtype), getattr(torch, memory_format)
    x = torch.from_numpy(X).to(dtype, memory_format=memory_format)
    for _ in range(2):
        values, indices = pooled(x)
        assert (values.dtype, indices.dtype) == (dtype, torch.int64)
        assert values.is_contiguous(memory_format=memory_format)
        assert_identical(values.float().numpy(), VALUES)
        assert_identical(indices.numpy(), INDICES)
    assert torch.equal(pooled(pyacl.unpool2d(values, indices, (6, 8), layout="NCHW"))[0], values)


def test_torch_out_and_dtypes(torch):
    out = torch.zeros(2, 3, 4, 3, dtype=torch.bfloat16).transpose(2, 3)
    assert pooled(X.astype("bfloat16"), out=out)[0] is out
    assert_identical(out.float().numpy(), VALUES)
    stored = pyacl.quantize(torch.from_numpy(X), Quant(0.5), torch.int16)
    assert torch.equal(pyacl.dequantize(stored, Quant(0.5), torch.bfloat16), torch.from_numpy(X).bfloat16())


def test_torch_negated_view(torch):
    assert pyacl.floor(torch.tensor([1.5j]).conj().imag).tolist() == [-2]


@pytest.mark.uninstrumented
@pytest.mark.usefixtures("torch")
def test_torch_bfloat16_without_ml_dtypes():
    run_python("""
        sys.modules["ml_dtypes"] = None
        import torch
        x = torch.tensor([[1.5, -2.5]], dtype=torch.bfloat16)
        assert torch.equal(pyacl.floor(x), x.floor())
        assert torch.equal(pyacl.Floor(pyacl.TensorInfo(x.shape, "bfloat16"))(x.flip(1)), x.flip(1).floor())
        assert pyacl.dequantize(x.short(), pyacl.Quant(1), "bfloat16").dtype == torch.bfloat16
        try:
            pyacl.dequantize(np.int8(1), pyacl.Quant(1), "bfloat16")
        except TypeError as error:
            assert "install ml_dtypes" in str(error)
        else:
            sys.exit("NumPy cannot hold this result")
    """)


@pytest.mark.filterwarnings("ignore")
def test_torch_refusals(torch):
    x = torch.ones(4, 4)
    for tensor, advice in (
        (x.to_sparse(), r"to_dense\(\)"),
        (x.to(torch.complex64), "real and imaginary"),
        (x.to(torch.float8_e5m2), "float16, bfloat16"),
    ):
        with pytest.raises(TypeError, match=f"pool2d: x .*{advice}"):
            pyacl.pool2d(tensor, 2)
    with pytest.raises(TypeError, match=r"preprocess: images .*cpu\(\)"):
        pyacl.preprocess(x.to("meta"), 2)
    with pytest.raises(TypeError, match="floor: out requires grad"):
        pyacl.floor(x, out=x.clone().requires_grad_())


@pytest.mark.uninstrumented
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax(jax, dtype):
    x = jax.numpy.asarray(X, dtype)
    values, indices = pooled(x)
    assert isinstance(values, jax.Array) and isinstance(indices, jax.Array)
    assert (values.dtype, values.device) == (x.dtype, x.device)
    assert_identical(np.asarray(values).astype(np.float32), VALUES)
    assert_identical(np.asarray(indices), INDICES)
    assert (pooled(pyacl.unpool2d(values, indices, (6, 8), layout="NCHW"))[0] == values).all()


@pytest.mark.uninstrumented
def test_jax_refusals(jax):
    x = jax.numpy.ones((4, 4))
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(pyacl.floor)(x)
    with pytest.raises(TypeError, match="immutable"):
        pyacl.floor(x, out=x)


@pytest.mark.parametrize("version", ["2022.12", "2024.12"])
def test_array_api_strict_on_every_device(version):
    xp = pytest.importorskip("array_api_strict")
    for device in (xp.Device("CPU_DEVICE"), xp.Device("device1")):
        x, out = xp.asarray(X, device=device), xp.zeros(X.shape, dtype=xp.float32, device=device)
        with xp.ArrayAPIStrictFlags(api_version=version):
            results = pooled(x)
            assert xp.get_array_api_strict_flags()["api_version"] == version
        for result, wanted in zip(results, (VALUES, INDICES), strict=True):
            assert (type(result), result.device) == (type(x), device)
            assert xp.all(result == xp.asarray(wanted, device=device))
        assert pyacl.floor(x, out=out) is out
        assert xp.all(out == x)


class OnlyDLPack:
    def __init__(self, array, device=(1, 0)):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: device


def test_a_dlpack_producer_gives_numpy():
    assert_identical(pooled(OnlyDLPack(X))[0], VALUES)
    out = np.zeros_like(X)
    pyacl.floor(X, out=OnlyDLPack(out))
    assert_identical(out, np.floor(X))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        pyacl.floor(X, out=OnlyDLPack(out))


def test_bfloat16_through_dlpack(torch):
    values, _ = pooled(OnlyDLPack(torch.from_numpy(X).bfloat16()))
    assert_identical(values, VALUES.astype("bfloat16"))


def test_cuda_arrays_of_other_libraries_are_refused():
    class CudaArray:
        __cuda_array_interface__ = None

    for x in (CudaArray(), OnlyDLPack(X, device=(2, 0))):
        with pytest.raises(TypeError, match=r"floor: x is on a CUDA.*copy it"):
            pyacl.floor(x)


def test_pillow():
    image = pytest.importorskip("PIL.Image").fromarray(X[0].transpose(1, 2, 0).astype(np.uint8) * 2)
    for mode in ("RGB", "RGBA", "L", "F", "I"):
        converted = image.convert(mode)
        assert_identical(
            pyacl.scale(converted, (5, 3)), pyacl.scale(np.array(converted), (5, 3), alpha=mode == "RGBA")
        )
    assert set(pyacl.pad(image.convert("1"), 1).tobytes()) == {0, 1}
    with pytest.raises(TypeError, match=r"scale: x is a palette image.*convert"):
        pyacl.scale(image.convert("P"), 2)


def test_tensors_can_still_be_resized():
    torch = pytest.importorskip("torch")
    x, out = torch.ones(6, 6), torch.ones(6, 6)
    pyacl.floor(x, out=out)
    trained = pyacl.scale(x.clone().requires_grad_(), 3).detach()
    results = [*pyacl.pool2d(x, 2, return_indices=True), pyacl.preprocess(x, 3), trained]
    for tensor in (x, out, *results):
        tensor.untyped_storage().resize_(4096)
        assert tensor.untyped_storage().nbytes() == 4096


def test_a_frame_follows_a_tensor_whose_memory_moves():
    torch = pytest.importorskip("torch")
    buffer = torch.zeros((6, 4), dtype=torch.uint8)
    frame = pyacl.YUV.from_buffer(buffer, "nv12", full_range=True)
    buffer.untyped_storage().resize_(1 << 20)
    buffer.fill_(128)
    assert pyacl.preprocess(frame, 1).flatten().tolist() == [128] * 3


def test_another_librarys_error_keeps_its_type_and_its_cause():
    class StoreError(ValueError):
        pass

    class Unreadable:
        def __dlpack__(self, **_):
            raise AssertionError

        def __dlpack_device__(self):
            raise StoreError("gone") from OSError(5)

    with pytest.raises(StoreError, match=r"^gone$") as caught:
        pyacl.floor(Unreadable())
    assert isinstance(caught.value.__cause__, OSError)
