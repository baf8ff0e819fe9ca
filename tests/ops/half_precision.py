"""Runs samples in float16 and bfloat16. This file runs unchanged under PyTorch and under tsr."""

import math

import torch
import torch.nn.functional as F

# With this many digits, two neighbouring numbers of the dtype never print alike.
DIGITS = {torch.float16: 5, torch.bfloat16: 4}

# The tensors that samples can name. The floats are converted for each run.
inputs: dict[str, torch.Tensor] = {}


def words(value: object, digits: int) -> list[str]:
    if isinstance(value, torch.Tensor):
        dtype, shape = str(value.dtype).removeprefix("torch."), ",".join(map(str, value.shape))
        return [f"{dtype}[{shape}]", *words(value.tolist(), digits)]
    if isinstance(value, (tuple, list)):
        return [word for item in value for word in words(item, digits)]
    if isinstance(value, complex):
        return words([value.real, value.imag], digits)
    if isinstance(value, float):
        return [f"{value:.{digits}g}"]
    return [str(value)]


def outcome(sample: str, dtype: torch.dtype) -> str:
    """The result, or the class of the exception. Factories make `dtype` too."""
    scope: dict[str, object] = {"torch": torch, "F": F}
    for name, tensor in inputs.items():
        if name in sample:
            scope[name] = tensor.to(dtype) if tensor.is_floating_point() else tensor.clone()
    torch.manual_seed(0)
    torch.set_default_dtype(dtype)
    try:
        return " ".join(words(eval(sample, scope), DIGITS[dtype]))
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        return type(error).__name__
    finally:
        torch.set_default_dtype(torch.float32)


def is_near(expected: str, actual: str, share: float) -> bool:
    """Whether the numbers are off by at most `share` of the largest, and all else is equal."""
    pairs = list(zip(expected.split(), actual.split(), strict=True))
    numbers = [(float(a), float(b)) for a, b in pairs if "[" not in a]
    slack = share * max(abs(a) for a, _ in numbers)
    assert math.isfinite(slack), "a sample with a tolerance must have a finite result"
    are_alike = all(a == b for a, b in pairs if "[" in a)
    return are_alike and all(abs(a - b) <= slack for a, b in numbers)


def check(sample: str, *recorded: str, ulps: int = 0) -> None:
    for dtype, expected in zip(DIGITS, recorded, strict=True):
        actual = outcome(sample, dtype)
        if actual != expected:
            is_allowed = ulps > 0 and is_near(expected, actual, ulps * torch.finfo(dtype).eps)
            assert is_allowed, f"{dtype}: PyTorch gave\n{expected}\nand tsr gives\n{actual}"
