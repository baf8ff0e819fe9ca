"""The norms."""

from typing import Any

import torch
import torch.nn.functional as F

from .linear import _Weighted
from .stateless import _Applying


class _Norm(_Weighted):
    def _add_scale(self, shape: Any, weight: bool, bias: bool, **options: Any) -> None:
        self._add_parameter("weight", shape, weight, **options)
        self._add_parameter("bias", shape, weight and bias, **options)
        _Norm.reset_parameters(self)

    def reset_parameters(self) -> None:
        for parameter, value in [(self.weight, 1.0), (self.bias, 0.0)]:
            if parameter is not None:
                torch.nn.init.constant_(parameter, value)

    def _has_bias(self) -> str:
        return f"bias={self.bias is not None}"


def _as_shape(shape: Any) -> tuple[int, ...]:
    return (shape,) if isinstance(shape, int) else tuple(shape)


class LayerNorm(_Norm):
    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """Normalizes over the last dims."""
        super().__init__()
        self.normalized_shape, self.eps = _as_shape(normalized_shape), eps
        self.elementwise_affine = elementwise_affine
        self._add_scale(self.normalized_shape, elementwise_affine, bias, device=device, dtype=dtype)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._options('eps elementwise_affine')}, {self._has_bias()}"


class RMSNorm(_Norm):
    def __init__(
        self,
        normalized_shape: Any,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """Divides by the root mean square of the last dims."""
        super().__init__()
        self.normalized_shape, self.eps = _as_shape(normalized_shape), eps
        self.elementwise_affine = elementwise_affine
        self._add_scale(
            self.normalized_shape, elementwise_affine, False, device=device, dtype=dtype
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._options('eps elementwise_affine')}"


class GroupNorm(_Norm):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        """Normalizes each group of channels."""
        super().__init__()
        if num_channels % num_groups:
            raise ValueError(f"{num_channels} channels cannot make {num_groups} groups")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self._add_scale(num_channels, affine, bias, device=device, dtype=dtype)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, {self._options('eps affine')}, {self._has_bias()}"


class _BatchNorm(_Norm):
    _ranks: Any
    _version = 2
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        """Normalizes each channel, by the batch in training and by its running statistics after."""
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self._add_scale(num_features, affine, bias, device=device, dtype=dtype)
        statistics = {
            "running_mean": torch.zeros(num_features, device=device, dtype=dtype),
            "running_var": torch.ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": torch.tensor(0, device=device),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)
        self.reset_running_stats()

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _saved_version(self) -> int:
        return 2

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, local_metadata: Any, *args: Any, **keywords: Any
    ) -> None:
        # A state without versions counts as older than this counter.
        if "version" not in local_metadata and self.num_batches_tracked is not None:
            state_dict.setdefault(f"{prefix}num_batches_tracked", self.num_batches_tracked)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args, **keywords)

    def _check(self, input: torch.Tensor) -> None:
        if input.dim() not in self._ranks:
            raise ValueError(f"{type(self).__name__} does not take a tensor of {input.dim()} dims")

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        self._check(input)
        momentum, running = self.momentum or 0.0, (self.running_mean, self.running_var)
        if self.training and not self.track_running_stats:
            running = (None, None)
        elif self.training and self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            if self.momentum is None:
                momentum = 1.0 / float(self.num_batches_tracked)
        by_batch = self.training or self.running_mean is None
        return F.batch_norm(input, *running, self.weight, self.bias, by_batch, momentum, self.eps)

    def extra_repr(self) -> str:
        options = [
            self._options("eps momentum affine"),
            self._has_bias(),
            self._options("track_running_stats"),
        ]
        return ", ".join([str(self.num_features), *options])


class _InstanceNorm(_BatchNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        """Normalizes each channel of each sample."""
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        self._check(input)
        if input.dim() == self._ranks[0]:
            return self.forward(input.unsqueeze(0)).squeeze(0)
        if self.affine and input.size(1) != self.num_features:
            raise ValueError(f"expected {self.num_features} channels, not {input.size(1)}")
        tensors = (self.running_mean, self.running_var, self.weight, self.bias)
        by_input = self.training or not self.track_running_stats
        return F.instance_norm(input, *tensors, by_input, self.momentum or 0.0, self.eps)


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    _ranks = range(2, 65)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        """With one process, it is a batch norm for any number of dims."""
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        self.process_group = process_group


class InstanceNorm1d(_InstanceNorm):
    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    _ranks = (4, 5)


class LocalResponseNorm(_Applying):
    _function = "local_response_norm"

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        """Divides by a power of the mean square of the nearest channels."""
        super().__init__(size=size, alpha=alpha, beta=beta, k=k)

    def extra_repr(self) -> str:
        return f"{vars(self)['size']}, {self._options('alpha beta k')}"
