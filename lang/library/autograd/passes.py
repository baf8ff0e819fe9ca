"""The ways to start a backward pass, and to watch one."""

from typing import Any

import _tsr
import torch
import tsr

no_grad = torch.no_grad
enable_grad = torch.enable_grad
set_grad_enabled = torch.set_grad_enabled
inference_mode = torch.inference_mode
set_multithreading_enabled = torch.autograd.grad_mode.set_multithreading_enabled


def is_multithreading_enabled() -> bool:
    """What set_multithreading_enabled was last given."""
    return bool(_tsr.state.get("backward threads", True))


def _is_edge(given: Any) -> bool:
    return type(given).__name__ == "GradientEdge"


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, torch.Tensor) or _is_edge(given) else list(given)


def _tensors(given: Any) -> list[Any]:
    """With a tensor that stands for each edge."""
    return [it.node._handle.output(it.output_nr) if _is_edge(it) else it for it in _listed(given)]


def _run(outputs: Any, grads: Any, inputs: Any, retains: bool, **options: bool) -> Any:
    roots = _tensors(outputs)
    grads = [None] * len(roots) if grads is None else _listed(grads)
    if len(grads) != len(roots):
        raise RuntimeError(f"{len(roots)} tensors need as many gradients, not {len(grads)}")
    outer = _tsr.state.get("retain_graph")
    _tsr.state["retain_graph"] = retains
    try:
        return _tsr.run_backward(roots, grads, inputs, retains, **options)
    finally:
        _tsr.state["retain_graph"] = outer


def _run_batch(outputs: Any, grads: Any, inputs: Any, retains: bool, **options: bool) -> Any:
    """One pass for each index along the first dim of the gradients."""
    grads = [] if grads is None else _listed(grads)
    sizes = {None if grad is None or grad.dim() == 0 else len(grad) for grad in grads}
    if len(sizes) != 1 or None in sizes:
        raise RuntimeError("batched gradients need a first dim, of the same size in each")
    count = len(grads[0])
    if count == 0:
        _tsr.unsupported("an empty batch of gradients")
    passes = [
        _run(outputs, [grad[nth] for grad in grads], inputs, retains or nth + 1 < count, **options)
        for nth in range(count)
    ]
    return [None if it[0] is None else torch.stack(it) for it in zip(*passes, strict=True)]


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Adds to `.grad` of each leaf that the tensors were made of, or of each of inputs."""
    if inputs is not None:
        inputs = _tensors(inputs)
        if not inputs:
            raise RuntimeError("`inputs` is empty")
    retains = create_graph if retain_graph is None else retain_graph
    _run(tensors, grad_tensors, inputs, retains, create_graph=create_graph, accumulates=True)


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
    if materialize_grads and allow_unused is False:
        raise ValueError("materialize_grads=True does not go with allow_unused=False")
    inputs = _listed(inputs)
    if not inputs:
        raise RuntimeError("`inputs` is empty")
    if materialize_grads and any(_is_edge(given) for given in inputs):
        raise RuntimeError("materialize_grads=True needs tensors as inputs, and no edges")
    run = _run_batch if is_grads_batched else _run
    retains = create_graph if retain_graph is None else retain_graph
    found = list(run(outputs, grad_outputs, _tensors(inputs), retains, create_graph=create_graph))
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
