"""The hooks of a module, and those of all modules."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import _tsr
import torch


def _add_hook(hooks: dict[int, Any], hook: Any, prepend: bool = False) -> Any:
    handle = torch.utils.hooks.RemovableHandle(hooks)
    later = dict(hooks) if prepend else {}
    if prepend:
        hooks.clear()
    hooks.update({handle.id: hook} | later)
    return handle


def _first_tensor(result: Any) -> torch.Tensor:
    while not isinstance(result, torch.Tensor):
        if isinstance(result, dict):
            result = [value for value in result.values() if isinstance(value, torch.Tensor)]
        result = result[0]
    return result


class _Hooks:
    """Each kind of hook has a dict, whose keys are the ids of the handles."""

    def _start_hooks(self) -> None:
        vars(self).update(
            _forward_pre_hooks={},
            _forward_hooks={},
            _backward_pre_hooks={},
            _backward_hooks={},
            _is_full_backward_hook=None,
            _with_kwargs=set(),
            _always_called=set(),
        )

    _forward_pre_hooks: dict[int, Any]
    _forward_hooks: dict[int, Any]
    _backward_pre_hooks: dict[int, Any]
    _backward_hooks: dict[int, Any]
    _is_full_backward_hook: bool | None
    _with_kwargs: set[int]
    _always_called: set[int]

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> Any:
        handle = _add_hook(self._forward_pre_hooks, hook, prepend)
        if with_kwargs:
            self._with_kwargs.add(handle.id)
        return handle

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> Any:
        handle = _add_hook(self._forward_hooks, hook, prepend)
        if with_kwargs:
            self._with_kwargs.add(handle.id)
        if always_call:
            self._always_called.add(handle.id)
        return handle

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> Any:
        return _add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> Any:
        return self._add_backward_hook(hook, True, prepend)

    def register_backward_hook(self, hook: Callable[..., Any]) -> Any:
        return self._add_backward_hook(hook, False, False)

    def _add_backward_hook(self, hook: Any, is_full: bool, prepend: bool) -> Any:
        if self._is_full_backward_hook is (not is_full):
            raise RuntimeError("full backward hooks do not go with the older kind")
        self._is_full_backward_hook = is_full
        return _add_hook(self._backward_hooks, hook, prepend)


class _GlobalHooks(_Hooks):
    def __init__(self) -> None:
        self._start_hooks()


def _global_hooks() -> _Hooks:
    return _tsr.state.setdefault("module hooks", _GlobalHooks())


class _HookedCall:
    def __init__(self, module: Any, args: Any, keywords: Any) -> None:
        """One call of a module that has hooks. Those of all modules come first."""
        self.module, self.args, self.keywords = module, args, keywords
        self.owners = [_global_hooks(), module]
        self.result: Any = None
        self.called: set[int] = set()

    def hooks(self, kind: str) -> list[Any]:
        return [(owner, *entry) for owner in self.owners for entry in vars(owner)[kind].items()]

    def run(self) -> Any:
        try:
            return self.run_all()
        except Exception:
            for owner, key, hook in self.hooks("_forward_hooks"):
                if key in owner._always_called and key not in self.called:
                    try:
                        self.after(owner, key, hook)
                    except Exception as error:  # noqa: BLE001
                        warnings.warn(f"a hook failed too, after forward: {error}", stacklevel=2)
            raise

    def run_all(self) -> Any:
        early = [hook for _, _, hook in self.hooks("_backward_pre_hooks")]
        late = self.hooks("_backward_hooks")
        full = [hook for owner, _, hook in late if owner._is_full_backward_hook]
        of_last_node = [hook for owner, _, hook in late if not owner._is_full_backward_hook]
        for entry in self.hooks("_forward_pre_hooks"):
            self.before(*entry)
        if early or full:
            backward = torch.utils.hooks.BackwardHook(self.module, full, early)
            self.args = backward.setup_input_hook(self.args)
        self.result = self.module.forward(*self.args, **self.keywords)
        for entry in self.hooks("_forward_hooks"):
            self.after(*entry)
        if early or full:
            self.result = backward.setup_output_hook(self.result)
        if of_last_node and (node := _first_tensor(self.result).grad_fn) is not None:
            for hook in of_last_node:
                node.register_hook(functools.partial(hook, self.module))
        return self.result

    def before(self, owner: Any, key: int, hook: Any) -> None:
        if key not in owner._with_kwargs:
            if (changed := hook(self.module, self.args)) is not None:
                self.args = changed if isinstance(changed, tuple) else (changed,)
        elif (changed := hook(self.module, self.args, self.keywords)) is not None:
            if not isinstance(changed, tuple) or len(changed) != 2:
                raise RuntimeError("a pre-hook with kwargs gives None, or (args, kwargs)")
            self.args, self.keywords = changed

    def after(self, owner: Any, key: int, hook: Any) -> None:
        self.called.add(key)
        given = (self.args, self.keywords) if key in owner._with_kwargs else (self.args,)
        if (changed := hook(self.module, *given, self.result)) is not None:
            self.result = changed
