"""Between NumPy's values and the CPU tensors that stand behind them."""

from typing import Any

import _tsr
import torch

from .arrays import _Array, generic, ndarray
from .dtypes import _dtype_of, _promoted, _torch_dtype

_PYTHON = (bool, int, float, complex)


def _tensor_of(data: Any) -> torch.Tensor:
    """Shares the memory of an array or a tensor."""
    if isinstance(data, torch.Tensor):
        data = data.numpy()
    if isinstance(data, _Array):
        return data._tensor
    if isinstance(data, _PYTHON):
        return torch.tensor(data, dtype=_torch_dtype(type(data)), device="cpu")
    if not isinstance(data, (list, tuple, range)):
        _tsr.unsupported(f"arrays of {type(data).__name__}")
    if not data:
        return torch.empty(0, dtype=torch.float64, device="cpu")
    if all(type(item) in _PYTHON for item in data):
        kind = max(map(type, data), key=_PYTHON.index)
        return torch.tensor(data, dtype=_torch_dtype(kind), device="cpu")
    parts = [_tensor_of(item) for item in data]
    if any(part.shape != parts[0].shape for part in parts):
        raise ValueError("the sequences differ in length")
    return torch.stack(_in_common(parts))


def _stacked(data: Any, floats: torch.dtype) -> torch.Tensor:
    if isinstance(data, (list, tuple)):
        parts = [_stacked(item, floats) for item in data]
        if any(part.shape != parts[0].shape for part in parts):
            raise ValueError("the sequences differ in length")
        return torch.stack(parts) if parts else torch.empty(0, device="cpu")
    if isinstance(data, _Array):
        return data._tensor
    return torch.tensor(data, dtype=floats if isinstance(data, float) else None, device="cpu")


def _as_data(data: Any, has_dtype: bool) -> torch.Tensor:
    """Nested sequences with arrays among them, under torch's rules for dtypes."""
    exact = _stacked(data, torch.float64)
    dtype = exact.dtype if has_dtype else _stacked(data, torch.get_default_dtype()).dtype
    return exact.to(torch.get_default_device(), dtype, copy=True)


def _in_common(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    common = tensors[0].dtype
    for tensor in tensors:
        common = _promoted(common, tensor.dtype)
    return [tensor.to(common) for tensor in tensors]


def _operands(a: Any, b: Any) -> list[torch.Tensor]:
    """A Python number takes the other operand's dtype, if that is of its kind or a higher one."""
    pair = [_tensor_of(a), _tensor_of(b)]
    for nth, value in enumerate([a, b]):
        other = pair[1 - nth].dtype
        if type(value) in _PYTHON and torch.can_cast(pair[nth].dtype, other):
            narrowed = pair[nth].to(other)
            if (
                type(value) is int
                and not torch.can_cast(torch.float32, other)
                and narrowed.item() != value
            ):
                _tsr.unsupported(f"{value} with an array that cannot hold it")
            pair[nth] = narrowed
        elif type(value) is complex and other.is_floating_point:
            pair[nth] = pair[nth].to(torch.promote_types(other, torch.complex64))
    return _in_common(pair)


def _result(tensor: torch.Tensor) -> Any:
    """A result without dims is a scalar."""
    return generic._of(tensor.clone()) if tensor.dim() == 0 else ndarray._of(tensor)


def _array_tensor(data: Any) -> torch.Tensor:
    """For the functions in which NumPy would hand a tensor to its own method of that name."""
    if isinstance(data, torch.Tensor):
        _tsr.unsupported("this function of NumPy's on a tensor; call numpy() first")
    return _tensor_of(data)


def _shape(sizes: tuple[Any, ...]) -> Any:
    return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)) else sizes


class AxisError(ValueError, IndexError):
    pass


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise AxisError(f"there is no axis {axis} in an array of {rank} dims")
    return range(rank)[axis]


def _axes(axis: Any, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    axes = [_axis(each, rank) for each in (axis if isinstance(axis, (tuple, list)) else [axis])]
    if len(set(axes)) < len(axes):
        raise ValueError("an axis is listed twice")
    return axes


def _along(tensor: torch.Tensor, axis: int | None) -> tuple[torch.Tensor, int]:
    """Without an axis, a function works on the flattened array."""
    if axis is None or tensor.dim() == 0:
        return tensor.reshape(-1), _axis(axis or 0, 1)
    return tensor, _axis(axis, tensor.dim())


def _checked(op: Any, *args: Any, **keywords: Any) -> Any:
    """Calls an op of torch's, and raises what NumPy raises for shapes that do not fit."""
    try:
        return op(*args, **keywords)
    except NotImplementedError:
        _tsr.unsupported("this function of NumPy's for this dtype")
    except (RuntimeError, IndexError) as error:
        raise ValueError(str(error)) from error


def _stored(result: torch.Tensor, out: Any) -> Any:
    """Puts a result in the array `out`, which may hold narrower numbers of the same kind."""
    if type(out) is not ndarray:
        raise TypeError(f"`out` must be an array, not {type(out).__name__}")
    target = out._tensor
    loses_sign = result.dtype.is_signed and not target.dtype.is_signed
    if not torch.can_cast(result.dtype, target.dtype) or (
        loses_sign and result.dtype != torch.bool
    ):
        raise TypeError(f"a result of {_dtype_of(result)} cannot be stored in {out.dtype}")
    _checked(target.copy_, result)
    return out
