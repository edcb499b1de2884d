"""Devices. This build has only the CPU."""

from typing import Any

from ._core import DeviceError

Device = Launcher = Any


class DeviceArray:
    pass


def resolve(device: object) -> None:
    if device != "cpu":
        raise DeviceError(f"device is {device!r}, but this build has no OpenCL back end")
