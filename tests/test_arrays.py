"""NumPy arrays as they come: what is copied, what `out` may be, and layouts."""

import tracemalloc

import numpy as np
import pytest

import pyacl
from pyacl import Quant

from support.accuracy import assert_identical

pytestmark = pytest.mark.filterwarnings("error")


def noise(shape, dtype="uint8"):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8).astype(dtype)


def extra_bytes(call):
    """The peak of NumPy's memory during `call`, less its result."""
    tracemalloc.start()
    try:
        _result = call()
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak - held


def halve(x, layout="NCHW", **arguments):
    return pyacl.pool2d(x, 2, layout=layout, **arguments)


def test_lists_and_scalars():
    assert_identical(pyacl.pool2d([[1, 2], [4, 3]], 2), np.array([[4]]))
    assert_identical(pyacl.floor([[-0.5], [1.5]]), np.array([[-1.0], [1.0]]))
    for scalar, floored in ((np.float16(2.5), np.float16(2)), (-2.5, np.float64(-3)), (7, np.int64(7))):
        assert (type(pyacl.floor(scalar)), pyacl.floor(scalar)) == (type(floored), floored)
    for _ in range(2):
        result = pyacl.floor(np.array(2.5))
        assert (type(result), result.shape, result) == (np.ndarray, (), 2)


def test_memory_mapped_input_and_out(tmp_path):
    x = noise((64, 48), ">u2")
    x.tofile(tmp_path / "x")
    out = np.memmap(tmp_path / "y", "uint16", "w+", shape=(32, 24))
    mapped = np.memmap(tmp_path / "x", ">u2", "r", shape=x.shape)
    assert pyacl.pool2d(mapped, 2, out=out) is out
    assert_identical(np.asarray(out), x.reshape(32, 2, 24, 2).max((1, 3)).astype("uint16"))
    assert type(pyacl.pool2d(mapped, 2)) is np.ndarray


def test_a_dtype_may_spell_out_the_native_byte_order():
    x = noise((4, 6), np.dtype("uint16").newbyteorder("<"))  # as Zarr's do
    assert_identical(pyacl.pool2d(x, 1), x.astype("uint16"))


def test_results_are_ordinary_arrays():
    x = noise((512, 512), "int32")
    for _ in range(2):
        result = pyacl.floor(x)
        assert result.flags.owndata and result.flags.writeable and not np.shares_memory(result, x)
        assert result.ctypes.data % 64 == 0
    result.resize((1024, 512), refcheck=False)
    assert_identical(result, np.concatenate([x, np.zeros_like(x)]))


def test_a_reused_block_is_not_one_in_use():
    x = noise((512, 512), "float32")
    results = [pyacl.floor(x + i) for i in range(8)]
    del results[::2]
    results += [pyacl.floor(x + i) for i in range(8, 16)]
    assert [result[0, 0] - x[0, 0] for result in results] == [1, 3, 5, 7, *range(8, 16)]


UNCOPIED = {
    "dense": lambda x: x,
    "channels last": lambda x: x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2),
    "channels before batch": lambda x: x.transpose(1, 0, 2, 3).copy().transpose(1, 0, 2, 3),
    "spatial crop": lambda x: x[:, :, 3:-5, 7:-2],
    "crop of channels last": lambda x: x.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)[1:, :, 3:, 7:],
    "batch step": lambda x: x[::2],
    "channel crop": lambda x: x[:, 1:3],
    "flipped rows": lambda x: x[:, :, ::-1],
    "broadcast batch": lambda x: np.broadcast_to(x[0], x.shape),
}


@pytest.mark.parametrize("view", UNCOPIED)
def test_dense_arrays_and_their_crops_are_not_copied(view):
    x = UNCOPIED[view](noise((4, 4, 128, 256), "float32"))
    for call in (halve, pyacl.floor, lambda x: pyacl.scale(x, 50, layout="NCHW")):
        assert extra_bytes(lambda call=call: call(x)) < 30_000
        np.testing.assert_allclose(call(x), call(x.copy()), atol=255e-5)


