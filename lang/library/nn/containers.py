"""Modules that hold others."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .module import Module


def _position(index: Any, count: int) -> int:
    if isinstance(index, slice):
        raise TypeError("only one item can be named here")
    return range(count)[index]


def _entries(given: Any) -> list[Any]:
    """The items of a mapping, or the pairs in a sequence."""
    if isinstance(given, (dict, ModuleDict, torch.nn.ParameterDict)):
        return list(given.items())
    entries = list(given)
    if any(len(entry) != 2 for entry in entries):
        raise ValueError("each entry is a pair of a key and a value")
    return [tuple(entry) for entry in entries]


class _Listing(Module):
    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(list(self._modules)[index], module)

    def __delitem__(self, index: Any) -> None:
        kept = list(self)
        del kept[index]
        self._renumber(kept)

    def _renumber(self, modules: list[Module]) -> None:
        for name in list(self._modules):
            delattr(self, name)
        for module in modules:
            self.add_module(str(len(self)), module)

    def _insert(self, index: int, module: Module) -> None:
        """Only numbered modules move up."""
        for nth in range(len(self), index, -1):
            self.add_module(str(nth), self._modules[str(nth - 1)])
        self.add_module(str(index), module)

    def pop(self, key: Any) -> Any:
        taken = self[key]
        del self[key]
        return taken

    def __iadd__(self, modules: Iterable[Module]) -> Module:
        return self.extend(list(modules))

    def __add__(self, other: Iterable[Module]) -> Module:
        joined = Sequential() if isinstance(self, Sequential) else ModuleList()
        return joined.extend([*self, *other])

    def append(self, module: Module) -> Module:
        self.add_module(str(len(self)), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Module:
        for module in modules:
            self.append(module)
        return self


class Sequential(_Listing):
    def __init__(self, *args: Any) -> None:
        """Applies its modules in turn."""
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], collections.OrderedDict)
        for name, module in args[0].items() if is_named else enumerate(args):
            self.add_module(str(name), module)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return type(self)(collections.OrderedDict(list(self._modules.items())[index]))
        return super().__getitem__(index)

    def __rmul__(self, count: int) -> Module:
        return self * count

    def __imul__(self, count: int) -> Module:
        return self.extend(list(self * count)[len(self) :])

    def insert(self, index: int, module: Module) -> Module:
        if not isinstance(module, Module):
            raise AssertionError(f"only a module can be inserted, not {type(module).__name__}")
        self._insert(index if index == len(self) else _position(index, len(self)), module)
        return self

    def __mul__(self, count: int) -> Any:
        if count <= 0:
            raise ValueError(f"a sequence cannot be repeated {count} times")
        return Sequential(*list(self) * count)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_Listing):
    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        """A list whose modules count as children."""
        super().__init__()
        self.extend([] if modules is None else modules)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int and str(index) in self._modules:
            return self._modules[str(index)]
        found = super().__getitem__(index)
        return type(self)(found) if isinstance(index, slice) else found

    def insert(self, index: int, module: Module) -> None:
        self._insert(index, module)

    def _child_reprs(self) -> list[str]:
        """Neighbours that look alike share a line."""
        texts = [repr(module) for module in self]
        starts = [at for at, text in enumerate(texts) if at == 0 or text != texts[at - 1]]
        return [
            f"({start}): {texts[start]}"
            if end - start == 1
            else f"({start}-{end - 1}): {end - start} x {texts[start]}"
            for start, end in zip(starts, [*starts[1:], len(texts)], strict=False)
        ]


class ModuleDict(Module):
    def __init__(self, modules: Any = None) -> None:
        """A dict whose modules count as children."""
        super().__init__()
        self.update([] if modules is None else modules)

    def update(self, modules: Any) -> None:
        for name, module in _entries(modules):
            self[name] = module

    def pop(self, key: str) -> Module:
        taken = self[key]
        del self[key]
        return taken

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __getitem__(self, name: str) -> Module:
        return self._modules[name]

    def __setitem__(self, name: str, module: Module) -> None:
        self.add_module(name, module)

    def __delitem__(self, name: str) -> None:
        del self._modules[name], vars(self)[name]

    def keys(self) -> Iterable[str]:
        return self._modules.keys()

    def values(self) -> Iterable[Module]:
        return self._modules.values()

    def items(self) -> Iterable[tuple[str, Module]]:
        return self._modules.items()
