"""Functions with a backward pass of the user's own."""

from typing import Any

import _tsr
import torch


def _is_among(value: Any, values: Any) -> bool:
    return any(value is other for other in values)


class FunctionCtx:
    def __init__(self, function: Any, arguments: tuple[Any, ...]) -> None:
        """What forward leaves for backward."""
        self.needs_input_grad = tuple(
            isinstance(argument, torch.Tensor) and argument.requires_grad for argument in arguments
        )
        self._function = function
        self._saved: Any = ()
        self._versions: list[Any] = []
        self._dirty: tuple[torch.Tensor, ...] = ()
        self._constant: tuple[torch.Tensor, ...] = ()
        self._has_outputs = False
        self._materialize_non_diff_grads = True
        self._place = _tsr.place()

    def save_for_backward(self, *tensors: torch.Tensor | None) -> None:
        if not all(tensor is None or isinstance(tensor, torch.Tensor) for tensor in tensors):
            raise TypeError("only tensors can be saved; assign anything else to ctx")
        self._saved = tensors

    def mark_dirty(self, *tensors: torch.Tensor) -> None:
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: torch.Tensor) -> None:
        self._constant = tensors

    @property
    def saved_tensors(self) -> Any:
        name = self._function.__name__
        if self._saved is None:
            raise RuntimeError(f"an earlier backward pass has freed what {name} saved")
        if self._has_outputs and torch.is_grad_enabled():
            _tsr.unsupported("create_graph through a Function that saves its own output")
        for nth, (tensor, version) in enumerate(zip(self._saved, self._versions, strict=False)):
            if tensor is not None and tensor._version != version:
                raise RuntimeError(
                    f"tensor {nth} that {name} saved at {self._place} has been modified by an "
                    f"inplace operation: {_tsr.last_write(tensor)}"
                )
        return self._saved

    def _seal(self, outputs: list[torch.Tensor]) -> None:
        """An output holds this context through its node, and so must not be held in turn."""
        self._has_outputs = any(_is_among(tensor, outputs) for tensor in self._saved)
        self._saved = tuple(t.detach() if _is_among(t, outputs) else t for t in self._saved)
        self._versions = [None if tensor is None else tensor._version for tensor in self._saved]
        self._dirty = self._constant = ()


class Function:
    """Derive from it, write the static methods forward and backward, and call apply."""

    setup_context: Any = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise RuntimeError(f"a Function has no instances to call; use {type(self).__name__}.apply")

    @staticmethod
    def backward(ctx: FunctionCtx, *grads: Any) -> Any:
        raise NotImplementedError("this Function has no backward")

    @classmethod
    def apply(cls: Any, *arguments: Any, **keywords: Any) -> Any:
        if cls.setup_context:
            arguments = _tsr.positional_arguments(cls.forward, arguments, keywords)
        elif keywords:
            _tsr.unsupported("keyword arguments for a Function without setup_context")
        ctx = FunctionCtx(cls, arguments)
        with torch.no_grad():
            if cls.setup_context:
                result = cls.forward(*arguments)
                cls.setup_context(ctx, arguments, result)
            else:
                result = cls.forward(ctx, *arguments)
        if not (torch.is_grad_enabled() and any(ctx.needs_input_grad)):
            return result
        if isinstance(result, tuple):
            return tuple(_attach(ctx, arguments, list(result)))
        return _attach(ctx, arguments, [result])[0]


def _attach(ctx: FunctionCtx, arguments: tuple[Any, ...], results: list[Any]) -> list[Any]:
    """Gives the results their node."""
    places = [nth for nth, result in enumerate(results) if isinstance(result, torch.Tensor)]
    # A new tensor that is returned twice gets its whole gradient at its last place.
    tracked = [
        nth
        for nth in places
        if not _is_among(results[nth], ctx._constant)
        and (_is_among(results[nth], arguments) or not _is_among(results[nth], results[nth + 1 :]))
    ]
    constants = {nth: results[nth].detach() for nth in places if nth not in tracked}
    backward = _Backward(ctx, len(results), tracked, constants)
    inputs = [argument if isinstance(argument, torch.Tensor) else None for argument in arguments]
    outputs = [results[nth] for nth in tracked]
    name = f"{ctx._function.__name__}Backward"
    attached = _tsr.attach_function(name, backward, inputs, outputs, ctx._dirty)
    ctx._seal([output for output in attached if output.requires_grad])
    replacements = dict(zip(tracked, attached, strict=False))
    return [replacements.get(nth, result) for nth, result in enumerate(results)]


class _Backward:
    """The node's callback."""

    def __init__(self, ctx: FunctionCtx, count: int, tracked: list[int], constants: Any) -> None:
        self._ctx, self._count, self._tracked, self._constants = ctx, count, tracked, constants

    def __call__(self, *grads: torch.Tensor) -> tuple[Any, ...]:
        ctx = self._ctx
        constants = self._constants if ctx._materialize_non_diff_grads else {}
        known = {nth: torch.zeros_like(constant) for nth, constant in constants.items()}
        known.update(dict(zip(self._tracked, grads, strict=False)))
        given = ctx._function.backward(ctx, *[known.get(nth) for nth in range(self._count)])
        if ctx._saved and not _tsr.state["retain_graph"]:
            ctx._saved = None
        return given if isinstance(given, tuple) else (given,)
