"""What pyacl keeps between calls is bounded, as the process's own memory shows."""

import pytest

from support.process import PRELUDE, run_python

pytestmark = [pytest.mark.native, pytest.mark.uninstrumented]

#: The cache's bound of 32 MiB, with as much again for scratch, spare results and the allocator's gaps.
MOST_MEGABYTES = 64
MEASURE = """
import ctypes, gc

def megabytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20

def report(call, count):
    call(0)
    before = megabytes()
    for i in range(1, count):
        call(i)
    print(megabytes() - before)
"""


def growth(setup, call, count):
    return int(run_python(f"{setup}\nreport(lambda i: {call}, {count})", PRELUDE + MEASURE).stdout)


@pytest.mark.parametrize(
    "call",
    [
        "pyacl.pool1d(x(48_000 + i), 64, stride=1, mode='avg')",
        "pyacl.pool1d(x(48_000 + i), 5, stride=1, mode='avg')",
        "pyacl.pool1d(x(48_000 + i), 9, stride=2, mode='max')",
        "pyacl.pool1d(x(48_000 + i), output_size=7001, mode='l2')",
        "pyacl.scale(x(48_000 + i), 30_000, method='cubic')",
        "pyacl.pad(x(48_000 + i), 200, border='reflect')",
    ],
)
def test_gradients_of_changing_lengths(call):
    pytest.importorskip("torch")
    setup = "import torch; x = lambda n: torch.ones(n, requires_grad=True)"
    assert growth(setup, f"{call}.sum().backward()", 100) < MOST_MEGABYTES


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    "call",
    [
        "pyacl.scale(x[:4, : 15_000 - i], (3, 14_000), method='lanczos')",
        "pyacl.scale(x[:4, : 15_000 - i], (6, 16_000), method='nearest')",
        "pyacl.scale(x[:4, : 15_000 - i], (6, 16_000), alpha=True)",
        "pyacl.scale(x[:4, : 15_000 - i], (6, 16_000), nodata=0)",
        "pyacl.scale(x[:4, : 15_000 - i], (6, 16_000), method='cubic', nodata=0)",
        "pyacl.pool2d(x[:4, : 15_000 - i], output_size=(2, 14_000), mode='avg')",
        "pyacl.pool2d(x[:4, : 15_000 - i], 3, stride=1, padding=1, border='reflect', return_indices=False)",
        "pyacl.preprocess(x[:, : 15_000 - i], (2, 9_000 + i % 3), method='cubic', layout='HWC')",
    ],
)
def test_plans_of_changing_sizes(call, dtype):
    assert growth(f"x = np.ones((8, 15_000, 4), '{dtype}')", call, 300) < MOST_MEGABYTES


@pytest.mark.parametrize(
    "call",
    [
        "pyacl.scale(x.reshape(4000, 4000, 4), 4, antialias=True, alpha=True)",
        "pyacl.scale(x.reshape(8000, 8000), 4, antialias=True, dtype='float64')",
        "pyacl.scale(x, 100, antialias=True)",
        "pyacl.scale(x, 9_000_001, like='torch')",
        "pyacl.pool1d(x[:4_000_000].reshape(-1, 2), 500_000, stride=1, mode='avg', axes=(0,), nodata=3)",
    ],
)
def test_a_call_holds_no_copy_of_a_large_input(call):
    code = f"""
    import resource
    x = np.ones(64_000_000, np.uint8)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    {call}
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before >> 10)
    """
    assert int(run_python(code, PYACL_NUM_THREADS="2").stdout) < MOST_MEGABYTES


def test_a_pillow_image_is_let_go():
    setup = "from PIL import Image"
    assert growth(setup, "pyacl.preprocess(Image.new('RGB', (1000, 1000), 'red'), 8)", 50) < MOST_MEGABYTES
