"""Runs a function only to list its ops, with the copies that the profiler sees inside them."""

from __future__ import annotations

import functools
import itertools
import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch

from _tsr.elements import is_plain
from _tsr.facts import Facts, run
from _tsr.history import Record, recorder
from _tsr.judge import Json
from _tsr.sandbox import Sandbox

RANGE = "tsr op "
COPIES = ("aten::clone", "aten::_to_copy")


def traced(function: Callable[[], object]) -> list[Json]:
    records: dict[int, Record] = {}
    numbers = itertools.count()

    def run_in_range(facts: Facts, args: Any, kwargs: Any) -> Any:
        nth = next(numbers)
        keep = functools.partial(records.__setitem__, nth)
        complete = recorder(facts, facts.named(args, kwargs), keep)
        with torch._C._profiler._RecordFunctionFast(f"{RANGE}{nth}"):
            result = run(facts, args, kwargs)
        if is_plain(result):
            complete(result)
        return result

    # The profiler would log each start and stop.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    with torch.autograd.profiler.profile(record_shapes=True) as profile, Sandbox(run_in_range):
        function()
    ranges = {it.name: it for it in profile.function_events if it.name.startswith(RANGE)}
    return [
        record.with_site(copies=list(_copies(record, ranges[f"{RANGE}{nth}"])))
        for nth, record in records.items()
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
