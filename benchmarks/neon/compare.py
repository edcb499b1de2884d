#!/usr/bin/env python3
"""Compare pyacl's NEON build with other libraries' aarch64 builds, by what one call executes under qemu.

The figures are counts of instructions and a model's cycles (see model.py), on one thread: not measured speed.
A ratio is the best peer's figure over pyacl's. Batches are cut down to about a million elements, and
bfloat16 is left out.

    benchmarks/neon/setup.sh CACHE          first, and again after changing pyacl
    CACHE/host/bin/python benchmarks/neon/compare.py CACHE benchmarks/cpu.json
    CACHE/host/bin/python benchmarks/neon/compare.py CACHE benchmarks/neon/pictures.json --peers libyuv

Peers are called as peers.py and specialists.py call them, and their records are kept in the cache.
"""

import argparse
import hashlib
import json
import math
import os
import pickle
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from model import DECODE_WIDTH, KINDS, Model

HERE = Path(__file__).resolve().parent
PEERS = ["acl", "litert", "onnxruntime", "openvino", "torch", "opencv", "pillow", "pic_scale", "numpy"]
ENOUGH_ELEMENTS = 1 << 20  # for a call's overhead not to matter
TINY_ELEMENTS = 10_000  # below this a call is all overhead, and ACL's is made without Python
ACL_REFUSED = 3


def shrink(workload):
    """The workload with no more of its batch than is needed."""
    if not workload["args"].get("layout", "").startswith("N"):
        return workload
    batch, *rest = workload["shape"]
    return workload | {"shape": [min(batch, math.ceil(ENOUGH_ELEMENTS / math.prod(rest))), *rest]}


def make_input(workload):
    """As in benchmarks/compare.py."""
    rng, shape = np.random.default_rng(0), workload["shape"]
    values = 20 * rng.random(shape, np.float32) + 60 + 40 * np.sin(np.arange(shape[-1], dtype=np.float32) / 9)
    return values.astype(workload["dtype"])


def acl_arguments(workload):
    args, shape = workload["args"], workload["shape"]
    layout = args.get("layout", "NCHW")
    height, width = args.get("size", (0, 0))[-2:]
    if args.get("antialias") or args.get("output_size", 1) != 1:
        return None
    settings = {
        "op": workload["op"],
        "dtype": workload["dtype"],
        "layout": {"HW": "NCHW", "HWC": "NHWC"}.get(layout, layout),
        "reversed_shape": " ".join(map(str, shape[::-1])),
        "height": height,
        "width": width,
        "method": args.get("method"),
        "mode": args.get("mode", "max"),
        "kernel": args.get("kernel", 0),
        "stride": args.get("stride", args.get("kernel", 0)),
        "padding": args.get("padding", 0),
        "indices": int(args.get("return_indices", False)),
    }
    return [f"{key}={value}" for key, value in settings.items()]


