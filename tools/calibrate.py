"""Hold the estimates of comparisons to real PyTorch.

    python tools/calibrate.py TSR cpu CASES.jsonl.gz...
    PJRT_DEVICE=CPU python tools/calibrate.py TSR xla CASES.jsonl.gz...

Each line of a file of cases has an `id`, and `code` that binds `r`. The code runs in a column of
tsr's and in this Python's PyTorch. A case is covered if no number of PyTorch's lies further from
tsr's than the column's estimate.
"""

import argparse
import cmath
import gzip
import importlib
import json
import math
import multiprocessing
import pathlib
import statistics
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, NamedTuple

PRELUDE = """\
import torch
import torch.nn as nn
import torch.nn.functional as F
nan, inf = float("nan"), float("inf")
def floats(r):
    if isinstance(r, (tuple, list)):
        return [item for part in r for item in floats(part)]
    is_float = isinstance(r, torch.Tensor) and (r.is_floating_point() or r.is_complex())
    return [r] if is_float else []
def numbers(r):
    return [str(number) for part in floats(r) for number in part.flatten().tolist()]
"""

ASK = """\
c = tsr.compare(lambda: floats(case()), {device!r})[0]
if c.value is not None:
    print({name!r}, c.estimate, *numbers(c.value))
"""


class Answer(NamedTuple):
    # None if tsr gives no bound.
    estimate: float | None
    numbers: list[complex]


def function(code: str) -> str:
    return f"def case():\n{textwrap.indent(code, '    ')}\n    return r\n"


def ask_tsr(tsr: str, device: str, cases: dict[str, str]) -> dict[str, Answer]:
    """A gap of tsr's ends a script, so the cases of one that fails are asked again in halves."""
    asks = [function(code) + ASK.format(device=device, name=name) for name, code in cases.items()]
    with tempfile.NamedTemporaryFile("w", suffix=".tsr") as script:
        script.write(PRELUDE + "".join(asks))
        script.flush()
        done = subprocess.run(
            [tsr, "run", script.name], check=False, capture_output=True, text=True
        )
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    if done.returncode and len(cases) > 1:
        items = list(cases.items())
        halves = items[: len(items) // 2], items[len(items) // 2 :]
        return ask_tsr(tsr, device, dict(halves[0])) | ask_tsr(tsr, device, dict(halves[1]))
    lines = (line.split() for line in done.stdout.splitlines())
    return {
        name: Answer(None if estimate == "None" else float(estimate), list(map(complex, numbers)))
        for name, estimate, *numbers in lines
    }


def run_in_pytorch(device: str, code: str) -> list[complex] | None:
    names: dict[str, Any] = {}
    exec(PRELUDE + function(code), names)  # noqa: S102
    names["torch"].set_num_threads(1)
    if device == "xla":
        importlib.import_module("torch_xla")
    # Within this block, the data of a case is made on the device.
    with names["torch"].device(device):
        try:
            return list(map(complex, names["numbers"](names["case"]())))
        except Exception:  # noqa: BLE001
            return None


class PyTorch:
    """Some cases end the process of torch_xla, so they run in one that can be replaced."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def ask(self, device: str, code: str) -> list[complex] | None:
        try:
            return self.pool.submit(run_in_pytorch, device, code).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            return None


def distance(ours: complex, theirs: complex) -> float:
    if ours == theirs or (cmath.isnan(ours) and cmath.isnan(theirs)):
        return 0.0
    gap = abs(ours - theirs)
    return gap if math.isfinite(gap) else math.inf


def read_cases(paths: list[pathlib.Path]) -> Iterator[tuple[str, str]]:
    for path in paths:
        with gzip.open(path, "rt") as lines:
            for case in map(json.loads, lines):
                yield case["id"], case["code"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tsr")
    parser.add_argument("device", choices=["cpu", "xla"])
    parser.add_argument("cases", nargs="+", type=pathlib.Path)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    args = parser.parse_args()

    cases = list(read_cases(args.cases))[:: args.every]
    pytorch = PyTorch()
    covered, missed, unbounded, failed, ratios = 0, 0, 0, 0, []
    for start in range(0, len(cases), 100):
        batch = dict(cases[start : start + 100])
        for name, (estimate, ours) in ask_tsr(args.tsr, args.device, batch).items():
            if not ours:
                continue
            theirs = pytorch.ask(args.device, batch[name])
            if theirs is None:
                failed += 1
                continue
            if estimate is None:
                unbounded += 1
                continue
            real = max(map(distance, ours, theirs)) if len(ours) == len(theirs) else math.inf
            if real > estimate:
                missed += 1
                print(f"{name}: differs by {real:.3g}, estimated {estimate:.3g}", flush=True)
            else:
                covered += 1
            if real > 0:
                ratios.append(estimate / real)

    share, ratio = covered / (covered + missed), statistics.median(ratios)
    print(f"{covered} of {covered + missed} within the estimate ({share:.2%})")
    print(f"{unbounded} more have no verdict, and {failed} fail in PyTorch")
    print(f"the median estimate is {ratio:.1f} times the difference, in {len(ratios)} that differ")
    sys.exit(share < 0.99 or ratio > 30)


if __name__ == "__main__":
    main()
