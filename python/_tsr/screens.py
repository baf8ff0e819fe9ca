"""Cheap tests that clear most calls. They find nothing: a call that fails one goes to the judge."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from _tsr import sites
from _tsr.elements import FLOATS, HALVES, NAN, View, is_spaced, level, level_of_numbers
from _tsr.facts import Facts

NARROW_INTEGERS = frozenset([torch.uint8, torch.int8, torch.int16, torch.int32])
NARROW_FLOATS = HALVES | {torch.float32}
INTEGERS = NARROW_INTEGERS | {torch.int64}
WIDE_UNSIGNED = frozenset([torch.uint16, torch.uint32, torch.uint64])
# Up to these, a float holds every whole number.
EXACT_LIMITS = {
    torch.bfloat16: 2**8,
    torch.float16: 2**11,
    torch.float32: 2**24,
    torch.float64: 2**53,
}
# Half of float16's least positive number.
GREATEST_THAT_VANISHES = 3e-8
MAX_RECOMPUTED = 1 << 24
MAX_SITES = 1 << 14
DUE = frozenset(8**power for power in range(20))

_tries: dict[Hashable, int] = {}


def is_due(*what: Hashable) -> bool:
    """Whether to try a costly test now. Each line gets it at its 1st, 8th, 64th… call."""
    if len(_tries) > MAX_SITES:
        _tries.clear()
    key = sites.line_of(sites.calling_frame()), what
    count = _tries[key] = _tries.get(key, 0) + 1
    return count in DUE


def makes_nonfinite(
    facts: Facts, result: Tensor, read: list[Tensor], numbers: Iterable[Any]
) -> bool:
    """Whether `result` holds worse than it was given. It is not finite."""
    given = level_of_numbers(numbers)
    if not facts.is_pointwise:
        return level(result) > max([given, *map(level, read)])
    # A mask of -inf must not hide an overflow beside it.
    new = _levels(result)
    for operand in read:
        new = new.where(new > _levels(operand).to(new.device), 0)
    return given < NAN and int(new.amax().item()) > given


def _levels(tensor: Tensor) -> Tensor:
    return tensor.isfinite().logical_not().to(torch.uint8) + tensor.isnan()


def may_not_fit(source: Tensor, to: torch.dtype) -> bool:
    """Whether `to` may be too narrow for the values of `source`, or for its whole numbers."""
    dtype = source.dtype
    if dtype is to or source.numel() == 0 or not (dtype in INTEGERS or dtype in EXACT_LIMITS):
        return False
    if to in INTEGERS or to in WIDE_UNSIGNED:
        if dtype in INTEGERS and dtype.itemsize <= to.itemsize and to.is_signed:
            return False
        least, greatest = (it.item() for it in source.aminmax())
        return not torch.iinfo(to).min - 1 < least <= greatest < torch.iinfo(to).max + 1
    limit = EXACT_LIMITS.get(to)
    if limit is None or EXACT_LIMITS.get(dtype, 2**64) < limit:
        return False
    is_float = dtype not in INTEGERS
    if is_float and source.as_strided((), ()).item() % 1:
        return False
    least, greatest = (it.item() for it in source.aminmax())
    is_large = max(-least, greatest) > limit
    return is_large and not (is_float and source.frac().any().item())


def may_wrap(dtype: torch.dtype, values: Iterable[Any]) -> bool:
    """Whether a number among `values` is out of the range of a narrow integer dtype."""
    bounds = torch.iinfo(dtype)
    for value in values:
        if isinstance(value, Tensor) and value.dim() == 0 and value.dtype in INTEGERS:
            value = value.item()
        if isinstance(value, int) and not bounds.min <= value <= bounds.max:
            return True
    return False


def counts_too_far(result: Tensor) -> bool:
    """For `arange`."""
    limit = EXACT_LIMITS.get(result.dtype)
    return limit is not None and result.numel() > 1 and result.abs().amax().item() >= limit


def has_vanishing_number(values: Iterable[Any]) -> bool:
    return any(type(it) is float and 0 < abs(it) <= GREATEST_THAT_VANISHES for it in values)


def may_overlap(facts: Facts, target: Tensor, others: list[Tensor]) -> bool:
    """Whether a write to `target` may reach cells that it, or one of `others`, sees elsewhere."""
    sharers = [other for other in others if torch._C._is_alias_of(other, target)]
    if not sharers and is_spaced(target):
        return False
    written, views = View.of(target), [View.of(sharer) for sharer in sharers]
    if facts.is_pointwise or facts.converts:
        views = [view for view in views if view != written]
    views = [view for view in views if view.may_meet(written)]
    if target.numel() == 0 or (not views and is_spaced(target)):
        return False
    return is_due(facts, *(view[2:] for view in [written, *views]))


def is_far_from_float64(facts: Facts, arguments: dict[str, Any], result: Tensor) -> bool:
    """Whether a sum is off by more than rounding, against its own size and that of the others."""

    def widened(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.to(
                "cpu", torch.float64 if value.dtype in FLOATS else value.dtype, copy=True
            )
        if isinstance(value, list | tuple):
            return [widened(item) for item in value]
        return torch.float64 if isinstance(value, torch.dtype) else value

    exact = facts.run(**{name: widened(value) for name, value in arguments.items()})
    sizes = exact.abs()
    allowed = 32 * torch.finfo(result.dtype).eps * sizes.clamp(min=sizes.nanmedian())
    return bool(((result.cpu().double() - exact).abs() > allowed).any().item())


def is_ill_conditioned(facts: Facts, matrices: Tensor) -> bool:
    """Whether a solve may have lost every digit. The test costs an inverse, so few calls get it."""
    if not 0 < matrices.numel() <= MAX_RECOMPUTED or not is_due(facts, matrices.shape[-1]):
        return False
    worst = torch.linalg.cond(matrices, 1).amax().item()
    return bool(worst * torch.finfo(matrices.dtype).eps > 1e-2)


def is_worth_recomputing(facts: Facts, first: Tensor, operands: list[Tensor]) -> bool:
    size = sum(operand.numel() for operand in operands)
    # A running total stalls late, so a small one is always tried.
    is_wanted = (facts.scatters_sums and size <= 4096) or is_due(*_kind_of_sum(facts, first))
    return is_wanted and first.dtype in NARROW_FLOATS and 0 < size <= MAX_RECOMPUTED


def skips_recomputing(facts: Facts, first: Tensor, frame: FrameType | None) -> bool:
    """Counts the call, unless the test is due: `is_worth_recomputing` will count that one."""
    key = sites.line_of(frame), _kind_of_sum(facts, first)
    count = _tries.get(key, 0) + 1
    if count not in DUE:
        _tries[key] = count
        return True
    return False


def _kind_of_sum(facts: Facts, first: Tensor) -> tuple[Hashable, ...]:
    return facts, first.dtype, first.numel().bit_length()
