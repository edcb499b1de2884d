"""Arrays in any order of axes, and views of them, give what dense ones do."""

import itertools
import math

import numpy as np
import pytest

import pyacl
from pyacl import Quant, _core

from support.accuracy import assert_identical
from support.case import between, pick
from support.guard import guarded

pytestmark = pytest.mark.cpu


def scrambled(rng, shape, dtype):
    """An array of 0xFF bytes whose axes lie in a random order, some reversed, stepped or cropped."""
    order = rng.permutation(len(shape)) if rng.random() < 0.6 else np.arange(len(shape))
    steps = [pick(rng, [1, 1, 1, 1, 1, -1, -1, 2, -3]) for _ in shape]
    sizes = [shape[axis] * abs(steps[axis]) + (rng.random() < 0.25) for axis in order]
    dtype = np.dtype(dtype).newbyteorder(pick(rng, "<<<>"))
    memory = np.full(math.prod(sizes) * dtype.itemsize + 1, 0xFF, np.uint8)
    whole = (memory[1:] if rng.random() < 0.1 else memory[:-1]).view(dtype).reshape(sizes)
    stepped = whole.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    return stepped[tuple(map(slice, shape))], memory


def random_call(rng, rank, sizes):
    """Calls whose results are exact, or have the same bits however the data lies."""
    border = pick(rng, ["exclude", "constant", "reflect", "wrap"])
    window = {"kernel": tuple(min(n, between(rng, 1, 4)) for n in sizes), "stride": between(rng, 1, 2)}
    overlapping = {"kernel": 18 // rank, "stride": 1, "padding": "same"}
    size = tuple(max(1, round(n * rng.uniform(0.2, 1.4))) for n in sizes)
    pool = f"pool{rank}d"
    return pick(
        rng,
        [
            (pool, "float32", {**window, "padding": "same", "return_indices": True}),
            (pool, "int16", {**window, "mode": "min", "return_indices": True}),
            (pool, "uint8", {**overlapping, "return_indices": True}),
            (pool, "uint8", {"output_size": pick(rng, [1, 3]), "return_indices": True}),
            (pool, "uint8", {**window, "mode": "avg", "padding": "same", "border": border}),
            (pool, "int32", {"output_size": pick(rng, [1, 3]), "mode": "avg"}),
            (pool, "uint16", {**window, "mode": "majority", "ceil_mode": True}),
            ("scale", "uint8", {"size": size, "method": "cubic", "antialias": True, "border": border}),
            ("scale", "int8", {"size": size, "border": border}),
            ("scale", "uint16", {"size": size, "method": pick(rng, ["linear", "area"])}),
            ("scale", "float64", {"size": size, "method": "nearest"}),
            ("pad", "uint8", {"padding": ((1, 2),) * rank, "border": border.replace("exclude", "replicate")}),
            ("pad", "float16", {"padding": (3,) * rank, "border": border.replace("exclude", "symmetric")}),
            ("floor", "float32", {}),
            ("quantize", "float32", {"quant": Quant(0.5, 3), "dtype": "int8"}),
        ],
    )


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize(
    ("elements", "calls"), [(3_000, 400), (900_000, 30)], ids=["one-block", "many-blocks"]
)
def test_views_give_the_dense_result(request, backend, elements, calls):
    for seed in backend.sample(range(calls), weight=0.1):
        rng = np.random.default_rng([seed, elements, request.config.getoption("--case-seed")])
        rank, batch, channels = pick(rng, [2, 2, 3]), pick(rng, [1, 1, 2, 5]), pick(rng, [1, 1, 3, 4, 19])
        side = (elements / batch / channels) ** (1 / rank)
        sizes = [1 if rng.random() < 0.08 else max(2, int(side * rng.uniform(0.5, 1.5))) for _ in range(rank)]
        layout, shape = pick(rng, [("N{}C", (batch, *sizes, channels)), ("NC{}", (batch, channels, *sizes))])
        name, dtype, options = random_call(rng, rank, sizes)
        if name not in ("floor", "quantize"):
            options["layout"] = layout.format("DHW"[-rank:])
        has_ties = options.get("return_indices") or options.get("mode") == "majority"
        dense = (
            (rng.integers(0, 4 if has_ties else 1 << 16, shape) / (1 if has_ties else 7))
            .astype(int)
            .astype(dtype)
        )
        wanted = as_tuple(getattr(pyacl, name)(dense, **options))

        x, _ = scrambled(rng, shape, dtype)
        x[...] = dense
        outs, memories = zip(*(scrambled(rng, y.shape, y.dtype) for y in wanted), strict=True)
        try:
            for out in (None, outs if len(outs) == 2 else outs[0]):
                for got, want in zip(
                    as_tuple(getattr(pyacl, name)(x, **options, out=out)), wanted, strict=True
                ):
                    assert_identical(got.astype(want.dtype), want)
            for out, memory in zip(outs, memories, strict=True):
                out.view(f"u{out.itemsize}")[...] = 256**out.itemsize - 1
                assert (memory == 0xFF).all(), "wrote outside `out`"
        except AssertionError as error:
            raise AssertionError(f"{error}\n{seed}: {name} {x.dtype} {shape} {x.strides} {options}") from None


@pytest.mark.parametrize(
    "order", list(itertools.permutations(range(4))), ids=lambda order: "".join(map(str, order))
)
def test_a_result_lies_as_its_input_does(order):
    x = np.zeros([(3, 8, 10, 12)[axis] for axis in order], np.float32).transpose(np.argsort(order))
    values, indices = pyacl.pool3d(x, 2, layout="CDHW", return_indices=True)
    others = pyacl.scale(x, 5, layout="NHWC"), pyacl.pad(x, 1, layout="NCHW"), pyacl.floor(x)
    for y in (values, indices, *others, pyacl.unpool3d(values, indices, (8, 10, 12), layout="CDHW")):
        assert y.transpose(order).flags.c_contiguous


def test_a_fortran_array_with_an_axis_of_one_gives_a_fortran_result():
    assert pyacl.pad(np.zeros((1, 5, 7), order="F"), (2, 2, 2)).flags.f_contiguous


@pytest.mark.parametrize("dtype", ["u1", ">u2", "u4", ">u8"])
@pytest.mark.parametrize("at_end", [False, True])
def test_a_gather_stays_within_its_rows(backend, dtype, at_end):
    for width, channels in itertools.product([1, 2, 5, 16, 17, 33, 100], [1, 2, 3, 4, 19]):
        rows = guarded((3, width, channels), np.dtype(dtype), at_end=at_end, split=1, slot=0)
        rows[...] = np.arange(rows.size).reshape(rows.shape) % 251
        for view in (
            rows,
            rows[:, ::-1],
            rows[:, ::2],
            rows[..., :3],
            rows[..., ::-1],
            rows[:, ::-2, 1:],
            rows.T,
        ):
            assert np.array_equal(pyacl.floor(view), view)
            target = (
                guarded(view.shape, view.dtype.newbyteorder("="), at_end=at_end, split=0, slot=1)
                if view.size
                else view
            )
            _core.copy(target, view)
            assert np.array_equal(target, view)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
def test_out_in_another_order(backend, dtype):
    for shape in [(70, 131), (16, 64), (3, 50, 67), (200, 3)]:
        x = np.arange(math.prod(shape)).astype(dtype).reshape(shape)
        assert np.array_equal(pyacl.floor(x, out=np.empty(shape, dtype, order="F")), x)


def test_floor_in_place(backend):
    whole = np.random.default_rng(0).uniform(-9, 9, (700, 1100)).astype(np.float32)
    for cut in (np.s_[...], np.s_[3:-3, 5:-5], np.s_[::-1, ::-2]):
        x, want = whole.copy(), whole.copy()
        want[cut] = np.floor(whole[cut])
        assert pyacl.floor(x[cut], out=x[cut]).base is x
        assert_identical(x, want)
