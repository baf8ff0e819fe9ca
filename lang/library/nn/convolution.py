"""Convolutions and their transposes."""

from typing import Any

import torch
import torch.nn.functional as F

from .linear import _Weighted


def _per_dim(value: Any, rank: int) -> Any:
    return tuple(value) if isinstance(value, (list, tuple)) else (value,) * rank


class _Convolution(_Weighted):
    _rank: int
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """A convolution with learnable filters."""
        super().__init__()
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = (
            _per_dim(kernel_size, self._rank),
            _per_dim(stride, self._rank),
        )
        self.padding = padding if isinstance(padding, str) else _per_dim(padding, self._rank)
        self.dilation, self.output_padding = _per_dim(dilation, self._rank), (0,) * self._rank
        self.padding_mode = padding_mode
        self._check()
        self._add_parameter("weight", self._weight_shape(), device=device, dtype=dtype)
        self._add_parameter("bias", out_channels, bias, device=device, dtype=dtype)
        self.reset_parameters()

    def _weight_shape(self) -> tuple[int, ...]:
        channels = (self.in_channels, self.out_channels)
        outer, inner = channels if self.transposed else channels[::-1]
        return (outer, inner // self.groups, *self.kernel_size)

    def _check(self) -> None:
        if self.groups <= 0 or self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError("groups must be positive, and divide both numbers of channels")
        if isinstance(self.padding, str) and self.padding not in ("same", "valid"):
            raise ValueError("a named padding is 'same' or 'valid'")
        if self.padding == "same" and any(step != 1 for step in self.stride):
            raise ValueError("padding='same' needs a stride of 1")
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        if self.padding_mode not in modes:
            raise ValueError(f"padding_mode is one of {modes}")

    def _spans(self) -> list[int]:
        return [
            gap * (size - 1) + 1 for gap, size in zip(self.dilation, self.kernel_size, strict=False)
        ]

    def _margins(self) -> list[int]:
        """As F.pad takes them: before and after, from the last dim on."""
        if isinstance(self.padding, str):
            totals = [span - 1 if self.padding == "same" else 0 for span in self._spans()]
        else:
            totals = [2 * margin for margin in self.padding]
        return [margin for total in totals[::-1] for margin in (total // 2, total - total // 2)]

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._margins(), self.padding_mode), 0
        convolve = getattr(F, f"conv{self._rank}d")
        return convolve(
            input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups
        )

    def extra_repr(self) -> str:
        usual = {"padding": 0, "dilation": 1, "output_padding": 0}
        names = [name for name, value in usual.items() if set(getattr(self, name)) != {value}]
        names += ["groups"] * (self.groups != 1)
        parts = [
            self.in_channels,
            self.out_channels,
            self._options(" ".join(["kernel_size", "stride", *names])),
        ]
        parts += ["bias=False"] * (self.bias is None)
        parts += [self._options("padding_mode")] * (self.padding_mode != "zeros")
        return ", ".join(map(str, parts))


class _Transposed(_Convolution):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """A transposed convolution with learnable filters."""
        window = (kernel_size, stride, _per_dim(padding, self._rank), dilation)
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )
        self.output_padding = _per_dim(output_padding, self._rank)

    def _padding_for(self, input: torch.Tensor, output_size: Any) -> tuple[int, ...]:
        if len(output_size) not in (self._rank, input.dim()):
            raise ValueError(f"output_size needs {self._rank} or {input.dim()} sizes")
        extras = []
        for dim in range(-self._rank, 0):
            least = (
                (input.size(dim) - 1) * self.stride[dim]
                - 2 * self.padding[dim]
                + self._spans()[dim]
            )
            if not 0 <= output_size[dim] - least < self.stride[dim]:
                most = least + self.stride[dim] - 1
                raise ValueError(f"the size {output_size[dim]} is not between {least} and {most}")
            extras.append(output_size[dim] - least)
        return tuple(extras)

    def forward(self, input: torch.Tensor, output_size: Any = None) -> torch.Tensor:
        extra = (
            self.output_padding if output_size is None else self._padding_for(input, output_size)
        )
        convolve = getattr(F, f"conv_transpose{self._rank}d")
        return convolve(
            input,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            extra,
            self.groups,
            self.dilation,
        )


class Conv1d(_Convolution):
    _rank = 1


class Conv2d(_Convolution):
    _rank = 2


class Conv3d(_Convolution):
    _rank = 3


class ConvTranspose1d(_Transposed):
    _rank = 1


class ConvTranspose2d(_Transposed):
    _rank = 2


class ConvTranspose3d(_Transposed):
    _rank = 3
