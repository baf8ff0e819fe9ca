"""Runs a function only to list its ops, with the copies that the profiler sees inside them."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from _tsr import mode
from _tsr.elements import flat, has_memory, is_plain, tensors_in
from _tsr.facts import Facts
from _tsr.history import Record, recorder
from _tsr.judge import Json
from _tsr.leaving import unwatched

RANGE = "tsr op "
COPIES = ("aten::clone", "aten::_to_copy")


class Tracer:
    def __init__(self) -> None:
        self.records: dict[int, Record] = {}
        self.calls = 0
        self.made: set[int] = set()
        # Older storages that the function has written to, each with a copy of what it held.
        self.written: dict[int, tuple[UntypedStorage, Tensor]] = {}

    def __call__(self, facts: Facts, args: Any, kwargs: Any) -> Any:
        arguments = facts.named(args, kwargs)
        for target in tensors_in([it for name, it in arguments.items() if name in facts.written]):
            self._keep(target)
        self.calls = nth = self.calls + 1
        complete = recorder(facts, arguments, lambda it: self.records.__setitem__(nth, it))
        with torch._C._profiler._RecordFunctionFast(f"{RANGE}{nth}"):
            result = mode.run(facts, args, kwargs)
        if is_plain(result):
            complete(result)
            given = {view.storage for _, view in self.records[nth].operands}
            self.made |= {view.storage for view in self.records[nth].results} - given
        return result

    def _keep(self, target: Tensor) -> None:
        if has_memory(target):
            storage = target.untyped_storage()
            if storage._cdata not in self.made and storage._cdata not in self.written:
                self.written[storage._cdata] = storage, flat(storage, torch.uint8).clone()

    def restore(self) -> None:
        for storage, old in self.written.values():
            flat(storage, torch.uint8)[: len(old)].copy_(old)


def traced(function: Callable[[], object]) -> list[Json]:
    """The elements of older tensors and the random generators are put back afterwards."""
    tracer = Tracer()
    # The profiler would log each start and stop.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with unwatched():
        states = torch.get_rng_state(), [torch.cuda.get_rng_state(gpu) for gpu in gpus]
    with mode.entered() as watch, torch.autograd.profiler.profile(record_shapes=True) as profile:
        outer, watch.tracer = watch.tracer, tracer
        try:
            function()
        finally:
            watch.tracer = outer
            with unwatched():
                tracer.restore()
                torch.set_rng_state(states[0])
                torch.cuda.set_rng_state_all(states[1])
    ranges = {it.name: it for it in profile.function_events if it.name.startswith(RANGE)}
    return [
        record.with_site(copies=list(_copies(record, ranges[f"{RANGE}{nth}"])))
        for nth, record in tracer.records.items()
    ]


def _copies(record: Record, event: Any) -> Iterator[tuple[int | None, int]]:
    """The operand and the bytes of each copy that the op made, apart from its own result."""
    for inner in event.cpu_children:
        if inner.name not in COPIES:
            yield from _copies(record, inner)
        elif not event.name.startswith(RANGE) and (shape := tuple(inner.input_shapes[0])):
            views = [view for _, view in record.operands]
            nth = next((nth for nth, view in enumerate(views) if view.shape == shape), None)
            view = (record.results or views)[0] if nth is None else views[nth]
            yield nth, math.prod(shape) * view.dtype.itemsize
