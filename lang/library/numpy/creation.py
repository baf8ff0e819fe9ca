"""Making arrays."""

import math
from typing import Any

import torch

from .arrays import ndarray
from .conversion import _tensor_of
from .dtypes import _torch_dtype

pi, e, inf, nan, newaxis = math.pi, math.e, math.inf, math.nan, None


def asarray(a: Any, dtype: Any = None) -> Any:
    tensor = _tensor_of(a)
    if dtype is None:
        return a if type(a) is ndarray else ndarray._of(tensor)
    converted = tensor.to(_torch_dtype(dtype))
    has_python_integers = isinstance(a, (int, list, tuple)) and tensor.dtype == torch.int64
    if (
        has_python_integers
        and ndarray._of(converted).dtype.kind in "iu"
        and not tensor.equal(converted.long())
    ):
        raise OverflowError(f"an integer does not fit in {converted.dtype}")
    return ndarray._of(converted)


def array(object: Any, dtype: Any = None) -> Any:
    return ndarray._of(asarray(object, dtype)._tensor.clone())


def copy(a: Any) -> Any:
    return array(a)


def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return ndarray._of(torch.atleast_1d(asarray(a, dtype)._tensor).contiguous())


def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return ascontiguousarray(asarray(a, dtype).T).T


def _made(make: Any, shape: Any, dtype: Any, order: str) -> Any:
    sizes = (shape,) if isinstance(shape, int) else tuple(shape)
    if order == "F":
        return _made(make, sizes[::-1], dtype, "C").T
    return ndarray._of(make(sizes, dtype=_torch_dtype(dtype), device="cpu"))


def empty(shape: Any, dtype: Any = None, order: str = "C") -> Any:
    return _made(torch.empty, shape, dtype, order)


def zeros(shape: Any, dtype: Any = None, order: str = "C") -> Any:
    return _made(torch.zeros, shape, dtype, order)


def ones(shape: Any, dtype: Any = None, order: str = "C") -> Any:
    return _made(torch.ones, shape, dtype, order)


def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    value = asarray(fill_value, dtype)
    filled = empty(shape, value.dtype, order)
    filled.fill(value)
    return filled


def zeros_like(a: Any, dtype: Any = None) -> Any:
    return ndarray._of(torch.zeros_like(asarray(a, dtype)._tensor))


def ones_like(a: Any, dtype: Any = None) -> Any:
    return ndarray._of(torch.ones_like(asarray(a, dtype)._tensor))


def empty_like(prototype: Any, dtype: Any = None) -> Any:
    return ndarray._of(torch.empty_like(asarray(prototype, dtype)._tensor))


def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    filled = empty_like(a, dtype)
    filled.fill(fill_value)
    return filled


def identity(n: int, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


def eye(N: int, M: int | None = None, *, dtype: Any = None) -> Any:
    return ndarray._of(torch.eye(N, N if M is None else M, dtype=_torch_dtype(dtype), device="cpu"))


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    """The step that counts is the one between the first two elements, in their dtype."""
    start, stop = (0, start) if stop is None else (start, stop)
    kind = array([start, stop, step]).dtype if dtype is None else dtype
    first, second = array([start, start + step]).astype(kind)
    counts = torch.arange(max(math.ceil((stop - start) / step), 0), device="cpu")
    return first + ndarray._of(counts).astype(kind) * (second - first)


def linspace(
    start: float, stop: float, num: int = 50, endpoint: bool = True, *, dtype: Any = None
) -> Any:
    values = arange(float(num)) * ((stop - start) / max(num - endpoint, 1)) + start
    if endpoint and num > 1:
        values[-1] = stop
    if zeros(0, dtype).dtype.kind in "iu":
        values = values // 1
    return values.astype(float if dtype is None else dtype)
