"""Operators that are checked and planned once, then called many times."""

import copy
import functools
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays.containers import operand
from .._arrays.devices import Device
from .._arrays.tensors import is_being_compiled, uncompiled
from .._base.arguments import BoxLike, Limits, Margins, Padding, Sizes
from .._base.dtypes import DType, any_dtype_name
from .._base.errors import Naming, show
from .._base.info import Status, TensorInfo
from .._base.layout import Shape
from .._base.names import Borders, Library, Method, Mode, NamedPadding, Rounding, Sampling
from .._base.public import Public
from .._base.quant import Quant
from .._run.checks import device_of_call
from .._run.job import FOREVER, Job
from .elementwise import prepare_floor
from .function import run
from .pool import prepare_pool
from .scale import prepare_scale


class _Operator(metaclass=Public):
    @abstractmethod
    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job: ...

    def _configure(self, given: dict[str, Any]) -> None:
        """`given` is the constructor's `locals()`."""
        info, device = given["info"], given["device"]
        arguments = {name: value for name, value in given.items() if name not in ("self", "info", "device")}
        self._naming = Naming(type(self).__name__)
        with self._naming:
            if not isinstance(info, TensorInfo):
                raise TypeError(f"info is {show(info)}; it must be a pyacl.TensorInfo(shape, dtype)")
            job = self._prepare(info, arguments)
            job.expected_calls = FOREVER
            target = device_of_call(device)
            if target is None or 0 in job.shape:
                self._kernel_name = job.host.configure_dense()
            else:
                self._kernel_name = job.device_operator(target._native, job.dense_folding).name
        self._info, self._job, self._device = info, job, device
        self._direct = None if target else job.direct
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
        return TensorInfo(
            self._job.out_shape, self._job.out_dtype, self._info.layout, quant, axes=self._info.axes
        )

    @property
    def kernel_name(self) -> str:
        """The kernel that runs a dense input. It is for diagnosis, and may change between versions."""
        return self._kernel_name

    @property
    def border_size(self) -> Margins:
        """(before, after) per spatial axis: how far taps reach outside the input."""
        return tuple(map(self._job.plan.margins, range(len(self._job.axes))))

    def __call__(self, x: Any, out: Any = None) -> Any:
        """Runs on `x`, which has the shape and dtype of `info`. Many threads may do so at once."""
        job = self._job
        if self._direct is not None:
            result = self._direct.run_if_ready(x, out)
            if result is not None:
                return result
        if is_being_compiled():
            return uncompiled(self.__call__, x, out)
        with self._naming:
            given = operand(x)
            self._check_input(given.shape, given.dtype)
            return run(job, given, out, self._device)

    def _check_input(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        name = self._job.dtype_name if dtype is self._job.dtype else any_dtype_name(dtype)
        if shape != self._job.shape or name != self._job.dtype_name:
            raise ValueError(f"x has shape {shape} and dtype {name}; it must match {self._info}")

    def tune(self) -> None:
        """Times the launch shapes on the operator's device, and keeps the best.

        With `device=None` that is each device that it has run on. The CPU has nothing to tune.

        >>> pyacl.Floor(pyacl.TensorInfo((1024,), "float32")).tune()
        """
        with self._naming:
            for operator in list(self._job.device_operators.values()):
                operator.tune()
                if self._device is not None and self._device != "cpu":
                    self._kernel_name = operator.name

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self).__init__).parameters
        given = [
            f", {name}={value!r}"
            for name, value in self._arguments.items()
            if name not in defaults or repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({self._info}{''.join(given)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._arguments), (self._info,)


class _Pool(_Operator):
    _rank: int

    def __init__(
        self,
        info: TensorInfo,
        kernel: Sizes | None = None,
        *,
        mode: Mode = "max",
        stride: Sizes | None = None,
        padding: Padding | NamedPadding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        output_size: Sizes | None = None,
        border: Borders = "exclude",
        border_value: float = 0,
        return_indices: bool = False,
        out_quant: Quant | None = None,
        rounding: Rounding = "half_even",
        dtype: DType | None = None,
        nodata: float | None = None,
        min_valid: float | None = None,
        device: str | Device | None = None,
    ) -> None:
        self._configure(locals())

    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job:
        return prepare_pool(
            self._rank,
            info.shape,
            info.dtype,
            layout=info.layout,
            quant=info.quant,
            axes=info.axes,
            **arguments,
        )


class Pool1d(_Pool):
    """`pool1d`, checked and planned once for the arrays that `info` describes. See `Pool2d`.

    >>> pyacl.Pool1d(pyacl.TensorInfo((100, 2), "int16", axes=0), 10, mode="sum").output
    TensorInfo((10, 2), 'int64', axes=(0,))
    """

    _rank = 1


class Pool2d(_Pool):
    """`pool2d`, checked and planned once for the arrays that `info` describes.

    It takes the function's arguments, less `layout`, `axes` and `quant`, which are in `info`.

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

    It takes the function's arguments, less `layout`, `axes` and `quant`, which are in `info`.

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
        method: Method = "linear",
        antialias: bool | None = None,
        sampling: Sampling | None = None,
        box: BoxLike | None = None,
        cubic_a: float | None = None,
        like: Library | None = None,
        border: Borders | None = None,
        border_value: float = 0,
        out_quant: Quant | None = None,
        dtype: DType | None = None,
        nodata: float | None = None,
        min_valid: float | None = None,
        alpha: bool | None = None,
        clip: Limits | None = None,
        device: str | Device | None = None,
    ) -> None:
        self._configure(locals())

    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job:
        return prepare_scale(
            info.shape, info.dtype, layout=info.layout, quant=info.quant, axes=info.axes, **arguments
        )


class Floor(_Operator):
    """`floor`, checked and planned once for the arrays that `info` describes.

    >>> op = pyacl.Floor(pyacl.TensorInfo((2,), "float32"))
    >>> op(np.array([1.5, -1.5], np.float32))
    array([ 1., -2.], dtype=float32)
    """

    def __init__(self, info: TensorInfo, *, device: str | Device | None = None) -> None:
        self._configure(locals())

    def _prepare(self, info: TensorInfo, arguments: dict[str, Any]) -> Job:
        if info.quant is not None:
            raise ValueError(f"info has quant={info.quant}, which floor would ignore; dequantize first")
        return prepare_floor(info.shape, info.dtype)
