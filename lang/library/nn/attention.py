"""`MultiheadAttention`."""

from typing import Any

import torch
import torch.nn.functional as F

from .linear import Linear, _Weighted


class NonDynamicallyQuantizableLinear(Linear):
    pass


def _can_fuse(input: torch.Tensor, layer: Any) -> bool:
    """Whether this is inference, for which PyTorch has kernels of whole layers."""
    return (
        not layer.training
        and input.dim() == 3
        and input.device.type in ("cpu", "cuda")
        and not torch.is_autocast_enabled()
        and not (
            torch.is_grad_enabled() and any(x.requires_grad for x in [input, *layer.parameters()])
        )
    )


class MultiheadAttention(_Weighted):
    in_proj_weight: Any
    in_proj_bias: Any
    q_proj_weight: Any
    k_proj_weight: Any
    v_proj_weight: Any
    bias_k: Any
    bias_v: Any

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
        if min(embed_dim, num_heads) <= 0:
            raise ValueError("embed_dim and num_heads must be positive")
        if embed_dim % num_heads:
            raise AssertionError(f"{embed_dim} features cannot be split among {num_heads} heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = (embed_dim if width is None else width for width in (kdim, vdim))
        self.dropout, self.batch_first, self.add_zero_attn = dropout, batch_first, add_zero_attn
        self._qkv_same_embed_dim = is_joint = self.kdim == self.vdim == embed_dim
        options = {"device": device, "dtype": dtype}
        self._add_parameter("in_proj_weight", (3 * embed_dim, embed_dim), is_joint, **options)
        for name, width in [("q", embed_dim), ("k", self.kdim), ("v", self.vdim)]:
            self._add_parameter(f"{name}_proj_weight", (embed_dim, width), not is_joint, **options)
        self._add_parameter("in_proj_bias", 3 * embed_dim, bias, **options)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, **options)
        for name in ["bias_k", "bias_v"]:
            self._add_parameter(name, (1, 1, embed_dim), add_bias_kv, **options)
        self._reset_parameters()

    def _separate_weights(self) -> list[Any]:
        return [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]

    def _reset_parameters(self) -> None:
        for weight in [self.in_proj_weight, *self._separate_weights()]:
            if weight is not None:
                torch.nn.init.xavier_uniform_(weight)
        if self.in_proj_bias is not None:
            torch.nn.init.zeros_(self.in_proj_bias)
            torch.nn.init.zeros_(self.out_proj.bias)
        if self.bias_k is not None:
            torch.nn.init.xavier_normal_(self.bias_k)
            torch.nn.init.xavier_normal_(self.bias_v)

    def _has_kernel(self) -> bool:
        return (
            self.batch_first
            and self._qkv_same_embed_dim
            and self.num_heads % 2 == 0
            and self.in_proj_bias is not None
        )

    def _attend(self, inputs: list[torch.Tensor], **options: Any) -> Any:
        swaps = self.batch_first and inputs[0].dim() == 3
        query, key, value = (x.transpose(0, 1) if swaps else x for x in inputs)
        output, weights = F.multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            use_separate_proj_weight=not self._qkv_same_embed_dim,
            q_proj_weight=self.q_proj_weight,
            k_proj_weight=self.k_proj_weight,
            v_proj_weight=self.v_proj_weight,
            **options,
        )
        return output.transpose(0, 1) if swaps else output, weights

    def _attend_fused(self, input: torch.Tensor, by_pair: Any, by_key: Any, averages: bool) -> Any:
        """As PyTorch's kernel: any number but 0 masks, and a row that is wholly masked is NaN."""
        by_pair, by_key = (
            mask.bool() if mask is not None and mask.is_floating_point() else mask
            for mask in (by_pair, by_key)
        )
        output, weights = self._attend(
            [input] * 3, attn_mask=by_pair, key_padding_mask=by_key, average_attn_weights=averages
        )
        return output.contiguous(), weights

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
        masks = (attn_mask, key_padding_mask)
        if (
            query is key is value
            and self._has_kernel()
            and _can_fuse(query, self)
            and query.dtype == self.in_proj_weight.dtype
            and self.bias_k is None
            and not self.add_zero_attn
            and not any(mask is not None and mask.is_floating_point() for mask in masks)
        ):
            output, weights = self._attend_fused(query, *masks, average_attn_weights)
            return output, weights if need_weights else None
        return self._attend(
            [query, key, value],
            key_padding_mask=key_padding_mask,
            need_weights=need_weights,
            attn_mask=attn_mask,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
        )
