"""Finds the first statement at which two traces differ by more than rounding.

Both sides ran the statement on the same bits. An `exact` one must give the same real numbers.
Another may be off by a few ULPs of each element, or for a `summed` one of its largest element up to
1. To allow for cancellation, it may further be off by a few times the distance that PyTorch's own
result moves when the inputs move by an ULP. That term is capped, so that a jump excuses nothing.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch

from .execute import Description, Trace, in_pytorch
from .program import VARIABLE, Accuracy, Program

ULPS = 4
# A backward pass is many ops, which are not judged one by one.
BACKWARD_ULPS = 16
SENSITIVITY_FACTOR = 4
TRIALS = 12


@dataclass(frozen=True)
class Difference:
    kind: str
    position: int
    detail: str


def find_difference(program: Program, theirs: Trace, ours: Trace) -> Difference | None:
    for position, (their_state, our_state) in enumerate(
        zip(theirs.states, ours.states, strict=False)
    ):
        if their_state.keys() != our_state.keys():
            detail = f"only one side has {sorted(their_state.keys() ^ our_state.keys())}"
            return Difference("missing gradient", position, detail)
        earlier = theirs.states[position - 1] if position else {}
        our_earlier = ours.states[position - 1] if position else {}
        judge = StatementJudge(program[: position + 1], theirs)
        for name, tensor in their_state.items():
            if tensor is earlier.get(name) and our_state[name] is our_earlier.get(name):
                continue
            if difference := judge.compare(name, tensor, our_state[name]):
                return difference
    return different_ending(program, theirs, ours)


def different_ending(program: Program, theirs: Trace, ours: Trace) -> Difference | None:
    position = min(len(theirs.states), len(ours.states))
    if position == len(program):
        return None
    their_end, our_end = (ending(trace, position) for trace in (theirs, ours))
    # PyTorch's releases move errors between RuntimeError and this subclass of it.
    if their_end == our_end or {their_end, our_end} == {"RuntimeError", "NotImplementedError"}:
        return None
    if our_end == "unsupported":
        return Difference("unsupported", position, ours.unsupported or "")
    kinds = {"a crash": "crash", "a result": "missing error"}
    kind = kinds.get(our_end, "invented error" if their_end == "a result" else "error class")
    their_text = their_end if their_end == "a result" else f"{their_end}: {theirs.message[:150]}"
    our_text = f"{our_end}: {ours.message[:150]}" if our_end == ours.raised else our_end
    return Difference(kind, position, f"PyTorch gives {their_text!r}, and tsr {our_text!r}")


def ending(trace: Trace, position: int) -> str:
    if len(trace.states) > position:
        return "a result"
    return trace.raised or ("unsupported" if trace.unsupported else "a crash")


def float_info(tensor: Description) -> torch.finfo | None:
    dtype = getattr(torch, tensor["dtype"].removeprefix("torch."))
    return torch.finfo(dtype) if dtype.is_floating_point or dtype.is_complex else None


def largest(numbers: list[float]) -> float:
    return max((abs(number) for number in numbers if math.isfinite(number)), default=0)


class StatementJudge:
    """Judges the tensors after the last statement of `program`."""

    def __init__(self, program: Program, reference: Trace) -> None:
        self.program, self.statement = program, program[-1]
        self.position = len(program) - 1
        self.state = reference.states[self.position]
        self.inputs = reference.states[self.position - 1] if self.position else {}

    def compare(self, name: str, theirs: Description, ours: Description) -> Difference | None:
        for fact, expected in theirs.items():
            if fact != "numbers" and ours[fact] != expected:
                detail = f"{name} has the {fact} {expected} in PyTorch, and {ours[fact]} in tsr"
                return Difference(fact, self.position, detail)
        found: dict[str, Difference] = {}
        for index, (expected, actual) in enumerate(
            zip(theirs["numbers"], ours["numbers"], strict=True)
        ):
            if kind := self.compare_numbers(name, index, expected, actual):
                detail = f"number {index} of {name} is {expected} in PyTorch, and {actual} in tsr"
                found.setdefault(kind, Difference(kind, self.position, detail))
        return found.get("finite value") or found.get("inf or NaN") or found.get("sign of zero")

    def compare_numbers(self, name: str, index: int, expected: float, actual: float) -> str | None:
        if repr(expected) == repr(actual):
            return None
        is_exact = self.statement.accuracy == Accuracy.EXACT and not self.has_complex
        if expected == actual:
            # A rounded zero can come from either side, as can that of a sum in another order.
            return "sign of zero" if is_exact else None
        if not is_exact and self.is_rounding(name, index, expected, actual):
            return None
        return "finite value" if math.isfinite(expected) and math.isfinite(actual) else "inf or NaN"

    def is_rounding(self, name: str, index: int, expected: float, actual: float) -> bool:
        info = float_info(self.state[name])
        if info is None:
            return False
        # A gradient has been through every dtype of the program.
        infos = filter(None, map(float_info, self.involved)) if self.statement.is_backward else []
        eps, tiny = max((each.eps, each.tiny) for each in [info, *infos])
        size = abs(expected) if math.isfinite(expected) else 0
        if "complex" in self.state[name]["dtype"]:
            other_part = abs(self.state[name]["numbers"][index ^ 1])
            size = max(size, other_part if math.isfinite(other_part) else 0)
        if self.statement.accuracy == Accuracy.SUMMED:
            size = max(size, min(1.0, largest(self.state[name]["numbers"])))
        ulps = BACKWARD_ULPS if self.statement.is_backward else ULPS
        allowed: float = ulps * eps * max(size, tiny)
        if abs(actual - expected) <= allowed:
            return True
        if not (math.isfinite(expected) and math.isfinite(actual)):
            # At the edge of the range, a last bit decides whether a result overflows.
            finite = [abs(number) for number in (expected, actual) if math.isfinite(number)]
            is_at_edge = bool(finite) and finite[0] >= info.max * (1 - ULPS * eps)
            return is_at_edge and expected * actual == math.inf
        nearby = [state[name]["numbers"][index] for state in self.perturbed if name in state]
        moves = [number - expected for number in nearby]
        sensitivity: float = min(SENSITIVITY_FACTOR * largest(moves), eps**0.5 * self.magnitude)
        return abs(actual - expected) <= allowed + sensitivity

    @cached_property
    def involved(self) -> list[Description]:
        """The statement's operands and results. For a backward pass, that is every tensor."""
        if self.statement.is_backward:
            return list(self.state.values())
        names = VARIABLE.findall(str(self.statement))
        return [
            state[name] for state in (self.inputs, self.state) for name in names if name in state
        ]

    @cached_property
    def has_complex(self) -> bool:
        return any("complex" in tensor["dtype"] for tensor in self.involved)

    @cached_property
    def magnitude(self) -> float:
        return max([1.0, *(largest(tensor["numbers"]) for tensor in self.involved)])

    @cached_property
    def perturbed(self) -> list[dict[str, Description]]:
        """PyTorch's states after the statement, for inputs that were moved by about an ULP."""
        names = ", ".join(self.inputs)
        traces = [
            in_pytorch(self.program, {self.position: [f"perturb({trial}, [{names}])"]})
            for trial in range(TRIALS)
        ]
        return [trace.states[-1] for trace in traces if len(trace.states) > self.position]
