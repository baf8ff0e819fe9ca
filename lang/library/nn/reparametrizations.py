"""Weights that a hook computes anew before each call."""

import warnings
from typing import Any

import torch
import torch.nn.functional as F


class _Computed:
    """A subclass keeps the weight `name` as other tensors, with these suffixes."""

    suffixes: tuple[str, ...]

    def __init__(self, module: Any, name: str) -> None:
        if type(self).key_in(module, name) is not None:
            raise RuntimeError(f"`{name}` is normalized in this way already")
        self.name = name

    @classmethod
    def key_in(cls, module: Any, name: str) -> int | None:
        hooks = module._forward_pre_hooks.items()
        return next(
            (key for key, hook in hooks if isinstance(hook, cls) and hook.name == name), None
        )

    def parts(self, module: Any) -> list[torch.Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def weight(self, module: Any, is_training: bool) -> torch.Tensor:
        raise NotImplementedError

    def __call__(self, module: Any, inputs: Any) -> None:
        setattr(module, self.name, self.weight(module, module.training))

    @classmethod
    def remove_from(cls, module: Any, name: str) -> Any:
        key = cls.key_in(module, name)
        if key is None:
            raise ValueError(f"`{name}` is not normalized in this way")
        weight = module._forward_pre_hooks.pop(key).weight(module, False).detach()
        for suffix in ["", *cls.suffixes]:
            delattr(module, name + suffix)
        module.register_parameter(name, torch.nn.Parameter(weight))
        return module


class _WeightNorm(_Computed):
    suffixes = ("_v", "_g")

    def __init__(self, module: Any, name: str, dim: int) -> None:
        super().__init__(module, name)
        self.dim = dim

    def weight(self, module: Any, is_training: bool) -> torch.Tensor:
        return torch._weight_norm(*self.parts(module), self.dim)


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Has the module learn the norm and the direction of a weight apart."""
    warnings.warn("weight_norm has given way to parametrizations", FutureWarning, stacklevel=2)
    hook = _WeightNorm(module, name, -1 if dim is None else dim)
    weight = getattr(module, name).detach()
    delattr(module, name)
    norms = torch.norm_except_dim(weight, 2, hook.dim)
    module.register_parameter(f"{name}_g", torch.nn.Parameter(norms))
    module.register_parameter(f"{name}_v", torch.nn.Parameter(weight))
    hook(module, ())
    module.register_forward_pre_hook(hook)
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Makes the weight a plain parameter again."""
    return _WeightNorm.remove_from(module, name)


class _SpectralNorm(_Computed):
    suffixes = ("_orig", "_u", "_v")

    def __init__(self, module: Any, name: str, rounds: int, dim: int, eps: float) -> None:
        super().__init__(module, name)
        if rounds <= 0:
            raise ValueError("n_power_iterations must be positive")
        self.n_power_iterations, self.dim, self.eps = rounds, dim, eps

    def matrix(self, weight: torch.Tensor) -> torch.Tensor:
        return weight.movedim(self.dim, 0).reshape(weight.size(self.dim), -1)

    def unit(self, vector: torch.Tensor) -> torch.Tensor:
        return F.normalize(vector, dim=0, eps=self.eps)

    def weight(self, module: Any, is_training: bool) -> torch.Tensor:
        original, left, right = self.parts(module)
        matrix = self.matrix(original)
        if is_training:
            with torch.no_grad():
                for _ in range(self.n_power_iterations):
                    right.copy_(self.unit(matrix.t() @ left))
                    left.copy_(self.unit(matrix @ right))
                # The next call changes them, perhaps before the backward pass of this one.
                left, right = left.clone(), right.clone()
        return original / left.dot(matrix @ right)


def spectral_norm(
    module: Any,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    """Divides a weight by its greatest singular value, as power iteration estimates it."""
    if dim is None:
        transposes = (torch.nn.ConvTranspose1d, torch.nn.ConvTranspose2d, torch.nn.ConvTranspose3d)
        dim = int(isinstance(module, transposes))
    hook = _SpectralNorm(module, name, n_power_iterations, dim, eps)
    weight = module._parameters[name]
    if weight is None:
        raise ValueError(f"`{name}` is None")
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    setattr(module, name, weight.data)
    for suffix, size in zip("uv", hook.matrix(weight).shape, strict=True):
        module.register_buffer(f"{name}_{suffix}", hook.unit(weight.new_empty(size).normal_()))
    module.register_forward_pre_hook(hook)
    return module


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Makes the weight a plain parameter again."""
    return _SpectralNorm.remove_from(module, name)
