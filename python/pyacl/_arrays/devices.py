"""The OpenCL devices, and the names by which callers choose one."""

import copyreg
import re
from dataclasses import dataclass
from typing import Any, final

from .. import _core
from .._base.errors import show
from .._base.public import Public
from .._core import DeviceError


@final
@dataclass(frozen=True, eq=False, repr=False)
class Device(metaclass=Public):
    """An OpenCL device, as `devices()` lists it. `str()` gives a name that `device=` accepts.

    Attributes:
        index: Its place in `devices()`.
        name: What its driver calls it.
        platform: The name of the driver.
        kind: "gpu", "cpu" or "accelerator".
        memory: Its memory in bytes.
        has_float64: Whether it can take float64 arrays.

    >>> pyacl.asarray([1, 2], device="opencl:0").device.index
    0
    """

    index: int
    name: str
    platform: str
    kind: str
    memory: int
    has_float64: bool
    _native: _core.OpenClDevice

    def __new__(cls, *fields: Any, **named: Any) -> "Device":
        """A pickle passes the name alone, and gets this process's device of that name."""
        return _find(fields[0]) if len(fields) == 1 else super().__new__(cls)

    def __str__(self) -> str:
        return f"opencl:{self.index}"

    def __repr__(self) -> str:
        return f"<Device {self}: {self.name} ({self.kind}, {self.memory / 2**30:.1f} GiB, {self.platform})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (Device, str(self))  # type: ignore[attr-defined]


def _describe(index: int, native: _core.OpenClDevice) -> Device:
    name, platform, kind, memory, has_float64 = native.describe()
    return Device(index, _decoded(name), _decoded(platform), kind, memory, has_float64, native)


def _decoded(text: bytes) -> str:
    return text.decode(errors="replace").strip()


_by_name: dict[str, Device | None] = {"cpu": None}
_by_index: dict[int, Device] = {}


def devices() -> list[Device]:
    """The OpenCL devices of this machine. The list is empty if there is no driver.

    >>> all(device.kind in ("gpu", "cpu", "accelerator") for device in pyacl.devices())
    True
    """
    natives = enumerate(_core.opencl_devices())
    return [_by_index.setdefault(index, _describe(index, native)) for index, native in natives]


def synchronize() -> None:
    """Waits until every device has finished the work that it was given.

    >>> y = pyacl.floor(pyacl.asarray(np.float32([1.5]), device="opencl"))
    >>> pyacl.synchronize()
    """
    _core.synchronize()


def resolve(device: object) -> Device | None:
    """The device that a caller named. None is the CPU."""
    if isinstance(device, Device):
        return device
    if not isinstance(device, str):
        raise TypeError(f"device is {show(device)}; it must be {_CHOICES}")
    if device not in _by_name:
        _by_name[device] = _find(device)
    return _by_name[device]


_CHOICES = "'cpu', 'gpu', 'opencl', 'opencl:N' or an entry of pyacl.devices()"
_DRIVERS = (
    "install your GPU vendor's OpenCL driver, or PoCL to run OpenCL on the CPU "
    "(Debian and Ubuntu: apt install pocl-opencl-icd); "
    "Mesa's rusticl offers only the drivers that RUSTICL_ENABLE names, such as panfrost"
)


def _find(name: str) -> Device:
    match = re.fullmatch(r"gpu|opencl(?::([0-9]{1,30}))?", name)
    if not match:
        raise ValueError(f"device is {show(name)}; it must be {_CHOICES}")
    found = devices()
    if match[1]:
        matching = [device for device in found if device.index == int(match[1])]
    else:
        matching = [device for device in found if device.kind == "gpu"] or (found if name == "opencl" else [])
    if matching:
        return matching[0]
    if found:
        problem = f"the only OpenCL devices are {', '.join(map(repr, found))}; choose one of those, or "
        problem += "install your GPU vendor's OpenCL driver"
    elif _core.has_opencl_library():
        problem = f"no OpenCL driver offers a device; {_DRIVERS}"
    else:
        problem = "no OpenCL library was found; install the loader (Debian and Ubuntu: apt install "
        problem += f"ocl-icd-libopencl1), and {_DRIVERS}"
    if failures := _decoded(_core.opencl_library_failures()):
        problem += f". A library could not be opened: {failures}"
    raise DeviceError(f"device is {name!r}, but {problem}")