COPIED_IN_SLABS = {
    "reversed channels": lambda x: x[..., ::-1],
    "cropped channels": lambda x: x[..., :3],
    "mirrored": lambda x: x[:, ::-1],
    "transposed": lambda x: x.transpose(1, 0, 2),
    "big-endian": lambda x: x.astype(">u2"),
}
SLAB_CALLS = [
    lambda x, **out: pyacl.pool2d(x, 3, stride=2, padding=1, border="wrap", **out),
    lambda x, **out: pyacl.pool2d(x, output_size=(7, 5), mode="avg", **out),
    lambda x, **out: pyacl.scale(x, (301, 77), antialias=True, border="wrap", **out),
    lambda x, **out: pyacl.pad(x, 5, border="reflect", **out),
    lambda x, **out: pyacl.dequantize(x, Quant(0.5, 3), "float16", **out),
]


@pytest.mark.parametrize("view", COPIED_IN_SLABS)
def test_other_arrays_are_copied_a_slab_at_a_time(view):
    x = COPIED_IN_SLABS[view](noise((1100, 1000, 4)))
    dense = x.astype(x.dtype.newbyteorder("="), order="C")
    for call in SLAB_CALLS:
        assert extra_bytes(lambda call=call: call(x)) < 1_200_000
        assert_identical(call(x), call(dense))
    for got, want in zip(*(halve(array, "HWC", return_indices=True) for array in (x, dense)), strict=True):
        assert_identical(got, want)


@pytest.mark.parametrize("call", SLAB_CALLS)
def test_a_strided_out_is_filled_a_slab_at_a_time(call):
    x = noise((1100, 1000, 3))
    wanted = call(x)
    out = np.zeros_like(wanted)[:, ::-1]
    assert extra_bytes(lambda: call(x, out=out)) < 1_200_000
    assert_identical(out, wanted)


def test_a_broadcast_value_is_not_copied_out_for_a_large_window():
    x = np.broadcast_to(np.uint8(7), (2000, 2000))
    assert extra_bytes(lambda: pyacl.pool2d(x, output_size=1, mode="avg")) < 30_000
    assert pyacl.pool2d(x, output_size=1, mode="avg") == 7


def test_the_result_has_the_inputs_memory_order():
    first = noise((2, 5, 8, 6), "float32")
    last = UNCOPIED["channels last"](first)
    for x in (last, last, first, first, last):  # each order after itself and after the other
        values, indices = halve(x, return_indices=True)
        restored = pyacl.unpool2d(values, indices, (8, 6), layout="NCHW")
        for result in (values, indices, restored, pyacl.floor(x), pyacl.pad(x, 1, layout="NCHW")):
            assert (result if x is first else result.transpose(0, 2, 3, 1)).flags.c_contiguous
        assert_identical(values, first.reshape(2, 5, 4, 2, 3, 2).max((3, 5)))


def test_out_may_have_another_memory_order_than_the_input():
    first = noise((2, 5, 8, 6), "float32")
    wanted = halve(first)
    for x in (first, UNCOPIED["channels last"](first)):
        for view in ("dense", "channels last", "channels before batch"):
            halve(x)
            assert_identical(halve(x, out=UNCOPIED[view](np.zeros_like(wanted))), wanted)


def test_out_may_overlap_the_input(backend):
    x = noise((300, 400), "float32") / 7
    for call in (pyacl.floor, lambda x, **more: pyacl.pool2d(x, 3, stride=1, padding=1, **more)):
        wanted = call(x)
        for shift in (0, 1, 400, -1):
            memory = np.zeros(x.size + 800, np.float32)
            source, out = (memory[start : start + x.size].reshape(x.shape) for start in (400, 400 + shift))
            source[...] = x
            assert_identical(call(source, out=out, device=backend.device), wanted)


def test_floor_in_place_needs_no_second_array():
    x = noise((1500, 1500), "float32") / 7
    wanted = np.floor(x)
    assert extra_bytes(lambda: pyacl.floor(x, out=x)) < 1_200_000
    assert_identical(x, wanted)


