"""NumPy's functions of each element: torch's, with NumPy's dtypes and special cases."""

import math
from typing import Any

import _tsr
import torch

from .arrays import _Array, ndarray
from .conversion import _PYTHON, _array_tensor, _checked, _operands, _result, _stored, _tensor_of
from .dtypes import _dtype_of, _float_for, _torch_dtype


class ufunc:
    def __init__(self, name: str, op: Any, kinds: str, count: int = 1) -> None:
        """`kinds` are those of the dtypes that it has loops for. A bool without one counts as an
        int8, and an integer without one as a float."""
        self.__name__, self._op, self._kinds, self.nin = name, op, kinds, count

    def __call__(self, *args: Any, out: Any = None, dtype: Any = None, **others: Any) -> Any:
        if others or len(args) == self.nin + 1:
            _tsr.unsupported(f"numpy.{self.__name__}() with these arguments")
        if len(args) != self.nin:
            raise TypeError(f"{self.__name__}() takes {self.nin} operands, not {len(args)}")
        operands = self._in_loop(args) if dtype is None else self._as_asked(args, dtype)
        result = _checked(self._op, *operands)
        if out is not None:
            return _stored(result, out)
        if any(isinstance(each, torch.Tensor) for each in args):
            # A tensor wraps the result in its own class, and has always made bytes of bools.
            return result.byte() if result.dtype == torch.bool else result
        return _result(result)

    def _in_loop(self, args: tuple[Any, ...]) -> list[torch.Tensor]:
        if "i" not in self._kinds and not any(type(each) in _PYTHON for each in args):
            tensors = [_tensor_of(each) for each in args]
            args = tuple(ndarray._of(each.to(_float_for(each.dtype))) for each in tensors)
        operands = _operands(*args) if self.nin == 2 else [_tensor_of(args[0])]
        common = operands[0].dtype
        if "i" not in self._kinds:
            common = _float_for(common)
        elif common == torch.bool and "b" not in self._kinds:
            common = torch.int8
        if (common.is_complex and "c" not in self._kinds) or (
            common.is_floating_point and "f" not in self._kinds
        ):
            raise TypeError(f"{self.__name__} does not take {_dtype_of(operands[0])}")
        return [operand.to(common) for operand in operands]

    def _as_asked(self, args: tuple[Any, ...], dtype: Any) -> list[torch.Tensor]:
        kind, tensors = _torch_dtype(dtype), [_tensor_of(each) for each in args]
        if not kind.is_floating_point or "b" in self._kinds and self not in _ARITHMETIC:
            _tsr.unsupported(f"numpy.{self.__name__}() with this `dtype`")
        if "f" not in self._kinds or any(tensor.is_complex() for tensor in tensors):
            raise TypeError(f"{self.__name__} cannot take these operands as {dtype}")
        return [tensor.to(kind) for tensor in tensors]

    def __repr__(self) -> str:
        return f"<ufunc '{self.__name__}'>"


