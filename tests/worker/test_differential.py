"""The differential fuzzer tells rounding from faults, and shrinks what it finds."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

sys.path.insert(0, str(ROOT))

from tools.differential.execute import in_pytorch, in_tsr
from tools.differential.judge import find_difference
from tools.differential.program import Accuracy, Statement

TSR = Path(os.environ["TSR"])
INPUT = Statement("torch.tensor([[-20.0, 1e-4, 1.0], [2.5, inf, -0.0]])", "t0")


# tsr runs another statement than PyTorch does, which stands for a fault of its own.
@pytest.mark.parametrize(
    ("accuracy", "theirs", "ours", "kind"),
    [
        (Accuracy.ROUNDED, "t0.exp()", "t0.exp() * (1 + 2**-23)", None),
        (Accuracy.ROUNDED, "t0.exp()", "t0.exp() * (1 + 2**-18)", "finite value"),
        (Accuracy.ROUNDED, "t0.expm1()", "t0.exp() - 1", "finite value"),
        (Accuracy.ROUNDED, "t0.round(decimals=0)", "(t0 + 0.5).floor()", "finite value"),
        (Accuracy.SUMMED, "(t0[0] + 20).cumsum(0)", "(t0[0] + 20.001).cumsum(0)", "finite value"),
        (Accuracy.EXACT, "t0 * 3", "t0 * 3 * (1 + 2**-23)", "finite value"),
        (Accuracy.EXACT, "t0 + 0", "t0 * 1", "sign of zero"),
        (Accuracy.EXACT, "t0 * 0", "torch.zeros_like(t0)", "inf or NaN"),
        (Accuracy.EXACT, "t0.t()", "t0.t().clone()", "aliasing"),
        (Accuracy.EXACT, "t0.t().clone()", "t0.t().contiguous()", "strides"),
        (Accuracy.EXACT, "t0.half()", "t0.bfloat16()", "dtype"),
        (Accuracy.EXACT, "t0[1]", "t0[2]", "invented error"),
        (Accuracy.EXACT, "t0[2]", "t0[1]", "missing error"),
        (Accuracy.EXACT, "t0[2]", "t0.view(5)", "error class"),
        (Accuracy.EXACT, "t0[1]", "torch.jit.script", "unsupported"),
        (Accuracy.EXACT, "t0[1]", "t0._panic()", "crash"),
    ],
)
def test_each_kind_of_difference_is_told(accuracy, theirs, ours, kind):
    program, changed = ([INPUT, Statement(code, "t1", None, accuracy)] for code in (theirs, ours))
    reference = in_pytorch(program)
    difference = find_difference(program, reference, *in_tsr(TSR, [(changed, reference)]))
    assert (difference and difference.kind) == kind


def test_a_planted_fault_is_found_and_shrunk(tmp_path):
    faulty = tmp_path / "faulty"
    faulty.write_text(f'#!/bin/sh\nsed -i "s/[.]flip(/.roll(1, /" [0-9]*.py\nexec "{TSR}" "$@"\n')
    faulty.chmod(0o755)
    command = [sys.executable, "-m", "tools.differential", faulty, "--programs", "100"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    scripts = [block.splitlines()[1:] for block in ended.stdout.split("\n\n")]
    assert ended.returncode == 1
    assert any(len(script) == 2 and ".flip(" in script[1] for script in scripts), ended.stdout
