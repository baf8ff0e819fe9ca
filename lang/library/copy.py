from typing import Any

import _tsr
import torch


def copy(x: Any) -> Any:
    if isinstance(x, (list, dict, set)):
        return x.copy()
    if isinstance(x, torch.Tensor):
        return _with_attributes(_dressed_as(x, x.detach()), _tsr.attributes(x))
    twin = _tsr.blank_like(x)
    if twin is None:
        return x
    if hasattr(x, "__copy__"):
        return x.__copy__()
    _restore(twin, _state_of(x))
    return twin


def _state_of(x: Any) -> Any:
    return x.__getstate__() if hasattr(x, "__getstate__") else vars(x)


def _restore(twin: Any, state: Any) -> None:
    if hasattr(twin, "__setstate__"):
        twin.__setstate__(state)
    else:
        vars(twin).update(state or {})


def _dressed_as(original: torch.Tensor, data: torch.Tensor) -> torch.Tensor:
    if isinstance(original, torch.nn.Parameter):
        return torch.nn.Parameter(data, original.requires_grad)
    return data.requires_grad_(original.requires_grad)


def _with_attributes(x: torch.Tensor, attributes: dict[str, Any]) -> torch.Tensor:
    for name, value in attributes.items():
        setattr(x, name, value)
    return x


def _deep_tensor(x: torch.Tensor, memo: dict[Any, Any]) -> torch.Tensor:
    """A parameter is cloned. Any other tensor keeps its strides, on a copy of its whole storage."""
    if not x.is_leaf:
        raise RuntimeError("only a leaf of the autograd graph can be deep-copied")
    if isinstance(x, torch.nn.Parameter) or x.numel() == 0:
        return _dressed_as(x, x.detach().clone())
    storage = x.untyped_storage()
    key = (storage._cdata, storage.data_ptr(), x.dtype)
    if key not in memo:
        memo[key] = x.detach().as_strided((storage.nbytes() // x.element_size(),), (1,), 0).clone()
    return _dressed_as(x, memo[key].as_strided(x.shape, x.stride(), x.storage_offset()).detach())


def deepcopy(x: Any, memo: dict[Any, Any] | None = None) -> Any:
    memo = {} if memo is None else memo
    twin = _tsr.blank_like(x)
    if type(x) is tuple:
        return tuple(deepcopy(item, memo) for item in x)
    if twin is None and not isinstance(x, (list, dict, set, torch.Tensor)):
        return _tsr.rebound(x, lambda receiver: deepcopy(receiver, memo)) if callable(x) else x
    if id(x) in memo:
        return memo[id(x)]
    # As long as the memo knows a value by its address, that must not be used again.
    memo[id(x), "original"] = x
    if isinstance(x, torch.Tensor):
        memo[id(x)] = _deep_tensor(x, memo)
        if not isinstance(x, torch.nn.Parameter):
            memo[id(x)].grad = deepcopy(x.grad, memo)
            _with_attributes(memo[id(x)], deepcopy(_tsr.attributes(x), memo))
    elif twin is not None and hasattr(x, "__deepcopy__"):
        memo[id(x)] = x.__deepcopy__(memo)
    elif twin is not None:
        # It is on record before its parts are copied, since they may lead back to it.
        memo[id(x)] = twin
        _restore(twin, deepcopy(_state_of(x), memo))
    else:
        memo[id(x)] = x.copy()
        _copy_parts(memo[id(x)], x, memo)

    return memo[id(x)]


def _copy_parts(into: Any, parts: Any, memo: dict[Any, Any]) -> None:
    if isinstance(parts, list):
        into[:] = [deepcopy(item, memo) for item in parts]
    elif isinstance(parts, dict):
        into.clear()
        into.update({deepcopy(key, memo): deepcopy(value, memo) for key, value in parts.items()})
    else:
        into.clear()
        into.update(deepcopy(member, memo) for member in parts)
