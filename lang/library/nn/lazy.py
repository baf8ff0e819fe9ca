"""Layers that learn the size of their input at the first call.

PyTorch changes the class of such a layer then. Here it has its final class from the start.
"""

from typing import Any

import _tsr
import torch

from .convolution import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from .linear import Linear
from .normalization import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    InstanceNorm1d,
    InstanceNorm2d,
    InstanceNorm3d,
)


class _Uninitialized:
    def __init__(self, model: torch.Tensor) -> None:
        """It stands for a tensor of this kind, dtype and device, whose shape is still open."""
        self._model = model.new_zeros(0)
        self._is_parameter = isinstance(model, torch.nn.Parameter)

    def __repr__(self) -> str:
        return "<UninitializedParameter>" if self._is_parameter else "<UninitializedBuffer>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        _tsr.unsupported(f"`{name}` of a lazy layer's tensor before the first call")

    def detach(self) -> Any:
        return self


class _Pending:
    def __init__(self, layer: Any, shapes: Any) -> None:
        """shapes(layer, input) gives the shape of a tensor by its name, or one for all."""
        self.shapes = shapes
        for members in (layer._parameters, layer._buffers):
            for name, tensor in list(members.items()):
                if tensor is not None and tensor.dim() > 0:
                    members[name] = vars(layer)[name] = _Uninitialized(tensor)
        self.handles = [
            layer.register_forward_pre_hook(self.before_call, with_kwargs=True),
            layer.register_load_state_dict_pre_hook(self.before_loading),
        ]
        layer._is_lazy = True

    def open_names(self, layer: Any) -> list[str]:
        members = layer._parameters | layer._buffers
        return [name for name, member in members.items() if isinstance(member, _Uninitialized)]

    def materialize(self, layer: Any, name: str, shape: Any) -> None:
        blank = getattr(layer, name)
        tensor = blank._model.new_empty(shape)
        setattr(layer, name, torch.nn.Parameter(tensor) if blank._is_parameter else tensor)

    def before_loading(self, layer: Any, state: Any, prefix: str, *others: Any) -> None:
        for name in self.open_names(layer):
            if isinstance(given := state.get(prefix + name), torch.Tensor):
                self.materialize(layer, name, given.shape)
            elif given is not None:
                _tsr.unsupported("loading the state of a lazy layer before its first call")

    def before_call(self, layer: Any, args: Any, keywords: Any) -> None:
        if names := self.open_names(layer):
            shapes = self.shapes(layer, args[0] if args else keywords["input"])
            for name in names:
                self.materialize(layer, name, shapes.get(name, shapes["bias"]))
            layer.reset_parameters()
        elif isinstance(layer, Linear):
            layer.in_features = layer.weight.size(1)
        for handle in self.handles:
            handle.remove()
        layer._is_lazy = False


class _LazyLinear:
    def __call__(
        self, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> Any:
        layer = Linear(0, 0, bias, device, dtype)
        layer.out_features = out_features
        _Pending(layer, self.shapes)
        return layer

    def shapes(self, layer: Any, input: torch.Tensor) -> dict[str, Any]:
        layer.in_features = input.size(-1)
        return {"weight": (layer.out_features, layer.in_features), "bias": layer.out_features}


class _LazyConvolution:
    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def __call__(self, out_channels: int, *args: Any, **options: Any) -> Any:
        layer = self._kind(0, 0, *args, **options)
        layer.out_channels = out_channels
        _Pending(layer, self.shapes)
        return layer

    def shapes(self, layer: Any, input: torch.Tensor) -> dict[str, Any]:
        if input.dim() - layer._rank not in (1, 2):
            raise RuntimeError(f"this convolution does not take a tensor of {input.dim()} dims")
        layer.in_channels = input.size(-layer._rank - 1)
        layer._check()
        return {"weight": layer._weight_shape(), "bias": layer.out_channels}


class _LazyNorm:
    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def __call__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> Any:
        layer = self._kind(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        _Pending(layer, self.shapes)
        return layer

    def shapes(self, layer: Any, input: torch.Tensor) -> dict[str, Any]:
        layer.num_features = input.size(1)
        return {"bias": layer.num_features}


LazyLinear = _LazyLinear()
LazyConv1d, LazyConv2d, LazyConv3d = map(_LazyConvolution, [Conv1d, Conv2d, Conv3d])
LazyConvTranspose1d, LazyConvTranspose2d, LazyConvTranspose3d = map(
    _LazyConvolution, [ConvTranspose1d, ConvTranspose2d, ConvTranspose3d]
)
LazyBatchNorm1d, LazyBatchNorm2d, LazyBatchNorm3d = map(
    _LazyNorm, [BatchNorm1d, BatchNorm2d, BatchNorm3d]
)
LazyInstanceNorm1d, LazyInstanceNorm2d, LazyInstanceNorm3d = map(
    _LazyNorm, [InstanceNorm1d, InstanceNorm2d, InstanceNorm3d]
)
