"""`MultiheadAttention`."""

import math
from typing import Any

import _tsr
import torch
import torch.nn.functional as F

from .linear import Linear, _Weighted


class NonDynamicallyQuantizableLinear(Linear):
    pass


def _additive(mask: Any, like: torch.Tensor) -> Any:
    if mask is None or mask.is_floating_point():
        return mask
    if mask.dtype != torch.bool:
        raise AssertionError("a mask holds bools or floats")
    return torch.zeros_like(mask, dtype=like.dtype).masked_fill_(mask, -math.inf)


class MultiheadAttention(_Weighted):
    in_proj_weight: Any
    in_proj_bias: Any

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """Attention with several heads, between two projections."""
        super().__init__()
        if add_bias_kv or add_zero_attn or {kdim, vdim} - {None, embed_dim}:
            _tsr.unsupported("`add_bias_kv`, `add_zero_attn`, `kdim` and `vdim`")
        if min(embed_dim, num_heads) <= 0:
            raise ValueError("embed_dim and num_heads must be positive")
        if embed_dim % num_heads:
            raise AssertionError(f"{embed_dim} features cannot be split among {num_heads} heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.batch_first = dropout, batch_first
        self._add_parameter(
            "in_proj_weight", (3 * embed_dim, embed_dim), device=device, dtype=dtype
        )
        self._add_parameter("in_proj_bias", 3 * embed_dim, bias, device=device, dtype=dtype)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        torch.nn.init.xavier_uniform_(self.in_proj_weight)
        if bias:
            torch.nn.init.zeros_(self.in_proj_bias)
            torch.nn.init.zeros_(self.out_proj.bias)

    def _heads(self, x: torch.Tensor, nth: int) -> torch.Tensor:
        """The nth projection of (length, batch, features), as (batch, head, length, features)."""
        part = slice(nth * self.embed_dim, (nth + 1) * self.embed_dim)
        bias = None if self.in_proj_bias is None else self.in_proj_bias[part]
        projected = F.linear(x, self.in_proj_weight[part], bias)
        return projected.unflatten(-1, (self.num_heads, self.head_dim)).permute(1, 2, 0, 3)

    def _mask(self, by_pair: Any, by_key: Any, q: torch.Tensor, keys: int) -> Any:
        batch, heads, queries, _ = q.shape
        mask = _additive(by_pair, q)
        if mask is not None and mask.shape not in [(queries, keys), (batch * heads, queries, keys)]:
            raise RuntimeError(f"attn_mask cannot have the shape {tuple(mask.shape)} here")
        if mask is not None and mask.dim() == 3:
            mask = mask.reshape(batch, heads, queries, keys)
        if by_key is None:
            return mask
        if by_key.shape != (batch, keys):
            raise AssertionError(f"key_padding_mask must have the shape {(batch, keys)}")
        padding = _additive(by_key, q).reshape(batch, 1, 1, keys)
        return padding if mask is None else mask + padding

    def _is_fused(self, query: torch.Tensor, key: Any, value: Any, *masks: Any) -> bool:
        """Whether PyTorch takes its one kernel for inference."""
        tensors = [query, *self.parameters()]
        return (
            query is key is value
            and query.dim() == 3
            and query.device.type in ("cpu", "cuda")
            and query.dtype == self.in_proj_weight.dtype
            and self.batch_first
            and self.num_heads % 2 == 0
            and self.in_proj_bias is not None
            and not self.training
            and not torch.is_autocast_enabled()
            and not any(mask is not None and mask.is_floating_point() for mask in masks)
            and not (torch.is_grad_enabled() and any(x.requires_grad for x in tensors))
        )

    def forward(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> Any:
        inputs, is_batched = [query, key, value], query.dim() == 3
        if query.dim() not in (2, 3) or {x.dim() for x in inputs} != {query.dim()}:
            raise AssertionError("query, key and value must all have 2 dims, or all 3")
        if query.size(-1) != self.embed_dim or key.shape != value.shape:
            raise AssertionError(f"expected {self.embed_dim} features, and a value for each key")
        is_fused = self._is_fused(query, key, value, attn_mask, key_padding_mask)
        if is_causal and attn_mask is None and not is_fused:
            raise RuntimeError("is_causal only describes attn_mask, which is missing")
        if not is_batched:
            inputs = [x.unsqueeze(1) for x in inputs]
            key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)
        elif self.batch_first:
            inputs = [x.transpose(0, 1) for x in inputs]
        q, k, v = (self._heads(x, nth) for nth, x in enumerate(inputs))
        mask = self._mask(attn_mask, key_padding_mask, q, k.size(2))
        dropout, weights = self.dropout if self.training else 0.0, None

        # A row that is wholly masked is NaN on the first path, and zero on the second.
        if need_weights or is_fused:
            scores = (q * math.sqrt(1.0 / self.head_dim)) @ k.transpose(-2, -1)
            if mask is not None:
                scores = scores.masked_fill(mask < 0, -math.inf) if is_fused else scores + mask
            weights = F.dropout(scores.softmax(-1), dropout)
            mixed = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights.view(weights.shape)
        else:
            is_causal = is_causal and key_padding_mask is None
            mixed = F.scaled_dot_product_attention(
                q, k, v, None if is_causal else mask, dropout, is_causal
            )
        rows = mixed.permute(2, 0, 1, 3).reshape(-1, self.embed_dim)
        output = F.linear(rows, self.out_proj.weight, self.out_proj.bias).view(inputs[0].shape)
        if is_fused:
            return output.transpose(0, 1).contiguous(), weights if need_weights else None
        if not is_batched:
            return output.squeeze(1), None if weights is None else weights.squeeze(0)
        return output.transpose(0, 1) if self.batch_first else output, weights
