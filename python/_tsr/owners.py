"""The paths of modules, parameters and buffers. None of them knows its own."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Hashable, Iterator
from types import FrameType

from torch import Tensor
from torch.nn import Module, Parameter

from _tsr.elements import has_memory, storage_id

# The path of a module, and its class.
Label = tuple[str, str]
# `parameter`, `buffer` or `gradient of`, and the path.
Owner = tuple[str, str]

_CALL_OF_MODULE = Module._call_impl.__code__
# By identity, since a module may define equality.
_labels: dict[int, tuple[weakref.ref[Module], Label]] = {}
# What all objects have been searched for, with the storages that were found then.
_searched: set[Hashable] = set()


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def label(call: FrameType) -> Label:
    """Of the module that `call` is running."""
    module = call.f_locals["self"]
    if id(module) not in _labels:
        # Its path starts at the outermost of the running modules that holds it.
        running = [it.f_locals["self"] for it in frames(call) if it.f_code is _CALL_OF_MODULE]
        for outer in reversed(running):
            if id(module) not in _labels:
                _learn(outer)
    return _labels[id(module)][1]


def _learn(root: Module) -> None:
    prefix = _labels[id(root)][1][0] if id(root) in _labels else ""
    for path, module in Module.named_modules(root, prefix=prefix):
        key = id(module)
        gone = weakref.ref(module, lambda _, key=key, labels=_labels: labels.pop(key, None))  # type: ignore[misc]
        _labels[key] = gone, (path, type(module).__name__)


def owner(tensor: Tensor, within: Label | None = None) -> Owner | None:
    """The parameter or buffer in whose storage `tensor` lies, if need be of one module alone."""
    storage = storage_id(tensor)
    if within is None and isinstance(tensor, Parameter) and storage not in _searched:
        # A container is never called, and neither is a model before its first step.
        search_once(storage)
        _searched.update(it for it, _ in _owned(None))
    return next((owner for it, owner in _owned(within) if it == storage), None)


def _owned(within: Label | None) -> Iterator[tuple[int, Owner]]:
    for reference, (path, kind) in list(_labels.values()):
        if within not in (None, (path, kind)):
            continue
        state = getattr(reference(), "__dict__", {})
        for role, table in [("parameter", "_parameters"), ("buffer", "_buffers")]:
            for name, tensor in state.get(table, {}).items():
                if type(tensor) in (Tensor, Parameter) and has_memory(tensor):
                    whole = f"{path}.{name}" if path else name
                    yield storage_id(tensor), (role, whole)
                    if tensor.is_leaf and tensor.grad is not None and has_memory(tensor.grad):
                        yield storage_id(tensor.grad), ("gradient of", whole)


def search_once(occasion: Hashable) -> None:
    """Learns of every module there is, which takes a good part of a second."""
    if occasion in _searched:
        return
    _searched.add(occasion)
    # `isinstance` would wake lazy objects.
    modules = [
        it for it in gc.get_objects() if issubclass(type(it), Module) and "_modules" in vars(it)
    ]
    children = {id(child) for module in modules for child in module._modules.values()}
    for module in modules:
        if id(module) not in children:
            _learn(module)
