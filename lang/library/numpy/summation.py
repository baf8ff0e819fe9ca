"""Sums of floats in NumPy's own order, so that a reference value has NumPy's last bits."""

import math

import _tsr
import torch

_LANES, _BLOCK = 8, 128
# NumPy converts this many elements at a time.
_BUFFER = 8192


def _in_order(terms: torch.Tensor) -> torch.Tensor:
    """Adds along the first dim, one term after the other."""
    total = terms.new_zeros(1, *terms.shape[1:])
    places = torch.zeros(len(terms), dtype=torch.int64, device="cpu")
    return total.index_add_(0, places, terms)[0]


def _pairwise(terms: torch.Tensor, lanes: int) -> torch.Tensor:
    """Adds along the first dim: by halves down to a block, and within that in several lanes."""
    count = len(terms)
    if count < lanes:
        return _in_order(terms)
    if count > _BLOCK * lanes // _LANES:
        half = count // 2 - count // 2 % lanes
        if 2 * half == count:
            first, second = _pairwise(terms.unflatten(0, (2, half)).transpose(0, 1), lanes)
            return first + second
        return _pairwise(terms[:half], lanes) + _pairwise(terms[half:], lanes)
    whole = count - count % lanes
    totals = _in_order(terms[:whole].unflatten(0, (-1, lanes)))
    while len(totals) > 1:
        totals = totals[0::2] + totals[1::2]
    return _in_order(torch.cat([totals, terms[whole:]]))


def _has_one_sum(tensor: torch.Tensor, kind: torch.dtype) -> bool:
    """Whether the elements are whole numbers that are too small for any order to matter."""
    values = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double()
    is_whole = values.eq(values.round()).all()
    return bool(is_whole and values.abs().sum() <= 1 / torch.finfo(kind).eps)


def _summed(tensor: torch.Tensor, axes: list[int], kind: torch.dtype) -> torch.Tensor:
    """The sums in the float dtype `kind`. The axes stay, with size 1."""
    # A sum of garbage has no last bits, and its finding should name the sum.
    is_garbage = len(axes) == tensor.dim() and _tsr.has_garbage(tensor)
    if not axes or tensor.numel() <= 1 or is_garbage:
        return tensor.to(kind).sum(axes, keepdim=True) if axes else tensor.to(kind) + 0
    # NumPy goes through memory in order, and adds pairwise only within its innermost loop.
    order = sorted(range(tensor.dim()), key=lambda dim: -tensor.stride(dim))
    moving = [dim for dim in order if tensor.shape[dim] > 1]
    summed = [dim for dim in moving if dim in axes]
    is_plain = len(summed) <= 1 and all(tensor.stride(dim) > 0 for dim in moving)
    if not (is_plain or tensor.permute(order).is_contiguous()):
        if not _has_one_sum(tensor, kind):
            _tsr.unsupported("NumPy's order of summation for an array with gaps or repeats")
        return tensor.to(kind).sum(axes, keepdim=True)
    inner = 1
    while moving and moving[-1] in axes:
        inner *= tensor.shape[moving.pop()]
    kept = [dim for dim in order if dim not in summed]
    sizes = [tensor.shape[dim] for dim in kept]
    terms = tensor.to(kind).permute(summed + kept).reshape(-1, inner, math.prod(sizes))
    pieces = terms.transpose(0, 1).split(inner if kind == tensor.dtype else _BUFFER)
    lanes = _LANES // 2 if kind.is_complex else _LANES
    wide = torch.promote_types(kind, torch.float32)
    partials = torch.stack([_pairwise(piece.to(wide), lanes) for piece in pieces], 1).flatten(0, 1)
    if wide == kind:
        total = _in_order(partials)
    else:
        total = torch.zeros_like(partials[0], dtype=kind)
        for partial in partials:
            total = (total + partial).to(kind)
    back = sorted(range(len(kept)), key=lambda nth: kept[nth])
    total = total.reshape(sizes).permute(back)
    for dim in sorted(summed):
        total = total.unsqueeze(dim)
    return total