class Emulator:
    """Makes records: {"blocks": [(runs, file, offset, words)], "size", "sample"}, or {"refused": why}."""

    def __init__(self, cache, folder):
        self.cache, self.folder, self.checkout = cache, folder, HERE.parents[1]

    def emulate(self, sysroot, *command):
        """The finished process, and the lines that the plugin wrote for each marked call."""
        paths = [self.checkout / "build/aarch64/site", self.checkout / "benchmarks", self.cache / "peers"]
        settings = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "PYTHONHASHSEED": "0", "HOME": self.cache}
        settings |= {
            "OPENBLAS_NUM_THREADS": "1",
            "LD_LIBRARY_PATH": self.cache / "yuv",
            "OMP_NUM_THREADS": "1",
            "PYTHONPYCACHEPREFIX": self.cache / "pyc",
        }
        log = self.folder / "blocks"
        qemu = [shutil.which("qemu-aarch64"), "-cpu", "neoverse-n1", "-L", self.cache / sysroot]
        qemu += ["-plugin", f"{self.cache}/blocks.so,out={log}"]
        done = subprocess.run(
            [*qemu, *command], env=settings, cwd=self.folder, capture_output=True, text=True
        )
        return done, [call.splitlines() for call in log.read_text().split("\n\n")[:-1]]

    def record(self, library, workload, lines, maps):
        rows = [line.split() for line in maps.splitlines()]
        files = [
            (int(row[0].split("-")[0], 16), int(row[2], 16), (row[5:] or ["(generated)"])[0]) for row in rows
        ]
        blocks = []
        for line in lines:
            runs, address, *words = (int(number, 16) for number in line.split())
            start, offset, file = max(entry for entry in files if entry[0] <= address)
            blocks.append((runs, file, address - start + offset, tuple(words)))
        y = np.fromfile(self.folder / f"{workload['name']}.{library}", workload["dtype"])
        sample = y[np.random.default_rng(0).integers(y.size, size=20_000)].astype(np.float32)
        return {"blocks": blocks, "size": y.size, "sample": sample}

    def run_acl(self, workload):
        if not (arguments := acl_arguments(workload)):
            return {"refused": "no such operation"}
        name = workload["name"]
        done, calls = self.emulate(
            "acl-sysroot", self.cache / "acl", f"{name}.npy", f"{name}.acl", *arguments
        )
        if done.returncode == ACL_REFUSED:
            return {"refused": done.stdout}
        if done.returncode:
            return {"crashed": f"status {done.returncode}: {done.stderr[-500:]}"}
        return self.record("acl", workload, calls[0], done.stdout)

    def run(self, library, workloads):
        """Yields a record for each workload."""
        for workload in workloads:
            if not (path := self.folder / f"{workload['name']}.npy").exists():
                np.save(path, make_input(workload))
        if library == "acl":
            yield from map(self.run_acl, workloads)
            return
        while workloads:
            (self.folder / "workloads.json").write_text(json.dumps(workloads))
            python = self.cache / "sysroot/usr/bin/python3"
            done, calls = self.emulate("sysroot", python, HERE / "guest.py", library, self.folder)
            answers = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
            if done.returncode > 0 or (done.returncode and not answers and library == "pyacl"):
                raise SystemExit(f"{library} does not run:\n{done.stderr[-2000:]}")
            for workload, answer in zip(workloads, answers, strict=False):
                yield (
                    self.record(library, workload, calls.pop(0), answer["maps"])
                    if "maps" in answer
                    else answer
                )
            if len(answers) < len(workloads):
                yield {"crashed": f"status {done.returncode}: {done.stderr[-500:]}"}
            workloads = workloads[len(answers) + 1 :]

    def records(self, library, workloads):
        if library == "pyacl":
            return list(self.run(library, workloads))
        callers = "specialists.py" if library == "libyuv" else "peers.py"
        sources = [HERE.parent / callers, HERE / "guest.py", HERE / "requirements.txt"]
        source = "".join(path.read_text() for path in ([HERE / "acl.cpp"] if library == "acl" else sources))
        keys = (hashlib.sha1((source + json.dumps(workload)).encode()).hexdigest() for workload in workloads)
        paths = [self.cache / "records" / f"{library}-{key}" for key in keys]
        missing = {
            path: workload for path, workload in zip(paths, workloads, strict=True) if not path.exists()
        }
        if missing:
            print(f"{library}: emulating {len(missing)} workloads", file=sys.stderr, flush=True)
        for path, record in zip(missing, self.run(library, list(missing.values())), strict=True):
            path.write_bytes(pickle.dumps(record))
        return [pickle.loads(path.read_bytes()) for path in paths]


def agrees(library, workload, record, ours):
    is_shifted = library == "litert" and workload["args"].get("padding")  # its SAME pads on the other side
    return record["size"] == ours["size"] and (
        is_shifted or library == "libyuv" or np.abs(record["sample"] - ours["sample"]).mean() < 0.8
    )


def figures(record, model):
    totals = Counter()
    for runs, _, _, words in record["blocks"]:
        totals["cycles"] += runs * model.cycles(words)[0]
        totals["instructions"] += runs * len(words)
        for word in words:
            totals[model.kind(word)] += runs
    return totals


