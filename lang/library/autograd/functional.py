"""`torch.autograd.functional`. All of it is made of backward passes."""

from typing import Any

import _tsr
import torch


def _as_tuple(given: Any, what: str) -> Any:
    tensors = given if isinstance(given, tuple) else (given,)
    for tensor in tensors:
        if not isinstance(tensor, torch.Tensor):
            kind = type(tensor).__name__
            raise TypeError(f"{what} must be a tensor or a tuple of tensors, and not hold {kind}")
    return tensors


def _shaped_as(model: Any, values: Any) -> Any:
    """A tuple if model is one, and otherwise the only value."""
    return tuple(values) if isinstance(model, tuple) else values[0]


def _finished(model: Any, tensors: Any, create_graph: bool) -> Any:
    return _shaped_as(model, [tensor if create_graph else tensor.detach() for tensor in tensors])


def _own(tensors: Any, create_graph: bool, tracked: bool = True) -> Any:
    """New objects, so that a tensor which is given twice has a gradient for each place."""
    return tuple(
        it.view_as(it) if create_graph and it.requires_grad else it.detach().requires_grad_(tracked)
        for it in tensors
    )


def _vectors(v: Any, like: Any, create_graph: bool, what: str) -> Any:
    """One for each of like. They are None if each has one element, and v is left out."""
    if v is None:
        if len(like) != 1 or like[0].numel() != 1:
            raise RuntimeError(f"`v` is needed, unless the {what} is one tensor of one element")
        return (None,)
    vectors = _as_tuple(v, "`v`")
    shapes, wanted = ([tuple(tensor.shape) for tensor in it] for it in (vectors, like))
    if shapes != wanted:
        raise RuntimeError(f"`v` must have the shapes of the {what}, {wanted}, not {shapes}")
    return _own(vectors, create_graph, tracked=False)


def _check_dependent(tensors: Any, what: str, strict: bool) -> None:
    for nth, tensor in enumerate(tensors):
        if strict and (tensor is None or not tensor.requires_grad):
            raise RuntimeError(f"with strict=True, {what} {nth} must depend on the inputs")


def _pulled_back(outputs: Any, inputs: Any, vectors: Any, create_graph: bool) -> Any:
    """The gradient of each input, or None. Outputs that are constant are left out."""
    pairs = [
        (output, vector)
        for output, vector in zip(outputs, vectors, strict=True)
        if output is not None and output.requires_grad
    ]
    if not pairs:
        return (None,) * len(inputs)
    roots, given = zip(*pairs, strict=True)
    return torch.autograd.grad(
        roots, inputs, given, retain_graph=True, create_graph=create_graph, allow_unused=True
    )


def _filled(grads: Any, like: Any, create_graph: bool, strict: bool) -> list[torch.Tensor]:
    """With zeros for those that are None."""
    for nth, grad in enumerate(grads):
        if strict and grad is None:
            raise RuntimeError(f"with strict=True, no result may be independent, as {nth} is")
    _check_dependent(grads, "result", strict and create_graph)
    pairs = zip(grads, like, strict=True)
    return [torch.zeros_like(model) if grad is None else grad for grad, model in pairs]


def _evaluated(func: Any, inputs: Any, strict: bool) -> tuple[Any, Any]:
    result = func(*inputs)
    outputs = _as_tuple(result, "the result of the function")
    _check_dependent(outputs, "output", strict)
    return result, outputs


def _gradient(func: Any, inputs: Any, strict: bool) -> tuple[torch.Tensor, Any]:
    """The value of a function with one number as its result, and the slopes of that."""
    result, outputs = _evaluated(func, inputs, strict)
    if isinstance(result, tuple) or result.numel() != 1:
        raise RuntimeError("for a Hessian, the function must give one tensor of one element")
    slopes = _pulled_back(outputs, inputs, (None,), create_graph=True)
    _check_dependent(slopes, "the gradient of input", strict)
    return result, slopes


def _dummies(like: Any) -> Any:
    """A pullback is linear in its vector, so its own pullback by that vector is the pushforward."""
    return tuple(torch.zeros_like(tensor, requires_grad=True) for tensor in like)


