"""Products of vectors and matrices, and `np.linalg.norm`."""

import math
from typing import Any

import _tsr
import torch

from .arrays import ndarray
from .conversion import _checked, _in_common, _result, _tensor_of
from .elementwise import _is_exact, multiply, sqrt
from .reductions import max_, min_, sum_


def matmul(x1: Any, x2: Any, /) -> Any:
    if isinstance(x1, torch.Tensor) or isinstance(x2, torch.Tensor):
        _tsr.unsupported("numpy.matmul of a tensor; call numpy() first")
    a, b = _in_common([_tensor_of(x1), _tensor_of(x2)])
    if a.dtype == torch.bool:
        return _result(_checked(torch.matmul, a.long(), b.long()).bool())
    return _result(_checked(torch.matmul, a, b))


def dot(a: Any, b: Any) -> Any:
    a, b = ndarray._of(_tensor_of(a)), ndarray._of(_tensor_of(b))
    if b.ndim > 2 and a.ndim > 1:
        _tsr.unsupported("numpy.dot of more than two dims")
    return multiply(a, b) if 0 in (a.ndim, b.ndim) else matmul(a, b)


def outer(a: Any, b: Any) -> Any:
    column, row = _tensor_of(a).reshape(-1, 1), _tensor_of(b).reshape(1, -1)
    return multiply(ndarray._of(column), ndarray._of(row))


def trace(a: Any, offset: int = 0) -> Any:
    return sum_(ndarray._of(_checked(torch.diagonal, _tensor_of(a), offset)), -1)


class _LinearAlgebra:
    def norm(self, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
        tensor = _tensor_of(x)
        tensor = tensor.double() if _is_exact(tensor) else tensor
        count = tensor.dim() if axis is None else len(axis) if isinstance(axis, tuple) else 1
        sizes = ndarray._of(tensor.abs())
        if (ord is None and (axis is None or count <= 2)) or (ord, count) in [(2, 1), ("fro", 2)]:
            return sqrt(sum_(sizes * sizes, axis, keepdims=keepdims))
        reductions = {1: sum_, math.inf: max_, -math.inf: min_}
        if count != 1 or ord not in reductions:
            _tsr.unsupported("this norm of NumPy's; torch.linalg.norm has it")
        reduce: Any = reductions[ord]
        return reduce(sizes, axis, keepdims=keepdims)


linalg = _LinearAlgebra()
