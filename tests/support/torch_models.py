"""What the tests of `pyacl.torch` share."""

import pytest
import torch
from torch import nn

PLACES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def outcome(function, x, *arguments, **keywords):
    """The results, and the gradient for a fixed pull."""
    x = x.detach().requires_grad_()
    results = function(x, *arguments, **keywords)
    y = results[0] if isinstance(results, tuple) else results
    pull = torch.arange(y.numel(), device=y.device).cos().view(y.shape).to(y.dtype)
    return results, torch.autograd.grad(y, x, pull)[0]


def network():
    """Seven of its layers are pyacl's."""
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"),
        nn.MaxPool2d(3, 2, 1),
        nn.Upsample(scale_factor=1.7, mode="bicubic"),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.AdaptiveMaxPool2d((5, 4)),
        nn.Upsample(size=(7, 9)),
        nn.AdaptiveAvgPool2d(2),
    )


def ours_in(y):
    """How many of the calls that led to it ran on pyacl."""
    nodes, found = [y.grad_fn], set()
    for node in nodes:
        if node and node not in found:
            found.add(node)
            nodes += [earlier for earlier, _ in node.next_functions]
    return sum("_Recorded" in node.name() or "pyacl" in node.name() for node in found)


def assert_same(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0)
