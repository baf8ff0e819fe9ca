"""Programs, and the text of the tensors in them."""

import math
import re
from dataclasses import dataclass
from enum import Enum

import torch

VARIABLE = re.compile(r"\bt\d+\b")
# These lines make a program a script of its own.
IMPORTS = "from math import inf, nan\nimport torch\nimport torch.nn.functional as F\n"


class Accuracy(Enum):
    """How far rounding can move a statement's results."""

    EXACT = "exact"
    # Each element is a function of one element of each operand.
    ROUNDED = "rounded"
    # A small element may be what is left of larger terms.
    SUMMED = "summed"


@dataclass(frozen=True)
class Statement:
    code: str
    # The variable that it binds, if it does.
    target: str | None = None
    # The context manager that it runs under, if any.
    mode: str | None = None
    accuracy: Accuracy = Accuracy.EXACT

    @property
    def is_backward(self) -> bool:
        return ".backward(" in self.code

    @property
    def is_literal(self) -> bool:
        return not VARIABLE.search(self.code)

    def __str__(self) -> str:
        line = f"{self.target} = {self.code}" if self.target else self.code
        return f"with {self.mode}: {line}" if self.mode else line


Program = list[Statement]


def literal(numbers: list[float], dtype: str, shape: list[int]) -> str:
    """Code for a contiguous tensor. A complex element takes two of the numbers."""
    items = [repr(number) for number in numbers]
    if "complex" in dtype:
        items = [
            f"complex({real}, {imag})" for real, imag in zip(items[::2], items[1::2], strict=True)
        ]
    code = f"torch.tensor([{', '.join(items)}], dtype={dtype})"
    return code if shape == [len(items)] else f"{code}.view({tuple(shape)}).clone()"


def backward(root: str) -> Statement:
    """The weights are positive, so that their own sums cannot cancel."""
    weights = f"(torch.arange({root}.numel()) % 4 + 1).view({root}.shape).to({root}.dtype)"
    return Statement(f"{root}.backward({weights})", accuracy=Accuracy.SUMMED)


def overlaps_itself(shape: list[int], strides: list[int]) -> bool:
    """Whether two elements may share their memory."""
    reach = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False


def new_scope() -> dict[str, object]:
    return {"torch": torch, "F": torch.nn.functional, "inf": math.inf, "nan": math.nan}