def explain(library, record, model, count):
    """Prints the files and the blocks that cost most."""
    files = Counter()
    for runs, file, _, words in record["blocks"]:
        files[Path(file).name] += runs * model.cycles(words)[0]
    total = files.total()
    print(
        f"  {library}:", ", ".join(f"{cycles / total:.0%} in {file}" for file, cycles in files.most_common(3))
    )
    blocks = sorted(record["blocks"], key=lambda block: -block[0] * model.cycles(block[3])[0])
    for runs, file, offset, words in blocks[:count]:
        cycles, limit = model.cycles(words)
        where = f"{Path(file).name}+{offset:#x}"
        if library == "pyacl" and Path(file).name.startswith("_core"):
            command = ["aarch64-linux-gnu-addr2line", "-fCe", file, hex(offset)]
            where = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[0]
            where = re.sub(r"pyacl::(cpu::)?(neon::)?|\(anonymous namespace\)::|^void ", "", where).split(
                "("
            )[0]
        print(f"  {runs * cycles / total:.0%} in {runs} runs of {cycles:.1f} cycles ({limit}), {where}")
        print("    " + "; ".join(model.text.get(word, hex(word)) for word in words))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path, help="the folder given to setup.sh")
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--only", default="", help="a regular expression, matched against 'op name'")
    parser.add_argument("--peers", nargs="*", choices=[*PEERS, "libyuv"], default=PEERS)
    parser.add_argument(
        "--core", choices=DECODE_WIDTH, default="neoverse-n1", help="whose pipelines to model"
    )
    parser.add_argument(
        "--by", choices=("cycles", "instructions"), default="cycles", help="for the last line"
    )
    parser.add_argument(
        "--explain", type=int, default=0, metavar="N", help="show each side's N costliest blocks"
    )
    parser.add_argument("--without", nargs="+", default=[], help="special kernels of pyacl to turn off")
    parser.add_argument("--json", type=Path, help="write every library's figures to this file")
    return parser.parse_args()


def main():
    options = parse_options()
    workloads = json.loads(options.workloads.read_text())
    workloads = [
        shrink(each)
        for each in workloads
        if re.search(options.only, f"{each['op']} {each['name']}") and each["dtype"] != "bfloat16"
    ]
    if not workloads:
        raise SystemExit("No such workloads.")
    cache = options.cache.resolve()
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        emulator = Emulator(cache, Path(folder))
        records = {library: emulator.records(library, workloads) for library in options.peers}
        records["pyacl"] = emulator.records(
            "pyacl", [each | {"without": options.without} for each in workloads]
        )
    blocks = [block for each in records.values() for record in each for block in record.get("blocks", ())]
    model = Model({word for block in blocks for word in block[3]}, options.core)

    print(f"Thousands of executed instructions, and of modelled {options.core} cycles. Not measured speed.")
    columns = f"{'best peer':>19}{'its':>8}{'ratio':>7}"
    print(f"{'workload':28}{'instr.':>10}{columns}{'cycles':>10}{columns}  pyacl's {'/'.join(KINDS)} %")
    results, ratios = {}, {}
    for index, workload in enumerate(workloads):
        name, found = workload["name"], {library: each[index] for library, each in records.items()}
        if "blocks" not in found["pyacl"]:
            raise SystemExit(f"{name}: pyacl {found['pyacl']}")
        peers = {}
        for library in options.peers:
            if "crashed" in found[library]:
                print(f"{name}: {library} crashed, {found[library]['crashed']}", file=sys.stderr)
            elif "blocks" in found[library] and agrees(library, workload, found[library], found["pyacl"]):
                peers[library] = figures(found[library], model)
            elif "blocks" in found[library]:
                print(f"{name}: {library}'s result differs, so it does not count", file=sys.stderr)
        ours = figures(found["pyacl"], model)
        results[name] = peers | {"pyacl": ours}
        if not peers:
            print(f"{name:28}{ours['instructions'] / 1e3:10.1f}{'':34}{ours['cycles'] / 1e3:10.1f}")
            continue
        line, best = f"{name:28}", {}
        for unit in ("instructions", "cycles"):
            theirs, best[unit] = min((totals[unit], library) for library, totals in peers.items())
            line += f"{ours[unit] / 1e3:10.1f}{best[unit]:>19}{theirs / 1e3:8.0f}{theirs / ours[unit]:7.2f}"
        line += "  " + "/".join(f"{100 * ours[kind] / ours['instructions']:.0f}" for kind in KINDS)
        if math.prod(workload["shape"]) < TINY_ELEMENTS:
            line += "  (overhead only: left out of the last line)"
        else:
            ratios[name] = peers[best[options.by]][options.by] / ours[options.by]
        print(line)
        for library in ("pyacl", best[options.by]) if options.explain else ():
            explain(library, found[library], model, options.explain)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if ratios:
        mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
        print(f"speed-up: geometric mean {mean:.2f}, worst {ratios[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
