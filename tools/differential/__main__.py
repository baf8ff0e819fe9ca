"""Run random programs in tsr and in this Python's PyTorch, and show where they differ.

    python -m tools.differential TSR --seed 1 --programs 10000

The programs mix views, in-place ops, dtypes, autograd, autocast and extreme values. Each difference
is shrunk and printed as a script. The exit code is 1 if there is any.
"""

import argparse
import multiprocessing
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

import torch

from .execute import in_pytorch, in_scalar_pytorch, in_tsr
from .generate import Generator
from .judge import Difference, find_difference
from .program import IMPORTS, Program
from .shrink import shrink

BATCH = 250
AGREE, UNSUPPORTED = "agree", "unsupported"
AMBIGUOUS, PYTORCH_CRASHES = "PyTorch's own kernels disagree", "PyTorch crashes"
UNDEFINED = "undefined, and tsr warns of the overlap"
NUMERIC = {"finite value", "inf or NaN", "sign of zero"}


@dataclass
class Outcome:
    seed: str
    verdict: str
    detail: str = ""
    program: Program | None = None


def check(tsr: Path, seeds: list[str], shrinks: bool) -> list[Outcome]:
    programs = [Generator(seed).generate() for seed in seeds]
    runs = [(program, in_pytorch(program)) for program in programs]
    outcomes = []
    suspects: dict[int, Difference] = {}
    for nth, ours in enumerate(in_tsr(tsr, runs)):
        difference = find_difference(*runs[nth], ours)
        if difference is None:
            outcomes.append(Outcome(seeds[nth], AGREE))
        elif difference.kind == UNSUPPORTED:
            outcomes.append(Outcome(seeds[nth], UNSUPPORTED, difference.detail))
        elif difference.kind in NUMERIC and difference.position in ours.overlaps:
            outcomes.append(Outcome(seeds[nth], UNDEFINED))
        else:
            suspects[nth] = difference

    # Where PyTorch's answer depends on the processor, it has none that tsr could be held to.
    second_opinions = in_scalar_pytorch([runs[nth] for nth in suspects])
    for (nth, difference), scalar in zip(suspects.items(), second_opinions, strict=True):
        doubt = find_difference(*runs[nth], scalar)
        if doubt and doubt.position == difference.position:
            outcomes.append(Outcome(seeds[nth], AMBIGUOUS))
            continue
        program = programs[nth][: difference.position + 1]
        if shrinks:
            program, difference = shrink(tsr, program, difference)
        outcomes.append(Outcome(seeds[nth], difference.kind, difference.detail, program))
    return outcomes


def check_in_child(tsr: Path, seeds: list[str], shrinks: bool) -> list[Outcome]:
    """Some programs end PyTorch's process, as an integer division that overflows does."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            return child.submit(check, tsr, seeds, shrinks).result()
    except BrokenProcessPool:
        if len(seeds) == 1:
            return [Outcome(seeds[0], PYTORCH_CRASHES)]
        halves = seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]
        return [outcome for half in halves for outcome in check_in_child(tsr, half, shrinks)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tsr", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the programs to run")
    parser.add_argument("--no-shrink", dest="shrinks", action="store_false")
    args = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")

    seeds = [f"{args.seed}/{number}" for number in args.only or range(args.programs)]
    verdicts: Counter[str] = Counter()
    gaps: Counter[str] = Counter()
    differences = 0
    for start in range(0, len(seeds), BATCH):
        for outcome in check_in_child(args.tsr, seeds[start : start + BATCH], args.shrinks):
            verdicts[outcome.verdict] += 1
            if outcome.verdict == UNSUPPORTED:
                gaps[outcome.detail] += 1
            if outcome.program:
                if not differences:
                    print(IMPORTS)
                differences += 1
                print(f"# {outcome.seed}, {outcome.verdict}: {outcome.detail}")
                print(*outcome.program, "", sep="\n", flush=True)
    for gap, count in gaps.most_common():
        print(f"# {count} unsupported: {gap}")
    print("# " + "; ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common()))
    print(f"# {differences} differences beyond rounding in {len(seeds)} programs")
    sys.exit(differences > 0)


if __name__ == "__main__":
    main()
