"""Naming devices, and arrays that live on them."""

import ctypes
import pickle

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical
from support.arrays import DTYPES, random_array
from support.opencl import discrete_gpu, phone_gpu
from support.process import run_python

IMAGE = np.arange(48, dtype=np.float32).reshape(6, 8) / 4

WITHOUT_A_DEVICE = """
    assert pyacl.devices() == []
    pyacl.synchronize()
    assert pyacl.floor([1.5]) == 1
    for device in ("gpu", "opencl", "opencl:0"):
        try:
            pyacl.floor([1.5], device=device)
        except pyacl.DeviceError as error:
            print(error)
"""


def test_without_a_loader_the_cpu_works_and_the_error_says_what_to_install(tmp_path):
    errors = run_python(WITHOUT_A_DEVICE, _PYACL_OPENCL_LIBRARY=str(tmp_path / "missing.so")).stdout
    assert [("ocl-icd-libopencl1" in line) for line in errors.splitlines()] == [True] * 3


def test_a_loader_that_cannot_be_opened_says_why(tmp_path):
    (tmp_path / "cut.so").write_bytes(b"\x7fELF")
    errors = run_python(WITHOUT_A_DEVICE, _PYACL_OPENCL_LIBRARY=str(tmp_path / "cut.so")).stdout
    assert [("cut.so" in line) for line in errors.splitlines()] == [True] * 3


def test_without_a_driver_the_cpu_works_and_the_error_says_what_to_install(tmp_path):
    errors = run_python(WITHOUT_A_DEVICE, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="").stdout
    assert errors.count("pocl-opencl-icd") == errors.count("RUSTICL_ENABLE") == 3


@pytest.mark.parametrize("name", ["cuda", "GPU", "opencl:", "opencl:-1", "opencl:0 ", "gpu:0", ""])
def test_a_misspelt_device_is_a_value_error(name):
    with pytest.raises(ValueError, match=r"floor: device is .*'opencl:N'"):
        pyacl.floor(IMAGE, device=name)


@pytest.mark.parametrize("device", [0, b"cpu", ["cpu"], True])
def test_a_device_of_another_type_is_a_type_error(device):
    with pytest.raises(TypeError, match="device is"):
        pyacl.floor(IMAGE, device=device)


def test_asarray_on_the_cpu_gives_a_numpy_array():
    assert type(pyacl.asarray([[1, 2]], device="cpu")) is np.ndarray


def test_a_device_array_cannot_be_made_directly():
    with pytest.raises(TypeError, match="asarray"):
        pyacl.DeviceArray()


@pytest.mark.opencl
class TestDevices:
    def test_every_way_to_name_a_device_gives_its_entry(self):
        for index, device in enumerate(pyacl.devices()):
            assert str(device) == f"opencl:{index}"
            assert device.name in repr(device)
            assert pyacl.asarray(IMAGE, device=str(device)).device is device
            assert pyacl.asarray(IMAGE, device=device).device is device
            assert pickle.loads(pickle.dumps(device)) is device

    def test_gpu_never_falls_back_and_opencl_prefers_a_gpu(self):
        gpus = [device for device in pyacl.devices() if device.kind == "gpu"]
        assert pyacl.asarray(IMAGE, device="opencl").device is (gpus or pyacl.devices())[0]
        if gpus:
            assert pyacl.asarray(IMAGE, device="gpu").device is gpus[0]
        else:
            with pytest.raises(pyacl.DeviceError, match="install"):
                pyacl.asarray(IMAGE, device="gpu")

    def test_an_index_past_the_list_names_the_devices_that_there_are(self):
        with pytest.raises(pyacl.DeviceError, match="opencl:0"):
            pyacl.floor(IMAGE, device=f"opencl:{len(pyacl.devices())}")

    def test_float64_is_refused_by_a_device_without_it(self):
        with pytest.raises(pyacl.DeviceError, match="float64"):
            pyacl.asarray(np.ones(3), device=phone_gpu())
        with pytest.raises(pyacl.DeviceError, match=r"pool2d: .* float64"):
            pyacl.pool2d(np.ones((2, 2)), 2, device=phone_gpu())
        with pytest.raises(pyacl.DeviceError, match=r"scale: .* float64, .* int32"):
            pyacl.scale(np.ones((2, 2), np.int32), 3, device=phone_gpu())

    def test_wide_integers_are_averaged_exactly_without_float64(self):
        x = np.array([[2**62 + 1, 2**62 + 4], [2**62, 2**62 + 7]])
        assert pyacl.pool2d(x, 2, mode="avg", device=phone_gpu()) == 2**62 + 3


