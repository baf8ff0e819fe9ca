"""Tables of vectors."""

from typing import Any

import torch
import torch.nn.functional as F

from .linear import _Weighted


class _Table(_Weighted):
    def _add_table(self, rows: int, width: int, padding: Any, given: Any, **options: Any) -> None:
        if padding and not -rows <= padding < rows:
            raise AssertionError(f"padding_idx {padding} is not one of {rows} rows")
        self.num_embeddings, self.embedding_dim = rows, width
        self.padding_idx = padding and padding % rows
        if given is None:
            self._add_parameter("weight", (rows, width), **options)
            self.reset_parameters()
        elif given.shape != (rows, width):
            raise AssertionError(f"the weight must have the shape {(rows, width)}")
        else:
            self.weight = torch.nn.Parameter(given, given.is_floating_point() or given.is_complex())

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0


def _table_size(embeddings: torch.Tensor) -> torch.Size:
    if embeddings.dim() != 2:
        raise AssertionError("the embeddings must be a matrix")
    return embeddings.shape


class Embedding(_Table):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Any = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """A table of vectors, looked up by index."""
        super().__init__()
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        size = (num_embeddings, embedding_dim)
        self._add_table(*size, padding_idx, _weight, device=device, dtype=dtype)
        self.weight.requires_grad_(not _freeze)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: torch.Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Any:
        rows, width = _table_size(embeddings)
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        return cls(rows, width, *options, _weight=embeddings, _freeze=freeze)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        options = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse)
        return F.embedding(input, self.weight, self.padding_idx, *options)

    def extra_repr(self) -> str:
        options = self._unusual(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False, sparse=False
        )
        return ", ".join([str(self.num_embeddings), str(self.embedding_dim), *options])


class EmbeddingBag(_Table):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Any = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """The sum, mean or max of the vectors of each bag of indices."""
        super().__init__()
        self.max_norm, self.norm_type, self.mode = max_norm, norm_type, mode
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.include_last_offset = include_last_offset
        size = (num_embeddings, embedding_dim)
        self._add_table(*size, padding_idx, _weight, device=device, dtype=dtype)
        self.weight.requires_grad_()

    @classmethod
    def from_pretrained(
        cls,
        embeddings: torch.Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Any:
        rows, width = _table_size(embeddings)
        options = (max_norm, norm_type, scale_grad_by_freq, mode, sparse)
        bags = cls(rows, width, *options, embeddings, include_last_offset, padding_idx)
        return bags.requires_grad_(not freeze)

    def forward(
        self, input: torch.Tensor, offsets: Any = None, per_sample_weights: Any = None
    ) -> torch.Tensor:
        options = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse)
        ends = (self.include_last_offset, self.padding_idx)
        return F.embedding_bag(input, self.weight, offsets, *options, per_sample_weights, *ends)

    def extra_repr(self) -> str:
        options = self._unusual(max_norm=None, norm_type=2, scale_grad_by_freq=False)
        options += [f"mode={self.mode!r}", *self._unusual(padding_idx=None)]
        return ", ".join([str(self.num_embeddings), str(self.embedding_dim), *options])
