"""NumPy's reductions, scans and sorting."""

import math
from typing import Any

import _tsr
import torch

from .arrays import ndarray
from .conversion import _along, _array_tensor, _axes, _axis, _checked, _result, _tensor_of
from .dtypes import _torch_dtype
from .elementwise import _is_exact, sqrt
from .summation import _summed


def _reduced(result: torch.Tensor, axes: list[int], keepdims: bool) -> Any:
    return _result(result if keepdims or not axes else result.squeeze(axes))


def _accumulator(tensor: torch.Tensor, dtype: Any) -> torch.dtype:
    """Integers are widened to 64 bits."""
    if dtype is not None:
        return _torch_dtype(dtype)
    if not _is_exact(tensor):
        return tensor.dtype
    return torch.int64 if tensor.dtype.is_signed or tensor.dtype == torch.bool else torch.uint64


def _total(tensor: torch.Tensor, axes: list[int], kind: torch.dtype) -> torch.Tensor:
    if kind.is_floating_point or kind.is_complex:
        return _summed(tensor, axes, kind)
    terms = tensor.to(kind).long()
    return (terms.sum(axes, keepdim=True) if axes else terms.clone()).to(kind)


def _count(tensor: torch.Tensor, axes: list[int]) -> int:
    return math.prod(tensor.shape[dim] for dim in axes)


def _divided(total: torch.Tensor, count: Any) -> torch.Tensor:
    """NumPy's counts are int64, so it divides in double precision."""
    return (total.to(torch.promote_types(total.dtype, torch.float64)) / count).to(total.dtype)


