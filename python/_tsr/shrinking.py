"""Cuts a wrong result down for `--export`. Only real PyTorch can tell if a case still shows it."""

from __future__ import annotations

import functools
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from types import FrameType

import torch
from torch import Tensor

from _tsr import sites
from _tsr.elements import tensors_in
from _tsr.facts import Facts, run
from _tsr.rerunning import Arguments, as_given, mapped

MAX_TRIALS = 200


def shrunk(given: Arguments, shows: Callable[[Arguments], bool]) -> Arguments:
    trials = iter(range(MAX_TRIALS))

    def first_that_shows(cases: Iterator[Arguments]) -> Arguments | None:
        return next((case for case, _ in zip(cases, trials, strict=False) if shows(case)), None)

    while smaller := first_that_shows(_narrowings(given)):
        given = smaller
    return first_that_shows(iter([mapped(given, _counting)])) or given


def _narrowings(given: Arguments) -> Iterator[Arguments]:
    """Dims of one size usually belong together."""
    sizes = {size for it in tensors_in(list(given.values())) for size in it.shape if size > 1}
    for size in sorted(sizes, reverse=True):
        for new in sorted({1, 2, size // 2, size - 1} - {size}):
            yield mapped(given, functools.partial(_narrowed, size, new))


def _narrowed(old: int, new: int, tensor: Tensor) -> Tensor:
    """The dims keep their order in memory, and a tensor with gaps keeps some."""
    part = tensor[tuple(slice(new if size == old else None) for size in tensor.shape)]
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    if not tensor.permute(order).is_contiguous():
        return part
    return torch.empty_permuted(part.shape, order, dtype=part.dtype, device=part.device).copy_(part)


def _counting(tensor: Tensor) -> Tensor:
    """The same view of cells that hold 0, 1, 2 and so on."""
    if not tensor.is_floating_point():
        return tensor
    end = 1 + sum(
        (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    )
    cells = torch.arange(end, device=tensor.device).to(tensor.dtype)
    return cells.as_strided(tensor.shape, tensor.stride())


def python_kernel(facts: Facts, given: Arguments) -> str:
    """The source of the user's function that serves as the op's kernel, and its registration."""
    entered: list[FrameType] = []

    def note(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and sites.AUTHORS[frame.f_code.co_filename] == sites.USER:
            entered.append(frame)

    outer = sys.getprofile()
    sys.setprofile(note)
    try:
        run(facts, (), as_given(facts, given))
    finally:
        sys.setprofile(outer)
    if not entered:
        return ""
    code = entered[0].f_code
    source = textwrap.dedent(inspect.getsource(code))
    if source.startswith("@"):
        return source
    library, name = facts.overload.name().split("::")
    key = tensors_in(list(given.values()))[0].device.type.upper()
    return (
        f'{source}library = torch.library.Library("{library}", "IMPL")\n'
        f'library.impl("{name}", {code.co_name}, "{key}")\n'
    )
