"""Gradients against finite differences."""

import itertools
from typing import Any

import torch

from .passes import _listed, grad


class GradcheckError(RuntimeError):
    pass


def _floats(results: Any) -> list[torch.Tensor]:
    results = results if isinstance(results, (tuple, list)) else [results]
    return [r for r in results if isinstance(r, torch.Tensor) and _is_inexact(r)]


def _is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _parts(tensor: torch.Tensor) -> torch.Tensor:
    """A complex number counts as two real ones, along one more dim."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _real_outputs(func: Any, inputs: list[Any]) -> list[torch.Tensor]:
    return [_parts(output) for output in _floats(func(*inputs))]


def _indices(tensor: torch.Tensor) -> list[tuple[int, ...]]:
    return list(itertools.product(*[range(size) for size in tensor.shape]))


def _numerical(func: Any, inputs: list[Any], tensor: torch.Tensor, eps: float) -> list[Any]:
    """For each output, its slopes: a row for each real number in tensor."""
    rows, data = [], tensor.data
    units = (1, 1j) if tensor.is_complex() else (1,)
    for index, unit in itertools.product(_indices(tensor), units):
        original, sides = data[index].clone(), []
        for step in (eps, -eps):
            data[index] = original + step * unit
            sides.append([output.detach().clone() for output in _real_outputs(func, inputs)])
        data[index] = original
        above, below = ([(output.shape, output.dtype) for output in side] for side in sides)
        assert above == below, f"the outputs' shapes or dtypes change with element {list(index)}"
        rows.append(
            [((high - low) / (2 * eps)).flatten() for high, low in zip(*sides, strict=False)]
        )
    return [torch.stack(of_output) for of_output in zip(*rows, strict=False)]


def _analytical(output: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    slopes = _parts(tensor).new_zeros(_parts(tensor).numel(), output.numel())
    for column, index in enumerate(_indices(output) if output.requires_grad else []):
        chosen = torch.zeros_like(output)
        chosen[index] = 1
        (found,) = grad(output, tensor, chosen, retain_graph=True, materialize_grads=True)
        slopes[:, column] = _parts(found).flatten()
    return slopes


def _mismatch(func: Any, inputs: list[Any], eps: float, atol: float, rtol: float) -> str | None:
    for nth, tensor in enumerate(inputs):
        if not (isinstance(tensor, torch.Tensor) and tensor.requires_grad):
            continue
        numerical = _numerical(func, inputs, tensor, eps)
        for place, (output, expected) in enumerate(
            zip(_real_outputs(func, inputs), numerical, strict=False)
        ):
            found = _analytical(output, tensor).to(expected.dtype)
            wrong = (~torch.isclose(found, expected, rtol, atol)).nonzero().tolist()
            if wrong:
                row, column = wrong[0]
                is_wide = _parts(tensor).dtype == torch.float64
                rough = "" if is_wide else "; the differences need float64"
                return (
                    f"{len(wrong)} of {found.numel()} slopes are wrong. That of output {place} at "
                    f"{list(_indices(output)[column])} by input {nth} at "
                    f"{list(_indices(_parts(tensor))[row])} is {found[row, column].item():.6g} from "
                    f"backward, but {expected[row, column].item():.6g} from differences{rough}"
                )
    return None


def gradcheck(
    func: Any,
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    fast_mode: bool = False,
) -> bool:
    """Compares every slope that backward gives with a central difference."""
    inputs = _listed(inputs)
    if not any(isinstance(value, torch.Tensor) and value.requires_grad for value in inputs):
        raise ValueError("gradcheck needs an input that requires grad")
    mismatch = _mismatch(func, inputs, eps, atol, rtol)
    if mismatch and raise_exception:
        raise GradcheckError(mismatch)
    return mismatch is None


def gradgradcheck(func: Any, inputs: Any, grad_outputs: Any = None, **options: Any) -> bool:
    """gradcheck of the backward pass itself."""
    inputs = _listed(inputs)
    if grad_outputs is None:
        outputs = _floats(func(*inputs))
        grad_outputs = [torch.empty_like(o).uniform_(-1, 1).requires_grad_() for o in outputs]

    def gradients(*arguments: Any) -> tuple[Any, ...]:
        own, given = arguments[: len(inputs)], arguments[len(inputs) :]
        wanted = [value for value in own if isinstance(value, torch.Tensor) and value.requires_grad]
        return grad(_floats(func(*own)), wanted, given, create_graph=True, allow_unused=True)

    return gradcheck(gradients, inputs + _listed(grad_outputs), **options)
