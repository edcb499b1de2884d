"""Between NumPy's arrays and torch's tensors, and the cases that have a gradient."""

from dataclasses import replace

import numpy as np
import torch

import pyacl

from . import copy_cases, pool_cases, scale_cases, science_cases


def tensor_of(x, device="cpu"):
    """A dense copy, whose axes lie in the same order."""
    x = x.copy("K")
    if x.dtype == "bfloat16":
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(x).to(device)


def array_of(x):
    x = x.detach().cpu()
    return x.view(torch.int16).numpy().view("bfloat16") if x.dtype is torch.bfloat16 else x.numpy()


def gradient_of(case, x, pull, device=None, place="cpu"):
    """Of the case's call on `x`, given that of its result."""
    x = tensor_of(x, place).requires_grad_()
    y = getattr(pyacl, case.op)(x, *case.inputs[1:], **case.arguments, device=device)
    return array_of(torch.autograd.grad(y[0] if isinstance(y, tuple) else y, x, tensor_of(pull, place))[0])


def _has_gradient(group):
    return "float32" in group.parameters and "majority" not in group.parameters


#: Their cases serve for any float dtype.
DIFFERENTIABLE = [
    *filter(_has_gradient, [*pool_cases.SMALL, *scale_cases.SMALL, *copy_cases.PAD, *copy_cases.UNPOOL]),
    *filter(_has_gradient, [*science_cases.AXES, *science_cases.BOXES]),
]


def differentiable(case):
    """With no missing values, and a finite border."""
    arguments = {name: value for name, value in case.arguments.items() if name != "nodata"}
    is_finite = abs(arguments.get("border_value", 0)) < 1e4
    return replace(case, arguments=arguments if is_finite else arguments | {"border_value": 3})
