"""`nn.Module`."""

from collections.abc import Callable, Iterator
from typing import Any

import _tsr
import torch

from .hooks import _HookedCall, _Hooks
from .state import _State


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _present(named: Iterator[tuple[str, Any]], remove_duplicate: bool) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, member in named:
        if member is not None and not (remove_duplicate and id(member) in seen):
            seen.add(id(member))
            yield name, member


def _device_and_dtype(args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, Any]:
    """Reads the arguments of `to`, which start with a tensor, a dtype or a device."""
    first: Any = args[0] if args else keywords.get("tensor")
    names = ["device", "dtype", "non_blocking"]
    if isinstance(first, torch.Tensor):
        names = ["tensor", "non_blocking"]
    elif isinstance(first, torch.dtype) or first in (float, complex):
        names = ["dtype", "non_blocking"]
    given = dict(zip(names, args, strict=False)) | keywords
    if len(given) != len(args) + len(keywords) or any(name not in names for name in given):
        raise TypeError(f"to() takes {', '.join(names)} and memory_format, each at most once")
    if "tensor" in given:
        return first.device, first.dtype
    device, dtype = given.get("device"), given.get("dtype")
    if device is not None and type(device) not in (str, int, torch.device):
        raise TypeError(f"to() cannot take {type(device).__name__} for a device")
    if dtype in (float, complex):
        dtype = torch.float64 if dtype is float else torch.complex128
    if dtype is not None and not isinstance(dtype, torch.dtype):
        raise TypeError(f"to() cannot take {type(dtype).__name__} for a dtype")
    return device, dtype


class _BufferMaker:
    def __call__(self, data: Any = None, *, persistent: bool = True) -> torch.Tensor:
        """A tensor that becomes a buffer of the module that it is assigned to."""
        data = torch.empty(0) if data is None else data
        buffer = data.detach().requires_grad_(data.requires_grad)
        buffer.persistent, buffer.is_marked_buffer = persistent, True
        return buffer


Buffer = _BufferMaker()


