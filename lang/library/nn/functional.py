"""The functions of `F` that are no single op."""

import math
from typing import Any

import _tsr
import torch
import torch.nn.functional as F


def triplet_margin_with_distance_loss(
    anchor: torch.Tensor,
    positive: torch.Tensor,
    negative: torch.Tensor,
    *,
    distance_function: Any = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> torch.Tensor:
    """triplet_margin_loss, with any function for the distance."""
    if reduction not in ("none", "mean", "sum") or margin <= 0:
        raise ValueError("the reduction is 'none', 'mean' or 'sum', and the margin is positive")
    if not anchor.dim() == positive.dim() == negative.dim():
        raise RuntimeError("anchor, positive and negative must have the same number of dims")
    distance = F.pairwise_distance if distance_function is None else distance_function
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    losses = (margin + near - far).clamp_min(0)
    return losses if reduction == "none" else getattr(losses, reduction)()


def _additive(mask: Any, like: torch.Tensor) -> Any:
    if mask is None or mask.is_floating_point():
        return mask
    if mask.dtype != torch.bool:
        raise AssertionError("a mask holds bools or floats")
    return torch.zeros_like(mask, dtype=like.dtype).masked_fill_(mask, -math.inf)


def _joint_mask(by_pair: Any, by_key: Any, q: torch.Tensor, keys: int) -> Any:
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


def _check_attention(inputs: list[torch.Tensor], features: int, heads: int, by_pair: Any) -> None:
    query, key, value = inputs
    if query.dim() not in (2, 3) or {x.dim() for x in inputs} != {query.dim()}:
        raise AssertionError("query, key and value must all have 2 dims, or all 3")
    if query.size(-1) != features or features % heads or key.shape[:-1] != value.shape[:-1]:
        raise AssertionError(
            f"expected {features} features for the heads, and a value for each key"
        )
    if by_pair is not None and by_pair.dim() not in (2, 3):
        raise AssertionError("attn_mask must have 2 or 3 dims")


def _heads(x: torch.Tensor, count: int) -> torch.Tensor:
    """From (length, batch, features) to (batch, head, length, features)."""
    return x.unflatten(-1, (count, x.size(-1) // count)).permute(1, 2, 0, 3)


def multi_head_attention_forward(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Any,
    in_proj_bias: Any,
    bias_k: Any,
    bias_v: Any,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: torch.Tensor,
    out_proj_bias: Any,
    training: bool = True,
    key_padding_mask: Any = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Any = None,
    k_proj_weight: Any = None,
    v_proj_weight: Any = None,
    static_k: Any = None,
    static_v: Any = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> Any:
    """What nn.MultiheadAttention does, with the length as the first dim."""
    inputs, is_batched = [query, key, value], query.dim() == 3
    _check_attention(inputs, embed_dim_to_check, num_heads, attn_mask)
    if not use_separate_proj_weight and key.shape != value.shape:
        raise AssertionError("key and value must have the same shape")
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal only describes attn_mask, which is missing")
    if static_k is not None or static_v is not None:
        _tsr.unsupported("`static_k` and `static_v`")
    if (bias_k is None) != (bias_v is None):
        raise AssertionError("give both bias_k and bias_v, or neither")
    if not is_batched:
        inputs = [x.unsqueeze(1) for x in inputs]
        key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)

    separate = [q_proj_weight, k_proj_weight, v_proj_weight]
    projections = separate if use_separate_proj_weight else in_proj_weight.chunk(3)
    biases = [None] * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
    q, k, v = (
        _heads(F.linear(*it), num_heads) for it in zip(inputs, projections, biases, strict=True)
    )
    if k.size(0) != q.size(0):
        raise RuntimeError("query and key must have the same number of samples")
    is_causal = is_causal and key_padding_mask is None and not need_weights
    mask = None if is_causal else _joint_mask(attn_mask, key_padding_mask, q, k.size(2))
    if bias_k is not None:
        k, v = (
            torch.cat([x, _heads(bias, num_heads).expand(len(x), -1, -1, -1)], 2)
            for x, bias in [(k, bias_k), (v, bias_v)]
        )
    if add_zero_attn:
        k, v = (F.pad(x, (0, 0, 0, 1)) for x in [k, v])
    if mask is not None and mask.size(-1) < k.size(2):
        mask = F.pad(mask, (0, k.size(2) - mask.size(-1)))
    dropout, weights = dropout_p if training else 0.0, None

    # A row that is wholly masked is NaN on the first path, and zero on the second.
    if need_weights:
        scores = (q * math.sqrt(1.0 / q.size(-1))) @ k.transpose(-2, -1)
        weights = F.dropout((scores if mask is None else scores + mask).softmax(-1), dropout)
        mixed = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights.view(weights.shape)
    else:
        mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout, is_causal)
    rows = mixed.permute(2, 0, 1, 3).reshape(-1, embed_dim_to_check)
    output = F.linear(rows, out_proj_weight, out_proj_bias)
    output = output.view(*inputs[0].shape[:2], output.size(1))
    if is_batched:
        return output, weights
    return output.squeeze(1), None if weights is None else weights.squeeze(0)
