"""Looking at a tensor's memory, without changing what the program can do with it."""

from __future__ import annotations

import cmath
import ctypes
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage

from _tsr.judge import Json

HALVES = frozenset([torch.float16, torch.bfloat16])
FLOATS = HALVES | {torch.float32, torch.float64, torch.complex64, torch.complex128}
BYTE_FLOATS = frozenset([torch.float8_e4m3fn, torch.float8_e5m2])

# The worst that some numbers hold.
FINITE, INFINITE, NAN = range(3)


def storage_id(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def is_subclass(kind: type[Tensor]) -> bool:
    """Whether tensors of this type run their ops themselves."""
    return kind.__torch_dispatch__ is not Tensor.__torch_dispatch__


def has_memory(tensor: Tensor) -> bool:
    """Whether its elements lie in a storage by its strides."""
    return (
        tensor.layout is torch.strided
        and (tensor.is_cpu or not (tensor.is_meta or tensor.is_xla))
        and not (tensor.is_nested or tensor.is_quantized)
    )


class View(NamedTuple):
    """A tensor without its elements. It keeps nothing alive."""

    storage: int
    nbytes: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def of(tensor: Tensor) -> View:
        storage = tensor.untyped_storage()
        # A lazy parameter refuses to give its `shape`.
        layout = tensor.size(), tensor.stride(), tensor.storage_offset()
        return View(storage._cdata, storage.nbytes(), tensor.dtype, *layout)

    def json(self, **more: Json) -> Json:
        return {**self._asdict(), "dtype": dtype_name(self.dtype), **more}

    def end(self) -> int:
        """The byte after its last element."""
        reach = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return (self.offset + reach + 1) * self.dtype.itemsize

    def may_meet(self, other: View) -> bool:
        return (
            self.storage == other.storage
            and self.offset * self.dtype.itemsize < other.end()
            and other.offset * other.dtype.itemsize < self.end()
        )


def dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def is_spaced(tensor: Tensor) -> bool:
    """False if two of its elements may be one cell."""
    if tensor.is_contiguous():
        return True
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return False
        reach += (size - 1) * stride
    return True


def fills_storage(tensor: Tensor) -> bool:
    return tensor.nbytes == tensor.untyped_storage().nbytes() and is_spaced(tensor)


def flat(storage: UntypedStorage, dtype: torch.dtype) -> Tensor:
    size = storage.nbytes() // dtype.itemsize
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, 0, (size,), (1,))


def raw_bytes(tensor: Tensor) -> bytes:
    """A copy of its cells in row-major order, with an expanded dim only once."""
    shape = [
        min(size, 1) if step == 0 else size
        for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    ]
    # Copying bools would turn every byte into 0 or 1.
    dtype = torch.uint8 if tensor.dtype is torch.bool else tensor.dtype
    cells = torch.empty(0, dtype=dtype, device=tensor.device)
    cells.set_(tensor.untyped_storage(), tensor.storage_offset(), shape, tensor.stride())
    cells = cells.contiguous().cpu()
    return bytes((ctypes.c_char * cells.nbytes).from_address(cells.data_ptr()))


def level(tensor: Tensor) -> int:
    if tensor.dtype in BYTE_FLOATS:
        tensor = tensor.float()
    if tensor.dtype not in FLOATS or cmath.isfinite(tensor.sum().item()):
        return FINITE
    # A sum may overflow, and infinities of both signs add up to NaN.
    parts = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    return level_of_numbers([parts.amin().item(), parts.amax().item()])


def level_of_numbers(values: Iterable[Any]) -> int:
    numbers = (value for value in values if isinstance(value, float | complex))
    return max((cmath.isnan(it) + (not cmath.isfinite(it)) for it in numbers), default=FINITE)


def tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def is_plain(result: object) -> bool:
    """Under another mode, such as that of fake tensors, any op may give a subclass."""
    if type(result) is Tensor:
        return has_memory(result)
    return all(not is_subclass(type(it)) and has_memory(it) for it in tensors_in(result))
