"""Runs programs in PyTorch and in tsr, many to a process, and reads what they report."""

import contextlib
import io
import os
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from .program import IMPORTS, Accuracy, Program, literal, new_scope, overlaps_itself

HARNESS = Path(__file__).with_name("harness.py").read_text()
UNSUPPORTED = re.compile(r"unsupported: (.*)")

# What `describe` in the harness gives for a tensor.
Description = dict[str, Any]
# Every tensor of a program after one of its statements, by name.
State = dict[str, Description]


@dataclass
class Trace:
    """The states after the statements that ended well, and why the next one did not."""

    states: list[State] = field(default_factory=list)
    raised: str | None = None
    message: str = ""
    unsupported: str | None = None
    # The positions of the statements at which tsr warned of an `overlap`.
    overlaps: set[int] = field(default_factory=set)


# A program, and PyTorch's trace of it.
Run = tuple[Program, Trace]


def source(program: Program, before: dict[int, list[str]]) -> str:
    """`before` has further lines to run ahead of the statements at some positions."""
    lines, names = ["torch.manual_seed(0)"], []
    for position, statement in enumerate(program):
        if statement.target:
            names.append(statement.target)
        tensors = ", ".join(f"{name}={name}" for name in names)
        lines += [*before.get(position, []), str(statement), f"report({tensors})"]
    return "def program():\n" + "".join(f"    {line}\n" for line in lines) + "\nattempt(program)\n"


def read_traces(output: str) -> list[Trace]:
    traces: list[Trace] = []
    for line in output.splitlines():
        mark, _, rest = line.partition(" ")
        if mark == "@program":
            traces.append(Trace())
        elif mark == "@state":
            states = traces[-1].states
            states.append((states[-1] if states else {}) | eval(rest, new_scope()))
        elif mark == "@raised":
            traces[-1].raised, traces[-1].message = eval(rest, new_scope())
        elif traces and "warning[overlap]" in line:
            traces[-1].overlaps.add(len(traces[-1].states))
        elif traces and (gap := UNSUPPORTED.search(line)):
            traces[-1].unsupported = gap[1]
    return traces


def realignments(program: Program, reference: Trace) -> dict[int, list[str]]:
    """Lines that give each rounded result the reference's bits, once it has been reported.

    Every statement is thus judged on equal inputs, and no later `floor` or `==` can blow up a last
    bit. They write through `.data`, which autograd does not see.
    """
    lines: dict[int, list[str]] = {}
    previous: State = {}
    for position, (statement, state) in enumerate(zip(program, reference.states, strict=False)):
        for name, tensor in state.items():
            is_rounded = "complex" in tensor["dtype"] or statement.accuracy != Accuracy.EXACT
            is_changed = tensor["numbers"] and tensor is not previous.get(name)
            if (
                is_rounded
                and is_changed
                and not overlaps_itself(tensor["shape"], tensor["strides"])
            ):
                values = literal(tensor["numbers"], tensor["dtype"], tensor["shape"])
                lines.setdefault(position + 1, []).append(f"{name}.data.copy_({values})")
        previous = state
    return lines


def perturb(trial: int, tensors: list[torch.Tensor]) -> None:
    """Move the floats by up to two ULPs. Equal ones stay equal, and zeros stay zeros."""
    for tensor in tensors:
        if not (tensor.is_floating_point() or tensor.is_complex()):
            continue
        if overlaps_itself(list(tensor.shape), list(tensor.stride())):
            continue
        eps = torch.finfo(tensor.dtype).eps
        numbers = tensor.detach().clone().flatten().tolist()
        steps = [random.Random(f"{trial} {number}").choice([-1, 0, 1]) for number in numbers]
        moved = [
            number * (1 + step * eps) if step else number
            for number, step in zip(numbers, steps, strict=True)
        ]
        tensor.data.copy_(torch.tensor(moved, dtype=tensor.dtype).view(tensor.shape))


def in_pytorch(program: Program, before: dict[int, list[str]] | None = None) -> Trace:
    scope = new_scope() | {"perturb": perturb}
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(HARNESS + source(program, before or {}), scope)  # noqa: S102
    return read_traces(output.getvalue())[0]


def in_process(
    command: list[str], run_file: str, runs: list[Run], env: dict[str, str] | None = None
) -> list[Trace]:
    """Run each program, realigned with its reference. A process that dies is started again.

    `run_file` is the line of input that runs the file `{}`.
    """
    traces: list[Trace] = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "harness.py").write_text(IMPORTS + HARNESS)
        for nth, (program, reference) in enumerate(runs):
            Path(folder, f"{nth}.py").write_text(source(program, realignments(program, reference)))
        while len(traces) < len(runs):
            names = ["harness", *range(len(traces), len(runs))]
            ended = subprocess.run(
                command,
                input="".join(run_file.format(f"{name}.py") + "\n" for name in names),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                cwd=folder,
                env=env,
                check=False,
            )
            started = read_traces(ended.stdout)
            if not started:
                sys.exit(f"{command[0]} ran no program:\n{ended.stdout}")
            traces += started
    return traces


def in_tsr(tsr: Path, runs: list[Run]) -> list[Trace]:
    """With piped input, tsr goes on after a program that is `unsupported`."""
    return in_process([str(tsr.resolve()), "--device", "cpu"], "%run {}", runs)


def in_scalar_pytorch(runs: list[Run]) -> list[Trace]:
    """Run on the kernels that PyTorch uses where the processor has no vector instructions."""
    env = {**os.environ, "ATEN_CPU_CAPABILITY": "default", "OMP_NUM_THREADS": "1"}
    return in_process([sys.executable, "-W", "ignore", "-"], "exec(open({!r}).read())", runs, env)
