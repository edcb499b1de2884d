"""The examples in the docs and in docstrings run, and print what they say."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyacl

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL_PACKAGES = {"cv2", "dask", "distributed", "jax", "onnxruntime", "skimage", "torch", "xarray", "zarr"}
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def skip_without_what_it_needs(source):
    for package in OPTIONAL_PACKAGES.intersection(re.findall(r"(?:import|from) (\w+)", source)):
        pytest.importorskip(package)
    if re.search(r"opencl|devices\(\)", source) and not pyacl.devices():
        pytest.skip("no OpenCL device")


def run_session(source, name, names):
    test, report = doctest.DocTestParser().get_doctest(source, names, name, None, 0), []
    results = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
    assert not results.failed, "".join(report)
    names.update(test.globs)


def code_blocks(page):
    """Those fenced as `python` or `pycon`. One fenced as `py` is a fragment, and is not run."""
    return re.findall(r"^```(?:python|pycon)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if p.exists() and code_blocks(p)], ids=lambda p: p.name)
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in code_blocks(page):
        skip_without_what_it_needs(block)
        if block.startswith(">>>"):
            run_session(block, page.name, names)
        else:
            exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", [p for p in PAGES if p.exists()], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", [name for name in pyacl.__all__ if not name.startswith("__")])
def test_a_public_name_has_a_docstring_with_an_example_that_runs(name):
    public = getattr(pyacl, name)
    assert ">>>" in (public.__doc__ or "")
    members = [member for key, member in inspect.getmembers(public) if not key.startswith("_")]
    for documented in [public, *(members if inspect.isclass(public) else [])]:
        text = inspect.getdoc(documented) or ""
        if ">>>" in text:
            skip_without_what_it_needs(text)
            run_session(text, name, {"np": np, "pyacl": pyacl})


def test_the_quickstart_runs_alone_and_on_a_picture(tmp_path):
    image = pytest.importorskip("PIL.Image")
    image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)).save(
        tmp_path / "in.png"
    )
    for arguments in ([], ["in.png"]):
        command = [sys.executable, ROOT / "examples" / "quickstart.py", *arguments]
        output = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
        assert all(operator in output for operator in ("Scale", "Pool2d", "Pool3d", "Floor"))
    with image.open(tmp_path / "quickstart.png") as picture:
        assert picture.width > picture.height
