"""Each function fills its tensor in place, outside autograd, and gives it back."""

import math
import warnings
from typing import Any

import torch

_GAINS = {"linear": 1, "sigmoid": 1, "tanh": 5.0 / 3, "relu": math.sqrt(2.0), "selu": 0.75}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity == "leaky_relu":
        return math.sqrt(2.0 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS and not nonlinearity.startswith("conv"):
        raise ValueError(f"no gain is known for {nonlinearity}")
    return _GAINS.get(nonlinearity, 1)


def _fans(tensor: torch.Tensor) -> dict[str, int]:
    if tensor.dim() < 2:
        raise ValueError("a weight needs two dims to have a fan-in and a fan-out")
    outputs, inputs, *window = tensor.shape
    return {"fan_in": inputs * math.prod(window), "fan_out": outputs * math.prod(window)}


def uniform_(tensor: torch.Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> Any:
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: torch.Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None
) -> Any:
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def constant_(tensor: torch.Tensor, val: float) -> torch.Tensor:
    tensor.detach().fill_(val)
    return tensor


def ones_(tensor: torch.Tensor) -> torch.Tensor:
    return constant_(tensor, 1.0)


def zeros_(tensor: torch.Tensor) -> torch.Tensor:
    return constant_(tensor, 0.0)


def eye_(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dim() != 2:
        raise ValueError("eye_ takes a matrix")
    tensor.detach().copy_(torch.eye(*tensor.shape))
    return tensor


def _with_deviation(tensor: torch.Tensor, std: float, generator: Any) -> torch.Tensor:
    bound = math.sqrt(3.0) * std
    return uniform_(tensor, -bound, bound, generator)


def _xavier(tensor: torch.Tensor, gain: float) -> float:
    return gain * math.sqrt(2.0 / sum(_fans(tensor).values()))


def xavier_uniform_(tensor: torch.Tensor, gain: float = 1.0, generator: Any = None) -> torch.Tensor:
    return _with_deviation(tensor, _xavier(tensor, gain), generator)


def xavier_normal_(tensor: torch.Tensor, gain: float = 1.0, generator: Any = None) -> torch.Tensor:
    return normal_(tensor, 0.0, _xavier(tensor, gain), generator)


def _kaiming(tensor: torch.Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in _fans(tensor):
        raise ValueError("the mode is 'fan_in' or 'fan_out'")
    return calculate_gain(nonlinearity, a) / math.sqrt(_fans(tensor)[mode] or 1)


def kaiming_uniform_(
    tensor: torch.Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> torch.Tensor:
    return _with_deviation(tensor, _kaiming(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: torch.Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> torch.Tensor:
    return normal_(tensor, 0.0, _kaiming(tensor, a, mode, nonlinearity), generator)


def _redraw(tensor: torch.Tensor, draw: Any) -> None:
    """Draws whole tensors, until each element has been accepted once."""
    pending = draw(tensor)
    while pending.any():
        candidates = torch.empty_like(tensor)
        rejected = draw(candidates)
        tensor.copy_(candidates.where(pending, tensor))
        pending &= rejected


def trunc_normal_(
    tensor: torch.Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Any = None,
) -> torch.Tensor:
    """A normal distribution without its parts below a and above b."""
    if tensor.device.type == "meta":
        return tensor
    if not a - 2 * std <= mean <= b + 2 * std:
        warnings.warn("the mean is more than 2 std from [a, b]", stacklevel=2)
    ends = (torch.tensor([a, b], dtype=torch.float64, device="cpu") - mean) / std
    low, high = ((1.0 + (ends / math.sqrt(2.0)).erf()) / 2.0).tolist()
    least, greatest = torch.tensor([a, b], dtype=tensor.dtype, device="cpu").tolist()
    peak = -0.5 * ((max(a, min(mean, b)) - mean) / std) ** 2

    def from_normal(values: torch.Tensor) -> torch.Tensor:
        values.normal_(mean, std, generator=generator)
        return (values < least) | (values > greatest)

    def from_uniform(values: torch.Tensor) -> torch.Tensor:
        density = ((values.uniform_(a, b, generator=generator) - mean) / std) ** 2 * -0.5 - peak
        return torch.empty_like(values).uniform_(generator=generator).log() > density

    _redraw(tensor.detach(), from_normal if high - low > 0.3 else from_uniform)
    return tensor


def dirac_(tensor: torch.Tensor, groups: int = 1) -> torch.Tensor:
    """The filters of a convolution that passes its channels on as they are."""
    if tensor.dim() not in (3, 4, 5) or len(tensor) % groups:
        raise ValueError("dirac_ takes 3 to 5 dims, of which the groups divide the first")
    outputs, inputs, *window = tensor.shape
    members, centre = outputs // groups, [size // 2 for size in window]
    filters = tensor.detach().zero_()
    for group in range(groups):
        for channel in range(min(members, inputs)):
            filters[(group * members + channel, channel, *centre)] = 1
    return tensor


def orthogonal_(tensor: torch.Tensor, gain: float = 1, generator: Any = None) -> torch.Tensor:
    """Orthonormal rows or columns, whichever are fewer."""
    if tensor.dim() < 2:
        raise ValueError("orthogonal_ takes at least 2 dims")
    if tensor.numel() == 0 or tensor.device.type == "meta":
        return tensor
    drawn = normal_(tensor.new_empty(len(tensor), tensor[0].numel()), generator=generator)
    is_wide = drawn.size(0) < drawn.size(1)
    basis, triangle = torch.linalg.qr(drawn.t() if is_wide else drawn)
    basis = basis * triangle.diagonal().sign()
    tensor.detach().view(drawn.shape).copy_(basis.t() if is_wide else basis).mul_(gain)
    return tensor


def sparse_(
    tensor: torch.Tensor, sparsity: float, std: float = 0.01, generator: Any = None
) -> torch.Tensor:
    """Normal, with this share of each column zeroed."""
    if tensor.dim() != 2:
        raise ValueError("sparse_ takes a matrix")
    if tensor.device.type != "meta":
        values, (rows, columns) = normal_(tensor, 0, std, generator).detach(), tensor.shape
        for column in range(columns):
            values[torch.randperm(rows)[: math.ceil(sparsity * rows)], column] = 0
    return tensor
