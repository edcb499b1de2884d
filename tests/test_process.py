"""Living in someone else's process: threads, forks, signals, exit and import."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyacl
from pyacl import _core

from support.accuracy import assert_identical
from support.backends import threads
from support.process import PRELUDE, run_python

X = np.random.default_rng(0).integers(0, 256, (160, 200, 3), np.uint8)

# Minutes of work: every window is counted afresh.
SLOW_CALL = """
        labels = np.random.default_rng(0).integers(0, 2**31, (3000, 3000), np.int32)
        def slow_call():
            pyacl.pool2d(labels, 64, stride=1, mode="majority")
"""


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def in_threads(count, work):
    barrier = threading.Barrier(count)

    def start(index):
        barrier.wait()
        work(index)

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(start, range(count)))


@pytest.mark.threads
@pytest.mark.usefixtures("eager_switching")
def test_many_threads_share_one_operator():
    op = pyacl.Scale(pyacl.TensorInfo(X.shape, X.dtype), (90, 70), antialias=True)
    inputs = [X, X[::-1], X[..., ::-1], X.transpose(2, 0, 1).copy().transpose(1, 2, 0)]
    wanted = [op(x.copy()) for x in inputs]

    def work(index):
        for turn in range(index, index + 8):
            assert_identical(op(inputs[turn % 4]), wanted[turn % 4])

    in_threads(16, work)


@pytest.mark.threads
@pytest.mark.usefixtures("eager_switching")
def test_many_threads_share_the_cache_while_it_is_emptied():
    wanted = [pyacl.pool2d(X[:, : 100 + size], 3, mode="avg") for size in range(8)]

    def work(index):
        for turn in range(index, index + 24):
            assert_identical(pyacl.pool2d(X[:, : 100 + turn % 8], 3, mode="avg"), wanted[turn % 8])
            if turn % 13 == 0:
                _core.clear_cache()

    in_threads(16, work)


@pytest.mark.threads
def test_the_thread_count_may_change_during_a_call():
    wanted = pyacl.scale(X, 300)

    def work(index):
        for turn in range(12):
            assert_identical(pyacl.scale(X, 300), wanted)
            pyacl.set_num_threads(1 + (index + turn) % 6)

    with threads(2):
        in_threads(3, work)


@pytest.mark.uninstrumented
class TestInItsOwnProcess:
    def test_import_starts_no_thread_and_loads_nothing_optional(self):
        code = """
        import os, sys, numpy
        def tasks():
            return len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 0
        before = tasks()
        import pyacl
        assert tasks() == before
        pyacl.quantize(pyacl.scale(pyacl.pool2d([[1.5]], 1), 2), pyacl.Quant(1), "int8")
        assert not {"dask", "ml_dtypes", "torch", "jax", "PIL", "array_api_compat"} & set(sys.modules)
        assert sys.platform != "linux" or "OpenCL" not in open("/proc/self/maps").read()
        """
        run_python(code, prelude="")

    @pytest.mark.parametrize(
        ("variables", "count"),
        [({"OMP_NUM_THREADS": "5"}, 5), ({"OMP_NUM_THREADS": "5", "PYACL_NUM_THREADS": "3"}, 3)],
    )
    def test_thread_variables(self, variables, count):
        assert run_python("print(pyacl.get_num_threads())", **variables).stdout == f"{count}\n"

    @pytest.mark.parametrize("variable", ["PYACL_ISA", "PYACL_NUM_THREADS"])
    def test_a_bad_variable_is_an_error(self, variable):
        done = run_python("pyacl.floor([1.5])", check=False, **{variable: "sse2"})
        assert done.returncode == 1 and f"{variable}='sse2'" in done.stderr

    def test_idle_threads_use_no_cpu(self):
        run_python("""
        import time
        pyacl.set_num_threads(4)
        pyacl.floor(np.ones(10**7))
        time.sleep(0.2)
        before = time.process_time()
        time.sleep(0.5)
        assert time.process_time() - before < 0.02
        """)

    def test_fork_after_and_during_use(self):
        run_python("""
        import threading
        x = np.random.default_rng(0).random((600, 600), np.float32)
        wanted = pyacl.scale(x, 500)
        def keep_working():
            while True:
                pyacl.scale(x, 500)
        for turn in range(12):
            if turn == 2:
                threading.Thread(target=keep_working, daemon=True).start()
            child = os.fork()
            if child == 0:
                started_alone = pyacl.get_num_threads() == 1
                pyacl.set_num_threads(3)
                os._exit(not (started_alone and np.array_equal(pyacl.scale(x, 500), wanted)))
            assert os.waitpid(child, 0)[1] == 0
        """)

    def test_a_data_loader_with_workers(self):
        pytest.importorskip("torch")
        run_python("""
        import torch
        images = torch.rand(8, 3, 300, 300)
        wanted = pyacl.scale(images, 64, layout="NCHW", antialias=True)
        def collate(batch):
            return pyacl.scale(torch.stack(batch), 64, layout="NCHW", antialias=True)
        loader = torch.utils.data.DataLoader(
            images, batch_size=2, num_workers=2, collate_fn=collate, multiprocessing_context="fork"
        )
        assert torch.equal(torch.cat(list(loader)), wanted)
        """)

    def test_exit_with_work_in_flight(self):
        code = """
        import threading, time
        def keep_working(x):
            while True:
                pyacl.pool2d(x, 3, stride=1, mode="avg")
        threading.Thread(target=slow_call, daemon=True).start()
        for x in (np.ones((100, 100)), np.ones((500, 500)), np.ones((500, 500)).T):
            threading.Thread(target=keep_working, args=(x,), daemon=True).start()
        time.sleep(0.2)
        """
        assert run_python(SLOW_CALL + code).stderr == ""

    @pytest.mark.parametrize("thread_count", ["1", "3"])
    def test_ctrl_c_ends_a_long_call(self, thread_count):
        code = """
        import signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.monotonic()
        try:
            slow_call()
        except KeyboardInterrupt:
            assert time.monotonic() - start < 10
        else:
            sys.exit("the call ran to its end")
        assert pyacl.pool2d(labels, output_size=1) == labels.max()
        """
        run_python(SLOW_CALL + code, PYACL_NUM_THREADS=thread_count)

    @pytest.mark.parametrize(
        "call",
        [
            "pyacl.scale(x, 1, method='area')",
            "pyacl.scale(x, 1, method='area', dtype='float32')",
            "pyacl.pool2d(x, output_size=1, mode='l2')",
            "pyacl.pool2d(x, output_size=1, return_indices=True)",
        ],
    )
    def test_ctrl_c_ends_a_single_huge_window(self, call):
        """Each would take a quarter of an hour."""
        run_python(f"""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = np.broadcast_to(np.ones(2_000_000, np.uint8), (2_000_000, 2_000_000))
        signal.setitimer(signal.ITIMER_REAL, 1)
        try:
            {call}
        except KeyboardInterrupt:
            sys.exit()
        sys.exit("the call ran to its end")
        """)

    @pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
    def test_too_little_memory_for_threads_is_no_abort(self):
        run_python("""
        import resource
        images = [np.full((300, 400, 3), value, np.uint8) for value in range(4)]
        for spare in np.arange(1, 40, 0.75):
            if os.fork() == 0:
                pyacl.set_num_threads(4)
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + int(spare * 2**20), resource.RLIM_INFINITY))
                try:
                    os._exit(pyacl.preprocess(images, 224)[:, 2, -1, -1].tolist() != [0, 1, 2, 3])
                except MemoryError:
                    os._exit(0)
            assert os.wait()[1] == 0, spare
        """)

    def test_the_callers_rounding_mode_changes_no_result(self):
        code = """
        import ctypes, ctypes.util, platform, zlib
        x = np.random.default_rng(0).integers(0, 256, (37, 41, 3), np.uint8)
        real, quant = x.astype("f4"), pyacl.Quant(0.3)
        def calls():
            yield pyacl.scale(x, (53, 29), method="cubic", antialias=True)
            yield pyacl.scale(real, factor=1.3, like="torch")
            yield pyacl.pool2d(x, 3, mode="avg", quant=quant, out_quant=pyacl.Quant(0.7))
            yield pyacl.preprocess(x, 17, fit="letterbox", mean=0.3, std=0.7, rescale=1 / 255)
        set_rounding = ctypes.CDLL(ctypes.util.find_library("m")).fesetround
        if os.environ["DOWNWARD"]:
            assert set_rounding(0x400 if platform.machine() == "x86_64" else 0x800000) == 0
            list(calls())
            set_rounding(0)
        print([zlib.crc32(y.tobytes()) for y in calls()])
        """
        assert run_python(code, DOWNWARD="1").stdout == run_python(code, DOWNWARD="").stdout

    def test_calls_leak_no_references(self):
        run_python("""
        import gc
        x, out = np.ones((4, 6), np.float32), np.ones((2, 3), np.float32)
        def calls():
            for size in range(1, 1200):
                pyacl.pool2d(x, 2, out=out), pyacl.pool2d(x.T, 2, return_indices=True)
                pyacl.scale(x, (1, size))
            gc.collect()
            return sys.getallocatedblocks(), [sys.getrefcount(each) for each in (x, out, x.dtype)]
        (blocks, references), (later_blocks, later_references) = calls(), calls()
        assert later_blocks < blocks + 200 and later_references == references
        """)


@pytest.mark.native
def test_a_data_loaders_worker_takes_one_thread_however_it_started(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "counts.py").write_text("import pyacl\ndef count(_): return pyacl.get_num_threads()")
    code = """
        import counts, torch
        options = {"num_workers": 1, "collate_fn": counts.count, "multiprocessing_context": "spawn"}
        print(*torch.utils.data.DataLoader([0], **options))
    """
    assert run_python(code, PRELUDE + f"sys.path.append({str(tmp_path)!r})\n").stdout == "1\n"
