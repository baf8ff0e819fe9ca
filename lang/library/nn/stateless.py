"""Layers that only remember the arguments of a function of `F`."""

from typing import Any

import torch
import torch.nn.functional as F

from .module import Module


class _Applying(Module):
    _function: str
    # The options that its repr shows; by default all, but `inplace` only if it is on.
    _shown: str | None = None

    def __init__(self, **options: Any) -> None:
        super().__init__()
        if options and type(self).__init__ is _Applying.__init__:
            raise TypeError(f"{type(self).__name__}() takes no arguments")
        self._passed = list(options)
        vars(self).update(options)

    def _apply_to(self, *inputs: Any, **more: Any) -> Any:
        options = {name: getattr(self, name) for name in self._passed}
        return getattr(F, self._function)(*inputs, **options, **more)

    def forward(self, input: torch.Tensor) -> Any:
        return self._apply_to(input)

    def extra_repr(self) -> str:
        usual = [name for name in self._passed if name != "inplace" or getattr(self, name)]
        return self._options(" ".join(usual) if self._shown is None else self._shown)


class Identity(Module):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Flatten(Module):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return self._options("start_dim end_dim")


class Unflatten(Module):
    def __init__(self, dim: int, unflattened_size: Any) -> None:
        super().__init__()
        is_listed = isinstance(unflattened_size, (tuple, list))
        if not (is_listed and all(isinstance(size, int) for size in [dim, *unflattened_size])):
            raise TypeError("Unflatten takes an int, and a tuple or list of ints")
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return self._options("dim unflattened_size")


class _Activation(_Applying):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__(inplace=inplace)


class ReLU(_Activation):
    _function = "relu"


class ReLU6(_Activation):
    _function = "relu6"


class SiLU(_Activation):
    _function = "silu"


class Mish(_Activation):
    _function = "mish"


class SELU(_Activation):
    _function = "selu"


class Hardswish(_Activation):
    _function = "hardswish"
    _shown = ""


class Hardsigmoid(_Activation):
    _function = "hardsigmoid"
    _shown = ""


class Sigmoid(_Applying):
    _function = "sigmoid"


class Tanh(_Applying):
    _function = "tanh"


class LogSigmoid(_Applying):
    _function = "logsigmoid"


class Softsign(_Applying):
    _function = "softsign"


class LeakyReLU(_Applying):
    _function = "leaky_relu"

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(negative_slope=negative_slope, inplace=inplace)


class ELU(_Applying):
    _function = "elu"

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(alpha=alpha, inplace=inplace)


class Hardtanh(_Applying):
    _function = "hardtanh"

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(min_val=min_val, max_val=max_val, inplace=inplace)


class Tanhshrink(_Applying):
    _function = "tanhshrink"


class CELU(_Applying):
    _function = "celu"

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(alpha=alpha, inplace=inplace)


class Threshold(_Applying):
    _function = "threshold"

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(threshold=threshold, value=value, inplace=inplace)


class RReLU(_Applying):
    _function = "rrelu"

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(lower=lower, upper=upper, inplace=inplace)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return self._apply_to(input, training=self.training)


class Hardshrink(_Applying):
    _function = "hardshrink"

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__(lambd=lambd)

    def extra_repr(self) -> str:
        return str(vars(self)["lambd"])


class Softshrink(_Applying):
    _function = "softshrink"

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__(lambd=lambd)

    def extra_repr(self) -> str:
        return str(vars(self)["lambd"])


class GELU(_Applying):
    _function = "gelu"

    def __init__(self, approximate: str = "none") -> None:
        super().__init__(approximate=approximate)

    def extra_repr(self) -> str:
        return f"approximate={vars(self)['approximate']!r}"


class Softplus(_Applying):
    _function = "softplus"

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__(beta=beta, threshold=threshold)


class GLU(_Applying):
    _function = "glu"

    def __init__(self, dim: int = -1) -> None:
        super().__init__(dim=dim)


class Softmax(_Applying):
    _function = "softmax"

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)


class LogSoftmax(_Applying):
    _function = "log_softmax"

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)


class Softmin(_Applying):
    _function = "softmin"

    def __init__(self, dim: int | None = None) -> None:
        super().__init__(dim=dim)


class Softmax2d(Module):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.dim() not in (3, 4):
            raise ValueError(f"Softmax2d does not take a tensor of {input.dim()} dims")
        return F.softmax(input, -3)


class ChannelShuffle(_Applying):
    _function = "channel_shuffle"

    def __init__(self, groups: int) -> None:
        super().__init__(groups=groups)


class PixelShuffle(_Applying):
    _function = "pixel_shuffle"

    def __init__(self, upscale_factor: int) -> None:
        super().__init__(upscale_factor=upscale_factor)


class PixelUnshuffle(_Applying):
    _function = "pixel_unshuffle"

    def __init__(self, downscale_factor: int) -> None:
        super().__init__(downscale_factor=downscale_factor)


class Unfold(_Applying):
    _function = "unfold"

    def __init__(
        self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
    ) -> None:
        super().__init__(kernel_size=kernel_size, dilation=dilation, padding=padding, stride=stride)


class Fold(_Applying):
    _function = "fold"

    def __init__(
        self,
        output_size: Any,
        kernel_size: Any,
        dilation: Any = 1,
        padding: Any = 0,
        stride: Any = 1,
    ) -> None:
        super().__init__(
            output_size=output_size,
            kernel_size=kernel_size,
            dilation=dilation,
            padding=padding,
            stride=stride,
        )


class _Dropout(_Applying):
    _shown = "p inplace"

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"a probability is between 0 and 1, not {p}")
        super().__init__(p=p, inplace=inplace)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return self._apply_to(input, training=self.training)


class Dropout(_Dropout):
    _function = "dropout"


class Dropout1d(_Dropout):
    _function = "dropout1d"


class Dropout2d(_Dropout):
    _function = "dropout2d"


class Dropout3d(_Dropout):
    _function = "dropout3d"


class AlphaDropout(_Dropout):
    _function = "alpha_dropout"


class FeatureAlphaDropout(_Dropout):
    _function = "feature_alpha_dropout"


class Upsample(_Applying):
    _function = "interpolate"

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        if scale_factor is not None:
            is_many = isinstance(scale_factor, (tuple, list))
            scale_factor = tuple(map(float, scale_factor)) if is_many else float(scale_factor)
        super().__init__(
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            recompute_scale_factor=recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        asked = "size" if vars(self)["scale_factor"] is None else "scale_factor"
        return f"{self._options(asked)}, mode={vars(self)['mode']!r}"


class UpsamplingNearest2d(Upsample):
    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)


class CosineSimilarity(_Applying):
    _function = "cosine_similarity"
    _shown = ""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__(dim=dim, eps=eps)

    def forward(self, x1: torch.Tensor, x2: torch.Tensor) -> Any:  # type: ignore[override]
        return self._apply_to(x1, x2)


class PairwiseDistance(_Applying):
    _function = "pairwise_distance"
    _shown = ""

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        super().__init__(p=p, eps=eps, keepdim=keepdim)

    def forward(self, x1: torch.Tensor, x2: torch.Tensor) -> Any:  # type: ignore[override]
        return self._apply_to(x1, x2)
