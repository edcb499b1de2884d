"""Our declarations of OpenCL against Khronos's headers."""

import shutil
import subprocess
from pathlib import Path

import pytest

CHECKS = """
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <type_traits>

#include "opencl/api.h"

using namespace pyacl::opencl::cl;

#define SAME_VALUE(name, value) static_assert(name == CL_##name, #name);
#define SAME_TYPE(result, name, ...) \\
  static_assert(std::is_same_v<decltype(Functions::name), decltype(&cl##name)>, #name);

PYACL_CL_ERRORS(SAME_VALUE)
PYACL_CL_CONSTANTS(SAME_VALUE)
PYACL_CL_FUNCTIONS(SAME_TYPE)
"""


def compile_errors(source):
    include = Path(__file__).parents[1] / "cpp"
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{include}", "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else ""


@pytest.mark.opencl
def test_every_constant_and_function_is_declared_as_khronos_does():
    if not shutil.which("c++") or compile_errors("#include <CL/cl.h>"):
        pytest.skip("needs a C++ compiler and the OpenCL headers (opencl-c-headers)")
    assert compile_errors(CHECKS) == ""
    assert "MAP_READ" in compile_errors(CHECKS.replace("== CL_##name", "== CL_##name + 1"))
