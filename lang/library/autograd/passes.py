"""The ways to start a backward pass, and to watch one."""

from typing import Any

import _tsr
import torch
import tsr


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, torch.Tensor) else list(given)


def _run(outputs: Any, grads: Any, inputs: Any, retain_graph: Any, create_graph: bool) -> Any:
    roots = _listed(outputs)
    grads = [None] * len(roots) if grads is None else _listed(grads)
    if len(grads) != len(roots):
        raise RuntimeError(f"{len(roots)} tensors need as many gradients, not {len(grads)}")
    retains = create_graph if retain_graph is None else retain_graph
    outer = _tsr.state.get("retain_graph")
    _tsr.state["retain_graph"] = retains
    try:
        return _tsr.run_backward(roots, grads, inputs, retains, create_graph)
    finally:
        _tsr.state["retain_graph"] = outer


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Adds to `.grad` of each leaf that the tensors were made of, or of each of inputs."""
    if inputs is None:
        _run(tensors, grad_tensors, None, retain_graph, create_graph)
        return
    inputs = list({id(tensor): tensor for tensor in _listed(inputs)}.values())
    if not inputs:
        raise RuntimeError("`inputs` is empty")
    # The pass itself adds to the gradient of a tensor that retains it.
    inputs_and_grads = zip(
        inputs, _run(tensors, grad_tensors, inputs, retain_graph, create_graph), strict=False
    )
    with torch.set_grad_enabled(create_graph):
        for tensor, found in inputs_and_grads:
            if found is None or tensor.retains_grad:
                continue
            if tensor.grad is None:
                tensor.grad = _tsr.op("accumulate_grad", found, tensor)
            else:
                tensor.grad = tensor.grad + found if create_graph else tensor.grad.add_(found)


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of each of inputs. No `.grad` changes."""
    if is_grads_batched:
        _tsr.unsupported("the argument `is_grads_batched`")
    if materialize_grads and allow_unused is False:
        raise ValueError("materialize_grads=True does not go with allow_unused=False")
    inputs = _listed(inputs)
    if not inputs:
        raise RuntimeError("`inputs` is empty")
    found = list(_run(outputs, grad_outputs, inputs, retain_graph, create_graph))
    for nth, tensor in enumerate(inputs):
        if found[nth] is None and materialize_grads:
            found[nth] = torch.zeros_like(tensor, requires_grad=create_graph)
        if found[nth] is None and not allow_unused:
            raise RuntimeError(
                f"the outputs do not depend on input {nth}; allow_unused=True gives None for it"
            )
    return tuple(found)


def is_anomaly_enabled() -> bool:
    """Whether a NaN in the backward pass raises an error."""
    return bool(_tsr.setting("detect_anomaly") == "True")


class set_detect_anomaly:
    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        """Makes a NaN in the backward pass an error, at once. tsr reports one in any case."""
        self._outside = is_anomaly_enabled()
        tsr.set(detect_anomaly=bool(mode and check_nan))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        tsr.set(detect_anomaly=self._outside)


class detect_anomaly(set_detect_anomaly):
    def __init__(self, check_nan: bool = True) -> None:
        """In `with`: makes a NaN in the backward pass an error."""
        self._check_nan = check_nan

    def __enter__(self) -> None:
        super().__init__(True, self._check_nan)


class _Variable:
    def __call__(self, data: torch.Tensor, requires_grad: bool = False, **others: Any) -> Any:
        """The old way to make a leaf."""
        for name in others:
            _tsr.unsupported(f"the argument `{name}` of Variable()")
        return data.detach().requires_grad_(requires_grad)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)


Variable = _Variable()
