"""The `backend` fixture, and the options that steer it.

A test that takes `backend` runs on every instruction set and, unless it is marked `cpu`, on OpenCL.
It passes `backend.device` on.
"""

import os
import re
import zlib
from pathlib import Path

import ml_dtypes  # noqa: F401  (registers "bfloat16" with NumPy)
import pytest

import pyacl

pytest.register_assert_rewrite("support")

from support.backends import Backend, instruction_set, instruction_sets, sample_seed  # noqa: E402

# PoCL does not guard its cache against other processes that build the same program.
if "POCL_CACHE_DIR" in os.environ and "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["POCL_CACHE_DIR"] += "-" + os.environ["PYTEST_XDIST_WORKER"]

# PoCL would catch every division by zero in the process, and so hide one that crashes beside another driver.
os.environ["POCL_SIGFPE_HANDLER"] = "0"

# A plain `pytest` takes minutes, so it samples. An OpenCL driver may take a second to build a program.
CPU_CASES, OPENCL_CASES, ONE_OPENCL_TEST_IN = 4, 2, 32


def pytest_addoption(parser):
    group = parser.getgroup("pyacl")
    group.addoption(
        "--backend",
        help="any of scalar,neon,avx2,avx512,unforced,opencl; cpu is all but opencl, vector omits scalar",
    )
    group.addoption("--one-in", type=int, default=1, help="samples the tests that have parameters")
    group.addoption(
        "--cases",
        type=int,
        help=f"the most cases per test, 0 for all (default: {CPU_CASES}; {OPENCL_CASES} on OpenCL)",
    )
    seed = int(Path(__file__).with_name("seed").read_text())
    group.addoption(
        "--case-seed", type=int, default=seed, help="draws and samples other cases than tests/seed"
    )


def _selected_backends(config):
    available = [*instruction_sets(), "opencl"]
    aliases = {"cpu": instruction_sets(), "vector": [name for name in instruction_sets() if name != "scalar"]}
    names = []
    for name in (config.getoption("--backend") or "cpu,opencl").split(","):
        if name not in aliases and name not in available:
            raise pytest.UsageError(f"--backend {name}: this machine has {', '.join(available)}")
        names += aliases.get(name, [name])
    return names


def pytest_report_header(config):
    return f"pyacl: {pyacl.__file__}, on {', '.join(_selected_backends(config))}"


# Last, so that the back end varies fastest and neighbouring tests share their reference results.
@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        opencl = [] if metafunc.definition.get_closest_marker("cpu") else ["opencl"]
        names = [*instruction_sets(), *(pytest.param(name, marks=pytest.mark.opencl) for name in opencl)]
        metafunc.parametrize("backend", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    selected = _selected_backends(config)

    def is_sampled(item, one_in):
        return (zlib.crc32(item.nodeid.encode()) + config.getoption("--case-seed")) % one_in == 0

    def is_wanted(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.keys() - {"backend"} and not is_sampled(item, config.getoption("--one-in")):
            return False
        if item.get_closest_marker("opencl"):
            if config.getoption("--backend"):
                return "opencl" in selected
            return is_sampled(item, ONE_OPENCL_TEST_IN)
        name = parameters.get("backend")
        return name in selected if name else selected != ["opencl"]

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU")
    if item.get_closest_marker("opencl"):
        try:
            pyacl.asarray([False], device="opencl")
        except pyacl.DeviceError as error:
            pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except (pyacl.DeviceError, AssertionError) as error:
        refusal = error.__cause__ if isinstance(error, AssertionError) else error
        # Only dtypes that float32 cannot hold may be refused.
        is_wide = re.search(
            r"float64, which (this needs for dtype (float64|u?int(32|64))|.* lacks)", str(refusal)
        )
        if (
            isinstance(refusal, pyacl.DeviceError)
            and is_wide
            and not pyacl.asarray([False], device="opencl").device.has_float64
        ):
            pytest.xfail("the device has no float64")
        raise


def _fail_skips_in_ci(report):
    may_skip = hasattr(report, "wasxfail") or "needs an NVIDIA GPU" in str(report.longrepr)
    if os.environ.get("CI") == "true" and report.skipped and not may_skip:
        report.outcome, report.longrepr = "failed", f"CI runs every test. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))


@pytest.fixture
def backend(request):
    name, limit = request.param, request.config.getoption("--cases")
    if name == "opencl":
        yield Backend(name, "opencl", OPENCL_CASES if limit is None else limit, sample_seed(request))
    else:
        with instruction_set(name):
            yield Backend(name, "cpu", CPU_CASES if limit is None else limit, sample_seed(request))


@pytest.fixture
def cases(request, backend, group):
    """The cases of the test's `group` that `backend` runs."""
    return backend.sample(group.cases(request.config.getoption("--case-seed")), group.weight)
