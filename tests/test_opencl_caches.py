"""What the OpenCL back end keeps: buffers, programs and the tuner's choices."""

import os

import dask.array
import numpy as np
import pytest

import pyacl
from pyacl import _core

from support.accuracy import assert_identical
from support.opencl import imitation, operators_of, usage

pytestmark = pytest.mark.opencl

MEGABYTE = 1 << 20
VALUES = np.float32([-1.5, 0.25, 7])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYACL_CACHE_DIR", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def floor_on_a_fresh_device():
    """How many programs it compiled and how many it loaded, as a new process would."""
    device = imitation()
    assert_identical(pyacl.floor(VALUES, device=device), np.floor(VALUES))
    return usage(device)["compiled"], usage(device)["loaded"]


def test_a_second_start_loads_what_the_first_compiled(cache):
    assert floor_on_a_fresh_device() == (1, 0)
    assert floor_on_a_fresh_device() == (0, 1)
    assert len(list(cache.iterdir())) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-40],
        lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:],
    ],
    ids=["empty", "cut", "flipped"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cache, damage):
    floor_on_a_fresh_device()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert floor_on_a_fresh_device() == (1, 0)
    assert floor_on_a_fresh_device() == (0, 1)


def test_another_programs_entry_is_a_miss(cache):
    pyacl.floor(VALUES.astype(np.float16), device=imitation())
    (other,) = cache.iterdir()
    floor_on_a_fresh_device()
    (entry,) = set(cache.iterdir()) - {other}
    entry.write_bytes(other.read_bytes())
    assert floor_on_a_fresh_device() == (1, 0)


def test_a_cache_that_cannot_be_written_is_only_a_miss(cache):
    cache.write_text("a file where the folder should be")
    assert floor_on_a_fresh_device() == floor_on_a_fresh_device() == (1, 0)


def test_the_disk_cache_drops_its_oldest_entries_and_nothing_else(cache):
    cache.mkdir()
    names = ["notes.txt", "0" * 16 + ".pyacl", "1" * 16 + ".pyacl"]
    for age, name in enumerate(names):
        (cache / name).touch()
        os.truncate(cache / name, 100 * MEGABYTE)
        os.utime(cache / name, (age, age))
    floor_on_a_fresh_device()
    assert [(cache / name).exists() for name in names] == [True, False, True]


def test_other_sizes_use_what_the_first_call_compiled():
    device, rng = imitation(), np.random.default_rng(0)

    def programs_after(height, width):
        image = pyacl.asarray(np.zeros((height, width, 3), np.uint8), device)
        pyacl.pad(pyacl.pool2d(image, 3, stride=2, padding=1), int(height % 5))
        pyacl.scale(image, (24, 24), antialias=True)
        return usage(device)["compiled"] + usage(device)["loaded"]

    first = programs_after(901, 905)
    assert [programs_after(height, width) for height, width in rng.integers(160, 220, (8, 2)) * 4 + 1] == [
        first
    ] * 8
    assert programs_after(30, 30) == first


def test_better_kernels_come_in_the_background():
    device, x = imitation(), np.random.default_rng(0).random((64, 512, 512), np.float32)

    def call(x):
        return pyacl.pool2d(x, 2, stride=8, mode="avg", layout="CHW", device=device)

    call(x[:1, :16])
    first, (operator,) = operators_of(lambda: call(x))
    names = []
    for _ in range(10):
        _core.finish_compiling()
        names.append(operator.name)
        assert_identical(call(x), first)
    assert names == [operator.candidates(of_family=True)[0]] * 8 + [operator.candidates()[0]] * 2


def test_only_the_first_huge_array_on_a_device_waits_for_its_own_kernel():
    device = imitation()
    for planes, of_family in ((40, False), (41, True)):
        x = pyacl.asarray(np.zeros((planes, 512, 512), np.float32), device)
        _, (operator,) = operators_of(lambda x=x: pyacl.pool2d(x, 2, stride=8, mode="avg", layout="CHW"))
        assert operator.name == operator.candidates(of_family)[0]


