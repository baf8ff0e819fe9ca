"""Covariances and numerical derivatives."""

from typing import Any

import _tsr
import torch

from .conversion import _axes, _result, _tensor_of
from .creation import array, asarray, empty_like
from .elementwise import clip, sqrt
from .products import dot
from .reductions import diff
from .shapes import diag, moveaxis, ndim


def cov(m: Any, *, ddof: int | None = None, fweights: Any = None, aweights: Any = None) -> Any:
    tensor = _tensor_of(m)
    if tensor.dim() > 2:
        raise ValueError("cov takes at most two dims")
    wide = torch.promote_types(tensor.dtype, torch.float64)
    rows = _result(torch.atleast_2d(tensor).to(wide))
    if len(rows) == 0:
        return array([]).reshape(0, 0)
    weights = _result(torch.ones(rows.shape[1], dtype=torch.float64, device="cpu"))
    for given in [asarray(each, float) for each in (fweights, aweights) if each is not None]:
        if given.shape != weights.shape:
            raise RuntimeError("there must be one weight for each observation")
        if (given < 0).any():
            raise ValueError("a weight is negative")
        weights = weights * given
    total, lost = weights.sum(), 1 if ddof is None else ddof
    if aweights is not None:
        lost = lost * (weights * asarray(aweights)).sum() / total
    offsets = rows - (rows * weights).sum(1, keepdims=True) / total
    return (dot(offsets, (offsets * weights).T.conj()) * (1 / clip(total - lost, 0))).squeeze()


def corrcoef(x: Any) -> Any:
    covariances = cov(x)
    if covariances.ndim == 0:
        return covariances / covariances
    deviations = sqrt(diag(covariances).real)
    correlations = covariances / deviations[:, None] / deviations[None, :]
    parts = correlations._tensor
    (torch.view_as_real(parts) if parts.is_complex() else parts).clamp_(-1, 1)
    return correlations


def _slopes(f: Any, step: Any, edge_order: int) -> Any:
    """Along the first dim. `step` is one number, or the distances between neighbours."""
    slopes, is_even = empty_like(f), ndim(step) == 0
    if is_even:
        slopes[1:-1] = (f[2:] - f[:-2]) / (2.0 * step)
    else:
        a, b = (part.reshape(-1, *[1] * (f.ndim - 1)) for part in (step[:-1], step[1:]))
        slopes[1:-1] = (
            -b / (a * (a + b)) * f[:-2] + (b - a) / (a * b) * f[1:-1] + a / (b * (a + b)) * f[2:]
        )
    # Each end, the direction in which the other points lie, and the distances to the first two.
    for end, inward in [(0, 1), (-1, -1)]:
        near = step if is_even else step[end]
        if edge_order == 1:
            slopes[end] = inward * (f[end + inward] - f[end]) / near
            continue
        far = step if is_even else step[end + inward]
        factors = [-(2.0 * near + far) / (near * (near + far)), (near + far) / (near * far)]
        factors.append(-near / (far * (near + far)))
        slopes[end] = inward * sum(k * f[end + nth * inward] for nth, k in enumerate(factors))
    return slopes


def _step(spacing: Any, size: int) -> Any:
    if ndim(spacing) == 0:
        return spacing
    places = asarray(spacing)
    if places.shape != (size,):
        raise ValueError("coordinates must be a vector with one for each point")
    steps = diff(places.astype(float) if places.dtype.kind in "iu" else places)
    return steps[0] if (steps == steps[0]).all() else steps


def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    values = asarray(f)
    if values.dtype.kind == "b" or any(
        isinstance(each, torch.Tensor) and each.dim() == 0 for each in varargs
    ):
        _tsr.unsupported("numpy.gradient of bools, or with a tensor as its step")
    values = values.astype(float) if values.dtype.kind in "iu" else values
    axes, spacings = _axes(axis, values.ndim), varargs or (1.0,)
    if len(spacings) == 1 and ndim(spacings[0]) == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("gradient takes one spacing, or one for each axis")
    if edge_order > 2 or any(values.shape[dim] <= edge_order for dim in axes):
        raise ValueError("edge_order is at most 2, and less than the number of points")
    results = []
    for dim, spacing in zip(axes, spacings, strict=True):
        slopes = _slopes(moveaxis(values, dim, 0), _step(spacing, values.shape[dim]), edge_order)
        results.append(moveaxis(slopes, 0, dim))
    return results[0] if len(results) == 1 else tuple(results)