def sum_(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    tensor = _array_tensor(a)
    axes = _axes(axis, tensor.dim())
    return _reduced(_total(tensor, axes, _accumulator(tensor, dtype)), axes, keepdims)


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    tensor = _array_tensor(a)
    axes = _axes(axis, tensor.dim())
    kind = _accumulator(tensor, float if dtype is None and _is_exact(tensor) else dtype)
    wide = torch.float32 if dtype is None and kind == torch.float16 else kind
    means = _divided(_total(tensor, axes, wide), _count(tensor, axes))
    return _reduced(means.to(kind), axes, keepdims)


def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    tensor = _array_tensor(a)
    axes = _axes(axis, tensor.dim())
    kind = _accumulator(tensor, float if dtype is None and _is_exact(tensor) else dtype)
    center = _divided(_total(tensor, axes, kind), _count(tensor, axes))
    offsets = (ndarray._of(tensor) - ndarray._of(center))._tensor
    if offsets.is_complex():
        squares = offsets.real * offsets.real + offsets.imag * offsets.imag
    else:
        squares = offsets * offsets
    total = _total(squares, axes, _accumulator(squares, dtype))
    return _reduced(_divided(total, max(_count(tensor, axes) - ddof, 0)), axes, keepdims)


def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    return sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def _without_nan(a: Any, value: float) -> Any:
    tensor = _tensor_of(a)
    return ndarray._of(tensor if _is_exact(tensor) else torch.where(tensor.isnan(), value, tensor))


def _count_numbers(a: Any, axis: Any, keepdims: bool) -> torch.Tensor:
    return sum_(ndarray._of(~_tensor_of(a).isnan()), axis, keepdims=keepdims)._tensor


def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return sum_(_without_nan(a, 0), axis, dtype, keepdims=keepdims)


def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    if _is_exact(_tensor_of(a)):
        return mean(ndarray._of(_tensor_of(a)), axis, keepdims=keepdims)
    total = nansum(a, axis, keepdims=keepdims)._tensor
    return _result(_divided(total, _count_numbers(a, axis, keepdims)))


def _extreme(op: Any, a: Any, axis: Any, keepdims: bool) -> Any:
    tensor = _array_tensor(a)
    axes = _axes(axis, tensor.dim())
    return _reduced(_checked(op, tensor, axes, True) if axes else tensor.clone(), axes, keepdims)


def max_(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(torch.amax, a, axis, keepdims)


def min_(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(torch.amin, a, axis, keepdims)


amax, amin = max_, min_


def _nan_extreme(op: Any, loser: float, a: Any, axis: Any, keepdims: bool) -> Any:
    found = _extreme(op, _without_nan(a, loser), axis, keepdims)._tensor
    if not _is_exact(found):
        found = torch.where(_count_numbers(a, axis, keepdims) == 0, math.nan, found)
    return _result(found)


def nanmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _nan_extreme(torch.amax, -math.inf, a, axis, keepdims)


def nanmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _nan_extreme(torch.amin, math.inf, a, axis, keepdims)


def all_(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(torch.all, ndarray._of(_array_tensor(a).bool()), axis, keepdims)


def any_(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(torch.any, ndarray._of(_array_tensor(a).bool()), axis, keepdims)


def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum_(ndarray._of(_tensor_of(a).bool()), axis, keepdims=keepdims)


def _place_of(op: Any, a: Any, axis: int | None, keepdims: bool) -> Any:
    whole = _array_tensor(a)
    tensor, dim = _along(whole.byte() if whole.dtype == torch.bool else whole, axis)
    places = _checked(op, tensor, dim, keepdims)
    return _result(places.reshape([1] * whole.dim()) if keepdims and axis is None else places)


def argmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return _place_of(torch.argmax, a, axis, keepdims)


def argmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return _place_of(torch.argmin, a, axis, keepdims)


def _scanned(scan: Any, step: Any, tensor: torch.Tensor, dim: int, kind: torch.dtype) -> Any:
    """torch's scans keep floats in double precision, where NumPy rounds each step."""
    terms = tensor.to(kind)
    if _is_exact(terms):
        return scan(terms.long(), dim).to(kind)
    if kind in (torch.float64, torch.complex128) or terms.numel() == 0:
        return scan(terms, dim)
    results = list(terms.unbind(dim))
    for nth in range(1, len(results)):
        results[nth] = step(results[nth - 1], results[nth])
    return torch.stack(results, dim)


def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    tensor, dim = _along(_array_tensor(a), axis)
    return _result(_scanned(torch.cumsum, torch.add, tensor, dim, _accumulator(tensor, dtype)))


def cumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    tensor, dim = _along(_array_tensor(a), axis)
    return _result(_scanned(torch.cumprod, torch.mul, tensor, dim, _accumulator(tensor, dtype)))


def prod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    tensor = _array_tensor(a)
    axes, kind = _axes(axis, tensor.dim()), _accumulator(tensor, dtype)
    shape = [1 if dim in axes else size for dim, size in enumerate(tensor.shape)]
    if tensor.numel() == 0:
        return _reduced(tensor.new_ones(shape, dtype=kind), axes, keepdims)
    if kind == torch.float16:
        _tsr.unsupported("NumPy's rounding in a product of float16")
    order = sorted(axes, key=lambda dim: -tensor.stride(dim))
    factors = tensor.movedim(order, list(range(len(axes)))).reshape(_count(tensor, axes), -1)
    products = _scanned(torch.cumprod, torch.mul, factors, 0, kind)[-1]
    return _reduced(products.reshape(shape).clone(), axes, keepdims)


def sort(a: Any, axis: int | None = -1, kind: str | None = None) -> Any:
    tensor, dim = _along(_tensor_of(a), axis)
    return _result(_checked(torch.sort, tensor, dim=dim, stable=True).values)


def argsort(a: Any, axis: int | None = -1, kind: str | None = None) -> Any:
    tensor, dim = _along(_array_tensor(a), axis)
    values, places = _checked(torch.sort, tensor, dim=dim, stable=True)
    earlier, later = values.movedim(dim, 0)[:-1], values.movedim(dim, 0)[1:]
    if kind not in ("stable", "mergesort") and ((earlier == later) | earlier.isnan()).any():
        _tsr.unsupported("NumPy's order of equal elements; pass kind='stable'")
    return _result(places)


def unique(ar: Any) -> Any:
    values = sort(ar, None)._tensor
    is_new = (values[1:] != values[:-1]) & ~values[:-1].isnan()
    return _result(torch.cat([values[:1], values[1:][is_new]]))


def median(a: Any, axis: int | None = None) -> Any:
    tensor, dim = _along(_tensor_of(a), axis)
    values, count = sort(ndarray._of(tensor), dim)._tensor.movedim(dim, 0), tensor.shape[dim]
    middle = mean(ndarray._of(values[max(count - 1, 0) // 2 : count // 2 + 1]), 0)._tensor
    return _result(torch.where(values.isnan().any(0), math.nan, middle))


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    import numpy

    if n == 0:
        return a
    tensor = _tensor_of(a)
    if n < 0 or tensor.dim() == 0:
        raise ValueError("diff takes an array with dims, and an order that is not negative")
    dim = _axis(axis, tensor.dim())
    edge = [1 if other == dim else size for other, size in enumerate(tensor.shape)]
    parts = [_tensor_of(part) for part in (prepend, a, append) if part is not None]
    parts = [part.expand(edge) if part.dim() == 0 else part for part in parts]
    joined = numpy.concatenate([ndarray._of(part) for part in parts], dim)
    return _result(torch.diff(joined._tensor, n, dim))
