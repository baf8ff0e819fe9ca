"""`Linear` and `Embedding`."""

import math
from typing import Any

import _tsr
import torch
import torch.nn.functional as F

from .module import Module


class _Weighted(Module):
    weight: Any
    bias: Any

    def _add_parameter(self, name: str, shape: Any, is_wanted: bool = True, **options: Any) -> None:
        parameter = torch.nn.Parameter(torch.empty(shape, **options)) if is_wanted else None
        self.register_parameter(name, parameter)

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


class Embedding(_Weighted):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: Any = None,
        dtype: Any = None,
        **others: Any,
    ) -> None:
        """A table of vectors, looked up by index."""
        super().__init__()
        for name in others:
            _tsr.unsupported(f"the argument `{name}` of nn.Embedding")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise AssertionError(f"padding_idx {padding_idx} is not one of {num_embeddings} rows")
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse = (
            None,
            2.0,
            False,
            False,
        )
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self._add_parameter("weight", (num_embeddings, embedding_dim), device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        options = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse)
        return F.embedding(input, self.weight, self.padding_idx, *options)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"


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
