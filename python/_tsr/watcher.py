"""What is done before and after each op, by the op's kind."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor

from _tsr import sites
from _tsr.calls import Call
from _tsr.elements import View, has_memory, tensors_in
from _tsr.facts import Facts, Kind
from _tsr.judge import JUDGE, write_to_terminal
from _tsr.ledger import LEDGER, Standing

Arguments = dict[str, Any]
Operands = list[tuple[str, Tensor]]
# It is given the op's result.
Sequel = Callable[[Any], None]


def operands_of(arguments: Arguments) -> Operands | None:
    """`None` if one of them has no strided memory."""
    operands = []
    for name, value in arguments.items():
        if isinstance(value, Tensor):
            operands.append((name, value))
        elif type(value) is list and value and not isinstance(value[0], int):
            operands += [(name, tensor) for tensor in tensors_in(value)]
    for _, tensor in operands:
        if not has_memory(tensor):
            if not tensor.is_meta:
                JUDGE.unseen["Layout"] += 1
            return None
    return operands


def before(facts: Facts, arguments: Arguments) -> Sequel | None:
    """Gives what is to be done after the op."""
    if facts.kind is Kind.ALLOCATES:
        # Its template may well be on the meta device.
        return functools.partial(_allocate, facts)
    operands = operands_of(arguments)
    if operands is None:
        return None
    if facts.kind is Kind.RESIZES:
        return _before_resizing(facts, operands[0][1])
    if facts.kind is Kind.UNSCALES:
        return _before_unscaling(arguments)
    if facts.kind is Kind.FOREACH and (items := list(_items(facts, arguments))):
        return functools.partial(_after_each, [_before_call(item) for item in items])
    return _before_call(Call(facts, arguments, operands))


def _before_call(call: Call) -> Sequel:
    call.before()
    return call.after


def _allocate(facts: Facts, result: Tensor) -> None:
    if result.numel() > 0:
        LEDGER.allocate(result, facts, 0, sites.capture())


def _before_resizing(facts: Facts, tensor: Tensor) -> Sequel:
    LEDGER.follow(tensor, is_read=False)
    size = tensor.untyped_storage().nbytes()
    return lambda _: LEDGER.allocate(tensor, facts, size, sites.capture())


def _before_unscaling(arguments: Arguments) -> Sequel:
    sites.is_loss_scaled, gradients = False, arguments["self"]
    followed = [it for it in gradients if LEDGER.standing(it) is Standing.FOLLOWED]
    for gradient in followed:
        JUDGE.queue({"Dismiss": View.of(gradient).json()})
    if followed:
        JUDGE.ask()

    def explain(_: object) -> None:
        # The overflow may have been another process's.
        for gradient in gradients if arguments["found_inf"].item() else []:
            if LEDGER.standing(gradient) is None:
                LEDGER.enter(gradient.untyped_storage(), Standing.EXPLAINED)

    return explain


def _items(facts: Facts, arguments: Arguments) -> Iterator[Call]:
    """A `_foreach_` op as one call for each tensor. There are none if ATen has no such op."""
    positional = [it for name, it in arguments.items() if name not in ("alpha", "dtype")]
    keywords = {name: it for name, it in arguments.items() if name in ("alpha", "dtype")}
    for nth in range(max(len(it) for it in positional if isinstance(it, list))):
        args = [it[nth] if isinstance(it, list) else it for it in positional]
        item = facts.of_item(args)
        if item is None:
            return
        own = item.named(args, keywords)
        yield Call(item, own, [(name, it) for name, it in own.items() if isinstance(it, Tensor)])


def _after_each(sequels: list[Sequel], results: list[Tensor] | None) -> None:
    for nth, sequel in enumerate(sequels):
        sequel(results[nth] if results else None)


def excuse(name: str, error: Exception) -> None:
    """A fault of tsr's must not stop the program, nor go unmentioned."""
    if not JUDGE.unseen["Fault"]:
        write_to_terminal(f"tsr: cannot watch {name}, by a fault of its own: {error!r}\n")
    JUDGE.unseen["Fault"] += 1
