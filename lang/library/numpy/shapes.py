"""Viewing, joining, splitting and selecting from arrays."""

from typing import Any

import _tsr
import torch

from .arrays import ndarray
from .conversion import (
    _along,
    _array_tensor,
    _axes,
    _axis,
    _checked,
    _in_common,
    _operands,
    _shape,
    _tensor_of,
)


def shape(a: Any) -> tuple[int, ...]:
    return tuple(a.shape if isinstance(a, torch.Tensor) else _tensor_of(a).shape)


def ndim(a: Any) -> int:
    return len(shape(a))


def reshape(a: Any, /, shape: Any) -> Any:
    return ndarray._of(_checked(_array_tensor(a).reshape, _shape((shape,))))


def ravel(a: Any) -> Any:
    return ndarray._of(_tensor_of(a).contiguous().view(-1))


def transpose(a: Any, axes: Any = None) -> Any:
    tensor = _array_tensor(a)
    order = _axes(axes, tensor.dim())
    return ndarray._of(_checked(tensor.permute, order[::-1] if axes is None else order))


def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    tensor = _array_tensor(a)
    return ndarray._of(tensor.transpose(_axis(axis1, tensor.dim()), _axis(axis2, tensor.dim())))


def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    tensor = _array_tensor(a)
    places = [_axes(axis, tensor.dim()) for axis in (source, destination)]
    return ndarray._of(_checked(tensor.movedim, *places))


def squeeze(a: Any, axis: Any = None) -> Any:
    tensor = _array_tensor(a)
    axes = _axes(axis, tensor.dim())
    if axis is not None and any(tensor.shape[dim] != 1 for dim in axes):
        raise ValueError("only an axis of size 1 can be squeezed out")
    return ndarray._of(tensor.squeeze(axes))


def expand_dims(a: Any, axis: Any) -> Any:
    tensor = _tensor_of(a)
    for dim in sorted(_axes(axis, tensor.dim() + len(_shape((axis,))))):
        tensor = tensor.unsqueeze(dim)
    return ndarray._of(tensor)


def broadcast_to(array: Any, shape: Any) -> Any:
    sizes = _shape((shape,))
    if min(sizes, default=0) < 0:
        raise ValueError("a size is negative")
    return ndarray._of(_checked(_tensor_of(array).expand, sizes))


def _joined(join: Any, arrays: Any, *dim: int) -> Any:
    tensors = [_tensor_of(a) for a in arrays]
    if not tensors:
        raise ValueError("there is no array to join")
    return ndarray._of(_checked(join, _in_common(tensors), *dim))


def concatenate(arrays: Any, axis: int | None = 0) -> Any:
    parts = [ravel(a) if axis is None else ndarray._of(_tensor_of(a)) for a in arrays]
    ranks = {part.ndim for part in parts}
    if len(ranks) != 1 or 0 in ranks:
        raise ValueError("concatenate takes arrays that have dims, and equally many")
    return _joined(torch.cat, parts, _axis(axis or 0, parts[0].ndim))


def stack(arrays: Any, axis: int = 0) -> Any:
    parts = list(arrays)
    return _joined(torch.stack, parts, _axis(axis, ndim(parts[0]) + 1) if parts else 0)


def hstack(tup: Any) -> Any:
    parts = [ndarray._of(torch.atleast_1d(_tensor_of(a))) for a in tup]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tup: Any) -> Any:
    return _joined(torch.vstack, tup)


def dstack(tup: Any) -> Any:
    return _joined(torch.dstack, tup)


def column_stack(tup: Any) -> Any:
    return _joined(torch.column_stack, tup)


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    tensor, cuts = _array_tensor(ary), _tensor_of(indices_or_sections).long().tolist()
    if not -tensor.dim() <= axis < tensor.dim():
        raise IndexError(f"there is no axis {axis} in an array of {tensor.dim()} dims")
    return [ndarray._of(part) for part in _checked(tensor.tensor_split, cuts, axis)]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    if ndim(indices_or_sections) == 0 and shape(ary)[axis] % indices_or_sections:
        raise ValueError("the array does not split into equal parts")
    return array_split(ary, indices_or_sections, axis)


def _split_of_rank(ary: Any, indices_or_sections: Any, axis: int) -> list[Any]:
    if ndim(ary) <= axis:
        raise ValueError(f"this split needs at least {axis + 1} dims")
    return split(ary, indices_or_sections, axis)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    return _split_of_rank(ary, indices_or_sections, 1 if ndim(ary) > 1 else 0)


def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    if ndim(ary) < 2:
        raise ValueError("this split needs at least 2 dims")
    return split(ary, indices_or_sections)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    return _split_of_rank(ary, indices_or_sections, 2)


def tile(A: Any, reps: Any) -> Any:
    return ndarray._of(_checked(torch.tile, _tensor_of(A), _shape((reps,))))


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    tensor, dim = _along(_array_tensor(a), axis)
    return ndarray._of(_checked(tensor.repeat_interleave, _tensor_of(repeats).long(), dim))


def roll(a: Any, shift: int, axis: int | None = None) -> Any:
    whole = _tensor_of(a)
    tensor, dim = _along(whole, axis)
    return ndarray._of(tensor.roll(shift, dim).reshape(whole.shape))


def meshgrid(*xi: Any, indexing: str = "xy") -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing is 'xy' or 'ij'")
    vectors = [_tensor_of(x).reshape(-1) for x in xi]
    dims = list(range(len(vectors)))
    if indexing == "xy":
        dims[:2] = dims[:2][::-1]
    sizes = [len(vectors[dim]) for dim in dims]
    lines = [v.view([len(v) if dim == own else 1 for dim in dims]) for own, v in enumerate(vectors)]
    return tuple(ndarray._of(line.expand(sizes)).copy() for line in lines)


def _triangle(op: Any, m: Any, k: int) -> Any:
    tensor = _tensor_of(m)
    if tensor.dim() < 2:
        _tsr.unsupported("a triangle of an array that is no matrix")
    return ndarray._of(op(tensor, k))


def tril(m: Any, k: int = 0) -> Any:
    return _triangle(torch.tril, m, k)


def triu(m: Any, k: int = 0) -> Any:
    return _triangle(torch.triu, m, k)


def diag(v: Any, k: int = 0) -> Any:
    tensor = _tensor_of(v)
    return ndarray._of(tensor.diagonal(k) if tensor.dim() == 2 else _checked(torch.diag, tensor, k))


def nonzero(a: Any) -> tuple[Any, ...]:
    tensor = _array_tensor(a)
    if tensor.dim() == 0:
        raise ValueError("nonzero takes an array with dims")
    return tuple(ndarray._of(column) for column in tensor.nonzero().contiguous().unbind(1))


def argwhere(a: Any) -> Any:
    return ndarray._of(_array_tensor(a).nonzero())


def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    mask = _tensor_of(condition).bool()
    if x is None and y is None:
        return nonzero(ndarray._of(mask))
    if x is None or y is None:
        raise ValueError("where takes both x and y, or neither")
    return ndarray._of(_checked(torch.where, mask, *_operands(x, y)))


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    (tensor, dim), places = _along(_array_tensor(arr), axis), _array_tensor(indices)
    if places.dim() != tensor.dim():
        raise ValueError("the indices must have as many dims as the array")
    ranges: list[Any] = [range(size) for size in tensor.shape]
    index = [
        ndarray._of(_tensor_of(each).long().view(-1, *[1] * (tensor.dim() - nth - 1)))
        for nth, each in enumerate(ranges)
    ]
    index[dim] = ndarray._of(places)
    return ndarray._of(tensor)[tuple(index)]
