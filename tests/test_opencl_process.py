"""OpenCL inside other people's processes: threads, fork, exit, failed builds and long runs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyacl

from support.accuracy import assert_identical
from support.opencl import imitation, usage
from support.process import run_python

pytestmark = pytest.mark.opencl


@pytest.mark.parametrize("maps", [True, False], ids=["mapped", "staged"])
def test_sixteen_threads_share_operators_programs_and_buffers(maps):
    device = imitation(shares_host_memory=maps)
    shared = pyacl.Pool2d(pyacl.TensorInfo((20, 30), "float32"), 3, stride=2, device=device)

    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(40):
            x, y = rng.random((20, 30), np.float32), rng.random(rng.integers(2, 40, 2), np.float32) * 9
            pooled = pyacl.pool2d(pyacl.floor(pyacl.asarray(y, device)), 2)
            assert_identical(shared(x), pyacl.pool2d(x, 3, stride=2))
            assert_identical(pooled.numpy(), pyacl.pool2d(np.floor(y), 2))

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(work, range(16)))
    assert usage(device)["compiled"] + usage(device)["loaded"] == 2
    assert usage(device)["live_bytes"] == 0


def test_a_child_forked_during_use_is_refused_and_the_parent_goes_on():
    done = run_python("""
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x = pyacl.asarray(np.float32([1.5, 2.5]), device="opencl")
        floor = pyacl.Floor(pyacl.TensorInfo((2,), "float32"), device="opencl")
        stop = threading.Event()

        def keep_busy():
            while not stop.is_set():
                floor(x).numpy()

        thread = threading.Thread(target=keep_busy, daemon=True)
        thread.start()
        for _ in range(10):
            if os.fork() == 0:
                for use in (x.numpy, pyacl.synchronize, pyacl.devices, floor.tune, lambda: floor(x),
                            lambda: pyacl.floor([1.0], device="opencl")):
                    try:
                        use()
                    except pyacl.DeviceError as error:
                        print(error, flush=True)
                del x, floor
                sys.exit(int(pyacl.floor([0.5])[0]))
            assert os.wait()[1] == 0
        stop.set()
        thread.join()
        assert floor(x).numpy().tolist() == [1, 2]
    """)
    assert ["'spawn'" in line for line in done.stdout.splitlines()] == [True] * 60


def test_a_child_forked_before_any_use_has_opencl():
    run_python("""
        pyacl.synchronize()
        if os.fork() == 0:
            sys.exit(int(pyacl.floor(np.float32([0.5]), device="opencl")[0]))
        assert os.wait()[1] == 0
    """)


def test_exit_with_work_in_flight_is_quiet(tmp_path):
    code = """
        import threading
        x = pyacl.asarray(np.ones((512, 512), np.float32), device="opencl")
        started = threading.Event()

        def keep_busy():
            started.set()
            while True:
                pyacl.pool2d(x, 2).numpy()

        results = [pyacl.floor(x) for _ in range(50)]
        threading.Thread(target=keep_busy, daemon=True).start()
        started.wait()
    """
    # With empty caches, the daemon is compiling at the exit.
    assert run_python(code, PYACL_CACHE_DIR=str(tmp_path), POCL_CACHE_DIR=str(tmp_path)).stderr == ""


@pytest.mark.uninstrumented
def test_a_signal_handler_may_download_during_an_upload():
    run_python("""
        import signal
        small, large, seen = pyacl.asarray(np.float32([7]), "opencl"), np.ones(2**27, np.uint8), []
        def look(*_):
            seen.append(small.numpy().item())
            signal.setitimer(signal.ITIMER_REAL, 0.001)
        signal.signal(signal.SIGALRM, look)
        look()
        for _ in range(4):
            pyacl.asarray(large, "opencl")
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        assert len(seen) > 1 and set(seen) == {7}
    """)


def test_a_failed_build_shows_the_log_and_leaves_the_process_usable(tmp_path):
    pocl = [device for device in pyacl.devices() if "Portable" in device.platform]
    if not pocl:
        pytest.skip("needs PoCL, whose compiler can be given bad flags")
    code = f"""
        try:
            pyacl.pool2d(np.ones((2, 2), np.float32), 2, device="{pocl[0]}")
        except pyacl.DeviceError as error:
            print(error)
        assert pyacl.floor(np.float32([1.5]), device="{pocl[0]}") == 1
    """
    done = run_python(code, PYACL_CACHE_DIR=str(tmp_path), POCL_EXTRA_BUILD_FLAGS="-Dpool_tile=while")
    assert "could not build a kernel" in done.stdout
    assert "pool_tiles.cl" in done.stdout


@pytest.mark.uninstrumented
def test_memory_stays_flat_over_100000_calls_with_ever_changing_shapes():
    done = run_python("""
        import resource
        rng, image = np.random.default_rng(0), np.zeros((200, 200), np.float32)
        for batch in range(5):
            for height, width in rng.integers(2, 200, (5000, 2)).tolist():
                x = pyacl.asarray(image[:height, :width], device="opencl")
                pyacl.floor(pyacl.scale(pyacl.pool2d(x, 2, stride=9), (3, 5), method="nearest"))
            pyacl.synchronize()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(peak // 1024 if sys.platform == "darwin" else peak)
    """)
    kilobytes = list(map(int, done.stdout.split()))
    assert kilobytes[-1] - kilobytes[1] < 4096
