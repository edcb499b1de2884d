"""Operators that are checked and planned once, then called many times."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from . import _devices
from ._arguments import Margins, Padding, Sizes
from ._call import execute, operand
from ._devices import Device
from ._dtypes import any_dtype_name
from ._elementwise import prepare_floor
from ._errors import REFUSALS, named, show
from ._info import Status, TensorInfo
from ._job import Job
from ._pool import prepare_pool
from ._quant import Quant
from ._scale import prepare_scale


class _Operator(ABC):
    @abstractmethod
    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job: ...

    def _configure(self, info: TensorInfo, device: str | Device | None, **arguments: Any) -> None:
        try:
            if not isinstance(info, TensorInfo):
                raise TypeError(f"info is {show(info)}; it must be a pyacl.TensorInfo(shape, dtype)")
            job = self._prepare(info, arguments)
            job.recurring = True
            target = None if device is None else _devices.resolve(device)
            if job.is_empty:
                self._kernel_name = "empty"
            elif target is None:
                kernel = job.kernel(job.tensor)
                job.go_direct(kernel, (), job.axes)
                self._kernel_name = kernel.name
            else:
                self._kernel_name = job.launcher(target, job.tensor).operator.name
        except REFUSALS as error:
            raise named(type(self).__name__, error) from None
        self._info, self._job, self._device = info, job, device
        self._arguments: dict[str, Any] = copy.deepcopy(arguments) | {"device": device}

    @classmethod
    def validate(cls, /, *arguments: Any, **keywords: Any) -> Status:
        """Whether the constructor accepts these arguments. It never raises.

        >>> bool(pyacl.Floor.validate(pyacl.TensorInfo((3,), "bool")))
        False
        """
        try:
            cls(*arguments, **keywords)
        except Exception as error:
            # Python names the constructor when the arguments do not fit its signature.
            return Status(str(error).replace(f"{cls.__init__.__qualname__}()", cls.__name__) or repr(error))
        return Status()

    @property
    def output(self) -> TensorInfo:
        """Describes the result. With `return_indices`, the indices have the same shape."""
        quant = self._arguments.get("out_quant") or self._info.quant
        return TensorInfo(self._job.out_shape, self._job.out_dtype, self._info.layout, quant)

    @property
    def kernel_name(self) -> str:
        """The kernel that runs a dense input. It is for diagnosis, and may change between versions."""
        return self._kernel_name

    @property
    def border_size(self) -> Margins:
        """(before, after) per spatial axis: how far taps reach outside the input."""
        return self._job.margins()

    def __call__(self, x: Any, out: Any = None) -> Any:
        """Runs on `x`, which has the shape and dtype of `info`. Many threads may do so at once."""
        job = self._job
        if job.direct is not None:  # only an operator that runs on the CPU has one
            result = job.direct.run(x, out)
            if result is not None:
                return result
        try:
            array, restore = operand(x)
            dtype = job.dtype_name if array.dtype is job.dtype else any_dtype_name(array.dtype)
            if array.shape != job.shape or dtype != job.dtype_name:
                raise ValueError(f"x has shape {array.shape} and dtype {dtype}; it must match {self._info}")
            return execute(job, array, restore, out, self._device)
        except REFUSALS as error:
            raise named(type(self).__name__, error) from None

    def tune(self) -> None:
        """Times the launch shapes on the operator's OpenCL device, and keeps the best.

        With `device=None` that is each device that it has run on. The CPU has nothing to tune.

        >>> pyacl.Floor(pyacl.TensorInfo((1024,), "float32")).tune()
        """
        try:
            for launcher in list(self._job.launchers.values()):
                launcher.operator.tune()
                if self._device is not None and self._device != "cpu":
                    self._kernel_name = launcher.operator.name
        except REFUSALS as error:
            raise named(type(self).__name__, error) from None

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self).__init__).parameters
        given = [
            f", {name}={value!r}"
            for name, value in self._arguments.items()
            if name not in defaults or repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({self._info}{''.join(given)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._info, self._arguments)


def _rebuild(kind: Callable[..., _Operator], info: TensorInfo, arguments: dict[str, Any]) -> _Operator:
    return kind(info, **arguments)


class _Pool(_Operator):
    _rank: int

    def __init__(
        self,
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        mode: str = "max",
        stride: Sizes | None = None,
        padding: Padding | str = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        output_size: Sizes | None = None,
        border: str = "exclude",
        border_value: float = 0,
        return_indices: bool = False,
        out_quant: Quant | None = None,
        rounding: str = "half_even",
        device: str | Device | None = None,
    ) -> None:
        self._configure(
            info,
            device,
            kernel=kernel,
            mode=mode,
            stride=stride,
            padding=padding,
            dilation=dilation,
            ceil_mode=ceil_mode,
            output_size=output_size,
            border=border,
            border_value=border_value,
            return_indices=return_indices,
            out_quant=out_quant,
            rounding=rounding,
        )

    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job:
        return prepare_pool(
            self._rank, info.shape, info.dtype, layout=info.layout, quant=info.quant, **arguments
        )


class Pool2d(_Pool):
    """`pool2d`, checked and planned once for the arrays that `info` describes.

    It takes the function's arguments, less `layout` and `quant`, which are in `info`.

    >>> info = pyacl.TensorInfo((8, 56, 56, 64), "uint8", layout="NHWC")
    >>> op = pyacl.Pool2d(info, 3, stride=2, padding=1)
    >>> op.output.shape, op.border_size
    ((8, 28, 28, 64), ((1, 0), (1, 0)))
    >>> op(np.zeros(info.shape, np.uint8)).shape
    (8, 28, 28, 64)
    """

    _rank = 2


class Pool3d(_Pool):
    """`pool3d`, checked and planned once for the arrays that `info` describes. See `Pool2d`.

    >>> pyacl.Pool3d(pyacl.TensorInfo((16, 64, 64), "uint16"), 2, mode="avg").output
    TensorInfo((8, 32, 32), 'uint16')
    """

    _rank = 3


class Scale(_Operator):
    """`scale`, checked and planned once for the arrays that `info` describes.

    It takes the function's arguments, less `layout` and `quant`, which are in `info`.

    >>> op = pyacl.Scale(pyacl.TensorInfo((1080, 1920, 3), "uint8"), (224, 224), antialias=True)
    >>> op(np.zeros((1080, 1920, 3), np.uint8)).shape
    (224, 224, 3)
    """

    def __init__(
        self,
        info: TensorInfo,
        size: Sizes | None = None,
        *,
        factor: float | Sequence[float] | None = None,
        method: str = "linear",
        antialias: bool | None = None,
        sampling: str | None = None,
        box: Sequence[Sequence[float]] | None = None,
        cubic_a: float | None = None,
        like: str | None = None,
        border: str | None = None,
        border_value: float = 0,
        out_quant: Quant | None = None,
        device: str | Device | None = None,
    ) -> None:
        self._configure(
            info,
            device,
            size=size,
            factor=factor,
            method=method,
            antialias=antialias,
            sampling=sampling,
            box=box,
            cubic_a=cubic_a,
            like=like,
            border=border,
            border_value=border_value,
            out_quant=out_quant,
        )

    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job:
        return prepare_scale(info.shape, info.dtype, layout=info.layout, quant=info.quant, **arguments)


class Floor(_Operator):
    """`floor`, checked and planned once for the arrays that `info` describes.

    >>> op = pyacl.Floor(pyacl.TensorInfo((2,), "float32"))
    >>> op(np.array([1.5, -1.5], np.float32))
    array([ 1., -2.], dtype=float32)
    """

    def __init__(self, info: TensorInfo, *, device: str | Device | None = None) -> None:
        self._configure(info, device)

    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job:
        if info.quant is not None:
            raise ValueError(f"info has quant={info.quant}, which floor would ignore; dequantize first")
        return prepare_floor(info.shape, info.dtype)