def test_unpool_may_overwrite_its_indices():
    indices = np.array([[3, 2], [1, 0]])
    assert pyacl.unpool2d(np.array([[5, 6], [7, 8]]), indices, 2, out=indices).tolist() == [[8, 7], [6, 5]]


@pytest.mark.parametrize("dtype", ["uint8", "int32", ">i8", "uint64"])
def test_unpool_takes_indices_of_any_integer_type(dtype):
    assert pyacl.unpool2d([[5, 6]], np.array([[2, 0]], dtype), (1, 3)).tolist() == [[6, 0, 5]]


def test_out_with_indices_is_a_pair_or_the_values_alone():
    x = np.array([[1, 5, 4, 2]], np.uint8)
    values, indices = np.empty((1, 2), np.uint8), np.empty((1, 2), np.int64)
    for out in ((values, indices), [values, indices], values, (values, None), (None, indices)):
        values[...] = indices[...] = 0
        results = pyacl.pool2d(x, (1, 2), return_indices=True, out=out)
        assert [result.tolist() for result in results] == [[[5, 4]], [[1, 2]]]
        given = (out, None) if out is values else out
        assert all(array is None or array is result for array, result in zip(given, results, strict=True))


@pytest.mark.parametrize("shape", [(0, 3, 4, 6), (2, 0, 4, 6)])
def test_an_empty_batch_or_channel_axis_gives_an_empty_result(shape, backend):
    x, common = np.empty(shape, np.uint8), {"layout": "NCHW", "device": backend.device}
    values, indices = pyacl.pool2d(x, 2, return_indices=True, **common)
    assert (values.shape, values.dtype, indices.dtype) == ((*shape[:2], 2, 3), np.uint8, np.int64)
    assert pyacl.unpool2d(values, indices, (4, 6), **common).shape == shape
    assert pyacl.scale(x, 5, **common).shape == (*shape[:2], 5, 5)
    assert pyacl.pad(x, 1, **common).shape == (*shape[:2], 6, 8)
    assert pyacl.floor(x, device=backend.device).shape == shape


@pytest.mark.parametrize(
    ("shape", "layout", "size", "scaled"),
    [
        ((6, 7), None, 2, (2, 2)),
        ((6, 7, 4), None, 2, (2, 2, 4)),
        ((6, 7, 4), None, (2, 3, 5), (2, 3, 5)),
        ((6, 7, 8), "zyx", 2, (2, 2, 2)),
        ((6, 7, 8), "DHW", (2, 3), (6, 2, 3)),
        ((6, 7, 8), "hWc", 2, (2, 2, 8)),
        ((2, 3, 4, 5, 6), "TCZYX", 1, (2, 3, 1, 1, 1)),
        ((2, 3, 4, 5, 6), "TZCYX", (1, 2), (2, 3, 4, 1, 2)),
        ((2, 3, 4, 5, 6, 7), "ABHWCE", 3, (2, 3, 3, 3, 6, 7)),
    ],
)
def test_layouts(shape, layout, size, scaled):
    assert pyacl.scale(np.zeros(shape), size, layout=layout).shape == scaled


def test_arguments_may_be_numpy_values():
    x = noise((9, 9))
    wanted = pyacl.pool2d(x, (3, 2), padding=1, ceil_mode=True, border="constant", border_value=200)
    for kernel in (np.array([3, 2]), (np.int64(3), np.uint8(2))):
        got = pyacl.pool2d(
            x,
            kernel,
            padding=np.array(1),
            ceil_mode=np.True_,
            border=np.str_("constant"),
            border_value=np.float32(200),
        )
        assert_identical(got, wanted)


def test_border_values_are_stored_exactly():
    for dtype, value in (
        ("uint64", 2**64 - 1),
        ("int64", 1 - 2**63),
        ("int8", -128.0),
        ("bool", True),
        ("float16", 0.1),
    ):
        assert pyacl.pad(np.zeros((1, 1), dtype), 1, border_value=value)[0, 0] == np.dtype(dtype).type(value)
    assert pyacl.pad(np.zeros((1, 1), "int8"), 1, quant=Quant(0.5, -7), border_value=2.2)[0, 0] == -3
