"""An array is a CPU tensor under NumPy's rules."""

from collections.abc import Callable
from typing import Any

import _tsr
import torch

from .conversion import _checked, _result, _shape, _stored, _tensor_of
from .dtypes import _dtype_of, _torch_dtype
from .elementwise import (
    absolute,
    add,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    clip,
    conjugate,
    divide,
    equal,
    floor_divide,
    greater,
    greater_equal,
    imag,
    invert,
    left_shift,
    less,
    less_equal,
    multiply,
    negative,
    not_equal,
    positive,
    power,
    real,
    remainder,
    right_shift,
    round_,
    subtract,
)
from .indexing import _index, _with_indexed_dims_outermost
from .printing import _LINE_WIDTH, _array_repr, _elements, _scalar_text
from .products import dot, matmul, trace
from .reductions import (
    all_,
    any_,
    argmax,
    argmin,
    argsort,
    cumprod,
    cumsum,
    max_,
    mean,
    min_,
    prod,
    sort,
    std,
    sum_,
    var,
)
from .shapes import nonzero, ravel, repeat, reshape, squeeze, swapaxes, transpose


def _operators(function: Any) -> tuple[Callable[..., Any], ...]:
    """The method behind an operator, its reflection, and its form in place."""

    def apply(a: Any, b: Any) -> Any:
        if isinstance(a, torch.Tensor) or isinstance(b, torch.Tensor):
            _tsr.unsupported("arithmetic between a tensor and an array; use torch.from_numpy")
        return function(a, b)

    def reflected(self: Any, other: Any) -> Any:
        return apply(other, self)

    def in_place(self: Any, other: Any) -> Any:
        result = apply(self, other)
        return result if isinstance(self, generic) else _stored(result._tensor, self)

    return apply, reflected, in_place


class _Flags:
    def __init__(self, tensor: torch.Tensor) -> None:
        reverse = tensor.permute(tuple(range(tensor.dim()))[::-1])
        vars(self).update(c_contiguous=tensor.is_contiguous(), f_contiguous=reverse.is_contiguous())

    def __getitem__(self, name: str) -> bool:
        return getattr(self, name.lower())

    def __setattr__(self, name: str, value: Any) -> None:
        _tsr.unsupported("setting the flags of an array")

    def __repr__(self) -> str:
        return _tsr.unsupported("printing the flags of an array")


class _Array:
    """What arrays and scalars share."""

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
    real = property(lambda self: real(self))
    imag = property(lambda self: imag(self))
    flags = property(lambda self: _Flags(self._tensor))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        code = f"{'|' if self.itemsize == 1 else '<'}{self.dtype.kind}{self.itemsize}"
        return {
            "data": (self._tensor.data_ptr(), False),
            "strides": None if self._tensor.is_contiguous() else self.strides,
            "descr": [("", code)],
            "typestr": code,
            "shape": self.shape,
            "version": 3,
        }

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
        return reshape(self, _shape(shape))

    def transpose(self, *axes: Any) -> Any:
        return transpose(self, _shape(axes) or None)

    def flatten(self) -> Any:
        return ravel(self.copy())

    def view(self, dtype: Any = None) -> Any:
        kind = self._tensor.dtype if dtype is None else _torch_dtype(dtype)
        return type(self)._of(_checked(self._tensor.view, kind))

    def sort(self, axis: int = -1, kind: str | None = None) -> None:
        self[...] = sort(self, axis, kind)

    def conj(self) -> Any:
        return conjugate(self) if self.dtype.kind == "c" else self

    def __neg__(self) -> Any:
        return negative(self)

    def __pos__(self) -> Any:
        return positive(self)

    def __abs__(self) -> Any:
        return absolute(self)

    def __invert__(self) -> Any:
        return invert(self)

    def __contains__(self, value: Any) -> bool:
        return bool(any_(self == value))

    __add__, __radd__, __iadd__ = _operators(add)
    __sub__, __rsub__, __isub__ = _operators(subtract)
    __mul__, __rmul__, __imul__ = _operators(multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(floor_divide)
    __mod__, __rmod__, __imod__ = _operators(remainder)
    __pow__, __rpow__, __ipow__ = _operators(power)
    __and__, __rand__, __iand__ = _operators(bitwise_and)
    __or__, __ror__, __ior__ = _operators(bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(right_shift)
    __matmul__, __rmatmul__, __imatmul__ = _operators(matmul)
    __eq__, __ne__ = _operators(equal)[0], _operators(not_equal)[0]
    __lt__, __le__ = _operators(less)[0], _operators(less_equal)[0]
    __gt__, __ge__ = _operators(greater)[0], _operators(greater_equal)[0]

    def __str__(self) -> str:
        if self.ndim == 0:
            value = _tsr.peek(self._tensor)
            return "?" if value is None else _scalar_text(value, self._tensor.dtype)
        return _elements(self._tensor, "", 0, _LINE_WIDTH)

    def __repr__(self) -> str:
        return _array_repr(self._tensor)


# These functions are also methods.
for _function in [
    *(sum_, prod, mean, var, std, max_, min_, argmax, argmin, all_, any_, cumsum, cumprod),
    *(ravel, squeeze, swapaxes, repeat, nonzero, argsort, clip, round_, dot, trace),
]:
    setattr(_Array, _function.__name__.removesuffix("_"), _function)


class ndarray(_Array):
    """An array."""


class generic(_Array):
    """A scalar."""

    def __index__(self) -> Any:
        return self.item()

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else round_(self, ndigits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec)

    def __repr__(self) -> str:
        return f"np.{self!s}_" if self.dtype.kind == "b" else f"np.{self.dtype}({self!s})"
