"""`torch.autograd.function`."""

import functools
from typing import Any

import torch

Function = torch.autograd.Function
FunctionCtx = torch.autograd.FunctionCtx


class _Refusal(torch.autograd.Function):
    """Passes tensors on, and refuses a backward pass through them."""

    @staticmethod
    def forward(ctx: Any, *tensors: Any) -> Any:
        return tuple(None if tensor is None else tensor.detach() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise RuntimeError("a backward that is @once_differentiable has been differentiated")


def once_differentiable(fn: Any) -> Any:
    """For a backward that autograd cannot follow. A second derivative is then an error."""

    @functools.wraps(fn)
    def untracked(ctx: Any, *grads: Any) -> Any:
        with torch.no_grad():
            given = fn(ctx, *grads)
        is_tracked = any(isinstance(grad, torch.Tensor) and grad.requires_grad for grad in grads)
        if not (is_tracked and torch.is_grad_enabled()):
            return given
        given = given if isinstance(given, tuple) else (given,)
        return _Refusal.apply(
            *[None if it is None else it.detach().requires_grad_() for it in given]
        )

    return untracked