def _is_exact(tensor: torch.Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


def _not_of_bools(op: Any) -> Any:
    def apply(*operands: torch.Tensor) -> torch.Tensor:
        if operands[0].dtype == torch.bool:
            raise TypeError("this function does not take bools; use a logical one")
        return op(*operands)

    return apply


def _unless_exact(op: Any) -> Any:
    return lambda a: a.clone() if _is_exact(a) else op(a)


def _by_nonzero(op: Any) -> Any:
    """NumPy makes 0 of an integer division by zero."""

    def apply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        if not _is_exact(a):
            return op(a, b)
        return torch.where(b == 0, 0, op(a, torch.where(b == 0, 1, b)))

    return apply


def _divide(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a.double() / b.double() if _is_exact(a) else a / b


def _remainder(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """A zero has the sign of the divisor, too."""
    return torch.remainder(a, b) if _is_exact(a) else torch.remainder(a, b).copysign(b)


def _power(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    if _is_exact(b) and a.numel() > 0 and (b < 0).any():
        raise ValueError("an integer cannot be raised to a negative integer power")
    if a.dtype in (torch.float32, torch.float64) and a.dim() > b.dim() == 0 and b == 0.5:
        return a.sqrt()
    return torch.pow(a, b)


def _sign(a: torch.Tensor) -> torch.Tensor:
    return torch.where(a.isnan(), a, a.sgn())


def _reciprocal(a: torch.Tensor) -> torch.Tensor:
    return _tsr.unsupported("numpy.reciprocal of integers") if _is_exact(a) else a.reciprocal()


def _scaled(factor: float) -> Any:
    return lambda a: a * factor


exp, exp2 = ufunc("exp", torch.exp, "fc"), ufunc("exp2", torch.exp2, "fc")
log, log2 = ufunc("log", torch.log, "fc"), ufunc("log2", torch.log2, "fc")
expm1, log1p = ufunc("expm1", torch.expm1, "fc"), ufunc("log1p", torch.log1p, "fc")
log10, sqrt = ufunc("log10", torch.log10, "fc"), ufunc("sqrt", torch.sqrt, "fc")
sin, arcsin = ufunc("sin", torch.sin, "fc"), ufunc("arcsin", torch.asin, "fc")
cos, arccos = ufunc("cos", torch.cos, "fc"), ufunc("arccos", torch.acos, "fc")
tan, arctan = ufunc("tan", torch.tan, "fc"), ufunc("arctan", torch.atan, "fc")
sinh, arcsinh = ufunc("sinh", torch.sinh, "fc"), ufunc("arcsinh", torch.asinh, "fc")
cosh, arccosh = ufunc("cosh", torch.cosh, "fc"), ufunc("arccosh", torch.acosh, "fc")
tanh, arctanh = ufunc("tanh", torch.tanh, "fc"), ufunc("arctanh", torch.atanh, "fc")
deg2rad = ufunc("deg2rad", _scaled(math.pi / 180), "f")
rad2deg = ufunc("rad2deg", _scaled(180 / math.pi), "f")
rint, fabs = ufunc("rint", torch.round, "fc"), ufunc("fabs", torch.abs, "f")
floor = ufunc("floor", _unless_exact(torch.floor), "bif")
ceil = ufunc("ceil", _unless_exact(torch.ceil), "bif")
trunc = ufunc("trunc", _unless_exact(torch.trunc), "bif")
absolute = ufunc("absolute", lambda a: a.clone() if a.dtype == torch.bool else a.abs(), "bifc")
negative = ufunc("negative", _not_of_bools(torch.neg), "bifc")
positive = ufunc("positive", _not_of_bools(torch.clone), "bifc")
sign, signbit = ufunc("sign", _not_of_bools(_sign), "bifc"), ufunc("signbit", torch.signbit, "bif")
square = ufunc("square", lambda a: a * a, "ifc")
reciprocal = ufunc("reciprocal", _reciprocal, "ifc")
conjugate = ufunc("conjugate", lambda a: a.conj().clone(), "ifc")
invert = ufunc("invert", torch.bitwise_not, "bi")
logical_not = ufunc("logical_not", torch.logical_not, "bifc")
isnan, isinf = ufunc("isnan", torch.isnan, "bifc"), ufunc("isinf", torch.isinf, "bifc")
isfinite = ufunc("isfinite", torch.isfinite, "bifc")

add, multiply = ufunc("add", torch.add, "bifc", 2), ufunc("multiply", torch.mul, "bifc", 2)
subtract = ufunc("subtract", _not_of_bools(torch.sub), "bifc", 2)
divide, power = ufunc("divide", _divide, "ifc", 2), ufunc("power", _power, "ifc", 2)
float_power = ufunc("float_power", torch.float_power, "ifc", 2)
floor_divide = ufunc("floor_divide", _by_nonzero(torch.floor_divide), "if", 2)
remainder = ufunc("remainder", _by_nonzero(_remainder), "if", 2)
fmod = ufunc("fmod", _by_nonzero(torch.fmod), "if", 2)
maximum, fmax = ufunc("maximum", torch.maximum, "bifc", 2), ufunc("fmax", torch.fmax, "bifc", 2)
minimum, fmin = ufunc("minimum", torch.minimum, "bifc", 2), ufunc("fmin", torch.fmin, "bifc", 2)
arctan2, hypot = ufunc("arctan2", torch.atan2, "f", 2), ufunc("hypot", torch.hypot, "f", 2)
copysign = ufunc("copysign", torch.copysign, "f", 2)
nextafter = ufunc("nextafter", torch.nextafter, "f", 2)
logaddexp = ufunc("logaddexp", torch.logaddexp, "f", 2)
logaddexp2 = ufunc("logaddexp2", torch.logaddexp2, "f", 2)
gcd = ufunc("gcd", _not_of_bools(torch.gcd), "bi", 2)
lcm = ufunc("lcm", _not_of_bools(torch.lcm), "bi", 2)
bitwise_and = ufunc("bitwise_and", torch.bitwise_and, "bi", 2)
bitwise_or = ufunc("bitwise_or", torch.bitwise_or, "bi", 2)
bitwise_xor = ufunc("bitwise_xor", torch.bitwise_xor, "bi", 2)
left_shift = ufunc("left_shift", torch.bitwise_left_shift, "i", 2)
right_shift = ufunc("right_shift", torch.bitwise_right_shift, "i", 2)
logical_and = ufunc("logical_and", torch.logical_and, "bifc", 2)
logical_or = ufunc("logical_or", torch.logical_or, "bifc", 2)
logical_xor = ufunc("logical_xor", torch.logical_xor, "bifc", 2)
equal, not_equal = ufunc("equal", torch.eq, "bifc", 2), ufunc("not_equal", torch.ne, "bifc", 2)
less, less_equal = ufunc("less", torch.lt, "bifc", 2), ufunc("less_equal", torch.le, "bifc", 2)
greater = ufunc("greater", torch.gt, "bifc", 2)
greater_equal = ufunc("greater_equal", torch.ge, "bifc", 2)

abs_, conj, bitwise_not = absolute, conjugate, invert
true_divide, mod, pow_ = divide, remainder, power
# Of those that take bools, these give numbers of their operands' dtype.
_ARITHMETIC = (add, subtract, multiply, maximum, minimum, absolute, negative)


def ldexp(x1: Any, x2: Any) -> Any:
    mantissas, exponents = _array_tensor(x1), _array_tensor(x2)
    if mantissas.is_complex() or not _is_exact(exponents):
        raise TypeError("ldexp takes real numbers and integer exponents")
    if type(x1) is int and type(x2) is not int:
        _tsr.unsupported("numpy.ldexp of a Python integer and an array")
    # Each third of an exponent that matters is the exponent of a finite power of two.
    exponents = exponents.long().clamp(-2200, 2200)
    third = exponents.div(3, rounding_mode="trunc").double()
    scaled = _checked(torch.mul, mantissas.double(), third.exp2()) * third.exp2()
    return _result((scaled * (exponents - 2 * third).exp2()).to(_float_for(mantissas.dtype)))


def real(val: Any) -> Any:
    return val if type(val) in (bool, int, float) else _part(val, _array_tensor(val).real)


def imag(val: Any) -> Any:
    tensor = _array_tensor(val)
    return _part(val, tensor.imag if tensor.is_complex() else torch.zeros_like(tensor))


def _part(whole: Any, part: torch.Tensor) -> Any:
    if type(whole) in _PYTHON:
        return part.item()
    return type(whole)._of(part) if isinstance(whole, _Array) else ndarray._of(part)


def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    clipped = ndarray._of(_array_tensor(a))
    if a_min is None and a_max is None:
        return positive(clipped)
    clipped = clipped if a_min is None else maximum(clipped, a_min)
    return clipped if a_max is None else minimum(clipped, a_max)


def round_(a: Any, decimals: int = 0) -> Any:
    tensor = _array_tensor(a)
    if tensor.is_floating_point():
        scale = tensor.new_tensor(10.0 ** abs(decimals))
        if decimals < 0:
            return _result((tensor / scale).round() * scale)
        return _result((tensor * scale).round() / scale)
    if tensor.is_complex() or tensor.dtype == torch.bool or decimals < 0:
        _tsr.unsupported(f"this rounding of {_dtype_of(tensor)}")
    return _result(tensor.clone())


around = round_


def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    return _result(torch.nan_to_num(_tensor_of(x), nan, posinf, neginf))


def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    """As NumPy computes it, in the operands' own precision."""
    x, y = _operands(a, b)
    x, y = (x.double(), y.double()) if _is_exact(x) else (x, y)
    return _result(_checked(torch.isclose, x, y, rtol, atol, equal_nan))


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    x, y = _operands(ndarray._of(_tensor_of(a1)), ndarray._of(_tensor_of(a2)))
    if x.shape != y.shape or not equal_nan:
        return torch.equal(x, y)
    return bool(((x == y) | (x.isnan() & y.isnan())).all())


def isscalar(element: Any) -> bool:
    return isinstance(element, (*_PYTHON, str)) or type(element).__name__ == "generic"
