"""Recorded answers: inputs that trip other libraries, and results of the Arm Compute Library 24.11."""

import json
from pathlib import Path

import numpy as np
import pytest

import pyacl

DATA = Path(__file__).parent / "data"
TRAPS = json.loads((DATA / "traps.json").read_text())
ACL_CASES = json.loads((DATA / "acl.json").read_text())


@pytest.mark.parametrize("trap", TRAPS, ids=lambda trap: trap["name"])
def test_trap(trap, backend):
    x, want = (np.array(trap[key], object).astype(trap["dtype"]) for key in ("x", "want"))
    got = getattr(pyacl, trap["op"])(x, **trap["args"], device=backend.device)
    np.testing.assert_allclose(got, want, rtol=0, atol=trap.get("tolerance", 0), strict=True)


@pytest.mark.parametrize("tenth", range(10))
def test_results_of_the_arm_compute_library(tenth, backend):
    with np.load(DATA / "acl.npz") as arrays:
        for case in backend.sample(ACL_CASES[tenth::10]):
            name = case["id"]
            arguments = {k: pyacl.Quant(*v) if k.endswith("quant") else v for k, v in case["args"].items()}
            got = getattr(pyacl, case["op"])(arrays[f"{name}.x"], **arguments, device=backend.device)
            if f"{name}.indices" in arrays:
                got, indices = got
                np.testing.assert_array_equal(indices, arrays[f"{name}.indices"], name)
            want = arrays[f"{name}.y"]
            assert (got.shape, got.dtype) == (want.shape, want.dtype), name
            np.testing.assert_allclose(
                got.astype(float), want.astype(float), 0, case["tolerance"], err_msg=name
            )
