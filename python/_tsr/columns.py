"""One run of compared code: its inputs converted, and each op held to the reference's."""

from __future__ import annotations

import contextlib
import functools
import io
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from _tsr import sites
from _tsr.elements import flat, has_memory, is_plain, storage_id, tensors_in
from _tsr.facts import Facts, Kind, run
from _tsr.leaving import unwatched
from _tsr.recording import MASK
from _tsr.rerunning import targets_of
from _tsr.sandbox import Sandbox

FLOAT_NAMES = ["float16", "bfloat16", "float32", "float64"]


@dataclass(frozen=True)
class Spec:
    """A column as it is written, such as `cpu[dtype=bfloat16]`."""

    name: str
    device: torch.device | None = None
    dtype: torch.dtype | None = None
    autocast: torch.dtype | None = None
    layout: Callable[[Tensor], Tensor] | None = None

    @staticmethod
    def parse(text: str) -> Spec:
        parts = re.fullmatch(r"(?:torch:)?([\w:]+)(?:\[(.*)\])?", text.replace(" ", ""))
        if parts is None:
            raise ValueError(f"a column is written as `cpu` or `cpu[dtype=bfloat16]`, not `{text}`")
        dtypes = {}
        for setting in parts[2].split(",") if parts[2] else []:
            name, _, value = setting.replace("torch.", "").partition("=")
            if name not in ("dtype", "autocast") or value not in FLOAT_NAMES:
                raise ValueError(
                    f"real PyTorch takes `dtype=` or `autocast=` and a float dtype, not `{setting}`"
                )
            dtypes[name] = getattr(torch, value)
        try:
            with unwatched():
                device = torch.ones(1, device=parts[1]).device
        except (RuntimeError, AssertionError):
            advice = f"`tsr python --devices {parts[1]}` holds a program to its model"
            raise ValueError(f"this PyTorch cannot run on {parts[1]}; {advice}") from None
        return Spec(text, device, **dtypes)

    def convert(self, tensor: Tensor) -> Tensor:
        dtype = self.dtype if self.dtype and tensor.is_floating_point() else tensor.dtype
        converted = tensor.to(self.device or tensor.device, dtype)
        return self.layout(converted) if self.layout else converted


@dataclass
class Step:
    op: str
    site: sites.Site
    # Against the reference's counterpart, if that has one.
    error: float | None
    operands: list[int]


@dataclass
class Run:
    spec: Spec
    value: Any = None
    error: Exception | None = None
    printed: str = ""
    # The gradients that it left, and the older tensors that it wrote to.
    effects: list[Tensor] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    # The steps that made the tensors of its value and its effects.
    ends: list[int] = field(default_factory=list)


