"""A Dask array gives the in-memory result, for any chunking, without gathering an axis."""

import numpy as np
import pytest

import pyacl
from pyacl import Quant

from support.accuracy import assert_identical
from support.process import run_python

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
Callback = pytest.importorskip("dask.callbacks").Callback

BORDERS = ["exclude", "constant", "replicate", "reflect", "symmetric", "wrap"]
REQUANTIZED = {"quant": Quant(0.5, 3), "out_quant": Quant(0.3, 9)}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def noise(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.normal(size=shape).astype(dtype) if dtype.kind != "b" else rng.random(shape) < 0.5


def random_chunks(rng, shape, most=4):
    """Uneven chunks, some of them empty."""
    cuts = (np.sort(rng.integers(0, size + 1, rng.integers(most))) for size in shape)
    return tuple(tuple(np.diff([0, *cut, size]).tolist()) for cut, size in zip(cuts, shape, strict=True))


def assert_matches_memory(operator, x, chunks, **arguments):
    wanted, lazy = (operator(array, **arguments) for array in (x, da.from_array(x, chunks)))
    wanted, lazy = (results if isinstance(results, tuple) else (results,) for results in (wanted, lazy))
    for want, array, got in zip(wanted, lazy, dask.compute(*lazy), strict=True):
        assert isinstance(array, da.Array)
        assert (array.shape, array.dtype) == (want.shape, want.dtype) == (got.shape, got.dtype)
        if want.dtype.kind in "iub":
            np.testing.assert_array_equal(got, want, err_msg=f"{arguments} in chunks {chunks}")
        else:
            tolerance = {2: 2e-2, 4: 1e-5, 8: 1e-13}[want.itemsize]
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=tolerance)


def largest_value_in_graph(array):
    """The most elements that any task takes in or gives out."""
    sizes = []

    def count(value):
        return sum(map(count, value)) if isinstance(value, tuple | list) else np.size(value)

    def before(key, _graph, state):
        sizes.append(count([state["cache"][source] for source in state["dependencies"][key]]))

    with Callback(pretask=before, posttask=lambda _key, value, *_: sizes.append(count(value))):
        dask.get(dict(array.dask), array.__dask_keys__())
    return max(sizes)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("rank", [2, 3])
def test_pooling(rank, border):
    rng = np.random.default_rng([rank, BORDERS.index(border)])
    for trial in range(15):
        x = noise(rng.integers(5, 14, rank + 1), rng.choice(["uint8", "int16", "int64", "float32"]), trial)
        kernel = rng.integers(1, 4, rank)
        modes = ["max", "min", "avg", "l2", *(["majority"] if x.dtype.kind != "f" else [])]
        mode = str(rng.choice(modes))
        assert_matches_memory(
            pyacl.pool2d if rank == 2 else pyacl.pool3d,
            x,
            random_chunks(rng, x.shape, 6 - rank),
            kernel=kernel,
            mode=mode,
            stride=rng.integers(1, 5, rank),
            dilation=rng.integers(1, 3, rank),
            padding=[rng.integers(0, size if border == "exclude" else 16, 2) for size in kernel],
            ceil_mode=bool(rng.integers(2)),
            border=border,
            border_value=7 if border == "constant" else 0,
            return_indices=border == "exclude" and mode in ("max", "min"),
            layout=str(rng.choice(["C{}", "{}C"])).format("DHW"[-rank:]),
        )


@pytest.mark.parametrize("output_size", [1, (3, 5), (1, 17), (20, 40)])
def test_adaptive_pooling(output_size):
    x, chunks = noise((2, 13, 17), "int8"), (1, (5, 1, 7), 4)
    for arguments in ({"return_indices": True}, {"mode": "avg"}, {"mode": "majority"}):
        assert_matches_memory(pyacl.pool2d, x, chunks, output_size=output_size, layout="NHW", **arguments)


LARGE_WINDOWS = [
    {"output_size": 1},
    {"output_size": (2, 3)},
    {"kernel": (50, 45), "stride": (30, 40), "padding": 9, "ceil_mode": True},
]


@pytest.mark.parametrize("mode", ["max", "min", "avg", "l2"])
@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "uint16", "int32", "uint64", "int64", "bfloat16", "float32", "float64"]
)
def test_windows_that_span_many_chunks(dtype, mode):
    x, chunks = noise((101, 110, 3), dtype), ((20, 21, 0, 20, 20, 20), 22, (2, 0, 1))
    for windows in LARGE_WINDOWS:
        assert_matches_memory(pyacl.pool2d, x, chunks, mode=mode, **windows)
    if dtype in ("uint8", "int8", "uint16"):
        assert_matches_memory(pyacl.pool2d, x, chunks, mode=mode, output_size=2, **REQUANTIZED)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64"])
def test_majority_over_many_chunks(dtype):
    x = np.random.default_rng(0).choice(noise(300, dtype), (101, 110, 3))
    for windows in LARGE_WINDOWS:
        assert_matches_memory(pyacl.pool2d, x, (20, 22, (2, 0, 1)), mode="majority", **windows)


