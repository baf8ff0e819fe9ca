"""Methods and properties of tensors."""

from typing import Any

import _tsr
import torch

_TYPE_NAMES = "Bool Byte Char Short Int Long Half BFloat16 Float Double"

# tsr's tensors are all strided.
layout = property(lambda self: torch.strided)
is_sparse = is_sparse_csr = is_quantized = is_nested = is_mkldnn = property(lambda self: False)


def numpy(self: torch.Tensor, *, force: bool = False) -> Any:
    """An array on the tensor's memory."""
    import numpy

    if force:
        self = self.detach().cpu().resolve_conj().resolve_neg()
    # A comparison has moved this tensor, and the code had it on the CPU.
    if _tsr.is_comparing() and self.device == torch.get_default_device():
        self = self.cpu()
    if not self.is_cpu:
        raise TypeError(f"a tensor on {self.device} cannot be an array; call cpu() first")
    if self.requires_grad and torch.is_grad_enabled():
        raise RuntimeError("a tensor that requires grad cannot be an array; call detach() first")
    if self.is_conj() or self.is_neg():
        kind = "conj" if self.is_conj() else "neg"
        raise RuntimeError(f"a lazy view cannot be an array; call resolve_{kind}() first")
    # Autograd does not notice a write through the array.
    array = numpy.ndarray._of(self.data)
    _tsr.op("fix_size", self)
    return array


def new(self: torch.Tensor, *arguments: Any, size: Any = None, device: Any = None) -> torch.Tensor:
    """As torch.Tensor(…), with this tensor's dtype and device."""
    if size is not None:
        arguments = (*arguments, torch.Size(size))
    return type(torch.FloatTensor)("", self.dtype)(*arguments, device=device or self.device)


def type_(self: torch.Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of its legacy type; or, given a dtype or such a type, the tensor converted."""
    types = {f"{name}Tensor": getattr(torch, f"{name}Tensor").dtype for name in _TYPE_NAMES.split()}
    if dtype is None:
        names = [name for name, known in types.items() if known == self.dtype]
        place = "" if self.is_cpu else f"{self.device.type}."
        return (
            f"torch.{place}{names[0]}" if names else _tsr.unsupported(f"the type of {self.dtype}")
        )
    if isinstance(dtype, torch.dtype):
        return self.to(dtype)
    if isinstance(dtype, str):
        return self.to("cuda" if ".cuda." in dtype else "cpu", types[dtype.rpartition(".")[2]])
    return self.to("cpu", dtype.dtype)


def _mapped(name: str, tensors: list[torch.Tensor], function: Any) -> torch.Tensor:
    import itertools

    target = tensors[0]
    if not all(tensor.is_cpu for tensor in tensors):
        _tsr.unsupported(f"{name} of tensors that are not on the CPU")
    if any(tensor.requires_grad for tensor in tensors):
        raise RuntimeError(f"{name} takes no tensor that requires grad")
    if any(tensor.dtype != target.dtype for tensor in tensors):
        raise TypeError(f"{name} takes tensors of one dtype")
    # Each result is stored before the next call, and autograd notices none of them.
    views = [tensor.data.expand_as(target) for tensor in tensors]
    for index in itertools.product(*map(range, target.shape)):
        views[0][index] = function(*(view[index].item() for view in views))
    return target


def apply_(self: torch.Tensor, callable: Any) -> torch.Tensor:
    """Replaces each element by what a Python function makes of it."""
    return _mapped("apply_", [self], callable)


def map_(self: torch.Tensor, tensor: torch.Tensor, callable: Any) -> torch.Tensor:
    """As apply_, and the function also gets the elements of another tensor."""
    return _mapped("map_", [self, tensor], callable)


def map2_(self: torch.Tensor, x: torch.Tensor, y: torch.Tensor, callable: Any) -> torch.Tensor:
    """As map_, with two other tensors."""
    return _mapped("map2_", [self, x, y], callable)


def backward(
    self: torch.Tensor,
    gradient: torch.Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Adds to `.grad` of each leaf that this tensor was made of."""
    torch.autograd.backward(self, gradient, retain_graph, create_graph, inputs)


class _Hook:
    def __init__(self, function: Any) -> None:
        self._function = function

    def _run(self, grad: torch.Tensor) -> tuple[Any]:
        return (self._function and self._function(grad),)

    def remove(self) -> None:
        self._function = None


def register_hook(self: torch.Tensor, hook: Any) -> _Hook:
    """Has backward() call hook with this tensor's gradient. What it returns replaces that."""
    handle = _Hook(hook)
    _tsr.register_hook(self, handle._run)
    return handle


def register_post_accumulate_grad_hook(self: torch.Tensor, hook: Any) -> Any:
    """Has backward() call hook with this leaf, once it has added to its `.grad`."""
    return torch.autograd.graph.get_gradient_edge(self).node._register_accumulation_hook(hook)
