"""Where NumPy's subscripts differ from torch's."""

from typing import Any

import _tsr
import torch

from .arrays import _Array
from .conversion import _tensor_of


def _index_part(part: Any) -> Any:
    """An array of integers or a mask as a tensor, and anything else as it is."""
    if isinstance(part, slice) and (part.step or 1) < 0:
        _tsr.unsupported("arrays with negative strides")
    if isinstance(part, torch.Tensor) and part.numel() == 1 and part.dtype != torch.bool:
        return part.item()
    if not isinstance(part, (list, tuple, range, _Array, torch.Tensor)):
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
