"""Pooling and padding."""

from typing import Any

import torch
import torch.nn.functional as F

from .convolution import _per_dim
from .module import Module
from .stateless import _Applying


class _MaxPool(_Applying):
    _shown = "kernel_size stride padding dilation ceil_mode"

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=kernel_size if stride is None else stride,
            padding=padding,
            dilation=dilation,
            return_indices=return_indices,
            ceil_mode=ceil_mode,
        )


class _AvgPool(_Applying):
    _shown = "kernel_size stride padding"

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        window = {
            "kernel_size": kernel_size,
            "stride": kernel_size if stride is None else stride,
            "padding": padding,
        }
        if self._function == "avg_pool1d":
            window = {name: _per_dim(value, 1) for name, value in window.items()}
        divisor = {} if divisor_override is None else {"divisor_override": divisor_override}
        super().__init__(
            **window, ceil_mode=ceil_mode, count_include_pad=count_include_pad, **divisor
        )


class _AdaptiveAvgPool(_Applying):
    def __init__(self, output_size: Any) -> None:
        super().__init__(output_size=output_size)


class _AdaptiveMaxPool(_Applying):
    _shown = "output_size"

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__(output_size=output_size, return_indices=return_indices)


class MaxPool1d(_MaxPool):
    _function = "max_pool1d"


class MaxPool2d(_MaxPool):
    _function = "max_pool2d"


class MaxPool3d(_MaxPool):
    _function = "max_pool3d"


class AvgPool1d(_AvgPool):
    _function = "avg_pool1d"


class AvgPool2d(_AvgPool):
    _function = "avg_pool2d"


class AvgPool3d(_AvgPool):
    _function = "avg_pool3d"


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    _function = "adaptive_avg_pool1d"


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    _function = "adaptive_avg_pool2d"


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    _function = "adaptive_avg_pool3d"


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    _function = "adaptive_max_pool1d"


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    _function = "adaptive_max_pool2d"


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    _function = "adaptive_max_pool3d"


class _LPPool(_Applying):
    def __init__(
        self, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False
    ) -> None:
        if norm_type == 0:
            raise ValueError("norm_type must not be 0")
        super().__init__(
            norm_type=norm_type, kernel_size=kernel_size, stride=stride, ceil_mode=ceil_mode
        )


class LPPool1d(_LPPool):
    _function = "lp_pool1d"


class LPPool2d(_LPPool):
    _function = "lp_pool2d"


class LPPool3d(_LPPool):
    _function = "lp_pool3d"


class _FractionalMaxPool(_Applying):
    _rank: int
    _shown = ""

    def __init__(
        self,
        kernel_size: Any,
        output_size: Any = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Any = None,
    ) -> None:
        if (output_size is None) == (output_ratio is None):
            raise ValueError("give either output_size or output_ratio")
        ratios = None if output_ratio is None else _per_dim(output_ratio, self._rank)
        if not all(0 < ratio < 1 for ratio in ratios or []):
            raise ValueError(f"a ratio is between 0 and 1, unlike {output_ratio}")
        super().__init__(
            kernel_size=_per_dim(kernel_size, self._rank),
            output_size=None if output_size is None else _per_dim(output_size, self._rank),
            output_ratio=ratios,
            return_indices=return_indices,
            _random_samples=_random_samples,
        )
        self._enlist(self._buffers, "_random_samples", _random_samples, torch.Tensor)


class FractionalMaxPool2d(_FractionalMaxPool):
    _rank, _function = 2, "fractional_max_pool2d"


class FractionalMaxPool3d(_FractionalMaxPool):
    _rank, _function = 3, "fractional_max_pool3d"


class _MaxUnpool(_Applying):
    _rank: int

    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        super().__init__(
            kernel_size=_per_dim(kernel_size, self._rank),
            stride=_per_dim(kernel_size if stride is None else stride, self._rank),
            padding=_per_dim(padding, self._rank),
        )

    def forward(self, input: Any, indices: Any, output_size: Any = None) -> Any:  # type: ignore[override]
        return self._apply_to(input, indices, output_size=output_size)


class MaxUnpool1d(_MaxUnpool):
    _rank, _function = 1, "max_unpool1d"


class MaxUnpool2d(_MaxUnpool):
    _rank, _function = 2, "max_unpool2d"


class MaxUnpool3d(_MaxUnpool):
    _rank, _function = 3, "max_unpool3d"


class _Pad(Module):
    _rank: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Any) -> None:
        super().__init__()
        self.padding = _per_dim(padding, 2 * self._rank)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return str(self.padding) if self.value is None else self._options("padding value")


class _ConstantPad(_Pad):
    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPad):
    _rank = 1


class ZeroPad1d(_Pad):
    _rank = 1


class ReflectionPad1d(_Pad):
    _rank, _mode = 1, "reflect"


class ReplicationPad1d(_Pad):
    _rank, _mode = 1, "replicate"


class CircularPad1d(_Pad):
    _rank, _mode = 1, "circular"


class ConstantPad2d(_ConstantPad):
    _rank = 2


class ZeroPad2d(_Pad):
    _rank = 2


class ReflectionPad2d(_Pad):
    _rank, _mode = 2, "reflect"


class ReplicationPad2d(_Pad):
    _rank, _mode = 2, "replicate"


class CircularPad2d(_Pad):
    _rank, _mode = 2, "circular"


class ConstantPad3d(_ConstantPad):
    _rank = 3


class ZeroPad3d(_Pad):
    _rank = 3


class ReflectionPad3d(_Pad):
    _rank, _mode = 3, "reflect"


class ReplicationPad3d(_Pad):
    _rank, _mode = 3, "replicate"


class CircularPad3d(_Pad):
    _rank, _mode = 3, "circular"
