"""Facts about dtypes, and the constructors that are named after them."""

from typing import Any

import _tsr
import torch

# The bits after the point, the least exponent, the greatest number, and the decimal digits.
_FLOATS = {
    torch.float8_e4m3fn: (3, -6, 448.0, 0),
    torch.float8_e5m2: (2, -14, 57344.0, 0),
    torch.float16: (10, -14, 65504.0, 3),
    torch.bfloat16: (7, -126, (2 - 2**-7) * 2.0**127, 2),
    torch.float32: (23, -126, (2 - 2**-23) * 2.0**127, 6),
    torch.float64: (52, -1022, (2 - 2**-52) * 2.0**1023, 15),
}
_PARTS = {
    torch.complex32: torch.float16,
    torch.complex64: torch.float32,
    torch.complex128: torch.float64,
}


class finfo:
    def __init__(self, type: Any = None) -> None:
        """The limits of a float dtype."""
        dtype = _PARTS.get(type, torch.float64 if type is float else type)
        dtype = dtype or torch.get_default_dtype()
        if dtype not in _FLOATS:
            raise TypeError(f"finfo takes a float dtype, not {dtype}; iinfo takes integers")
        mantissa, exponent, self.max, digits = _FLOATS[dtype]
        self.min, self.eps, self.resolution = -self.max, 2.0**-mantissa, 10.0**-digits
        self.tiny = self.smallest_normal = 2.0**exponent
        self.bits, self.dtype = 8 * dtype.itemsize, str(dtype).removeprefix("torch.")

    def __repr__(self) -> str:
        names = ["resolution", "min", "max", "eps", "smallest_normal", "tiny"]
        fields = "".join(f"{name}={getattr(self, name):g}, " for name in names)
        return f"finfo({fields}dtype={self.dtype})"


class iinfo:
    def __init__(self, type: Any) -> None:
        """The limits of an integer dtype."""
        dtype = torch.int64 if type is int else type
        if dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
            raise TypeError(f"iinfo takes an integer dtype, not {dtype}; finfo takes floats")
        self.bits, self.dtype = 8 * dtype.itemsize, str(dtype).removeprefix("torch.")
        self.min = -(2 ** (self.bits - 1)) if dtype.is_signed else 0
        self.max = self.min + 2**self.bits - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"


def _legacy(arguments: tuple[Any, ...], dtype: torch.dtype, device: Any) -> torch.Tensor:
    """Integers are sizes, and a sequence is data: the trap of `torch.Tensor(3)`."""
    options = {"dtype": dtype, "device": device or "cpu"}
    if all(isinstance(size, int) for size in arguments):
        return _tsr.op("Tensor", arguments or (0,), *options.values())
    data = arguments[0]
    if len(arguments) > 1 or isinstance(data, float):
        raise TypeError("this constructor takes sizes, or one sequence")
    if isinstance(data, torch.Size):
        return torch.empty(data, **options)
    if torch.is_storage(data):
        return torch.empty(0, **options).set_(data)
    if isinstance(data, torch.Tensor):
        if data.dtype != dtype or data.device.type != torch.device(options["device"]).type:
            raise TypeError(f"this constructor takes a tensor of {dtype} on {options['device']}")
        return data[...]
    if type(data).__name__ == "ndarray":
        return from_numpy(data).to(**options)
    return torch.tensor(data, **options)


def _tensor(arguments: tuple[Any, ...], dtype: torch.dtype, device: Any) -> torch.Tensor:
    """`torch.Tensor(…)` takes any tensor, whatever its dtype."""
    if len(arguments) == 1 and isinstance(arguments[0], torch.Tensor) and device is None:
        return arguments[0][...]
    return _legacy(arguments, dtype, device)


class _TensorType:
    def __init__(self, name: str, dtype: torch.dtype) -> None:
        self._name, self.dtype = name, dtype

    def __call__(self, *arguments: Any, device: Any = None) -> torch.Tensor:
        return _legacy(arguments, self.dtype, device)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.is_cpu and value.dtype == self.dtype

    def __repr__(self) -> str:
        return f"<class 'torch.{self._name}'>"


BoolTensor = _TensorType("BoolTensor", torch.bool)
ByteTensor = _TensorType("ByteTensor", torch.uint8)
CharTensor = _TensorType("CharTensor", torch.int8)
ShortTensor = _TensorType("ShortTensor", torch.int16)
IntTensor = _TensorType("IntTensor", torch.int32)
LongTensor = _TensorType("LongTensor", torch.int64)
HalfTensor = _TensorType("HalfTensor", torch.float16)
BFloat16Tensor = _TensorType("BFloat16Tensor", torch.bfloat16)
FloatTensor = _TensorType("FloatTensor", torch.float32)
DoubleTensor = _TensorType("DoubleTensor", torch.float64)


def from_numpy(ndarray: Any) -> torch.Tensor:
    """A tensor on the array's memory."""
    if type(ndarray).__name__ != "ndarray":
        raise TypeError(f"expected an ndarray, not {type(ndarray).__name__}")
    _tsr.op("fix_size", ndarray._tensor)
    return _tsr.op("narrow_storage", ndarray._tensor.data)


def _node(tensor: torch.Tensor) -> Any:
    """The `grad_fn` of a tensor that has one."""
    return torch.autograd.graph.get_gradient_edge(tensor).node
