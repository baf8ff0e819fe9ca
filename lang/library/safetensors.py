"""`safetensors.torch`"""

from typing import Any

import _tsr
import torch

# The library writes tensors in this order of their dtypes, and reads them as they lie.
_ORDER = """uint64 int64 float64 complex64 float32 uint32 int32 bfloat16 float16 uint16 int16
    float8_e4m3fn float8_e5m2 int8 uint8 bool"""


def load_file(filename: str, device: Any = "cpu") -> dict[str, torch.Tensor]:
    """The tensors of a file, by name."""
    tensors = _tsr.load(filename, device if isinstance(device, str) else torch.device(device))
    if not isinstance(tensors, dict) or not all(map(torch.is_tensor, tensors.values())):
        _tsr.unsupported("load_file of anything but tensors of the dtypes that tsr has")
    dtypes = [getattr(torch, name) for name in _ORDER.split()]
    return dict(sorted(tensors.items(), key=lambda item: dtypes.index(item[1].dtype)))


def _check_apart(tensors: dict[str, torch.Tensor]) -> None:
    spans = [
        (str(tensor.device), tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes, name)
        for name, tensor in tensors.items()
        if tensor.numel() > 0
    ]
    spans.sort()
    for nth, (device, start, _, name) in enumerate(spans[1:]):
        other_device, _, end, other = spans[nth]
        if device == other_device and start < end:
            raise RuntimeError(f"{name!r} and {other!r} share memory, which the file cannot record")


def save_file(tensors: Any, filename: str, metadata: dict[str, str] | None = None) -> None:
    """Writes a dict of contiguous tensors that share no memory."""
    if not isinstance(tensors, dict) or not all(map(torch.is_tensor, tensors.values())):
        raise ValueError("save_file takes a dict of tensors")
    if metadata not in (None, {"format": "pt"}):
        _tsr.unsupported("metadata of your own in a safetensors file")
    _check_apart(tensors)
    for name, tensor in tensors.items():
        if not tensor.is_contiguous():
            raise ValueError(f"{name!r} is not contiguous; call contiguous() first")
    _tsr.save_safetensors(tensors, filename)
