#!/usr/bin/env python3
"""Print workloads that sweep the channels-last pooling layers of mobile networks, for either compare.py.

python channels_last.py > layers.json && python compare.py --workloads layers.json --peers litert
"""

import argparse
import itertools
import json
import random

# As in networks, maps shrink where channels grow.
SIDES = {8: 112, 24: 56, 64: 56, 100: 28, 144: 28, 256: 14, 512: 14, 1280: 7}
WINDOWS = [(kernel, stride) for kernel in range(2, 8) for stride in range(1, 4)]
DTYPES = ("float32", "uint8", "int8")


def workloads():
    for dtype, mode, (channels, side) in itertools.product(DTYPES, ("max", "avg"), SIDES.items()):
        layers = {
            f"{kernel}s{stride}": {"kernel": kernel, "stride": stride, "padding": kernel // 2 * (kernel % 2)}
            for kernel, stride in WINDOWS
        }
        layers["global"] = {"output_size": 1} if mode == "avg" else {"kernel": side, "stride": side}
        for name, args in layers.items():
            yield {
                "name": f"{mode}-{name}-{channels}-{dtype}",
                "op": "pool2d",
                "shape": [4, side, side, channels],
                "dtype": dtype,
                "args": args | {"mode": mode, "layout": "NHWC"},
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sample", type=int, help="only so many, drawn at random")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chosen = list(workloads())
    if options.sample:
        kept = random.Random(options.seed).sample(range(len(chosen)), options.sample)
        chosen = [chosen[index] for index in sorted(kept)]
    print(json.dumps(chosen))


if __name__ == "__main__":
    main()
