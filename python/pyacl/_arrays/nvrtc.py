"""Where NVRTC may lie."""

import os
import re
import sys
from pathlib import Path

#: Within site-packages: where CUDA 13's wheels, earlier ones and older torch put it.
_IN_PACKAGES = ("nvidia/cu*/lib", "torch/lib")
_SYSTEM_NAMES = ("libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2")


def nvrtc_paths() -> list[str]:
    """The libraries to try: those that came with an array library, and then the system's."""
    beside = [getattr(sys.modules.get(name), "__file__", None) for name in ("torch", "cupy", "jax")]
    sites = [*(Path(file).parents[1] for file in beside if file), *map(Path, sys.path)]
    toolkits = [sys.prefix, *filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH"))), "/usr/local/cuda"]
    folders = [folder for site in sites for pattern in _IN_PACKAGES for folder in sorted(site.glob(pattern))]
    folders += [Path(toolkit, name) for toolkit in toolkits for name in ("lib", "lib64")]
    files = [file for folder in folders for file in sorted(folder.glob("libnvrtc*.so*"), reverse=True)]
    # A repaired wheel has a hash in the name.
    found = [str(file) for file in files if re.fullmatch(r"libnvrtc(-[0-9a-f]{8})?\.so\.[0-9.]+", file.name)]
    return [*dict.fromkeys(found), *_SYSTEM_NAMES]
