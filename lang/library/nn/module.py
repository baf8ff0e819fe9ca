"""`nn.Module`."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import _tsr
import torch


class _Hook:
    def __init__(self, hooks: list["_Hook"], function: Callable[..., Any], prepend: bool) -> None:
        self._hooks, self._function = hooks, function
        hooks.insert(0 if prepend else len(hooks), self)

    def remove(self) -> None:
        self._hooks[:] = [hook for hook in self._hooks if hook is not self]


class _LoadedKeys:
    def __init__(self, missing: list[str], unexpected: list[str]) -> None:
        self.missing_keys, self.unexpected_keys = missing, unexpected

    def __iter__(self) -> Iterator[list[str]]:
        return iter([self.missing_keys, self.unexpected_keys])

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        fields = f"missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys}"
        return f"_IncompatibleKeys({fields})"


_UNHEEDED = ["get_extra_state", "set_extra_state", "_save_to_state_dict", "_load_from_state_dict"]


class _ParameterModule:
    """`torch.nn.parameter`"""

    Parameter = torch.nn.Parameter


parameter = _ParameterModule()


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _refuse(arguments: dict[str, Any]) -> None:
    for name in arguments:
        _tsr.unsupported(f"the argument `{name}`")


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


class Module:
    """Every member is an ordinary attribute, and is also listed in the dict of its kind."""

    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    get_extra_state = set_extra_state = _save_to_state_dict = _load_from_state_dict = None
    call_super_init = False

    def __init__(self, *args: Any, **keywords: Any) -> None:
        """The base of all layers and models."""
        if (args or keywords) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        vars(self).update(_parameters={}, _buffers={}, _modules={})
        self.training = True
        self._unsaved: set[str] = set()
        self._before: list[_Hook] = []
        self._after: list[_Hook] = []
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
        self._unsaved.discard(name)

    def _enlist(self, members: dict[str, Any], name: str, value: Any, kind: type) -> None:
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"`{name}` must be a {kind.__name__} or None")
        if "." in name or not name:
            raise KeyError("a name must not be empty, or hold a dot")
        for others in (self._parameters, self._buffers, self._modules):
            if others is not members:
                others.pop(name, None)
        if members is not self._buffers:
            self._unsaved.discard(name)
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

    def _register(self, members: dict[str, Any], name: str, value: Any, kind: type) -> None:
        if name not in members and (name in vars(self) or hasattr(Module, name)):
            raise KeyError(f"there is an attribute `{name}` already")
        self._enlist(members, name, value, kind)

    def register_parameter(self, name: str, param: torch.nn.Parameter | None) -> None:
        self._register(self._parameters, name, param, torch.nn.Parameter)

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        self._register(self._buffers, name, tensor, torch.Tensor)
        self._unsaved.discard(name) if persistent else self._unsaved.add(name)

    def add_module(self, name: str, module: "Module | None") -> None:
        self._register(self._modules, name, module, Module)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, **others: Any
    ) -> _Hook:
        _refuse(others)
        return _Hook(self._before, hook, prepend)

    def register_forward_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, **others: Any
    ) -> _Hook:
        _refuse(others)
        return _Hook(self._after, hook, prepend)

    def forward(self, *args: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward()")

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        for hook in self._before[:]:
            if (changed := hook._function(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        result = self.forward(*args, **keywords)
        for hook in self._after[:]:
            if (changed := hook._function(self, args, result)) is not None:
                result = changed
        return result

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

    def _check_plain_state(self) -> None:
        for name in _UNHEEDED:
            if getattr(self, name) is not None:
                _tsr.unsupported(f"modules that define `{name}`")

    def state_dict(
        self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, torch.Tensor]:
        self._check_plain_state()
        state = collections.OrderedDict() if destination is None else destination
        for name, tensor in (self._parameters | self._buffers).items():
            if tensor is not None and name not in self._unsaved:
                state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def _own_state(self) -> dict[str, torch.Tensor]:
        """What can be loaded, whatever an override of state_dict says."""
        for module in self.modules():
            module._check_plain_state()
        return {
            _joined(path, name): tensor.detach()
            for path, owner in self._walk("")
            for name, tensor in (owner._parameters | owner._buffers).items()
            if tensor is not None and name not in owner._unsaved
        }

    def load_state_dict(
        self, state_dict: dict[str, Any], strict: bool = True, assign: bool = False
    ) -> _LoadedKeys:
        if not hasattr(state_dict, "items"):
            raise TypeError(f"a state is a dict, not {type(state_dict).__name__}")
        if assign:
            _tsr.unsupported("the argument `assign`")
        own = self._own_state()
        missing = [name for name in own if name not in state_dict]
        if type(state_dict) is dict:
            # It has no versions, and so counts as older than these counters.
            missing = [name for name in missing if not name.endswith("num_batches_tracked")]
        keys = _LoadedKeys(missing, [name for name in state_dict if name not in own])
        problems = [repr(keys)] if strict and any(keys) else []
        for name, tensor in own.items():
            given = state_dict.get(name, tensor)
            if not isinstance(given, torch.Tensor):
                problems.append(f"{name} must be a tensor, not {type(given).__name__}")
            elif given.shape != tensor.shape:
                problems.append(f"{name} has shape {tuple(given.shape)}, not {tuple(tensor.shape)}")
            elif given is not tensor:
                tensor.copy_(given.detach())
        if problems:
            raise RuntimeError(f"cannot load this state: {'; '.join(problems)}")
        return keys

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

        for module in self.modules():
            for parameter in module.parameters(recurse=False):
                parameter.data = converted(parameter.detach())
                if parameter.grad is not None:
                    parameter.grad.data = converted(parameter.grad.detach())
            for name, buffer in list(module.named_buffers(recurse=False)):
                setattr(module, name, converted(buffer))
        return self

    def _cast(self, dtype: torch.dtype) -> "Module":
        if any(tensor.is_complex() for tensor in [*self.parameters(), *self.buffers()]):
            _tsr.unsupported("this cast of a module with complex tensors")
        return self.to(dtype)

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

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        own, children = self.extra_repr().splitlines(), self._child_reprs()
        if len(own) <= 1 and not children:
            return f"{type(self).__name__}({''.join(own)})"
        body = "\n".join(own + children).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"
