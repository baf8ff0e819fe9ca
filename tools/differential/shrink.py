"""Makes a program as short and plain as it can be while it shows the same kind of difference."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .execute import Trace, in_pytorch, in_tsr
from .judge import Difference, find_difference
from .program import VARIABLE, Program, Statement, literal

LAYOUT = ".transpose(0, -1).contiguous().transpose(0, -1).detach()"
EXTREME = re.compile(r"-?\b(inf|nan|[\d.]+e[-+]\d+)\b")


def without_unused(program: Program) -> Program:
    """Drop each statement whose variable nothing reads, except the last."""
    kept = program[-1:]
    for statement in reversed(program[:-1]):
        used = {name for later in kept for name in VARIABLE.findall(later.code)}
        if statement.target is None or statement.target in used:
            kept.insert(0, statement)
    return kept


def replacements(statement: Statement, reference: Trace, position: int) -> Iterator[Statement]:
    if statement.target and not statement.is_literal and position < len(reference.states):
        tensor = reference.states[position][statement.target]
        code = literal(tensor["numbers"], tensor["dtype"], tensor["shape"])
        code += ".requires_grad_()" if tensor["requires_grad"] else ""
        yield Statement(code, statement.target)
    if statement.mode:
        yield replace(statement, mode=None)
    if statement.is_literal:
        for part in (LAYOUT, ".requires_grad_()"):
            if part in statement.code:
                yield replace(statement, code=statement.code.replace(part, ""))
        if EXTREME.search(statement.code):
            yield replace(statement, code=EXTREME.sub("1.0", statement.code))


def candidates(program: Program, reference: Trace) -> Iterator[Program]:
    """Programs that are one step simpler, the boldest first."""
    if len(unused_dropped := without_unused(program)) < len(program):
        yield unused_dropped
    for position, statement in reversed(list(enumerate(program[:-1]))):
        before, after = program[:position], program[position + 1 :]
        if not any(statement.target in VARIABLE.findall(later.code) for later in after):
            yield before + after
            continue
        # Later statements read one of its operands in place of its result.
        for operand in dict.fromkeys(VARIABLE.findall(statement.code)):
            pattern = rf"\b{statement.target}\b"
            yield before + [replace(it, code=re.sub(pattern, operand, it.code)) for it in after]
    for position, statement in enumerate(program):
        for simpler in replacements(statement, reference, position):
            yield [*program[:position], simpler, *program[position + 1 :]]


def shrink(tsr: Path, program: Program, difference: Difference) -> tuple[Program, Difference]:
    while True:
        program = program[: difference.position + 1]
        simpler = list(candidates(program, in_pytorch(program)))
        runs = [(candidate, in_pytorch(candidate)) for candidate in simpler]
        for (candidate, theirs), ours in zip(runs, in_tsr(tsr, runs), strict=True):
            found = find_difference(candidate, theirs, ours)
            if found and found.kind == difference.kind:
                program, difference = candidate, found
                break
        else:
            return program, difference
