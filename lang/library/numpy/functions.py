"""Making arrays, comparing them, and `np.random`."""

import math
from typing import Any

import _tsr
import torch

from .arrays import _in_common, _operands, _result, _shape, _tensor_of, ndarray
from .dtypes import _float_for, _torch_dtype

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


def concatenate(arrays: Any, axis: int = 0) -> Any:
    return ndarray._of(torch.cat(_in_common([_tensor_of(a) for a in arrays]), axis))


def stack(arrays: Any, axis: int = 0) -> Any:
    return ndarray._of(torch.stack(_in_common([_tensor_of(a) for a in arrays]), axis))


def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    return _result(torch.isclose(*_operands(a, b), rtol, atol, equal_nan))


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any) -> bool:
    return torch.equal(*_operands(a1, a2))


def isnan(x: Any) -> Any:
    return _result(_tensor_of(x).isnan())


def isinf(x: Any) -> Any:
    return _result(_tensor_of(x).isinf())


def isfinite(x: Any) -> Any:
    return _result(_tensor_of(x).isfinite())


def abs_(x: Any) -> Any:
    return abs(asarray(x))


def sqrt(x: Any) -> Any:
    tensor = _tensor_of(x)
    return _result(tensor.to(_float_for(tensor.dtype)).sqrt())


def mean(a: Any, axis: Any = None) -> Any:
    return asarray(a).mean(axis)


def max_(a: Any, axis: Any = None) -> Any:
    return asarray(a).max(axis)


def min_(a: Any, axis: Any = None) -> Any:
    return asarray(a).min(axis)


def sum_(a: Any, axis: Any = None) -> Any:
    return asarray(a).sum(axis)


def all_(a: Any, axis: Any = None) -> Any:
    return asarray(a).all(axis)


def any_(a: Any, axis: Any = None) -> Any:
    return asarray(a).any(axis)


def _uniform(count: int) -> list[float]:
    if "numpy.random" not in _tsr.state:
        random.seed(0)
    words, _tsr.state["numpy.random"] = _tsr.words(_tsr.state["numpy.random"], 2 * count)
    pairs = zip(words[::2], words[1::2], strict=True)
    return [((high >> 5) * 2**26 + (low >> 6)) / 2**53 for high, low in pairs]


def _normal(count: int) -> list[float]:
    """By Marsaglia's polar method, which makes two at a time."""
    drawn = _tsr.state.pop("numpy.spare", [])
    while len(drawn) < count:
        x, y = (2.0 * value - 1.0 for value in _uniform(2))
        if 0 < (squared := x * x + y * y) < 1:
            factor = math.sqrt(-2.0 * math.log(squared) / squared)
            drawn += [factor * y, factor * x]
    _tsr.state["numpy.spare"] = drawn[count:]
    return drawn[:count]


def _drawn(draw: Any, size: Any) -> Any:
    if size is None:
        return draw(1)[0]
    sizes = _shape((size,))
    return array(draw(math.prod(sizes)), float).reshape(sizes)


class _Random:
    """Gives the numbers of NumPy's legacy generator for the same seed."""

    def seed(self, seed: int = 0) -> None:
        _tsr.state["numpy.random"], _tsr.state["numpy.spare"] = _tsr.twister(seed), []

    def random(self, size: Any = None) -> Any:
        return _drawn(_uniform, size)

    def rand(self, *sizes: int) -> Any:
        return self.random(sizes or None)

    def randn(self, *sizes: int) -> Any:
        return _drawn(_normal, sizes or None)

    def uniform(self, low: float = 0.0, high: float = 1.0, size: Any = None) -> Any:
        return low + (high - low) * self.random(size)

    def normal(self, loc: float = 0.0, scale: float = 1.0, size: Any = None) -> Any:
        return loc + scale * _drawn(_normal, size)


random = _Random()
