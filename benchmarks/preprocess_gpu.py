"""Times `preprocess` on CUDA tensors beside torchvision's fastest route, with ever new boxes and sizes."""

import functools
import itertools

import numpy as np
import torch
from compare_gpu import seconds_per_call
from torch.nn import functional
from torchvision.ops import roi_align
from torchvision.transforms.v2 import functional as transforms

import pyacl

SIZE = (224, 224)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
preprocess = functools.partial(pyacl.preprocess, size=SIZE, rescale=1 / 255, mean=MEAN, std=STD)
rng = np.random.default_rng(0)


def noise(*shape):
    return torch.randint(256, shape, dtype=torch.uint8, device="cuda")


def normalised(batch):
    return transforms.normalize(batch.float(), [255 * m for m in MEAN], [255 * s for s in STD], inplace=True)


def frames(antialias):
    x = noise(64, 1080, 1920, 3)
    planar = x.permute(0, 3, 1, 2)
    scaled = functools.partial(pyacl.scale, x, SIZE, layout="NHWC", antialias=antialias)
    return {
        "pyacl": lambda: preprocess(x, layout="NHWC", antialias=antialias),
        "scale alone": scaled,
        "scale, then normalising": lambda: normalised(scaled().permute(0, 3, 1, 2)),
        "torchvision": lambda: normalised(transforms.resize(planar, SIZE, antialias=antialias)),
    }


def boxes():
    x = noise(1080, 1920, 3)
    starts = rng.uniform(0, (700, 1500), (200, 100, 2))
    drawn = np.stack([starts, starts + rng.uniform(40, 380, starts.shape)], -1)
    corners = np.concatenate([np.zeros((200, 100, 1)), drawn[..., ::-1, 0], drawn[..., ::-1, 1]], -1)
    on_host, on_device = itertools.cycle(drawn), itertools.cycle(torch.tensor(drawn, device="cuda"))
    regions = itertools.cycle(torch.tensor(corners, device="cuda").float())
    planar = x.permute(2, 0, 1)[None]
    return {
        "pyacl": lambda: preprocess(x, box=next(on_host), antialias=False),
        "with CUDA boxes": lambda: preprocess(x, box=next(on_device), antialias=False),
        "torchvision": lambda: normalised(roi_align(planar.float(), next(regions), SIZE, 1, 1, aligned=True)),
    }


def photos():
    memory = noise(32, 3 * 800 * 800)
    lists = itertools.cycle(
        [
            [row[: 3 * h * w].view(3, h, w) for row, (h, w) in zip(memory, sizes, strict=True)]
            for sizes in rng.integers(300, 800, (200, 32, 2))
        ]
    )
    return {
        "pyacl": lambda: preprocess(next(lists), layout="CHW", antialias=True),
        "torchvision": lambda: normalised(torch.stack([transforms.resize(x, SIZE) for x in next(lists)])),
    }


def decoded():
    x = noise(1620, 1920)
    to_rgb = torch.tensor([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]], device="cuda")

    def in_torch():
        planes = x[None, None, :1080].float() - 16, x[1080:].view(1, 540, 960, 2).permute(0, 3, 1, 2) - 128.0
        small = torch.cat([functional.interpolate(plane, SIZE, mode="bilinear") for plane in planes], 1)
        return normalised(torch.einsum("oc,nchw->nohw", to_rgb, small).clamp_(0, 255))

    return {
        "pyacl": lambda: preprocess(pyacl.YUV.from_buffer(x, "nv12"), antialias=False),
        "torchvision": in_torch,
    }


def from_host():
    x, out = noise(8, 1080, 1920, 3).cpu(), torch.empty(8, 3, *SIZE, device="cuda")
    planar = x.permute(0, 3, 1, 2)
    return {
        "pyacl": lambda: preprocess(x, layout="NHWC", antialias=True, out=out),
        "torchvision": lambda: out.copy_(normalised(transforms.resize(planar.cuda(), SIZE))),
        "torchvision on the CPU": lambda: out.copy_(normalised(transforms.resize(planar, SIZE).cuda())),
    }


JOBS = {
    "64 frames of 1080p": functools.partial(frames, False),
    "the same, antialiased": functools.partial(frames, True),
    "100 boxes of a frame": boxes,
    "32 photos": photos,
    "an NV12 frame": decoded,
    "8 frames on the host": from_host,
}

if __name__ == "__main__":
    for job, routes in JOBS.items():
        times = {name: seconds_per_call(call, torch.cuda.synchronize) for name, call in routes().items()}
        print(
            f"{job}: " + ", ".join(f"{name} {1e3 * taken:.3f} ms" for name, taken in times.items()),
            flush=True,
        )