@pytest.mark.parametrize("mode", ["max", "min"])
def test_first_tie_and_first_nan_win_across_chunks(mode):
    x = np.random.default_rng(0).integers(0, 3, (2, 12, 30, 31)).astype(np.float32)
    x[1, 7, 3, 29] = x[1, 7, 4, 0] = x[1, 9, 0, 0] = np.nan
    for size in (1, (1, 2, 3)):
        assert_matches_memory(
            pyacl.pool3d, x, (1, 4, 8, 7), output_size=size, mode=mode, return_indices=True, layout="NDHW"
        )


@pytest.mark.parametrize(("rounding", "mean"), [("half_even", -2), ("half_away", -3), ("half_up", -2)])
def test_a_tie_of_a_mean_over_many_chunks_is_rounded_once(rounding, mean):
    x = np.full((64, 64), -2, np.int8)
    x[32:] = -3
    lazy = pyacl.pool2d(da.from_array(x, 10), output_size=1, mode="avg", rounding=rounding)
    assert lazy.compute().item() == mean


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos", "area"])
def test_scale(method, border):
    rng = np.random.default_rng([len(method), BORDERS.index(border)])
    for trial, dtype in enumerate(["uint8", "uint16", "float32", "int8", "int16", "float64"]):
        rank = 2 + trial % 2
        x = noise((*rng.integers(3, 20, rank), 2), dtype, trial)
        box = [(size * 0.2, size * 0.9) for size in x.shape[:rank]]
        assert_matches_memory(
            pyacl.scale,
            x,
            random_chunks(rng, x.shape, 6 - rank),
            size=rng.integers(1, 30, rank),
            method=method,
            antialias=None if method in ("nearest", "area") else bool(rng.integers(2)),
            box=box if trial % 3 == 2 else None,
            border=border,
            layout="DHWC"[-rank - 1 :],
        )


@pytest.mark.parametrize("like", ["pillow", "torch", "opencv", "acl"])
def test_presets(like):
    assert_matches_memory(pyacl.scale, noise((41, 53, 3), "uint8"), (9, 20, 2), size=(17, 90), like=like)


@pytest.mark.parametrize("border", BORDERS[1:])
def test_pad(border):
    x = noise((3, 7, 9), "uint16")
    for padding in (2, ((0, 20), (11, 1)), (1, 0, (3, 4))):
        assert_matches_memory(pyacl.pad, x, (2, 3, (1, 6, 2)), padding=padding, border=border, layout="DHW")


@pytest.mark.parametrize("shape", [(), (0, 4), (7,), (5, 6, 7)])
def test_elementwise(shape):
    x = np.asarray(noise(shape, ">f4") * 100, ">f4")
    assert_matches_memory(pyacl.floor, x, 3)
    assert_matches_memory(pyacl.quantize, x, 3, quant=Quant(0.7, -4), dtype="int8")
    assert_matches_memory(pyacl.dequantize, x.astype("int16"), 3, quant=Quant(0.7, -4), dtype="float64")


def test_empty_batch():
    assert_matches_memory(pyacl.pool2d, noise((0, 8, 8), "uint8"), 3, kernel=3, layout="NHW")


def test_large_chunks_pass_on_only_their_halos():
    x = noise((1536, 1536), "uint8")
    assert_matches_memory(pyacl.pool2d, x, 512, kernel=5, stride=1, padding=2, border="wrap")
    lazy = pyacl.pool2d(da.from_array(x, 512), 5, stride=1, padding=2, border="wrap")
    assert lazy.chunks == ((512,) * 3,) * 2
    assert largest_value_in_graph(lazy) == 516 * 516


@pytest.mark.parametrize(
    "call",
    [
        lambda x: pyacl.pool2d(x, 3, stride=2, padding=1, border="wrap"),
        lambda x: pyacl.pool2d(x, output_size=1, mode="avg"),
        lambda x: pyacl.pool2d(x, output_size=1, mode="majority"),
        lambda x: pyacl.pool2d(x, output_size=2, return_indices=True)[1],
        lambda x: pyacl.scale(x, (100, 77), antialias=True, border="reflect"),
        lambda x: pyacl.pad(x, 3, border="wrap"),
    ],
)
def test_no_axis_is_gathered(call):
    x = da.from_array(noise((256, 256), "uint8"), 16)
    assert largest_value_in_graph(call(x)) <= 9 * 16 * 16


def test_chunks_of_an_enlarged_result_stay_small():
    x = noise((20, 20), "float32")
    with dask.config.set({"array.chunk-size": "40 kB"}):
        assert pyacl.scale(da.from_array(x, 10), factor=30).blocks[0, 0].nbytes <= 40_000
        assert_matches_memory(pyacl.scale, x, 10, factor=30)


