"""`torch.autograd.graph`: the nodes that ops leave behind, and hooks around them."""

from typing import Any

import _tsr
import torch


class _Hook:
    def __init__(self, function: Any, count: int = 0) -> None:
        """count is the number of the node's edges."""
        self._function, self._count = function, count

    def _replaced(self, grads: tuple[Any, ...], *shown: Any) -> tuple[Any, ...]:
        new = self._function(grads, *shown)
        if new is not None and not isinstance(new, tuple):
            raise TypeError(f"the hook must give a tuple or None, not {type(new).__name__}")
        return grads if new is None else new

    def _before(self, *grads: Any) -> tuple[Any, ...]:
        return self._replaced(grads)

    def _after(self, *grads: Any) -> tuple[Any, ...]:
        return self._replaced(grads[: self._count], grads[self._count :])

    def _accumulated(self, leaf: torch.Tensor) -> tuple[()]:
        given = self._function(leaf)
        if given is not None and given is not leaf:
            raise RuntimeError("a hook that runs after accumulation must return None")
        return ()


class Node:
    """What `grad_fn` gives. Each kind of node has a class of its own."""

    def __init__(self, handle: Any) -> None:
        vars(self)["_handle"] = handle

    def __repr__(self) -> str:
        return f"<{type(self).__name__} object>"

    def __call__(self, *grads: Any) -> Any:
        _tsr.unsupported("calling a `grad_fn`")

    def __getattr__(self, name: str) -> Any:
        # That of a custom Function is its context too.
        backward = self._handle.callback()
        if name == "variable" and self._handle.leaf() is not None:
            return self._handle.leaf()
        if backward is not None and not name.startswith(("_raw_", "_input_", "_sequence_")):
            return getattr(backward._ctx, name)
        if name.startswith("_") and not name.startswith("__"):
            _tsr.unsupported(f"`{type(self).__name__}.{name}`")
        if name in ("metadata", "requires_grad"):
            _tsr.unsupported(f"`{type(self).__name__}.{name}`")
        raise AttributeError(f"{type(self).__name__} has no attribute `{name}`")

    def __setattr__(self, name: str, value: Any) -> None:
        backward = self._handle.callback()
        if backward is None:
            raise AttributeError(f"{type(self).__name__} takes no attribute `{name}`")
        setattr(backward._ctx, name, value)

    def name(self) -> str:
        """That of PyTorch's class in C++."""
        name = type(self).__name__
        is_special = name in ("AccumulateGrad", "CopySlices", "CopyBackwards", "NotImplemented")
        return f"torch::autograd::{name}" if is_special else name

    @property
    def next_functions(self) -> tuple[Any, ...]:
        """Where each of its gradients goes: a node, and the number of an output of that."""
        return tuple(
            (None, 0) if edge is None else (_node(edge[0]), edge[1]) for edge in self._handle.next()
        )

    def register_prehook(self, hook: Any) -> Any:
        """Has backward() call hook(grad_outputs) before the node. It may replace them."""
        return self._handle.add_hook("before", _Hook(hook)._before)

    def register_hook(self, hook: Any) -> Any:
        """Has backward() call hook(grad_inputs, grad_outputs) after it, to replace the first."""
        return self._handle.add_hook("after", _Hook(hook, len(self._handle.next()))._after)

    def _register_accumulation_hook(self, hook: Any) -> Any:
        return self._handle.add_hook("accumulated", _Hook(hook)._accumulated)


def _class(name: str) -> Any:
    key = f"node {name}"
    if key not in _tsr.state:
        _tsr.state[key] = _tsr.new_class(f"torch.{name}", Node)
    return _tsr.state[key]


def _node(handle: Any) -> Node:
    """The one object that stands for this node, for as long as somebody holds it."""
    node = handle.owner()
    if node is None:
        node = _class(handle.name())(handle)
        handle.set_owner(node)
    return node


class GradientEdge:
    def __init__(self, node: Node, output_nr: int, ownership_token: Any = None) -> None:
        """An output of a node. It may stand for a tensor in grad() and backward()."""
        self.node, self.output_nr, self.ownership_token = node, output_nr, ownership_token

    def __iter__(self) -> Any:
        return iter((self.node, self.output_nr, self.ownership_token))


def get_gradient_edge(tensor: torch.Tensor) -> GradientEdge:
    """Where the gradient of the tensor goes now, whatever is later done to it in place."""
    edge = _tsr.gradient_edge(tensor)
    if edge is None:
        raise RuntimeError("a tensor that does not require grad has no edge")
    return GradientEdge(_node(edge[0]), edge[1])


def increment_version(tensor: Any) -> None:
    """Tells autograd of a write that it has not seen, to one tensor or to several."""
    for each in [tensor] if isinstance(tensor, torch.Tensor) else tensor:
        if not each.is_inference():
            _tsr.increment_version(each)
