"""Random calls of `torch.nn.functional`, of which torch refuses some."""

import torch

SHARPEST = "lanczos" if hasattr(torch.ops.aten, "_upsample_lanczos2d_aa") else "bicubic"
STEMS = [
    "max_pool",
    "avg_pool",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "lp_pool",
    "max_unpool",
    "pad",
    "interpolate",
]
_DTYPES = [
    *[torch.float32] * 8,
    torch.float64,
    torch.float16,
    torch.bfloat16,
    torch.uint8,
    torch.int64,
    torch.bool,
]


def _tensor(rng, rank, place):
    """Its axes lie in any order, with gaps or repeats."""
    shape = [
        rng.choice([1, 1, 2, 3, 3, 3, 2, 0]),
        rng.choice([1, 2, 5]),
        *rng.choices([1, 2, 3, 5, 6, 9], k=rank),
    ]
    shape = shape[rng.random() < 0.2 :]
    order, way = list(range(len(shape))), rng.random()
    if way < 0.3:
        order.append(order.pop(1))
    elif way < 0.6:
        rng.shuffle(order)
    step = rng.choice([1, 1, 1, 2])
    stored = torch.empty_permuted(
        [*shape[:-1], shape[-1] * step], order, dtype=rng.choice(_DTYPES), device=place
    )
    levels = torch.randperm(stored.numel(), generator=torch.Generator().manual_seed(rng.randrange(99)))
    x = stored.copy_(levels.view(stored.shape) % 251 / (64 if stored.is_floating_point() else 1))[..., ::step]
    return x[:1].expand(x.shape) if rng.random() < 0.05 and len(x) else x


def random_call(rng, stem, place):
    """The function's name, its input and its other arguments."""
    rank = rng.randint(1, 3)
    x = _tensor(rng, rank, place)

    def sizes(*choices):
        return rng.choice(choices) if rng.random() < 0.5 else tuple(rng.choices(choices, k=rank))

    def flag():
        return rng.random() < 0.4

    kernel, stride, padding = sizes(1, 2, 2, 3, 3, 4), rng.choice([None, sizes(1, 2, 3)]), sizes(0, 0, 0, 1)
    if stem == "interpolate":
        mode = rng.choice(
            ["nearest", "nearest-exact", "area", *[["linear", "bilinear", "trilinear"][rank - 1]] * 2]
        )
        mode = rng.choice([mode, mode, "bicubic", SHARPEST]) if rank == 2 else mode
        size, factor = (sizes(1, 2, 5, 12), None) if flag() else (None, sizes(0.5, 1.0, 1.3, 2.0, 3.0))
        corners = None if mode in ("nearest", "nearest-exact", "area") else flag()
        antialias = mode == "lanczos" or (mode.startswith("bi") and flag())
        return stem, x, (size, factor, mode, corners, flag() if factor else None, antialias)
    if stem == "pad":
        mode = rng.choice(["reflect", "replicate", "circular"] * 3 + ["constant"])
        return stem, x, (rng.choices([0, 0, 1, 1, 1, 1, 2, 2, 3, -1], k=2 * rank), mode)
    if stem == "max_unpool":
        indices = torch.randint(2, x.shape, generator=torch.Generator().manual_seed(0)).to(place)
        places = torch.arange(x.shape[-rank:].numel(), device=place).view(x.shape[-rank:])
        return f"{stem}{rank}d", x, (2 * places + indices, sizes(2, 3), rng.choice([None, 2]), padding)
    arguments = {
        "max_pool": (kernel, stride, padding, sizes(1, 1, 2), flag(), flag()),
        "avg_pool": (kernel, stride, padding, flag(), flag(), *[rng.choice([None, None, 3])][: rank - 1]),
        "lp_pool": (rng.choice([1, 2, 3.0]), kernel if rank > 1 else 2, stride, flag()),
        "adaptive_avg_pool": (sizes(1, 1, 2, 3, 7),),
        "adaptive_max_pool": (sizes(1, 1, 2, 3, 7), flag()),
    }
    return f"{stem}{rank}d", x, arguments[stem]