def vjp(
    func: Any, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The result of func, and v times its Jacobian."""
    with torch.enable_grad():
        own = _own(_as_tuple(inputs, "`inputs`"), create_graph)
        result, outputs = _evaluated(func, own, strict)
        vectors = _vectors(v, outputs, create_graph, "output")
    with torch.set_grad_enabled(create_graph or torch.is_grad_enabled()):
        found = _filled(
            _pulled_back(outputs, own, vectors, create_graph), own, create_graph, strict
        )
    return _finished(result, outputs, create_graph), _finished(inputs, found, create_graph)


def _pushed_forward(
    outputs: Any, like: Any, inputs: Any, vectors: Any, what: str, create_graph: bool, strict: bool
) -> Any:
    """The Jacobian times the vectors, by two backward passes. `like` has the outputs' shapes."""
    with torch.enable_grad():
        dummies = _dummies(like)
        pulled = _pulled_back(outputs, inputs, dummies, create_graph=True)
        _check_dependent(pulled, f"the {what} of input", strict)
    with torch.set_grad_enabled(create_graph or torch.is_grad_enabled()):
        found = _pulled_back(pulled, dummies, vectors, create_graph)
        return _filled(found, like, create_graph, strict)


def jvp(
    func: Any, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The result of func, and its Jacobian times v."""
    with torch.enable_grad():
        own = _own(_as_tuple(inputs, "`inputs`"), create_graph)
        vectors = _vectors(v, own, create_graph, "input")
        result, outputs = _evaluated(func, own, strict)
    found = _pushed_forward(outputs, outputs, own, vectors, "gradient", create_graph, strict)
    return _finished(result, outputs, create_graph), _finished(result, found, create_graph)


def vhp(
    func: Any, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The result of func, which is one number, and v times its Hessian."""
    with torch.enable_grad():
        own = _own(_as_tuple(inputs, "`inputs`"), create_graph)
        vectors = _vectors(v, own, create_graph, "input")
        result, slopes = _gradient(func, own, strict)
    with torch.set_grad_enabled(create_graph or torch.is_grad_enabled()):
        found = _filled(_pulled_back(slopes, own, vectors, create_graph), own, create_graph, strict)
    return _finished(result, [result], create_graph), _finished(inputs, found, create_graph)


def hvp(
    func: Any, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The result of func, which is one number, and its Hessian times v."""
    with torch.enable_grad():
        own = _own(_as_tuple(inputs, "`inputs`"), create_graph)
        vectors = _vectors(v, own, create_graph, "input")
        result, slopes = _gradient(func, own, strict)
    found = _pushed_forward(slopes, own, own, vectors, "second derivative", create_graph, strict)
    return _finished(result, [result], create_graph), _finished(inputs, found, create_graph)


def _check_strategy(strategy: str, vectorize: bool, strict: bool) -> None:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise AssertionError(f"the strategy is 'reverse-mode' or 'forward-mode', not {strategy!r}")
    if strategy == "forward-mode" and not vectorize:
        raise NotImplementedError("forward mode needs vectorize=True")
    if strategy == "forward-mode":
        _tsr.unsupported("forward-mode differentiation")
    if vectorize and strict:
        raise RuntimeError("strict=True does not go with vectorize=True")


def jacobian(
    func: Any,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The slope of each output element by each input element, in the shape output + input."""
    _check_strategy(strategy, vectorize, strict)
    with torch.enable_grad():
        own = _own(_as_tuple(inputs, "`inputs`"), create_graph)
        result, outputs = _evaluated(func, own, strict)
        blocks = []
        for output in outputs:
            rows = []
            for nth in range(output.numel()):
                element = output.reshape(-1)[nth]
                # Only the vectorized form takes complex outputs, by their real parts.
                start = torch.ones_like(element) if vectorize else None
                found = _pulled_back([element], own, [start], create_graph)
                rows.append(_filled(found, own, create_graph, strict))
            by_input = [
                torch.stack([row[nth] for row in rows]).view(output.shape + tensor.shape)
                for nth, tensor in enumerate(own)
            ]
            blocks.append(_finished(inputs, by_input, create_graph))
    return _shaped_as(result, blocks)


def hessian(
    func: Any,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a function whose result is one number."""

    def gradient(*own: torch.Tensor) -> Any:
        _, slopes = _gradient(func, own, strict)
        return _shaped_as(inputs, _filled(slopes, own, create_graph=True, strict=strict))

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
