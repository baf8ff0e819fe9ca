"""`torch.nn.utils`."""

import copy
from typing import Any

import torch


def _listed(tensors: Any) -> list[torch.Tensor]:
    return [tensors] if isinstance(tensors, torch.Tensor) else list(tensors)


def _gradients(parameters: Any) -> list[torch.Tensor]:
    return [parameter.grad for parameter in _listed(parameters) if parameter.grad is not None]


@torch.no_grad()
def get_total_norm(
    tensors: Any,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
    dtype: Any = None,
) -> torch.Tensor:
    """The norm of the norms of the tensors."""
    norms = [torch.linalg.vector_norm(it, float(norm_type), dtype=dtype) for it in _listed(tensors)]
    if not norms:
        return torch.tensor(0.0, dtype=dtype)
    total = torch.linalg.vector_norm(torch.stack(norms), float(norm_type), dtype=dtype)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the gradients have the norm {total.item()}, and cannot be clipped")
    return total


@torch.no_grad()
def clip_grads_with_norm_(
    parameters: Any, max_norm: float, total_norm: torch.Tensor, foreach: bool | None = None
) -> None:
    """Scales the gradients down by max_norm / total_norm, if that is below 1."""
    scale = (max_norm / (total_norm + 1e-6)).clamp(max=1.0)
    for grad in _gradients(parameters):
        grad.mul_(scale)


def clip_grad_norm_(
    parameters: Any,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> torch.Tensor:
    """Scales the gradients down to a joint norm of max_norm, and gives their norm before."""
    parameters = _listed(parameters)
    total = get_total_norm(_gradients(parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total)
    return total


@torch.no_grad()
def clip_grad_value_(parameters: Any, clip_value: float, foreach: bool | None = None) -> None:
    """Limits the size of each element of the gradients."""
    for grad in _gradients(parameters):
        grad.clamp_(-clip_value, clip_value)


def parameters_to_vector(parameters: Any) -> torch.Tensor:
    """All of their elements, in turn."""
    return torch.cat([parameter.view(-1) for parameter in parameters])


def vector_to_parameters(vec: torch.Tensor, parameters: Any) -> None:
    """Makes each parameter a view of its part of vec."""
    if not isinstance(vec, torch.Tensor):
        raise TypeError(f"vec must be a tensor, not {type(vec).__name__}")
    start = 0
    for parameter in parameters:
        parameter.data = vec.data[start : start + parameter.numel()].view_as(parameter)
        start += parameter.numel()


def skip_init(module_cls: Any, *args: Any, device: Any = "cpu", **keywords: Any) -> Any:
    """Makes a module whose tensors are unwritten."""
    if not issubclass(module_cls, torch.nn.Module):
        raise RuntimeError(f"{module_cls.__name__} is no module")
    return module_cls(*args, **keywords, device="meta").to_empty(device=device)


@torch.no_grad()
def _with_norm_folded_in(layer: Any, bn: Any, dim: int) -> Any:
    """dim is that of the outputs, in the weight."""
    if layer.training or bn.training or bn.running_mean is None:
        raise AssertionError("both must be in eval mode, and the norm needs running statistics")
    fused, weight, bias = copy.deepcopy(layer), layer.weight, layer.bias
    scale = (bn.running_var + bn.eps).rsqrt() * (1 if bn.weight is None else bn.weight)
    shift = ((0 if bias is None else bias) - bn.running_mean) * scale
    shift = shift if bn.bias is None else shift + bn.bias
    scaled = weight * scale.view(-1, *[1] * (weight.dim() - dim - 1))
    fused.weight = torch.nn.Parameter(scaled.to(weight.dtype), weight.requires_grad)
    fused.bias = torch.nn.Parameter(shift.to(weight.dtype), bias is not None and bias.requires_grad)
    return fused


def fuse_conv_bn_eval(conv: Any, bn: Any, transpose: bool = False) -> Any:
    """A convolution that also does what the batch norm after it does."""
    return _with_norm_folded_in(conv, bn, int(transpose))


def fuse_linear_bn_eval(linear: Any, bn: Any) -> Any:
    """A linear layer that also does what the batch norm after it does."""
    if bn.num_features not in (1, linear.out_features):
        raise AssertionError("the norm must have the features that the layer gives")
    return _with_norm_folded_in(linear, bn, 0)
