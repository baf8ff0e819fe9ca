"""The latest calls, without their elements. The judge makes `why` and `trace` of them."""

from __future__ import annotations

import struct
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage

from _tsr import sites
from _tsr.elements import View, dtype_name, has_memory, raw_bytes, tensors_in
from _tsr.facts import Facts
from _tsr.judge import Json
from _tsr.rerunning import targets_of

MAX_RECORDS = 1 << 14
MAX_BEHIND = 64
# The engine has one device and one generator for a call, and only strided tensors.
LEFT_OUT = frozenset(["device", "layout", "pin_memory", "non_blocking", "generator"])


class Operand(NamedTuple):
    """Stands for a tensor among the arguments of a record."""

    nth: int


class Record(NamedTuple):
    facts: Facts
    arguments: dict[str, Any]
    operands: list[tuple[str, View]]
    results: list[View]
    device: str
    site: sites.Site
    node: str | None

    def json(self, **more: Json) -> Json:
        facts = self.facts
        arguments = [(name, it) for name, it in self.arguments.items() if name not in LEFT_OUT]
        operands = [
            view.json(
                name=name,
                is_read=name not in facts.overwritten and name != facts.template,
                is_written=name in facts.written,
            )
            for name, view in self.operands
        ]
        return {
            "op": facts.path,
            "arguments": [(name, _encoded(value)) for name, value in arguments],
            "operands": operands,
            "results": [view.json() for view in self.results],
            "device": self.device,
            "is_pointwise": facts.is_pointwise,
            **more,
        }

    def with_elements(self, operands: list[Tensor]) -> tuple[Json, list[bytes]]:
        """The call and its blobs, for the judge to make it again by itself."""
        call = self.json()
        for nth, (seen, tensor) in enumerate(zip(call["operands"], operands, strict=True)):
            seen.update(elements={"Blob": nth}, is_flipped=tensor.is_conj() or tensor.is_neg())
        return call, [raw_bytes(tensor) for tensor in operands]

    def with_site(self, **more: Json) -> Json:
        return [self.json(**more), sites.describe(self.site, self.node)]


def begin(facts: Facts, arguments: dict[str, Any]) -> Record:
    """Describes a call whose results are yet to be added."""
    operands: list[tuple[str, View]] = []
    devices = [torch.device(arguments.get("device") or "cpu").type]

    def detached(name: str, value: object) -> object:
        if isinstance(value, Tensor):
            operands.append((name, View.of(value)))
            if not value.is_cpu:
                devices.append(value.device.type)
            return Operand(len(operands) - 1)
        if isinstance(value, list | tuple):
            return [detached(name, item) for item in value]
        return None if isinstance(value, UntypedStorage) else value

    arguments = {name: detached(name, value) for name, value in arguments.items()}
    return Record(facts, arguments, operands, [], devices[-1], *sites.current())


def recorder(
    facts: Facts, arguments: dict[str, Any], keep: Callable[[Record], None]
) -> Callable[[Any], None]:
    """Gives what completes the record of an op."""
    given = tensors_in(list(arguments.values()))
    if not all(map(has_memory, given)):
        arguments = {}
    record = begin(facts, arguments)
    targets = targets_of(facts, arguments)

    def complete(result: object) -> None:
        record.results.extend(View.of(it) for it in tensors_in(result) or targets)
        keep(record)

    return complete


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def _encoded(value: object) -> Json:
    match value:
        case None:
            return "None"
        case Operand(nth):
            return {"Tensor": nth}
        case bool():
            return {"Bool": value}
        case int():
            return {"Int": value}
        case float():
            return {"Float": _bits(value)}
        case complex():
            return {"Complex": [_bits(value.real), _bits(value.imag)]}
        case list():
            return {"List": [_encoded(item) for item in value]}
        case torch.dtype() | torch.memory_format():
            return {"Constant": dtype_name(value)}
        case _:
            return {"Str": str(value)}


class History:
    def __init__(self) -> None:
        self.records: deque[Record] = deque(maxlen=MAX_RECORDS)
        # The calls whose epsilon was zero in their dtype, by their result. These are always kept.
        self.underflows: weakref.WeakKeyDictionary[UntypedStorage, Record] = (
            weakref.WeakKeyDictionary()
        )

    def behind(self, tensor: Tensor) -> list[Json]:
        """The latest calls that made or wrote this tensor's storage, or those of their operands."""
        wanted, found = {View.of(tensor).storage}, []
        for record in reversed(list(self.records)):
            made = wanted.intersection(view.storage for view in record.results)
            if made:
                found.append(record)
                # Before a storage was made, its id was another's.
                wanted = wanted - made | {view.storage for _, view in record.operands}
            if len(found) == MAX_BEHIND or not wanted:
                break
        return [record.with_site() for record in reversed(found)]

    def underflows_behind(self, tensors: Iterable[Tensor]) -> list[Json]:
        records = [self.underflows.get(it.untyped_storage()) for it in tensors if self.underflows]
        return [record.with_site() for record in records if record is not None]


HISTORY = History()
