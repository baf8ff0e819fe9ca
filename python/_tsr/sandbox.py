"""Runs code only to look at it, and then puts back the tensors and the generators."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from _tsr import mode
from _tsr.elements import flat, has_memory, is_plain, storage_id, tensors_in
from _tsr.facts import Facts
from _tsr.leaving import unwatched
from _tsr.rerunning import targets_of


class Sandbox(contextlib.ExitStack):
    """Within it, `runner` runs each op of this thread, and nothing is watched."""

    def __init__(self, runner: mode.Runner) -> None:
        super().__init__()
        self._runner = runner
        self._made: set[int] = set()
        # The tensors from before that ops were given, by identity.
        self.inputs: dict[int, Tensor] = {}
        # The storages from before that ops have written to, each with a copy of what it held.
        self.written: dict[int, tuple[UntypedStorage, Tensor]] = {}

    def __enter__(self) -> Sandbox:  # noqa: PYI034
        gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
        with unwatched():
            states = torch.get_rng_state(), [torch.cuda.get_rng_state(gpu) for gpu in gpus]
        watch = self.enter_context(mode.entered())
        self.callback(self._restore, *states)
        self.callback(setattr, watch, "tracer", watch.tracer)
        watch.tracer = self._run
        return self

    def _run(self, facts: Facts, args: Any, kwargs: Any) -> Any:
        arguments = facts.named(args, kwargs)
        given = [it for it in tensors_in(list(arguments.values())) if has_memory(it)]
        for tensor in given:
            # A tensor of constants reaches its first op already made.
            if facts.name == "lift_fresh":
                self._made.add(storage_id(tensor))
            if storage_id(tensor) not in self._made and id(tensor) not in self.inputs:
                self._borrow(tensor)
        for target in filter(has_memory, targets_of(facts, arguments)):
            storage = target.untyped_storage()
            if storage._cdata not in self._made and storage._cdata not in self.written:
                self.written[storage._cdata] = storage, flat(storage, torch.uint8).clone()
        result = self._runner(facts, args, kwargs)
        if is_plain(result):
            self._made |= set(map(storage_id, tensors_in(result))) - set(map(storage_id, given))
        return result

    def _borrow(self, tensor: Tensor) -> None:
        self.inputs[id(tensor)] = tensor
        if tensor.is_leaf and tensor.requires_grad:
            self.callback(setattr, tensor, "grad", tensor.grad)

    def _restore(self, state: Tensor, gpu_states: list[Tensor]) -> None:
        with unwatched():
            for storage, old in self.written.values():
                flat(storage, torch.uint8)[: len(old)].copy_(old)
            torch.set_rng_state(state)
            torch.cuda.set_rng_state_all(gpu_states)
