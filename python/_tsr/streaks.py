"""Counts how often in a row an update has left a 16-bit tensor as it was."""

from __future__ import annotations

import weakref
from collections.abc import Hashable

import torch
from torch import Tensor, UntypedStorage

from _tsr import sites
from _tsr.elements import fills_storage, flat
from _tsr.facts import Facts

# The engine's own count for a finding.
MAX_LOST = 16
MAX_SAMPLED = 64
MAX_STREAKS = 8

# For each storage, the count of each line that has updated it or what it was made of.
_streaks: weakref.WeakKeyDictionary[UntypedStorage, dict[Hashable, int]] = (
    weakref.WeakKeyDictionary()
)
# The lines that have had their finding.
_reported: set[Hashable] = set()


class Update:
    """One op that adds to or scales `tensor`, in place or not. It is made before the op runs."""

    def __init__(self, facts: Facts, tensor: Tensor, operands: list[Tensor]) -> None:
        self._line = facts, sites.line_of(sites.calling_frame())
        self._key = self._line, tensor.storage_offset()
        self._inherited = inherited(operands)
        self._count = _streaks.get(tensor.untyped_storage(), {}).get(self._key, 0) + 1
        self._is_in_place = "self" in facts.written
        self._before = _sample(tensor).clone() if self._is_in_place else tensor
        # The judge looks at every element, and may disagree. It is then asked less and less.
        is_due = self._count >= MAX_LOST and self._count & (self._count - 1) == 0
        self.is_due = is_due and self._line not in _reported

    def is_lost(self, result: Tensor) -> bool:
        after = _sample(result) if self._is_in_place else result
        is_alike = (after.dtype, after.device) == (self._before.dtype, self._before.device)
        is_lost = is_alike and torch.equal(after, self._before)
        self._inherited.pop(self._key, None)
        pass_on({self._key: self._count, **self._inherited} if is_lost else self._inherited, result)
        return is_lost

    def mute(self) -> None:
        _reported.add(self._line)


def inherited(operands: list[Tensor]) -> dict[Hashable, int]:
    """A result goes on from its operands, as in `average = 0.01 * x + 0.99 * average`."""
    streaks: dict[Hashable, int] = {}
    for operand in operands if _streaks else []:
        for key, count in _streaks.get(operand.untyped_storage(), {}).items():
            streaks[key] = max(count, streaks.get(key, 0))
    return streaks


def pass_on(streaks: dict[Hashable, int], result: Tensor) -> None:
    if streaks:
        longest = sorted(streaks.items(), key=lambda streak: -streak[1])[:MAX_STREAKS]
        _streaks[result.untyped_storage()] = dict(longest)
    elif _streaks:
        _streaks.pop(result.untyped_storage(), None)


def _sample(tensor: Tensor) -> Tensor:
    if tensor.numel() <= MAX_SAMPLED:
        return tensor
    if tensor.is_contiguous():
        cells = tensor.view(-1)
    elif fills_storage(tensor):
        cells = flat(tensor.untyped_storage(), tensor.dtype)
    else:
        return tensor
    return cells[:: tensor.numel() // MAX_SAMPLED | 1]
