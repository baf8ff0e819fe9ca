"""The short way for most calls: their operands are sound, and at most their result is to be checked.

Each microsecond here shows in the time of a small model.
"""

from __future__ import annotations

from cmath import isfinite
from typing import Any

import torch
from torch import Tensor, strided
from torch._C import _is_alias_of

from _tsr import watcher
from _tsr.calls import MAX_COPIED, Call
from _tsr.elements import FLOATS, has_memory, is_plain, storage_id
from _tsr.facts import Facts
from _tsr.ledger import LEDGER

TENSORS = frozenset([Tensor, torch.nn.Parameter])
NUMBERS = frozenset([int, float])
OPTIONS = NUMBERS | {
    bool,
    str,
    type(None),
    torch.dtype,
    torch.device,
    torch.layout,
    torch.memory_format,
}


def is_routine(facts: Facts, args: Any, kwargs: Any) -> bool:
    dtypes, entries, target = facts.routine_dtypes, LEDGER.entries, None
    for value in (*args, *kwargs.values()) if kwargs else args:
        kind = type(value)
        if kind in TENSORS:
            if value.dtype not in dtypes:
                return False
            if entries and (not has_memory(value) or storage_id(value) in entries):
                return False
            if target is not None:
                if _is_alias_of(value, target):
                    return False
            elif facts.written:
                target = value
                if value.layout is not strided or not value.is_contiguous():
                    return False
        elif kind is list:
            if value and type(value[0]) is not int and not is_routine(facts, value, None):
                return False
        elif kind not in OPTIONS:
            return False
    return True


def run(facts: Facts, args: Any, kwargs: Any) -> Any:
    if not facts.computes:
        return facts.run(*args, **kwargs)
    if facts.harmless and len(args) == 2 and type(args[1]) in NUMBERS and not kwargs:
        least, greatest = facts.harmless
        if least <= abs(args[1]) <= greatest:
            return facts.run(*args)
    old = None
    if facts.written and (args[0].numel() <= MAX_COPIED or not _is_finite(args[0])):
        old = args[0].clone()
    result = facts.run(*args, **kwargs)
    if type(result) not in OPTIONS and not (type(result) in TENSORS and _is_finite(result)):
        _look_closer(facts, facts.named(args, kwargs), old, result)
    return result


def _is_finite(tensor: Tensor) -> bool:
    """It may be wrong when it says no."""
    try:
        return tensor.dtype not in FLOATS or (
            (tensor.is_cpu or has_memory(tensor)) and isfinite(tensor.sum().item())
        )
    except RuntimeError:
        # Some layouts have no sum.
        return False


def _look_closer(facts: Facts, arguments: dict[str, Any], old: Tensor | None, result: Any) -> None:
    try:
        operands = watcher.operands_of(arguments)
        if operands is not None and is_plain(result):
            call = Call(facts, arguments, operands)
            if facts.written:
                call.old = {id(operands[0][1]): old}
            call.after(result)
    except Exception as error:
        watcher.excuse(facts.path, error)
