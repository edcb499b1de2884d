"""Tests that need an interpreter of their own."""

import os
import subprocess
import sys
import textwrap

PRELUDE = "import os, sys\nimport numpy as np\nimport pyacl\n"


def run_python(code, prelude=PRELUDE, check=True, **variables):
    """Runs `code` with no thread or instruction-set variables but those given."""
    dropped = ("PYACL_NUM_THREADS", "OMP_NUM_THREADS", "PYACL_ISA")
    environment = {name: value for name, value in os.environ.items() if name not in dropped} | variables
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
    assert not check or done.returncode == 0, f"exit status {done.returncode}\n{done.stderr}"
    return done
