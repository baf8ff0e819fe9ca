"""`torch.ops.aten`: the ops under PyTorch's own names for them, overload by overload."""

from typing import Any

import _tsr


class _OpOverload:
    def __init__(self, packet: "_OpOverloadPacket", overload: str) -> None:
        self.overloadpacket = packet
        self._overloadname = overload
        self.__name__ = f"{packet.__name__}.{overload}"

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return _tsr.call_aten(self.overloadpacket.__name__, self._overloadname, args, keywords)

    def __getattr__(self, name: str) -> Any:
        _tsr.unsupported(f"`torch.ops.{self}.{name}`")

    def name(self) -> str:
        return f"aten::{self.__name__}".removesuffix(".default")

    def __str__(self) -> str:
        return f"aten.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverload(op='{self.overloadpacket}', overload='{self._overloadname}')>"


class _OpOverloadPacket:
    """One op. If it is called itself, its arguments choose the overload."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return _tsr.call_aten(self.__name__, None, args, keywords)

    def __getattr__(self, name: str) -> _OpOverload:
        if name not in self.overloads():
            raise AttributeError(f"The underlying op of '{self}' has no overload name '{name}'")
        return vars(self).setdefault(name, _OpOverload(self, name))

    def overloads(self) -> list[str]:
        return list(_tsr.aten_overloads(self.__name__))

    def __str__(self) -> str:
        return f"aten.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverloadPacket(op='{self}')>"


class _Aten:
    def __getattr__(self, name: str) -> _OpOverloadPacket:
        if not _tsr.aten_overloads(name):
            raise AttributeError(f"'_OpNamespace' 'aten' object has no attribute '{name}'")
        return vars(self).setdefault(name, _OpOverloadPacket(name))
