"""Reports what a program does. This file runs unchanged under PyTorch and under tsr."""

from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from collections.abc import Callable

last_reported: dict[str, str] = {}


def grad_fn_name(tensor: torch.Tensor) -> str:
    try:
        return type(tensor.grad_fn).__name__
    # Some views have none once their base has been changed in place.
    except RuntimeError:
        return "invalid"


def address(tensor: torch.Tensor) -> int:
    try:
        return int(tensor.untyped_storage().data_ptr())
    # A gradient that PyTorch knows to be all zeros has no memory.
    except RuntimeError:
        return id(tensor)


def describe(tensor: torch.Tensor, storages: dict[int, str], name: str) -> dict[str, object]:
    # The copy gives memory to a gradient that has none.
    numbers = tensor.detach().clone().flatten().tolist()
    if tensor.is_complex():
        numbers = [part for number in numbers for part in (number.real, number.imag)]
    # The stride of a dim of size 1 means nothing, and neither does the place of no elements.
    strides, storage = None, None
    if numbers:
        strides = [
            stride if size > 1 else 0
            for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        ]
        storage = storages.setdefault(address(tensor), name)
    return {
        "dtype": str(tensor.dtype),
        "shape": list(tensor.shape),
        "aliasing": storage,
        "strides": strides,
        "requires_grad": tensor.requires_grad,
        "numbers": numbers,
        "grad_fn": grad_fn_name(tensor),
    }


def report(**tensors: torch.Tensor) -> None:
    """Print the tensors and gradients that have changed since the last report."""
    for name, tensor in list(tensors.items()):
        if grad_fn_name(tensor) == "NoneType" and tensor.grad is not None:
            tensors[f"{name}.grad"] = tensor.grad
    storages: dict[int, str] = {}
    changed = {}
    for name, tensor in tensors.items():
        description = describe(tensor, storages, name)
        if repr(description) != last_reported.get(name):
            last_reported[name] = repr(description)
            changed[name] = description
    print("@state", changed)


def attempt(program: "Callable[[], None]") -> None:
    last_reported.clear()
    print("@program", flush=True)
    try:
        program()
    except Exception as error:  # noqa: BLE001
        print("@raised", repr([type(error).__name__, str(error)]))
