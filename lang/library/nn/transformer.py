"""The Transformer and its parts."""

import copy
import math
import warnings
from typing import Any

import _tsr
import torch
import torch.nn.functional as F

from .attention import MultiheadAttention, _can_fuse
from .containers import ModuleList
from .linear import Linear
from .module import Module
from .normalization import LayerNorm
from .stateless import GELU, Dropout, ReLU


def _as_floats(mask: Any, like: torch.Tensor) -> Any:
    if mask is None or mask.dtype != torch.bool:
        return mask
    return torch.zeros_like(mask, dtype=like.dtype).masked_fill_(mask, -math.inf)


def _is_causal(told: bool | None, mask: Any) -> bool:
    if told is not None or mask is None or not mask.is_floating_point() or mask.dim() != 2:
        return told is True
    causal = Transformer.generate_square_subsequent_mask(len(mask), mask.device, mask.dtype)
    return torch.equal(mask, causal)


class _TransformerLayer(Module):
    _attentions: tuple[str, ...]
    self_attn: Any
    norm1: Any
    norm2: Any

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """Attention and then two linear layers, each with a residual and a norm."""
        super().__init__()
        options = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, batch_first=batch_first, **options
            )
            self.add_module(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, **options)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **options)
        self.norm_first = norm_first
        blocks = range(1, len(self._attentions) + 2)
        for nth in blocks:
            self.add_module(f"norm{nth}", LayerNorm(d_model, layer_norm_eps, **options))
        for nth in blocks:
            self.add_module(f"dropout{nth}", Dropout(dropout))
        if isinstance(activation, str) and activation not in ("relu", "gelu"):
            raise RuntimeError(f"a named activation is 'relu' or 'gelu', not {activation!r}")
        self.activation = getattr(F, activation) if isinstance(activation, str) else activation

    def _residual(self, x: torch.Tensor, nth: int, block: Any, *args: Any) -> torch.Tensor:
        norm = getattr(self, f"norm{nth}")
        return x + block(norm(x), *args) if self.norm_first else norm(x + block(x, *args))

    def _sa_block(
        self, x: Any, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False
    ) -> Any:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask}
        mixed, _ = self.self_attn(x, x, x, need_weights=False, is_causal=is_causal, **masks)
        return self._modules["dropout1"](mixed)

    def _ff_block(self, x: torch.Tensor) -> torch.Tensor:
        last = self._modules[f"dropout{len(self._attentions) + 1}"]
        return last(self.linear2(self.dropout(self.activation(self.linear1(x)))))


class TransformerEncoderLayer(_TransformerLayer):
    _attentions = ("self_attn",)

    def __init__(self, *args: Any, **options: Any) -> None:
        """Self-attention and then two linear layers, each with a residual and a norm."""
        super().__init__(*args, **options)
        is_relu = self.activation is F.relu or isinstance(self.activation, ReLU)
        is_gelu = self.activation is F.gelu or isinstance(self.activation, GELU)
        self.activation_relu_or_gelu = 1 if is_relu else 2 if is_gelu else 0

    def _has_kernel(self) -> bool:
        return (
            self.activation_relu_or_gelu > 0
            and isinstance(self.self_attn, MultiheadAttention)
            and self.self_attn._has_kernel()
            and self.norm1.eps == self.norm2.eps
        )

    def _is_fused(self, src: torch.Tensor) -> bool:
        hooks = (part._forward_hooks or part._forward_pre_hooks for part in self.modules())
        return _can_fuse(src, self) and self._has_kernel() and not any(hooks)

    def _fused(self, x: torch.Tensor, *masks: Any) -> torch.Tensor:
        """PyTorch's kernel reads the weights, and so has no dropout, and only the exact GELU."""
        if self.activation_relu_or_gelu == 2 and not x.is_cpu:
            _tsr.unsupported("the fused GELU of an encoder layer in inference, off the CPU")
        activation = F.gelu if self.activation_relu_or_gelu == 2 else F.relu

        def feed(x: torch.Tensor) -> torch.Tensor:
            hidden = activation(F.linear(x, self.linear1.weight, self.linear1.bias))
            return F.linear(hidden, self.linear2.weight, self.linear2.bias)

        if self.self_attn.training and self.self_attn.dropout > 0:
            _tsr.unsupported("an encoder layer in inference whose attention is in training")
        x = self._residual(x, 1, lambda x: self.self_attn._attend_fused(x, *masks, True)[0])
        return self._residual(x, 2, feed).contiguous()

    def forward(
        self,
        src: torch.Tensor,
        src_mask: Any = None,
        src_key_padding_mask: Any = None,
        is_causal: bool = False,
    ) -> torch.Tensor:
        masks = (_as_floats(src_mask, src), _as_floats(src_key_padding_mask, src))
        if self._is_fused(src):
            return self._fused(src, *masks)
        x = self._residual(src, 1, self._sa_block, *masks, is_causal)
        return self._residual(x, 2, self._ff_block)


