"""The names that PyTorch keeps in the modules below `torch.nn`."""

from typing import Any

import _tsr
import torch

from .convolution import _per_dim
from .hooks import _global_hooks
from .module import Module


class _Submodule:
    _path: str

    def __getattr__(self, name: str) -> Any:
        _tsr.unsupported(f"`torch.nn.{self._path}.{name}`")


class _ParameterModule(_Submodule):
    _path = "parameter"
    Parameter = torch.nn.Parameter


class _ModuleModule(_Submodule):
    _path = "modules.module"
    Module = Module

    def register_module_forward_pre_hook(self, hook: Any) -> Any:
        return _global_hooks().register_forward_pre_hook(hook)

    def register_module_forward_hook(
        self, hook: Any, *, with_kwargs: bool = False, always_call: bool = False
    ) -> Any:
        hooks = _global_hooks()
        return hooks.register_forward_hook(hook, with_kwargs=with_kwargs, always_call=always_call)

    def register_module_backward_hook(self, hook: Any) -> Any:
        return _global_hooks().register_backward_hook(hook)

    def register_module_full_backward_pre_hook(self, hook: Any) -> Any:
        return _global_hooks().register_full_backward_pre_hook(hook)

    def register_module_full_backward_hook(self, hook: Any) -> Any:
        return _global_hooks().register_full_backward_hook(hook)


class _UtilsModule(_Submodule):
    _path = "modules.utils"

    def _single(self, x: Any) -> Any:
        return _per_dim(x, 1)

    def _pair(self, x: Any) -> Any:
        return _per_dim(x, 2)

    def _triple(self, x: Any) -> Any:
        return _per_dim(x, 3)

    def consume_prefix_in_state_dict_if_present(self, state_dict: Any, prefix: str) -> None:
        for key in [key for key in state_dict if key.startswith(prefix)]:
            state_dict[key[len(prefix) :]] = state_dict.pop(key)


class _ModulesModule(_Submodule):
    _path = "modules"
    module, utils = _ModuleModule(), _UtilsModule()

    def __getattr__(self, name: str) -> Any:
        return getattr(torch.nn, name) if name[0].isupper() else super().__getattr__(name)


parameter, modules = _ParameterModule(), _ModulesModule()