class Module(_Hooks, _State):
    """Every member is an ordinary attribute, and is also listed in the dict of its kind."""

    call_super_init = False
    _is_lazy = False

    def __init__(self, *args: Any, **keywords: Any) -> None:
        """The base of all layers and models."""
        if (args or keywords) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        vars(self).update(_parameters={}, _buffers={}, _modules={})
        self.training = True
        self._start_hooks()
        self._start_state()
        if self.call_super_init:
            super().__init__(*args, **keywords)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_parameters" not in vars(self):
            if isinstance(value, (torch.nn.Parameter, Module)):
                raise AttributeError(f"`{name}` is assigned before super().__init__() has run")
        elif isinstance(value, torch.nn.Parameter) or name in self._parameters:
            self._enlist(self._parameters, name, value, torch.nn.Parameter)
        elif isinstance(value, Module) or name in self._modules:
            self._enlist(self._modules, name, value, Module)
        elif isinstance(value, torch.Tensor) and hasattr(value, "is_marked_buffer"):
            self.register_buffer(name, value, value.persistent)
        elif name in self._buffers:
            self._enlist(self._buffers, name, value, torch.Tensor)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if name not in vars(self):
            raise AttributeError(f"there is no `{name}` to delete")
        registries = (self._parameters, self._buffers, self._modules)
        is_member = any(name in members for members in registries)
        for members in (*map(vars, self._sharers() if is_member else [self]), *registries):
            members.pop(name, None)
        self._non_persistent_buffers_set.discard(name)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name[0].isdigit()]

    def _enlist(self, members: dict[str, Any], name: str, value: Any, kind: Any) -> None:
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"`{name}` must be a {kind.__name__} or None")
        if "." in name or not name:
            raise KeyError("a name must not be empty, or hold a dot")
        for others in (self._parameters, self._buffers, self._modules):
            if others is not members:
                others.pop(name, None)
        if members is not self._buffers:
            self._non_persistent_buffers_set.discard(name)
        members[name] = value
        for module in self._sharers():
            vars(module)[name] = value

    def _sharers(self) -> list["Module"]:
        """The modules that have these very dicts of members: itself, and its shallow copies."""
        return vars(self).get("_copies", [self])

    def __copy__(self) -> "Module":
        twin = _tsr.blank_like(self)
        vars(self).setdefault("_copies", [self]).append(twin)
        vars(twin).update(vars(self))
        return twin

    def _register(self, members: dict[str, Any], name: str, value: Any, kind: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a name is a str, not {type(name).__name__}")
        if name not in members and (name in vars(self) or hasattr(type(self), name)):
            raise KeyError(f"there is an attribute `{name}` already")
        self._enlist(members, name, value, kind)

    def register_parameter(self, name: str, param: torch.nn.Parameter | None) -> None:
        self._register(self._parameters, name, param, torch.nn.Parameter)

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        self._register(self._buffers, name, tensor, torch.Tensor)
        unsaved = self._non_persistent_buffers_set
        unsaved.discard(name) if persistent else unsaved.add(name)

    def add_module(self, name: str, module: "Module | None") -> None:
        self._register(self._modules, name, module, Module)

    def register_module(self, name: str, module: "Module | None") -> None:
        self.add_module(name, module)

    def _member_at(self, path: str, kind: str) -> Any:
        parent, _, name = path.rpartition(".")
        members = vars(self.get_submodule(parent))[kind]
        if name not in members or (members[name] is None and kind != "_buffers"):
            raise AttributeError(f"`{path}` is not among the {kind[1:]} of {type(self).__name__}")
        return members[name]

    def get_submodule(self, target: str) -> "Module":
        return self._member_at(target, "_modules") if target else self

    def get_parameter(self, target: str) -> torch.nn.Parameter:
        return self._member_at(target, "_parameters")

    def get_buffer(self, target: str) -> torch.Tensor:
        return self._member_at(target, "_buffers")

    def set_submodule(self, target: str, module: "Module", strict: bool = False) -> None:
        if not target or not isinstance(module, Module):
            raise ValueError("give the path of a submodule, and a module")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or name in vars(parent):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def forward(self, *args: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward()")

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        hooks = self._forward_pre_hooks or self._forward_hooks
        if (
            hooks
            or self._backward_pre_hooks
            or self._backward_hooks
            or "module hooks" in _tsr.state
        ):
            return _HookedCall(self, args, keywords).run()
        return self.forward(*args, **keywords)

    def _walk(self, prefix: str) -> Iterator[tuple[str, "Module"]]:
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child._walk(_joined(prefix, name))

    def _members(
        self, kind: str, prefix: str, recurse: bool, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        owners = self._walk(prefix) if recurse else [(prefix, self)]
        named = (
            (_joined(path, name), member)
            for path, owner in owners
            for name, member in vars(owner)[kind].items()
        )
        return _present(named, remove_duplicate)

    def named_modules(
        self, memo: Any = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        if memo is not None:
            _tsr.unsupported("the argument `memo`")
        return _present(self._walk(prefix), remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Any]]:
        return self._members("_modules", "", False)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        return self._members("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        return self._members("_buffers", prefix, recurse, remove_duplicate)

    def modules(self) -> Iterator["Module"]:
        return (module for _, module in self.named_modules())

    def children(self) -> Iterator["Module"]:
        return (child for _, child in self.named_children())

    def parameters(self, recurse: bool = True) -> Iterator[torch.nn.Parameter]:
        return (parameter for _, parameter in self.named_parameters("", recurse))

    def buffers(self, recurse: bool = True) -> Iterator[torch.Tensor]:
        return (buffer for _, buffer in self.named_buffers("", recurse))

    def apply(self, fn: Callable[..., Any]) -> "Module":
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> "Module":
        if not isinstance(mode, bool):
            raise ValueError(f"the mode is True or False, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> "Module":
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> "Module":
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        torch.optim.Optimizer([{"params": self.parameters()}], {}).zero_grad(set_to_none)

    def to(self, *args: Any, memory_format: Any = None, **keywords: Any) -> "Module":
        """A dtype applies to floats only, and a memory format to weights with its rank."""
        device, dtype = _device_and_dtype(args, keywords)
        if dtype and not (dtype.is_floating_point or dtype.is_complex):
            raise TypeError(f"a module can only be converted to floats, not to {dtype}")

        def converted(tensor: torch.Tensor) -> torch.Tensor:
            is_inexact = tensor.is_floating_point() or tensor.is_complex()
            order = memory_format if tensor.dim() in (4, 5) else None
            return tensor.to(device, dtype if is_inexact else None, memory_format=order)

        return self._apply(converted)

    def _apply(self, fn: Callable[..., Any], recurse: bool = True) -> "Module":
        for child in self.children() if recurse else []:
            child._apply(fn)
        for name, member in (self._parameters | self._buffers).items():
            if member is None:
                continue
            if not isinstance(member, torch.Tensor):
                # It stands in for a tensor of a lazy layer.
                member._model = fn(member._model)
            elif name in self._parameters:
                self._convert(name, member, fn)
            else:
                self._enlist(self._buffers, name, fn(member), torch.Tensor)
        return self

    def _convert(self, name: str, parameter: Any, fn: Callable[..., Any]) -> None:
        """A parameter stays the same object, unless it gains or loses its data."""
        with torch.no_grad():
            data, grad = fn(parameter), None if parameter.grad is None else fn(parameter.grad)
        if (data.device.type == "meta") != (parameter.device.type == "meta"):
            parameter = torch.nn.Parameter(data, parameter.requires_grad)
            parameter.grad = grad
            self._enlist(self._parameters, name, parameter, torch.nn.Parameter)
            return
        if data is not parameter:
            parameter.data = data
        if grad is not parameter.grad:
            parameter.grad.data = grad

    def to_empty(self, *, device: Any, recurse: bool = True) -> "Module":
        """Moves it without its values, so that every tensor is unwritten."""
        return self._apply(lambda tensor: torch.empty_like(tensor, device=device), recurse)

    def _cast(self, dtype: torch.dtype) -> "Module":
        return self._apply(
            lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor
        )

    def type(self, dst_type: Any) -> "Module":
        return self._apply(lambda tensor: tensor.type(dst_type))

    def cpu(self) -> "Module":
        return self.to("cpu")

    def cuda(self, device: Any = None) -> "Module":
        return self.to("cuda" if device is None else device)

    def half(self) -> "Module":
        return self._cast(torch.float16)

    def bfloat16(self) -> "Module":
        return self._cast(torch.bfloat16)

    def float(self) -> "Module":
        return self._cast(torch.float32)

    def double(self) -> "Module":
        return self._cast(torch.float64)

    def extra_repr(self) -> str:
        return ""

    def _options(self, names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in names.split())

    def _unusual(self, **usual: Any) -> list[str]:
        return [
            self._options(name) for name, value in usual.items() if getattr(self, name) != value
        ]

    def _get_name(self) -> str:
        return "Lazy" * self._is_lazy + type(self).__name__

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        own, children = self.extra_repr().splitlines(), self._child_reprs()
        if len(own) <= 1 and not children:
            return f"{self._get_name()}({''.join(own)})"
        body = "\n".join(own + children).replace("\n", "\n  ")
        return f"{self._get_name()}(\n  {body}\n)"
