"""Arrays as NumPy 2 prints them by default."""

import math
from collections.abc import Callable
from typing import Any

import _tsr
import torch

_LINE_WIDTH, _THRESHOLD, _EDGE, _PRECISION = 75, 1000, 3, 8
# From these sizes on, floats have an exponent.
_LARGE = {torch.float16: 1e3, torch.float32: 1e6, torch.float64: 1e8}


def _shortest(value: float, kind: torch.dtype) -> float:
    """The number with the fewest digits that rounds to `value` in that dtype."""
    if kind == torch.float64 or not math.isfinite(value):
        return value
    candidates = [float(f"{value:.{digits}e}") for digits in range(9)]
    rounded = torch.tensor(candidates, dtype=kind, device="cpu").tolist()
    return candidates[rounded.index(value)]


def _scientific(value: float, most: int) -> str:
    texts = (f"{value:.{digits}e}" for digits in range(most))
    return next(
        (text for text in texts if float(text) == float(f"{value:.{most}e}")), f"{value:.{most}e}"
    )


def _scalar_text(value: Any, kind: torch.dtype) -> str:
    if not kind.is_floating_point:
        return str(value) if not kind.is_complex else _tsr.unsupported("printing complex arrays")
    value = _shortest(value, kind)
    is_large = kind != torch.float64 and _LARGE[kind] <= abs(value) < math.inf
    return _scientific(value, _PRECISION) if is_large else str(value)


def _float_writer(values: list[float], kind: torch.dtype) -> Callable[[float], str]:
    """All floats of an array get one notation, with their points in line."""
    sizes = [abs(value) for value in values if value != 0 and math.isfinite(value)]
    has_exponent = bool(sizes) and (
        max(sizes) >= _LARGE[kind] or min(sizes) < 1e-4 or max(sizes) / min(sizes) > 1000
    )

    def parts(value: float) -> tuple[str, str, str]:
        short = _shortest(value, kind)
        rounded = short if round(short, _PRECISION) == short else round(value, _PRECISION)
        text = _scientific(short, _PRECISION) if has_exponent else repr(rounded)
        digits, _, exponent = text.partition("e")
        whole, _, fraction = digits.partition(".")
        return whole, fraction.rstrip("0"), exponent

    found = [parts(value) for value in values if math.isfinite(value)] or [("", "", "")]
    left, right, power = (max(len(part[nth]) for part in found) for nth in range(3))
    after = right + 1 + (power + 1 if has_exponent else 0)
    left = max([left] + [len(str(value)) - after for value in values if not math.isfinite(value)])

    def write(value: float) -> str:
        if not math.isfinite(value):
            return str(value).rjust(left + after)
        whole, fraction, exponent = parts(value)
        if not has_exponent:
            return f"{whole:>{left}}.{fraction:<{right}}"
        digits = f"{value:.{right}e}".partition("e")[0] if right else f"{whole}."
        return f"{digits:>{left + 1 + right}}e{int(exponent):+0{power}d}"

    return write


def _nested(tensor: torch.Tensor, is_cut: bool) -> Any:
    """Lists of the elements that are shown, with `...` for a gap, and None for garbage."""
    if tensor.dim() == 0:
        return _tsr.peek(tensor)
    size = len(tensor)
    has_gap = is_cut and size > 2 * _EDGE
    shown: Any = [*range(_EDGE), ..., *range(size - _EDGE, size)] if has_gap else range(size)
    return [at if at is ... else _nested(tensor[at], is_cut) for at in shown]


def _leaves(nested: Any) -> list[Any]:
    if isinstance(nested, list):
        return [leaf for item in nested for leaf in _leaves(item)]
    return [] if nested is ... or nested is None else [nested]


def _block(nested: Any, rank: int, write: Any, comma: str, indent: int, width: int) -> str:
    if nested is ...:
        return "..."
    if rank == 0:
        return write(nested)
    items = [_block(item, rank - 1, write, comma, indent + 1, width - 1) for item in nested]
    margin = " " * (indent + 1)
    if rank > 1:
        return "[" + (comma + "\n" * (rank - 1) + margin).join(items) + "]"
    lines = [margin]
    for nth, item in enumerate(items, 1):
        if len(lines[-1]) + len(item) > width - 1 and lines[-1] != margin:
            lines[-1:] = [lines[-1].rstrip(), margin]
        lines[-1] += item + (comma + " ") * (nth < len(items))
    return "[" + "\n".join(lines)[len(margin) :] + "]"


def _elements(tensor: torch.Tensor, comma: str, indent: int, width: int) -> str:
    if tensor.numel() == 0:
        return "[]"
    nested, kind = _nested(tensor, tensor.numel() > _THRESHOLD), tensor.dtype
    values = _leaves(nested)
    if kind.is_complex:
        _tsr.unsupported("printing complex arrays")
    write = _float_writer(values, kind) if kind.is_floating_point else str
    least = len("False") if kind == torch.bool and tensor.dim() > 0 else 1
    widest = max([least] + [len(write(value)) for value in values])

    def cell(value: Any) -> str:
        return ("?" if value is None else write(value)).rjust(widest)

    return _block(nested, tensor.dim(), cell, comma, indent, width)


def _array_repr(tensor: torch.Tensor) -> str:
    text = "array(" + _elements(tensor, ",", len("array("), _LINE_WIDTH - 1)
    is_implied = tensor.dtype in (torch.bool, torch.int64, torch.float64) and tensor.numel() > 0
    shows_shape = tensor.numel() > _THRESHOLD or (tensor.numel() == 0 and tensor.dim() != 1)
    extras = [f"shape={tuple(tensor.shape)}"] * shows_shape
    extras += [f"dtype={str(tensor.dtype).removeprefix('torch.')}"] * (not is_implied)
    if not extras:
        return text + ")"
    ending = ", ".join(extras) + ")"
    fits = len(text.rpartition("\n")[2]) + 2 + len(ending) <= _LINE_WIDTH
    return text + (", " if fits else ",\n      ") + ending
