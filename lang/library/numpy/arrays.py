"""An array is a CPU tensor under NumPy's rules."""

import math
from collections.abc import Callable
from typing import Any

import _tsr
import torch

from .dtypes import _dtype_of, _float_for, _promoted, _torch_dtype
from .printing import _LINE_WIDTH, _array_repr, _elements, _scalar_text

_PYTHON = (bool, int, float, complex)


def _tensor_of(data: Any) -> torch.Tensor:
    """Shares the memory of an array or a tensor."""
    if isinstance(data, torch.Tensor):
        data = data.numpy()
    if isinstance(data, ndarray):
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
    if isinstance(data, ndarray):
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
    return _in_common(pair)


def _result(tensor: torch.Tensor) -> Any:
    """A result without dims is a scalar."""
    return generic._of(tensor.clone()) if tensor.dim() == 0 else ndarray._of(tensor)


def _divide(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a / b if _float_for(a.dtype) == a.dtype else a.double() / b.double()


def _by_nonzero(op: Any) -> Any:
    """NumPy makes 0 of an integer division by zero."""

    def divide(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        if _float_for(a.dtype) == a.dtype:
            return op(a, b)
        return torch.where(b == 0, 0, op(a, torch.where(b == 0, 1, b)))

    return divide


def _operator(op: Any, is_reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Any, other: Any) -> Any:
        if isinstance(other, torch.Tensor):
            _tsr.unsupported("arithmetic between a tensor and an array; use torch.from_numpy")
        try:
            return _result(
                op(*(_operands(other, self) if is_reflected else _operands(self, other)))
            )
        except RuntimeError as error:
            raise ValueError(str(error)) from error

    return apply


def _in_place(operator: Any) -> Callable[..., Any]:
    def apply(self: Any, other: Any) -> Any:
        result = operator(self, other)
        if isinstance(self, generic):
            return result
        if not torch.can_cast(result._tensor.dtype, self._tensor.dtype):
            raise TypeError(f"a result of {result.dtype} cannot be stored in {self.dtype}")
        self._tensor.copy_(result._tensor)
        return self

    return apply


def _index_part(part: Any) -> Any:
    """An array of integers or a mask as a tensor, and anything else as it is."""
    if isinstance(part, slice) and (part.step or 1) < 0:
        _tsr.unsupported("arrays with negative strides")
    if isinstance(part, torch.Tensor) and part.numel() == 1 and part.dtype != torch.bool:
        return part.item()
    if not isinstance(part, (list, tuple, range, ndarray, torch.Tensor)):
        return part
    tensor = _tensor_of(part)
    if tensor.is_floating_point() and tensor.numel() > 0:
        raise IndexError("an index array must hold integers or bools")
    return tensor if tensor.dtype == torch.bool else tensor.long()


def _is_array_index(part: Any) -> bool:
    return isinstance(part, torch.Tensor) and part.dim() > 0


def _index(index: Any) -> tuple[Any, ...]:
    """Beside an array, NumPy takes an integer for one too."""
    parts = [_index_part(part) for part in (index if isinstance(index, tuple) else (index,))]
    if any(map(_is_array_index, parts)):
        for nth, part in enumerate(parts):
            if type(part) is int or isinstance(part, torch.Tensor):
                parts[nth] = torch.atleast_1d(torch.as_tensor(part, device="cpu"))
    return tuple(parts)


def _with_indexed_dims_outermost(result: torch.Tensor, parts: Any, rank: int) -> torch.Tensor:
    """NumPy lays out the dims that index arrays make first, wherever they then appear."""
    places = [nth for nth, part in enumerate(parts) if _is_array_index(part)]
    if not places or places[-1] - places[0] >= len(places):
        return result
    masks = [parts[nth].dim() for nth in places if parts[nth].dtype == torch.bool]
    made = max([1] + [parts[nth].dim() for nth in places if parts[nth].dtype != torch.bool])
    taken = sum(part is not None and part is not ... for part in parts) + sum(masks) - len(masks)
    first = sum(rank - taken if part is ... else 1 for part in parts[: places[0]])
    own, front = list(range(first, first + made)), list(range(made))
    return result.movedim(own, front).contiguous().movedim(front, own)


def _power(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    if _float_for(b.dtype) != b.dtype and (b < 0).any():
        raise ValueError("an integer cannot be raised to a negative integer power")
    return torch.pow(a, b)


def _shape(sizes: tuple[Any, ...]) -> Any:
    return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)) else sizes


class ndarray:
    _tensor: torch.Tensor

    def __init__(self, *args: Any, **keywords: Any) -> None:
        if args or keywords:
            _tsr.unsupported("calling `numpy.ndarray`; numpy.empty does the same")

    @classmethod
    def _of(cls, tensor: torch.Tensor) -> Any:
        array = cls()
        array._tensor = tensor
        _dtype_of(tensor)
        return array

    dtype = property(lambda self: _dtype_of(self._tensor))
    shape = property(lambda self: tuple(self._tensor.shape))
    ndim = property(lambda self: self._tensor.dim())
    size = property(lambda self: self._tensor.numel())
    itemsize = property(lambda self: self._tensor.element_size())
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(lambda self: tuple(step * self.itemsize for step in self._tensor.stride()))
    T = property(lambda self: self.transpose())

    def __len__(self) -> int:
        return len(self._tensor)

    def __iter__(self) -> Any:
        return (self[nth] for nth in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        parts = _index(index)
        return _result(_with_indexed_dims_outermost(self._tensor[parts], parts, self.ndim))

    def __setitem__(self, index: Any, value: Any) -> None:
        self._tensor[_index(index)] = _tensor_of(value).to(self._tensor.dtype).clone()

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements is not one number")
        return self._tensor.item()

    __number__ = item

    def __bool__(self) -> bool:
        return bool(self.item())

    def tolist(self) -> Any:
        return self._tensor.tolist()

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return type(self)._of(self._tensor.to(_torch_dtype(dtype), copy=copy))

    def copy(self) -> Any:
        return type(self)._of(self._tensor.clone(memory_format=torch.contiguous_format))

    def __copy__(self) -> Any:
        return type(self)._of(self._tensor.clone())

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    def fill(self, value: Any) -> None:
        self[...] = value

    def reshape(self, *shape: Any) -> Any:
        try:
            return ndarray._of(self._tensor.reshape(_shape(shape)))
        except RuntimeError as error:
            raise ValueError(str(error)) from error

    def transpose(self, *axes: Any) -> Any:
        return ndarray._of(self._tensor.permute(_shape(axes) or tuple(range(self.ndim))[::-1]))

    def ravel(self) -> Any:
        return ndarray._of(self._tensor.contiguous().view(-1))

    def flatten(self) -> Any:
        return self.copy().ravel()

    def _reduce(self, op: Any, axis: Any, keepdims: bool) -> Any:
        return _result(
            op(self._tensor, tuple(range(self.ndim)) if axis is None else axis, keepdims)
        )

    def _check_exact(self) -> None:
        """NumPy adds floats in an order of its own, and a debugger must not pass off another."""
        values = self._tensor.double()
        limit = (
            2**53
            if not self._tensor.is_floating_point()
            else 1 / torch.finfo(self._tensor.dtype).eps
        )
        if not (values.eq(values.round()).all() and values.abs().sum() <= limit):
            _tsr.unsupported("NumPy's order of summation")

    def sum(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        self._check_exact()
        if self.dtype.kind == "u":
            return self._reduce(torch.sum, axis, keepdims).astype("uint64")
        return self._reduce(torch.sum, axis, keepdims)

    def mean(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        total = self.astype(self.dtype if self.dtype.kind == "f" else float).sum(
            axis, keepdims=keepdims
        )
        return total / (self.size / math.prod(total.shape))

    def max(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self._reduce(torch.amax, axis, keepdims)

    def min(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self._reduce(torch.amin, axis, keepdims)

    def all(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self.astype(bool)._reduce(torch.all, axis, keepdims)

    def any(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        return self.astype(bool)._reduce(torch.any, axis, keepdims)

    def __neg__(self) -> Any:
        return _result(-self._tensor)

    def __abs__(self) -> Any:
        return _result(self._tensor.abs())

    def __invert__(self) -> Any:
        return _result(~self._tensor)

    __add__, __radd__ = _operator(torch.add), _operator(torch.add, True)
    __sub__, __rsub__ = _operator(torch.sub), _operator(torch.sub, True)
    __mul__, __rmul__ = _operator(torch.mul), _operator(torch.mul, True)
    __truediv__, __rtruediv__ = _operator(_divide), _operator(_divide, True)
    __pow__, __rpow__ = _operator(_power), _operator(_power, True)
    __floordiv__ = _operator(_by_nonzero(torch.floor_divide))
    __mod__ = _operator(_by_nonzero(torch.remainder))
    __and__, __or__ = _operator(torch.bitwise_and), _operator(torch.bitwise_or)
    __eq__, __ne__ = _operator(torch.eq), _operator(torch.ne)
    __lt__, __le__ = _operator(torch.lt), _operator(torch.le)
    __gt__, __ge__ = _operator(torch.gt), _operator(torch.ge)
    __iadd__, __isub__ = _in_place(__add__), _in_place(__sub__)
    __imul__, __itruediv__ = _in_place(__mul__), _in_place(__truediv__)
    __ifloordiv__, __imod__ = _in_place(__floordiv__), _in_place(__mod__)
    __iand__, __ior__, __ipow__ = _in_place(__and__), _in_place(__or__), _in_place(__pow__)

    def __matmul__(self, other: Any) -> Any:
        _tsr.unsupported("NumPy's matrix product")

    def __str__(self) -> str:
        if self.ndim == 0:
            value = _tsr.peek(self._tensor)
            return "?" if value is None else _scalar_text(value, self._tensor.dtype)
        return _elements(self._tensor, "", 0, _LINE_WIDTH)

    def __repr__(self) -> str:
        return _array_repr(self._tensor)


class generic(ndarray):
    """A scalar."""

    def __index__(self) -> Any:
        return self.item()

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec)

    def __repr__(self) -> str:
        return f"np.{self!s}_" if self.dtype.kind == "b" else f"np.{self.dtype}({self!s})"