class TransformerDecoderLayer(_TransformerLayer):
    _attentions = ("self_attn", "multihead_attn")
    multihead_attn: Any

    def _mha_block(
        self, x: Any, mem: Any, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False
    ) -> Any:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask}
        mixed, _ = self.multihead_attn(
            x, mem, mem, need_weights=False, is_causal=is_causal, **masks
        )
        return self._modules["dropout2"](mixed)

    def forward(
        self,
        tgt: torch.Tensor,
        memory: torch.Tensor,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> torch.Tensor:
        x = self._residual(tgt, 1, self._sa_block, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        of_memory = (memory, memory_mask, memory_key_padding_mask, memory_is_causal)
        x = self._residual(x, 2, self._mha_block, *of_memory)
        return self._residual(x, 3, self._ff_block)


class _Stack(Module):
    def __init__(self, layer: Module, count: int, norm: Any) -> None:
        super().__init__()
        self.layers = ModuleList([copy.deepcopy(layer) for _ in range(count)])
        self.num_layers, self.norm = count, norm


class TransformerEncoder(_Stack):
    def __init__(
        self,
        encoder_layer: Any,
        num_layers: int,
        norm: Any = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        """Copies of one layer, in turn."""
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check
        self.use_nested_tensor = (
            enable_nested_tensor
            and isinstance(encoder_layer, TransformerEncoderLayer)
            and encoder_layer._has_kernel()
            and not encoder_layer.norm_first
        )
        if enable_nested_tensor and not self.use_nested_tensor:
            warnings.warn("enable_nested_tensor has no effect with such a layer", stacklevel=2)

    def _dropped_rows(self, src: torch.Tensor, mask: Any, padding: Any) -> Any:
        """In inference PyTorch leaves out the padding at the ends, and gives zeros for it."""
        if mask is not None or padding is None:
            return None
        if not (self.use_nested_tensor and _can_fuse(src, self.layers[0])):
            return None
        if padding.shape != src.shape[:2]:
            raise RuntimeError(f"src_key_padding_mask must have the shape {tuple(src.shape[:2])}")
        dropped = padding.bool()
        is_at_ends = not (dropped[:, :-1] & ~dropped[:, 1:]).any()
        if self.mask_check and not is_at_ends:
            return None
        are_fused = all(
            type(it) is TransformerEncoderLayer and it._is_fused(src) for it in self.layers
        )
        if not (is_at_ends and are_fused) or dropped.all():
            _tsr.unsupported("nested tensors here; pass enable_nested_tensor=False")
        return dropped.unsqueeze(-1)

    def forward(
        self,
        src: torch.Tensor,
        mask: Any = None,
        src_key_padding_mask: Any = None,
        is_causal: bool | None = None,
    ) -> torch.Tensor:
        mask, padding = _as_floats(mask, src), _as_floats(src_key_padding_mask, src)
        is_causal, dropped = _is_causal(is_causal, mask), self._dropped_rows(src, mask, padding)
        x = src
        if dropped is not None:
            # A sample that is all padding must not make NaN on its way to zeros.
            x, padding = src.masked_fill(dropped, 0.0), padding.masked_fill(dropped.all(1), 0.0)
        for layer in self.layers:
            x = layer(x, src_mask=mask, is_causal=is_causal, src_key_padding_mask=padding)
        x = x if dropped is None else x.masked_fill(dropped, 0.0)
        return x if self.norm is None else self.norm(x)


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        """Copies of one layer, in turn."""
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: torch.Tensor,
        memory: torch.Tensor,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> torch.Tensor:
        tgt_is_causal = _is_causal(tgt_is_causal, tgt_mask)
        for layer in self.layers:
            tgt = layer(
                tgt,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=tgt_is_causal,
                memory_is_causal=memory_is_causal,
            )
        return tgt if self.norm is None else self.norm(tgt)


class Transformer(Module):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = F.relu,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """An encoder, and a decoder that attends to its result."""
        super().__init__()
        sizes = (d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps)
        options = (batch_first, norm_first, bias, device, dtype)
        for name, given, stack, layer, count in [
            (
                "encoder",
                custom_encoder,
                TransformerEncoder,
                TransformerEncoderLayer,
                num_encoder_layers,
            ),
            (
                "decoder",
                custom_decoder,
                TransformerDecoder,
                TransformerDecoderLayer,
                num_decoder_layers,
            ),
        ]:
            if given is None:
                norm = LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
                given = stack(layer(*sizes, *options), count, norm)
            setattr(self, name, given)
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()

    encoder: Any
    decoder: Any

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.dim() > 1:
                torch.nn.init.xavier_uniform_(parameter)

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Any:
        """-inf where a key comes after its query, and else 0."""
        return torch.full((sz, sz), -math.inf, dtype=dtype, device=device).triu(1)

    def forward(
        self,
        src: torch.Tensor,
        tgt: torch.Tensor,
        src_mask: Any = None,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        src_key_padding_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> torch.Tensor:
        dim = 0 if self.batch_first else 1
        if src.dim() == 3 and src.size(dim) != tgt.size(dim):
            raise RuntimeError("src and tgt must have the same number of samples")
        if not src.size(-1) == tgt.size(-1) == self.d_model:
            raise RuntimeError(f"src and tgt must have {self.d_model} features")
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
