"""Functions with a backward pass of the user's own."""

import warnings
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
        self.metadata: dict[Any, Any] = {}
        self._function = function
        self._saved: Any = ()
        self._versions: list[Any] = []
        self._dirty: tuple[torch.Tensor, ...] = ()
        self._constant: tuple[torch.Tensor, ...] = ()
        # For each saved tensor that is an output, its number.
        self._saved_outputs: dict[int, int] = {}
        self._node: Any = None
        self._materialize_grads = True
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

    def set_materialize_grads(self, value: bool) -> None:
        self._materialize_grads = value

    @property
    def saved_variables(self) -> Any:
        warnings.warn("saved_variables is deprecated; use saved_tensors", FutureWarning, 2)
        return self.saved_tensors

    @property
    def saved_tensors(self) -> Any:
        name = self._function.__name__
        if self._saved is None:
            raise RuntimeError(f"an earlier backward pass has freed what {name} saved")
        for nth, (tensor, version) in enumerate(zip(self._saved, self._versions, strict=False)):
            if tensor is not None and tensor._version != version:
                raise RuntimeError(
                    f"tensor {nth} that {name} saved at {self._place} has been modified by an "
                    f"inplace operation: {_tsr.last_write(tensor)}"
                )
        saved = list(self._saved)
        node: Any = self._node.upgrade() if self._saved_outputs else None
        for place, nth in self._saved_outputs.items() if node else []:
            saved[place] = node.output(nth, saved[place])
        return tuple(saved)

    def _seal(self, outputs: dict[int, torch.Tensor]) -> None:
        """An output holds this context through its node, and so must not be held in turn."""
        saved = list(self._saved)
        for nth, output in outputs.items():
            for place in [place for place, tensor in enumerate(saved) if tensor is output]:
                saved[place], self._saved_outputs[place] = output.detach(), nth
                self._node = _tsr.gradient_edge(output)[0].downgrade()
        self._saved = tuple(saved)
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
    backward = _Backward(ctx, results, tracked)
    inputs = [argument if isinstance(argument, torch.Tensor) else None for argument in arguments]
    outputs = [result if nth in tracked else None for nth, result in enumerate(results)]
    name = f"{ctx._function.__name__}Backward"
    attached = _tsr.attach_function(name, backward, inputs, outputs, ctx._dirty)
    ctx._seal({nth: attached[nth] for nth in tracked if attached[nth].requires_grad})
    return [attached[nth] if nth in tracked else result for nth, result in enumerate(results)]


class _Backward:
    """The node's callback."""

    def __init__(self, ctx: FunctionCtx, results: list[Any], tracked: list[int]) -> None:
        self._ctx, self._tracked = ctx, tracked
        self._traits = {
            nth: (result.shape, result.dtype, result.device)
            for nth, result in enumerate(results)
            if isinstance(result, torch.Tensor)
        }

    def _zeros(self, nth: int) -> torch.Tensor | None:
        """What stands for a gradient that has not come."""
        ctx = self._ctx
        is_wanted = nth in self._tracked or ctx._materialize_non_diff_grads
        if nth not in self._traits or not (ctx._materialize_grads and is_wanted):
            return None
        shape, dtype, device = self._traits[nth]
        return torch.zeros(shape, dtype=dtype, device=device)

    def __call__(self, *grads: torch.Tensor | None) -> tuple[Any, ...]:
        ctx = self._ctx
        filled = [self._zeros(nth) if grad is None else grad for nth, grad in enumerate(grads)]
        given = ctx._function.backward(ctx, *filled)
        if ctx._saved and not _tsr.state["retain_graph"]:
            ctx._saved = None
        return given if isinstance(given, tuple) else (given,)