@pytest.mark.opencl
class TestDeviceArray:
    @pytest.mark.parametrize("dtype", DTYPES)
    def test_every_dtype_makes_the_round_trip(self, dtype):
        x = random_array(np.random.default_rng(0), (3, 5, 7), dtype, "noise")
        resident = pyacl.asarray(x, device="opencl")
        assert (resident.shape, resident.dtype, resident.nbytes) == (x.shape, x.dtype, x.nbytes)
        assert_identical(resident.numpy(), x)

    @pytest.mark.parametrize(
        "x", [IMAGE.T, IMAGE[::-1, ::3], IMAGE.astype(">f4"), IMAGE[:0], IMAGE[1, 1], IMAGE.tolist()]
    )
    def test_any_strides_and_shape_make_the_round_trip(self, x):
        back = np.asarray(pyacl.asarray(x, device="opencl"))
        assert back.shape == np.shape(x)
        assert back.dtype.isnative
        assert (back == x).all()

    @pytest.mark.parametrize("length", [1, 2**20, 2**20 + 1, 5 * 2**20 - 3, 2**27 + 5])
    @pytest.mark.parametrize("device", [discrete_gpu, phone_gpu], ids=["staged", "mapped"])
    def test_transfers_keep_every_byte(self, device, length):
        x = np.resize(np.arange(251, dtype=np.uint8), length)
        first, second = pyacl.asarray(x, device()), pyacl.asarray(x[::-1], device())
        assert np.array_equal(first.numpy(), x)
        assert np.array_equal(second.numpy(), x[::-1])

    @pytest.mark.parametrize("device", [discrete_gpu, phone_gpu], ids=["staged", "mapped"])
    def test_it_is_a_copy_both_ways(self, device):
        x = IMAGE.copy()
        resident = pyacl.asarray(x, device())
        x[:] = resident.numpy()[:] = -1
        assert_identical(resident.numpy(), IMAGE)

    def test_chains_stay_on_the_device(self):
        def chain(x):
            values, indices = pyacl.pool2d(pyacl.pad(pyacl.floor(x), 1), 2, return_indices=True)
            return pyacl.unpool2d(values, indices, (8, 10))

        result = chain(pyacl.asarray(IMAGE, device="opencl"))
        assert isinstance(result, pyacl.DeviceArray)
        assert_identical(result.numpy(), chain(IMAGE))

    def test_out_may_be_the_input(self):
        window = {"kernel": 3, "stride": 1, "padding": 1}
        x = pyacl.asarray(IMAGE, device="opencl")
        assert pyacl.pool2d(x, **window, out=x) is x
        assert_identical(x.numpy(), pyacl.pool2d(IMAGE, **window))

    def test_the_indices_may_be_written_over_the_input(self):
        window = {"kernel": 3, "stride": 1, "padding": 1, "return_indices": True}
        labels = np.random.default_rng(0).integers(0, 99, (6, 8))
        x = pyacl.asarray(labels, device="opencl")
        results = pyacl.pool2d(x, **window, out=(pyacl.asarray(labels, device="opencl"), x))
        for result, expected in zip(results, pyacl.pool2d(labels, **window), strict=True):
            assert_identical(result.numpy(), expected)

    def test_out_is_untouched_after_a_bad_index(self):
        out = pyacl.asarray(IMAGE, device="opencl")
        with pytest.raises(ValueError, match="48"):
            pyacl.unpool2d(pyacl.asarray(IMAGE[:1, :3], "opencl"), [[0, 48, -1]], (6, 8), out=out)
        assert_identical(out.numpy(), IMAGE)

    def test_arrays_move_between_devices_only_when_asked(self):
        x = pyacl.asarray(IMAGE, device=discrete_gpu())
        assert pyacl.asarray(x) is pyacl.asarray(x, device=x.device) is x
        assert pyacl.asarray(x, device=phone_gpu()).device is phone_gpu()
        assert_identical(pyacl.asarray(x, device="cpu"), IMAGE)
        for device in ("cpu", phone_gpu()):
            with pytest.raises(ValueError, match="x is on"):
                pyacl.floor(x, device=device)

    def test_numpy_and_dlpack_get_copies(self):
        x = pyacl.asarray(IMAGE, device="opencl")
        assert_identical(np.from_dlpack(x), IMAGE)
        assert_identical(np.asarray(x, np.float64), IMAGE.astype(np.float64))
        with pytest.raises(ValueError, match="copy"):
            np.asarray(x, copy=False)
        with pytest.raises(BufferError, match="copy"):
            np.from_dlpack(x, copy=False)

    def test_dlpack_says_that_it_copied(self):
        capsule = pyacl.asarray(IMAGE, device="opencl").__dlpack__(max_version=(1, 0))
        prototype = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p)
        words = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
        assert words[3] == 2  # after the version, the context and the deleter, the flags: copied

    def test_dlpack_carries_bfloat16(self):
        torch = pytest.importorskip("torch")
        tensor = torch.from_dlpack(pyacl.asarray(np.array([1.5, -3], "bfloat16"), device="opencl"))
        assert (tensor.dtype, tensor.tolist()) == (torch.bfloat16, [1.5, -3])

    def test_it_pickles_and_describes_itself(self):
        x = pickle.loads(pickle.dumps(pyacl.asarray(IMAGE, device="opencl")))
        assert repr(x) == f"DeviceArray(shape=(6, 8), dtype=float32, device='{x.device}')"
        assert_identical(x.numpy(), IMAGE)
