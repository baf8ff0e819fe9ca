"""`torch.utils.hooks`."""

import warnings
from collections.abc import Callable
from typing import Any

import _tsr
import torch


class RemovableHandle:
    def __init__(self, hooks_dict: dict[int, Any], *, extra_dict: Any = None) -> None:
        """A new key for hooks_dict. remove() takes it out, and so does the end of a `with`."""
        self.id = _tsr.state["last hook"] = _tsr.state.get("last hook", -1) + 1
        extras = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or []
        self._dicts = [hooks_dict, *extras]

    def hooks_dict_ref(self) -> dict[int, Any]:
        return self._dicts[0]

    def remove(self) -> None:
        for hooks in self._dicts:
            hooks.pop(self.id, None)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class BackwardHookFunction(torch.autograd.Function):
    """Hands tensors on as they are, and their gradients as a callback changes them."""

    @staticmethod
    def forward(ctx: Any, callback: Any, fills_gaps: bool, *tensors: torch.Tensor) -> Any:
        ctx.callback = callback
        ctx.mark_non_differentiable(*[tensor for tensor in tensors if not tensor.requires_grad])
        if not fills_gaps and len(tensors) > 1:
            ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        needed = ctx.needs_input_grad[2:]
        grads = tuple(grad if wanted else None for grad, wanted in zip(grads, needed, strict=True))
        return None, None, *ctx.callback(grads)


def _passed_through(hooks: list[Any], module: Any, grads: Any, *others: Any) -> Any:
    for hook in hooks:
        changed = hook(module, grads, *others)
        if changed is not None and len(changed) != len(grads):
            raise RuntimeError(f"a backward hook gave {len(changed)} gradients for {len(grads)}")
        grads = grads if changed is None else changed
    return grads


def _watched(values: Any, change: Callable[[Any], Any], fills_gaps: bool) -> Any:
    """The values, with a node that passes their gradients to change. None if they get none."""
    places = [nth for nth, value in enumerate(values) if isinstance(value, torch.Tensor)]
    if not (torch.is_grad_enabled() and any(values[nth].requires_grad for nth in places)):
        return None
    count = len(values)

    def callback(grads: Any) -> list[Any]:
        known = dict(zip(places, grads, strict=True))
        changed = change(tuple(known.get(nth) for nth in range(count)))
        return [changed[nth] for nth in places]

    tensors = BackwardHookFunction.apply(callback, fills_gaps, *[values[nth] for nth in places])
    replaced = dict(zip(places, tensors, strict=True))
    items = [replaced.get(nth, value) for nth, value in enumerate(values)]
    return tuple(items) if type(values) is tuple else type(values)(*items)


class BackwardHook:
    def __init__(self, module: Any, user_hooks: list[Any], user_pre_hooks: list[Any]) -> None:
        """Runs a module's backward hooks for one call of it."""
        self.module, self.user_hooks, self.user_pre_hooks = module, user_hooks, user_pre_hooks
        self.grad_outputs: Any = None

    def setup_input_hook(self, args: Any) -> Any:
        watched = _watched(args, self._at_inputs, True)
        self.n_inputs, self._has_node = len(args), watched is not None
        return watched or args

    def setup_output_hook(self, args: Any) -> Any:
        if isinstance(args, tuple):
            return _watched(args, self._at_outputs, False) or args
        if not isinstance(args, torch.Tensor):
            warnings.warn("backward hooks need a tensor or a tuple as the result", stacklevel=2)
        return self.setup_output_hook((args,))[0]

    def _at_outputs(self, grads: Any) -> Any:
        grads = _passed_through(self.user_pre_hooks, self.module, grads)
        if self._has_node:
            self.grad_outputs = grads
            return grads
        if self.user_hooks:
            warnings.warn("no input requires grad, so the backward hook runs early", stacklevel=2)
        for hook in self.user_hooks:
            given = hook(self.module, (None,) * self.n_inputs, grads)
            is_blank = isinstance(given, tuple) and all(grad is None for grad in given)
            if given is not None and not is_blank:
                raise RuntimeError("a backward hook gave a gradient, and no input requires one")
        return grads

    def _at_inputs(self, grads: Any) -> Any:
        grad_outputs, self.grad_outputs = self.grad_outputs, None
        if grad_outputs is None:
            return grads
        return _passed_through(self.user_hooks, self.module, grads, grad_outputs)