def test_nothing_is_computed_or_allocated_before_compute():
    def refuse(block):
        raise AssertionError("computed")

    x = da.zeros((10**6, 10**6), dtype="uint16", chunks=10**5).map_blocks(
        refuse, meta=np.empty((0, 0), "uint16")
    )
    with dask.config.set({"array.chunk-size": "20 GB"}):
        assert pyacl.pool2d(pyacl.scale(x, factor=0.5), 2).shape == (250_000, 250_000)


def test_a_slice_of_lazy_indices():
    x = noise((12, 12), "float32")
    wanted, lazy = (pyacl.pool2d(array, 2, return_indices=True)[1] for array in (x, da.from_array(x, 5)))
    assert_identical(lazy[1:, 2:5].compute(), wanted[1:, 2:5])


def test_names_follow_the_arguments():
    x = da.ones((8, 8), chunks=4)
    assert pyacl.pool2d(x, 2).name == pyacl.pool2d(x, [2, 2]).name != pyacl.pool2d(x, 2, mode="min").name


def test_configured_operators_and_devices(backend):
    x = noise((20, 30, 3), "uint8")
    op = pyacl.Pool2d(pyacl.TensorInfo(x.shape, x.dtype), 3, stride=2, mode="avg", device=backend.device)
    assert_identical(op(da.from_array(x, (10, 30, 3))).compute(), pyacl.pool2d(x, 3, stride=2, mode="avg"))


def test_refusals():
    x = da.ones((8, 8), chunks=4)
    with pytest.raises(ValueError, match=r"pool2d: out .* Dask"):
        pyacl.pool2d(x, 2, out=np.empty((4, 4)))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        pyacl.pool2d(x[x[:, 0] > 0], 2)
    with pytest.raises(ValueError, match="no output"):
        pyacl.pool2d(x, 9)
    with pytest.raises(MemoryError, match="chunks"):
        pyacl.pad(x, 2**24)
    with pytest.raises(TypeError, match="masked"):
        pyacl.floor(da.ma.masked_equal(x, 0))
    with pytest.raises(TypeError, match="unpool2d: y is a Dask array"):
        pyacl.unpool2d(x, np.zeros((8, 8), np.int64), 16)
    with pytest.raises(TypeError, match="declares int64"):
        pyacl.pool2d(x.map_blocks(np.negative, dtype=np.int64), 2).compute()


@pytest.mark.uninstrumented
def test_under_query_planning():
    code = """
        import dask.array
        x = np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8)
        for call in (lambda a: pyacl.pool2d(a, 3, mode="avg"), lambda a: pyacl.pool2d(a, output_size=1),
                     lambda a: pyacl.scale(a, 17), lambda a: pyacl.pad(a, 2), pyacl.floor):
            lazy = call(dask.array.from_array(x, 16))
            assert hasattr(lazy, "expr") and ((lazy + 0).compute() == call(x)).all()
    """
    run_python(code, DASK_ARRAY__QUERY_PLANNING="True")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float32"])
@pytest.mark.parametrize("nodata", [None, 1])
@pytest.mark.parametrize(
    ("operator", "arguments"),
    [
        (pyacl.pool2d, {"kernel": (3, 2), "axes": (2, 0), "mode": "sum", "dtype": "float64"}),
        (pyacl.pool1d, {"kernel": 9, "stride": 1, "padding": "same", "axes": 1, "mode": "avg"}),
        (pyacl.pool3d, {"output_size": 1, "mode": "sum"}),
        (pyacl.pool2d, {"output_size": (2, 1), "axes": (2, 1), "mode": "avg", "dtype": "float32"}),
        (pyacl.pool2d, {"output_size": 1, "axes": (0, 2), "mode": "avg"}),
        (pyacl.pool2d, {"output_size": 1, "axes": (0, 2), "mode": "min"}),
        (pyacl.pool1d, {"output_size": 1, "axes": 2, "mode": "l2", "dtype": "float64"}),
        (pyacl.scale, {"size": (30, 7), "axes": (2, 0), "method": "area", "dtype": "float32"}),
        (pyacl.scale, {"size": 30, "axes": 1, "box": [(-40, 50)], "border": "constant"}),
        (pyacl.scale, {"size": 30, "axes": 1, "box": [(-40, 50)], "border": "wrap", "method": "nearest"}),
    ],
)
def test_axes_sums_dtypes_and_missing_values(operator, arguments, nodata, dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(1, 4, (12, 17, 25)).astype(dtype)
    x[:, 3] = 1
    for chunks in [(2, 3, 3), random_chunks(rng, x.shape), random_chunks(rng, x.shape)]:
        assert_matches_memory(operator, x, chunks, nodata=nodata, **arguments)


def test_quants_per_channel():
    x, quant = noise((6, 20, 9), "float32"), Quant(np.arange(1, 21) / 100, range(20), axis=1)
    assert_matches_memory(pyacl.quantize, x, (4, 7, 5), quant=quant, dtype="int8")
    assert_matches_memory(pyacl.dequantize, noise(x.shape, "int8"), (4, 7, 5), quant=quant)