def test_tuning_keeps_the_fastest_and_its_results(cache):
    x = np.random.default_rng(0).random(MEGABYTE, np.float32) * 9
    floor, (operator,) = operators_of(
        lambda: pyacl.Floor(pyacl.TensorInfo(x.shape, x.dtype), device="opencl")
    )
    seconds = operator.tune()
    assert list(seconds) == operator.candidates()
    assert seconds[operator.name] <= min(seconds.values()) / 0.99
    floor.tune()
    assert floor.kernel_name == operator.name
    assert_identical(floor(x), np.floor(x))
    assert any(entry.read_bytes().startswith(b"tuning") for entry in cache.iterdir())


@pytest.mark.parametrize("size", [4096, MEGABYTE])
def test_a_tuned_choice_is_remembered(cache, size):
    info = pyacl.TensorInfo((size,), "float32")
    floor, (operator,) = operators_of(lambda: pyacl.Floor(info, device="opencl"))
    operator.remember(1)  # whichever is the fastest, this is not the default
    assert pyacl.Floor(info, device=imitation()).kernel_name == operator.candidates()[1] != floor.kernel_name


@pytest.mark.parametrize("indexed", [False, True])
def test_equal_blocks_of_a_dask_array_share_a_specialised_program(indexed):
    x = np.random.default_rng(0).random((6 * 512, 2 * 512), np.float32)
    device = imitation()
    pool = pyacl.Pool2d(pyacl.TensorInfo(x.shape, x.dtype), 2, return_indices=indexed, device=device)
    built = usage(device)["compiled"] + usage(device)["loaded"]
    lazy = pool(dask.array.from_array(x, 512))
    got, operators = operators_of(lambda: dask.compute(*(lazy if indexed else [lazy]), scheduler="sync"))
    assert_identical(got[-1], pyacl.pool2d(x, 2, return_indices=True)[indexed])
    assert [operator.name for operator in operators] == [operators[0].candidates()[0]] * 12
    assert usage(device)["compiled"] + usage(device)["loaded"] == built + 1


def test_freed_buffers_are_used_again():
    device = imitation()
    x = pyacl.asarray(np.zeros(1000, np.float32), device)
    for _ in range(50):
        x = pyacl.floor(x)
    assert usage(device)["allocations"] == 2
    del x
    assert usage(device)["live_bytes"] == 0


def test_idle_buffers_are_bounded():
    device = imitation(memory_bytes=32 * MEGABYTE)
    for length in range(MEGABYTE // 4, 3 * MEGABYTE, MEGABYTE // 8):
        pyacl.asarray(np.zeros(length, np.uint8), device)
        assert 0 < usage(device)["idle_bytes"] <= usage(device)["idle_limit"] == 4 * MEGABYTE


@pytest.mark.parametrize("kind", [pyacl.DeviceError, MemoryError])
def test_running_out_of_memory_leaves_the_device_usable(kind):
    device, x = imitation(memory_bytes=4 * MEGABYTE), np.ones(MEGABYTE // 4, np.float32)
    held = [pyacl.asarray(x, device) for _ in range(4)]
    with pytest.raises(kind, match=r"floor: .* out of memory"):
        pyacl.floor(held[0])
    held.pop()
    assert_identical(pyacl.floor(held[0]).numpy(), x)


def test_a_buffer_may_reach_the_devices_limit_but_not_pass_it():
    device = imitation(max_buffer_bytes=1_000_000)
    assert pyacl.asarray(np.zeros(1_000_000, np.uint8), device).nbytes == 1_000_000
    with pytest.raises(pyacl.DeviceError, match=r"1000001 bytes .* limit of 1000000"):
        pyacl.asarray(np.zeros(1_000_001, np.uint8), device)
    with pytest.raises(MemoryError, match=r"scale: .* limit"):
        pyacl.scale(pyacl.asarray(np.zeros((2, 2), np.uint8), device), 2**10)
