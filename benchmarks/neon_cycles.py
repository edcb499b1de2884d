#!/usr/bin/env python3
"""Estimate the NEON kernels' inner loops with llvm-mca, and show those that spill or go scalar.

These are a model's figures for data in the nearest cache, not measurements. Build the objects with
`.ci/aarch64 --build`. LLVM has a model of the Neoverse N1 from version 16; it still times the
Cortex-A76, which is much the same core, as the older Cortex-A57.
"""

import argparse
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

OBJECTS = Path(__file__).parents[1] / "build/aarch64/CMakeFiles/kernels_neon.dir/cpp/cpu/kernels"
PROCESSORS = ("cortex-a76", "neoverse-n1")
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z)\s")
VECTOR = re.compile(r"\b(q\d+|v\d+\.)")
REGISTER_BYTES = {"q": 16, "d": 8, "s": 4, "h": 2, "b": 1}
LANE_BYTES = {"16b": 16, "8h": 16, "4s": 16, "2d": 16, "8b": 8, "4h": 8, "2s": 8, "1d": 8} | REGISTER_BYTES


@dataclass
class Loop:
    function: str
    instructions: list[str]

    def vector_bytes(self, direction):
        """The bytes that one pass loads ("ld") or stores ("st") through vector registers."""
        total = 0
        for line in self.instructions:
            if not line.startswith(direction) or "[sp" in line:
                continue
            if group := re.search(r"\{(.*)\}", line):
                numbers = [int(number) for number in re.findall(r"v(\d+)", group[1])]
                count = (numbers[-1] - numbers[0]) % 32 + 1
                total += count * LANE_BYTES[re.search(r"\.(\w+)", group[1])[1]]
            else:
                total += sum(REGISTER_BYTES[kind] for kind in re.findall(r"\b([qdshb])\d+,", line))
        return total

    def spills(self):
        return sum(bool(re.match(r"(ld|st)\w+\s+q\d+.*\[sp", line)) for line in self.instructions)

    def vector_share(self):
        return sum(bool(VECTOR.search(line)) for line in self.instructions) / len(self.instructions)


def functions(path):
    """Yields each function's name and its (address, instruction) pairs."""
    command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", path]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for name, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE):
        lines = re.findall(r"^\s*([0-9a-f]+):\s+([^<\n]*?)\s*(?:<.*|//.*)?$", body, re.MULTILINE)
        name = re.sub(r"pyacl::(cpu::)?(neon::)?|\(anonymous namespace\)::|^void ", "", name)
        yield name.split("(")[0], [(int(address, 16), text) for address, text in lines]


def inner_loops(name, code):
    """Backward branches that enclose no other. Branches within count as not taken."""
    jumps = [(int(text.split()[-1], 16), at) for at, text in code if BRANCH.match(text)]
    spans = {(start, end) for start, end in jumps if code[0][0] < start <= end}
    for start, end in sorted(spans):
        body = [text for at, text in code if start <= at <= end]
        is_innermost = not any(start <= a and b <= end for a, b in spans - {(start, end)})
        leaves = any(re.match(r"(ret|bl|blr|br)\b", text) for text in body)
        if is_innermost and not leaves and not body[-1].startswith("b\t"):
            yield Loop(name, [text for text in body if not BRANCH.match(text) and not text.startswith("adr")])


def cycles(loops, processor, llvm_mca, passes=50):
    regions = [line for loop in loops for line in ("# LLVM-MCA-BEGIN", *loop.instructions, "# LLVM-MCA-END")]
    command = [llvm_mca, "-mtriple=aarch64", f"-mcpu={processor}", f"-iterations={passes}"]
    command += ["-all-views=false", "-summary-view"]
    report = subprocess.run(command, input="\n".join(regions), capture_output=True, text=True, check=True)
    return [int(total) / passes for total in re.findall(r"Total Cycles:\s+(\d+)", report.stdout)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression, matched against 'file function'")
    parser.add_argument("--suspect", action="store_true", help="only loops that spill or are mostly scalar")
    parser.add_argument("--llvm-mca", default="llvm-mca")
    options = parser.parse_args()
    loops = [
        loop
        for path in sorted(OBJECTS.rglob("*.o"))
        for name, code in functions(path)
        if re.search(options.only, f"{path.relative_to(OBJECTS)} {name}")
        for loop in inner_loops(name, code)
        if loop.vector_bytes("ld") + loop.vector_bytes("st") >= 16
        and (not options.suspect or loop.spills() or loop.vector_share() < 0.25)
    ]
    if not loops:
        raise SystemExit("No such loops.")
    print("cycles per 16 bytes stored (or, where marked *, loaded)")
    print(*(f"{name:>12}" for name in PROCESSORS), " loaded stored vector spills  function")
    estimates = [cycles(loops, processor, options.llvm_mca) for processor in PROCESSORS]
    for loop, *each in zip(loops, *estimates, strict=True):
        loaded, stored = loop.vector_bytes("ld"), loop.vector_bytes("st")
        rates = (f"{16 * value / (stored or loaded):11.1f}{' ' if stored else '*'}" for value in each)
        print(*rates, f"{loaded:7}{stored:7}{loop.vector_share():7.0%}{loop.spills():7}  {loop.function}")


if __name__ == "__main__":
    main()
