"""`Linear` and its kin."""

import math
from typing import Any

import torch
import torch.nn.functional as F

from .module import Module


class _Weighted(Module):
    weight: Any
    bias: Any

    def _add_parameter(self, name: str, shape: Any, is_wanted: bool = True, **options: Any) -> None:
        parameter = torch.nn.Parameter(torch.empty(shape, **options)) if is_wanted else None
        self._enlist(self._parameters, name, parameter, torch.nn.Parameter)

    def reset_parameters(self) -> None:
        """Uniform within 1 / sqrt(fan-in). Without inputs, a convolution's bias stays unwritten."""
        torch.nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        fan_in = math.prod(self.weight.shape[1:])
        if self.bias is not None and (fan_in > 0 or self.weight.dim() == 2):
            bound = 1 / math.sqrt(fan_in) if fan_in > 0 else 0
            torch.nn.init.uniform_(self.bias, -bound, bound)


class Linear(_Weighted):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """input @ weight.T + bias."""
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self._add_parameter("weight", (out_features, in_features), device=device, dtype=dtype)
        self._add_parameter("bias", out_features, bias, device=device, dtype=dtype)
        self.reset_parameters()

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{self._options('in_features out_features')}, bias={self.bias is not None}"


class Bilinear(_Weighted):
    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """input1 @ weight @ input2 + bias, with one matrix for each output."""
        super().__init__()
        self.in1_features, self.in2_features = in1_features, in2_features
        self.out_features = out_features
        shape = (out_features, in1_features, in2_features)
        self._add_parameter("weight", shape, device=device, dtype=dtype)
        self._add_parameter("bias", out_features, bias, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.in1_features <= 0:
            raise ValueError("in1_features must be positive")
        bound = 1 / math.sqrt(self.in1_features)
        for parameter in self.parameters(recurse=False):
            torch.nn.init.uniform_(parameter, -bound, bound)

    def forward(self, input1: torch.Tensor, input2: torch.Tensor) -> torch.Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = self._options("in1_features in2_features out_features")
        return f"{sizes}, bias={self.bias is not None}"


class PReLU(_Weighted):
    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None
    ) -> None:
        """A leaky ReLU whose slope is a parameter."""
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self._add_parameter("weight", num_parameters, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.constant_(self.weight, self.init)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return F.prelu(input, self.weight)

    def extra_repr(self) -> str:
        return self._options("num_parameters")
