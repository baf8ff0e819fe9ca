"""Modules that hold parameters, as a list or as a dict."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .containers import _entries, _position
from .module import Module


class _Holder(Module):
    def _hold(self, name: str, value: Any) -> None:
        if isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter):
            value = torch.nn.Parameter(value)
        setattr(self, name, value)

    def _listing(self, entries: Iterable[tuple[Any, Any]], kind_of: Any) -> str:
        lines = []
        for name, value in entries:
            text = f"Object of type: {type(value).__name__}"
            if isinstance(value, torch.Tensor):
                size = "x".join(map(str, value.shape))
                place = f" ({value.device})" if value.is_cuda else ""
                text = (
                    f"{type(value).__name__} containing: [{kind_of(value)} of size {size}{place}]"
                )
            lines.append(f"  ({name}): {text}")
        return "\n".join(lines)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise RuntimeError(f"a {type(self).__name__} only holds values, and cannot be called")


class ParameterList(_Holder):
    def __init__(self, values: Iterable[Any] | None = None) -> None:
        """A list whose tensors count as parameters."""
        super().__init__()
        self._size = 0
        self.extend([] if values is None else values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, str(nth)) for nth in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return type(self)().extend(list(self)[index])
        return getattr(self, str(_position(index, len(self))))

    def __setitem__(self, index: int, value: Any) -> None:
        self._hold(str(_position(index, len(self))), value)

    def __iadd__(self, values: Iterable[Any]) -> Any:
        return self.extend(values)

    def append(self, value: Any) -> Any:
        self._size += 1
        self[-1] = value
        return self

    def extend(self, values: Iterable[Any]) -> Any:
        if isinstance(values, torch.Tensor):
            raise TypeError("extend takes several values; append takes one tensor")
        for value in values:
            self.append(value)
        return self

    def extra_repr(self) -> str:
        return self._listing(enumerate(self), lambda tensor: tensor.dtype)


def _checked_key(key: Any) -> str:
    if not isinstance(key, str):
        raise TypeError(f"the key of a parameter is a str, not {type(key).__name__}")
    return key


class ParameterDict(_Holder):
    def __init__(self, parameters: Any = None) -> None:
        """A dict whose tensors count as parameters. The keys of a plain dict are sorted first."""
        super().__init__()
        self._keys: dict[str, None] = {}
        self.update([] if parameters is None else parameters)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self._keys))

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> Any:
        return getattr(self, _checked_key(key))

    def __setitem__(self, key: str, value: Any) -> None:
        self._keys[key] = None
        self._hold(_checked_key(key), value)

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __or__(self, other: Any) -> Any:
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> Any:
        joined = other.copy()
        joined.update(self)
        return joined

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def keys(self) -> Iterable[str]:
        return self._keys.keys()

    def values(self) -> Iterable[Any]:
        return (self[key] for key in self._keys)

    def items(self) -> Iterable[tuple[str, Any]]:
        return ((key, self[key]) for key in self._keys)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._keys else default

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self._keys:
            self[key] = default
        return self[key]

    def pop(self, key: str) -> Any:
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Any]:
        if not self._keys:
            raise KeyError("the dict is empty")
        key = list(self._keys)[-1]
        return key, self.pop(key)

    def clear(self) -> None:
        for key in list(self._keys):
            del self[key]

    def copy(self) -> Any:
        return ParameterDict(list(self.items()))

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> Any:
        return ParameterDict([(key, default) for key in keys])

    def update(self, parameters: Any) -> None:
        entries = _entries(parameters)
        if isinstance(parameters, dict) and not isinstance(parameters, collections.OrderedDict):
            entries.sort(key=lambda entry: entry[0])
        for key, value in entries:
            self[key] = value

    def extra_repr(self) -> str:
        return self._listing(self.items(), lambda tensor: tensor.type())
