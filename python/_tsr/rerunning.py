"""What `--audit` and `--devices` share: choosing calls to make again, and keeping their operands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from _tsr import owners, sites
from _tsr.elements import has_memory, is_spaced, tensors_in
from _tsr.facts import Facts, Kind
from _tsr.judge import Json
from _tsr.ledger import LEDGER, Standing

Arguments = dict[str, Any]

# How often a line is tried with each layout, dtype and order of size.
MAX_TRIES = 3
MAX_ELEMENTS = 1 << 26


class Tries:
    def __init__(self) -> None:
        self.counts: Counter[Hashable] = Counter()

    def is_due(self, facts: Facts, arguments: Arguments) -> bool:
        """A call whose result is undefined, or has a finding coming, is never due."""
        operands = tensors_in(list(arguments.values()))
        if facts.kind not in (Kind.ORDINARY, Kind.FOREACH) or not all(map(has_memory, operands)):
            return False
        node = torch._C._current_autograd_node()
        line = sites.line_of(sites.calling_frame()), node and node.name()
        key = facts, line, arguments.get("dtype"), *map(_kind_of, operands[:8])
        if self.counts[key] >= MAX_TRIES or _is_undefined(facts, arguments, operands):
            return False
        self.counts[key] += 1
        return True


def _kind_of(tensor: Tensor) -> Hashable:
    order = tuple(sorted(range(tensor.dim()), key=tensor.stride))
    layout = order, tensor.is_contiguous(), tensor.storage_offset() > 0, 0 in tensor.stride()
    return tensor.dtype, tensor.device, layout, tensor.numel().bit_length() // 2


def _is_undefined(facts: Facts, arguments: Arguments, operands: list[Tensor]) -> bool:
    if any(LEDGER.standing(it) in (Standing.FRESH, Standing.FOLLOWED) for it in operands):
        return True
    return any(
        not is_spaced(target) or sum(torch._C._is_alias_of(it, target) for it in operands) > 1
        for target in targets_of(facts, arguments)
    )


def is_random(facts: Facts, arguments: Arguments) -> bool:
    """Attention is tagged so for its dropout, which is mostly off."""
    is_tagged = torch.Tag.nondeterministic_seeded in facts.overload.tags
    return is_tagged and ("dropout_p" not in facts.parameters or bool(arguments.get("dropout_p")))


def is_too_large(arguments: Arguments) -> bool:
    return sum(it.numel() for it in tensors_in(list(arguments.values()))) > MAX_ELEMENTS


def targets_of(facts: Facts, arguments: Arguments) -> list[Tensor]:
    return tensors_in([value for name, value in arguments.items() if name in facts.written])


def mapped(arguments: Arguments, change: Callable[[Tensor], Tensor]) -> Arguments:
    def changed(value: Any) -> Any:
        if isinstance(value, Tensor):
            return change(value)
        return [changed(item) for item in value] if isinstance(value, list | tuple) else value

    return {name: changed(value) for name, value in arguments.items()}


def as_given(facts: Facts, arguments: Arguments) -> Arguments:
    """The arguments, with copies of those that the call is about to write."""
    targets = {id(target) for target in targets_of(facts, arguments)}
    return mapped(arguments, lambda it: strided_copy(it) if id(it) in targets else it)


def strided_copy(tensor: Tensor) -> Tensor:
    """It must not see a cell twice."""
    copy = torch.empty_strided(
        tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device
    )
    return copy.copy_(tensor)


def site_of(operands: list[Tensor], *, is_final: bool) -> Json:
    """Only a site that is sure to be shown is worth a search for the owners of its operands."""
    site, node = sites.current()
    if is_final:
        owners.search_once(site[:4])
    named = [owners.owner(operand) for operand in operands[:8] if is_final]
    calls = [] if node else sites.user_calls()
    return sites.describe(site, node, calls=calls, owners=list(dict.fromkeys(filter(None, named))))