class Columns:
    """Runs one function in column after column. The first is the reference."""

    def __init__(self, function: Callable[[], object]) -> None:
        self.function = function
        # A first run shows which tensors the code takes from outside.
        with (
            Sandbox(run) as sandbox,
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.suppress(Exception),
        ):
            function()
        # Views of those are made anew in each run, and come after what they view.
        self.inputs = [
            it for it in sandbox.inputs.values() if not _is_made_from(it, sandbox.inputs)
        ]
        self.written = [it for it in self.inputs if storage_id(it) in sandbox.written]
        self.expected: dict[Hashable, list[Tensor]] | None = None

    def run(self, spec: Spec) -> Run:
        outcome = Run(spec)
        makers: dict[int, int] = {}
        kept: dict[Hashable, list[Tensor]] = defaultdict(list)
        waiting = {key: deque(results) for key, results in (self.expected or {}).items()}

        def observe(facts: Facts, args: Any, kwargs: Any) -> Any:
            arguments = facts.named(args, kwargs)
            given = [it for it in tensors_in(list(arguments.values())) if has_memory(it)]
            operands = [makers[storage_id(it)] for it in given if storage_id(it) in makers]
            result = run(facts, args, kwargs)
            results = tensors_in(result) or targets_of(facts, arguments)
            if facts.kind is Kind.METADATA or not results or not is_plain(results):
                return result
            site, node = sites.current()
            key, error = (facts.name, site, node, results[0].shape), None
            if facts.kind is Kind.ALLOCATES:
                operands = []
            elif self.expected is None:
                kept[key].append(results[0].to("cpu", copy=True))
            elif waiting.get(key):
                expected = waiting[key].popleft()
                error = relative_error(expected, results[0])
                # For a column-major operand, the derivative of a product computes the transpose.
                if node and facts.name == "mm" and expected.shape == expected.mT.shape:
                    error = min(error, relative_error(expected.mT, results[0]))
            makers.update((storage_id(it), len(outcome.steps)) for it in results)
            outcome.steps.append(
                Step(f"{facts.name} (backward)" if node else facts.name, site, error, operands)
            )
            return result

        printed = io.StringIO()
        with _converted(self.inputs, spec), Sandbox(observe), contextlib.redirect_stdout(printed):
            try:
                with _modes(spec):
                    outcome.value = self.function()
            except Exception as error:
                outcome.error = error
            gradients = [it.grad for it in self.inputs if it.is_leaf and it.grad is not None]
            tensors = tensors_in(tree_leaves(outcome.value)) + gradients + self.written
            ends = (makers.get(storage_id(it)) for it in tensors if is_plain(it))
            outcome.ends = [nth for nth in ends if nth is not None]
            with unwatched():
                outcome.effects = [it.clone() for it in gradients + self.written]
        outcome.printed = printed.getvalue()
        if self.expected is None:
            self.expected = kept
        return outcome


def _is_made_from(tensor: Tensor, inputs: dict[int, Tensor]) -> bool:
    return tensor._base is not None and id(tensor._base) in inputs


@contextlib.contextmanager
def _converted(inputs: list[Tensor], spec: Spec) -> Iterator[None]:
    """Puts each tensor on a private copy, as `Module.to` does, and back."""
    with contextlib.ExitStack() as undo:
        with unwatched():
            copies: dict[int, Tensor] = {}
            for tensor in inputs:
                old, grad = tensor.data, tensor.grad if tensor.is_leaf else None
                undo.callback(_put, tensor, old, grad)
                _put(
                    tensor,
                    spec.convert(_private(old, copies)),
                    None if grad is None else spec.convert(grad.clone()),
                )
        yield


def _private(tensor: Tensor, copies: dict[int, Tensor]) -> Tensor:
    """The same view of a copy of its storage, which its fellow views share."""
    if storage_id(tensor) not in copies:
        copies[storage_id(tensor)] = flat(tensor.untyped_storage(), torch.uint8).clone()
    storage = copies[storage_id(tensor)].untyped_storage()
    copy = tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return copy.conj() if tensor.is_conj() else copy


def _put(tensor: Tensor, data: Tensor, grad: Tensor | None) -> None:
    with unwatched():
        if tensor.is_leaf:
            tensor.grad = None
        tensor.data = data
        if tensor.is_leaf:
            tensor.grad = grad


@contextlib.contextmanager
def _modes(spec: Spec) -> Iterator[None]:
    with contextlib.ExitStack() as modes:
        if spec.device is not None and spec.device.type != "cpu":
            modes.enter_context(spec.device)
        if spec.dtype is not None:
            modes.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(spec.dtype)
        if spec.autocast is not None and spec.device is not None:
            modes.enter_context(torch.autocast(spec.device.type, spec.autocast))
        yield


def relative_error(expected: Tensor, got: Tensor) -> float:
    """In norm. It is infinite if `got` is not finite where `expected` is."""
    wide = functools.partial(
        Tensor.to, dtype=torch.complex128 if expected.is_complex() else torch.float64
    )
    expected, got = wide(expected.cpu()), wide(got.cpu())
    counts = expected.abs() < MASK
    difference = (got - expected).where(counts, 0).norm().nan_to_num(torch.inf, torch.inf).item()
    size = expected.where(counts, 0).norm().item()
    return float(difference / size if size else min(difference, 1))
