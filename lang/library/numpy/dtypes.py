"""NumPy's dtypes, each backed by one of torch's."""

from typing import Any

import _tsr
import torch

_BUILTIN = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_SPELLINGS = {
    "int": "int64",
    "float": "float64",
    "double": "float64",
    "f4": "float32",
    "f8": "float64",
    "f2": "float16",
    "i4": "int32",
    "i8": "int64",
}


class _ScalarType:
    """Such as `np.float32`."""

    def __init__(self, name: str) -> None:
        self.__name__ = name
        _TYPES[name] = self

    def __call__(self, value: Any = 0) -> Any:
        import numpy

        return numpy.array(value, dtype=self)[()]

    def __instancecheck__(self, value: Any) -> bool:
        import numpy

        return isinstance(value, numpy.generic) and value.dtype.type is self

    def __repr__(self) -> str:
        return f"<class 'numpy.{self.__name__}'>"


_TYPES: dict[str, _ScalarType] = {}
bool_ = _ScalarType("bool")
int8, int16, int32, int64 = (_ScalarType(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (_ScalarType(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (_ScalarType(f"float{bits}") for bits in (16, 32, 64))
complex64, complex128 = (_ScalarType(f"complex{bits}") for bits in (64, 128))
half, single, double = float16, float32, float64
int_, intp, csingle, cdouble = int64, int64, complex64, complex128


class _Kinds:
    """Such as `np.floating`."""

    def __init__(self, name: str, kinds: str) -> None:
        self.__name__, self._kinds = name, kinds

    def __instancecheck__(self, value: Any) -> bool:
        import numpy

        return isinstance(value, numpy.generic) and value.dtype.kind in self._kinds

    def __repr__(self) -> str:
        return f"<class 'numpy.{self.__name__}'>"


integer, floating = _Kinds("integer", "iu"), _Kinds("floating", "f")
complexfloating, number = _Kinds("complexfloating", "c"), _Kinds("number", "iufc")


class dtype:
    name: str

    def __init__(self, like: Any) -> None:
        if isinstance(like, (dtype, _ScalarType)):
            name = like.name if isinstance(like, dtype) else like.__name__
        elif isinstance(like, str):
            name = _SPELLINGS.get(like, like)
        elif like in _BUILTIN:
            name = _BUILTIN[like]
        else:
            raise TypeError(f"{like!r} is no dtype of NumPy's")
        if name not in _TYPES:
            _tsr.unsupported(f"NumPy's dtype {name!r}")
        self.name, self.type, self._torch = name, _TYPES[name], getattr(torch, name)
        self.kind, self.itemsize = name[0], self._torch.itemsize

    def __eq__(self, other: object) -> bool:
        return (
            not isinstance(other, torch.dtype)
            and other is not None
            and dtype(other).name == self.name
        )

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"dtype('{self.name}')"


def _dtype_of(tensor: torch.Tensor) -> dtype:
    name = str(tensor.dtype).removeprefix("torch.")
    if name not in _TYPES:
        raise TypeError(f"NumPy has no {name}")
    return dtype(name)


def _torch_dtype(like: Any) -> torch.dtype:
    return dtype(float if like is None else like)._torch


def _float_for(kind: torch.dtype) -> torch.dtype:
    """The smallest float that holds every value of an integer type."""
    if kind.is_floating_point or kind.is_complex:
        return kind
    return {1: torch.float16, 2: torch.float32}.get(kind.itemsize, torch.float64)


def _promoted(a: torch.dtype, b: torch.dtype) -> torch.dtype:
    common = torch.promote_types(a, b)
    is_inexact = common.is_floating_point or common.is_complex
    return torch.promote_types(_float_for(a), _float_for(b)) if is_inexact else common


def issubdtype(arg1: Any, arg2: Any) -> bool:
    return dtype(arg1).kind in arg2._kinds if isinstance(arg2, _Kinds) else dtype(arg1) == arg2


def promote_types(type1: Any, type2: Any) -> dtype:
    return dtype(str(_promoted(_torch_dtype(type1), _torch_dtype(type2))).removeprefix("torch."))


class finfo:
    def __init__(self, dtype: Any) -> None:
        kind = _torch_dtype(dtype)
        if _float_for(kind) != kind:
            raise ValueError(f"finfo takes a float dtype, not {dtype}")
        limits = torch.finfo(kind)
        self.bits = 8 * getattr(torch, limits.dtype).itemsize
        for name in ["eps", "max", "min", "tiny", "smallest_normal", "resolution"]:
            setattr(self, name, _TYPES[limits.dtype](getattr(limits, name)))

    def __repr__(self) -> str:
        return _tsr.unsupported("printing a numpy.finfo")


class iinfo:
    def __init__(self, int_type: Any) -> None:
        self.dtype = dtype(int_type)
        if self.dtype.kind not in "iu":
            raise ValueError(f"iinfo takes an integer dtype, not {self.dtype}")
        limits = torch.iinfo(self.dtype._torch)
        self.min, self.max, self.bits = limits.min, limits.max, limits.bits

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"

    def __str__(self) -> str:
        return _tsr.unsupported("printing a numpy.iinfo")
