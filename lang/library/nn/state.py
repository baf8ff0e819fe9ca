"""Saving a module's tensors to a dict, and loading them."""

import collections
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import _tsr
import torch

from .hooks import _add_hook


class _LoadedKeys:
    def __init__(self, missing: list[str], unexpected: list[str]) -> None:
        self.missing_keys, self.unexpected_keys = missing, unexpected

    def __iter__(self) -> Iterator[list[str]]:
        return iter([self.missing_keys, self.unexpected_keys])

    def __getitem__(self, index: int) -> list[str]:
        return list(self)[index]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        fields = f"missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys}"
        return f"_IncompatibleKeys({fields})"


def _in_place_hook(hook: Any, *args: Any) -> None:
    if hook(*args) is not None:
        raise RuntimeError("a state_dict post-hook changes the dict in place, and gives None")


class _State:
    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]
    _state_dict_pre_hooks: dict[int, Any]
    _state_dict_hooks: dict[int, Any]
    _load_state_dict_pre_hooks: dict[int, Any]
    _load_state_dict_post_hooks: dict[int, Any]
    _version = 1

    def _start_state(self) -> None:
        vars(self).update(
            _non_persistent_buffers_set=set(),
            _state_dict_pre_hooks={},
            _state_dict_hooks={},
            _load_state_dict_pre_hooks={},
            _load_state_dict_post_hooks={},
        )

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> Any:
        return _add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> Any:
        return self._register_state_dict_hook(functools.partial(_in_place_hook, hook))

    def _register_state_dict_hook(self, hook: Callable[..., Any]) -> Any:
        return _add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> Any:
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(self, hook: Any, with_module: bool = False) -> Any:
        return _add_hook(self._load_state_dict_pre_hooks, (hook, with_module))

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> Any:
        return _add_hook(self._load_state_dict_post_hooks, hook)

    def get_extra_state(self) -> Any:
        raise RuntimeError(f"{type(self).__name__} defines no get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        raise RuntimeError(f"{type(self).__name__} defines no set_extra_state")

    def _overrides(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(_State, name)

    def _own_state(self) -> dict[str, torch.Tensor]:
        return {
            name: tensor
            for name, tensor in (self._parameters | self._buffers).items()
            if tensor is not None and name not in self._non_persistent_buffers_set
        }

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in self._own_state().items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if self._overrides("get_extra_state"):
            destination[f"{prefix}_extra_state"] = self.get_extra_state()

    def state_dict(
        self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        state = collections.OrderedDict() if destination is None else destination
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            if (changed := hook(self, state, prefix, {"version": self._version})) is not None:
                state = changed
        return state

    def _load_tensor(self, name: str, given: Any, assign: bool) -> str | None:
        """Gives what is wrong, if anything is."""
        own = getattr(self, name)
        if not isinstance(given, torch.Tensor):
            return f"must be a tensor, not {type(given).__name__}"
        if own.dim() == 0 and given.shape == (1,):
            given = given[0]
        if given.shape != own.shape:
            return f"has shape {tuple(given.shape)}, not {tuple(own.shape)}"
        if not assign:
            if own.device.type == "meta" != given.device.type:
                warnings.warn(f"`{name}` is on meta and stays so; pass assign=True", stacklevel=2)
            own.detach().copy_(given.detach())
        elif not isinstance(own, torch.nn.Parameter):
            setattr(self, name, given)
        elif isinstance(given, torch.nn.Parameter):
            setattr(self, name, given.requires_grad_(own.requires_grad))
        else:
            setattr(self, name, torch.nn.Parameter(given, own.requires_grad))
        return None

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        for hook, with_module in self._load_state_dict_pre_hooks.values():
            given = (state_dict, prefix, local_metadata, strict)
            hook(*[self] * with_module, *given, missing_keys, unexpected_keys, error_msgs)
        names = list(self._own_state())
        assign = local_metadata.get("assign_to_params_buffers", False)
        for name in names:
            key = prefix + name
            if key in state_dict and (problem := self._load_tensor(name, state_dict[key], assign)):
                error_msgs.append(f"{key} {problem}")
        if self._overrides("set_extra_state"):
            names.append("_extra_state")
            if f"{prefix}_extra_state" in state_dict:
                self.set_extra_state(state_dict[f"{prefix}_extra_state"])
        if not strict:
            return
        missing_keys.extend(prefix + name for name in names if prefix + name not in state_dict)
        for key in state_dict:
            name, dot, _ = key[len(prefix) :].partition(".")
            if key.startswith(prefix) and name not in (self._modules if dot else names):
                unexpected_keys.append(key)

    def _saved_version(self) -> int:
        """tsr's dicts keep no versions, which only matters once a class has had several."""
        if self._version != 1:
            _tsr.unsupported("loading the state of a module with its own `_version`")
        return 1

    def _load_tree(self, state: Any, prefix: str, load: Any, keys: _LoadedKeys) -> None:
        load(self, state, prefix)
        for name, child in self._modules.items():
            if child is not None:
                start = f"{prefix}{name}."
                part = {key: value for key, value in state.items() if key.startswith(start)}
                child._load_tree(part, start, load, keys)
        for hook in self._load_state_dict_post_hooks.values():
            if hook(self, keys) is not None:
                raise AssertionError("a load_state_dict post-hook changes the keys in place")

    def load_state_dict(
        self, state_dict: dict[str, Any], strict: bool = True, assign: bool = False
    ) -> _LoadedKeys:
        if not hasattr(state_dict, "items"):
            raise TypeError(f"a state is a dict, not {type(state_dict).__name__}")
        keys = _LoadedKeys([], [])
        problems: list[str] = []
        lists = (keys.missing_keys, keys.unexpected_keys, problems)

        def load(module: _State, state: Any, prefix: str) -> None:
            # A plain dict has no versions, and so counts as the oldest.
            metadata = {} if type(state_dict) is dict else {"version": module._saved_version()}
            if assign:
                metadata["assign_to_params_buffers"] = assign
            module._load_from_state_dict(state, prefix, metadata, True, *lists)

        self._load_tree(collections.OrderedDict(state_dict.items()), "", load, keys)
        if strict and any(keys):
            problems.insert(0, repr(keys))
        if problems:
            raise RuntimeError(f"cannot load this state: {'; '.join(problems)}")
        return keys
