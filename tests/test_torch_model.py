"""A torch network gives the same outputs with its pooling and upsampling layers swapped for pyacl."""

import pytest

import pyacl

torch = pytest.importorskip("torch")
nn = torch.nn


def windows(layer):
    names = {"kernel": "kernel_size", "stride": "stride", "padding": "padding", "ceil_mode": "ceil_mode"}
    return {ours: getattr(layer, theirs) for ours, theirs in names.items()}


def counterpart(layer, rank):
    """pyacl's operator and options for a layer of torch, if it is one that pyacl has."""
    pool = pyacl.pool2d if rank == 2 else pyacl.pool3d
    match layer:
        case nn.MaxPool2d() | nn.MaxPool3d():
            return pool, {**windows(layer), "dilation": layer.dilation}
        case nn.AvgPool2d() | nn.AvgPool3d():
            border = "constant" if layer.count_include_pad else "exclude"
            return pool, {**windows(layer), "mode": "avg", "border": border}
        case nn.AdaptiveAvgPool2d() | nn.AdaptiveAvgPool3d():
            return pool, {"output_size": layer.output_size, "mode": "avg"}
        case nn.Upsample():
            options = {"factor": layer.scale_factor, "method": layer.mode, "like": "torch"}
            return pyacl.scale, {**options, "sampling": "align_corners" if layer.align_corners else None}
    return None


def image_network():
    return nn.Sequential(
        nn.Conv2d(3, 24, 7, 2, 3),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.AvgPool2d(3, 1, 1),
        nn.Conv2d(24, 40, 3),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.MaxPool2d(3, 1, 1, dilation=2),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(40, 19, 1),
        nn.Upsample(scale_factor=1.7, mode="bilinear"),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.Upsample(scale_factor=2, mode="bicubic", align_corners=True),
        nn.AdaptiveAvgPool2d((7, 6)),
    )


def volume_network():
    return nn.Sequential(
        nn.Conv3d(3, 8, 3, padding=1),
        nn.MaxPool3d(2),
        nn.Conv3d(8, 16, 3, padding=1),
        nn.AvgPool3d(3, (1, 2, 2), 1),
        nn.Upsample(scale_factor=2, mode="trilinear"),
        nn.AdaptiveAvgPool3d(3),
    )


@pytest.mark.parametrize(
    ("build", "shape", "memory_format", "swaps"),
    [
        (image_network, (2, 3, 97, 130), torch.contiguous_format, 9),
        (image_network, (2, 3, 97, 130), torch.channels_last, 9),
        (volume_network, (1, 3, 12, 21, 26), torch.channels_last_3d, 4),
    ],
    ids=["image", "channels_last", "volume"],
)
def test_swapping_layers_leaves_the_outputs_unchanged(build, shape, memory_format, swaps, backend):
    torch.manual_seed(0)
    network = build().to(memory_format=memory_format).requires_grad_(False)
    x = torch.randn(shape).contiguous(memory_format=memory_format)
    want, rank = network(x), len(shape) - 2
    for layer in network:
        if swap := counterpart(layer, rank):
            operator, options = swap
            x = operator(x, **options, layout="NC" + "DHW"[-rank:], device=backend.device)
            swaps -= 1
        else:
            x = layer(x)
    assert swaps == 0
    torch.testing.assert_close(x, want, rtol=0, atol=1e-5 * want.abs().max().item())
