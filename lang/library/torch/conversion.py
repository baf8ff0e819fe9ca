"""`torch.asarray`, and the names of layouts and types."""

from typing import Any

import _tsr
import torch

from .dtypes import from_numpy

newaxis = None


class layout:
    """tsr's tensors all have the one layout."""

    def __repr__(self) -> str:
        return "torch.strided"


strided = layout()


def asarray(
    obj: Any,
    *,
    dtype: torch.dtype | None = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> torch.Tensor:
    """A tensor on the memory of a tensor or an array if that can be, and otherwise a copy."""
    kind = type(obj).__name__
    if kind == "generic" and copy is False:
        raise RuntimeError("a tensor cannot share the memory of a NumPy scalar")
    if kind == "ndarray":
        obj = from_numpy(obj)
    if not isinstance(obj, torch.Tensor):
        if copy is False:
            raise ValueError("a tensor cannot share the memory of a sequence")
        return torch.tensor(obj, dtype=dtype, device=device, requires_grad=bool(requires_grad))
    if device is None and torch.get_default_device().type != "cpu":
        device = torch.get_default_device()
    result = obj.to(device, dtype)
    if result is not obj and copy is False:
        raise ValueError("a tensor of another dtype or device cannot share the memory")
    if result is obj and copy:
        result = obj.clone()
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.requires_grad_(requires_grad) if result.is_leaf else result.detach()


def typename(obj: Any, /) -> str:
    """The legacy type of a tensor, or the name of another value's class."""
    if isinstance(obj, torch.Tensor):
        return obj.type()
    if obj is torch.nn.Parameter:
        return "torch.nn.parameter.Parameter"
    if type(obj) not in (bool, int, float, complex, str, list, tuple, dict, set, type(None)):
        _tsr.unsupported("the module that defines this value")
    return type(obj).__name__
