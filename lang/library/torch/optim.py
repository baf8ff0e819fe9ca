"""`torch.optim`. Each step is made of the ops that PyTorch takes for one tensor at a time."""

import collections
import warnings
from typing import Any

import _tsr
import torch


class Optimizer:
    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        """params are tensors, or dicts that have them under "params", beside options."""
        if isinstance(params, torch.Tensor):
            raise TypeError("an optimizer takes several tensors; put this one in a list")
        params = list(params)
        if not params:
            raise ValueError("the optimizer got no parameters")
        for name, value in defaults.items():
            if isinstance(value, (int, float)) and value < 0:
                raise ValueError(f"`{name}` must not be negative, and is {value}")
        self.defaults = defaults
        self.state: dict[torch.Tensor, Any] = collections.defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        for group in params if isinstance(params[0], dict) else [{"params": params}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        given = param_group["params"]
        parameters = [given] if isinstance(given, torch.Tensor) else list(given)
        for parameter in parameters:
            if isinstance(parameter, tuple):
                _tsr.unsupported("named parameters in an optimizer")
            if type(parameter).__name__ == "_Uninitialized":
                _tsr.unsupported("an optimizer for a lazy layer before its first call")
            if not isinstance(parameter, torch.Tensor):
                raise TypeError(f"only tensors can be optimized, not {type(parameter).__name__}")
            if not (parameter.is_leaf or parameter.retains_grad):
                raise ValueError("only a leaf can be optimized, and this tensor has a grad_fn")
        taken = {id(parameter) for group in self.param_groups for parameter in group["params"]}
        if any(id(parameter) in taken for parameter in parameters):
            raise ValueError("a parameter must not be in two groups")
        if len(set(map(id, parameters))) < len(parameters):
            warnings.warn("a parameter is twice in one group, and is updated twice", stacklevel=2)
        self.param_groups.append(
            {**param_group, **self.defaults, **param_group, "params": parameters}
        )

    def __repr__(self) -> str:
        groups = [
            f"\nParameter Group {nth}\n"
            + "".join(f"    {name}: {group[name]}\n" for name in sorted(group) if name != "params")
            for nth, group in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} ({''.join(groups)})"

    def _with_gradients(self) -> list[tuple[torch.Tensor, dict[str, Any]]]:
        groups = self.param_groups
        return [(p, group) for group in groups for p in group["params"] if p.grad is not None]

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter, _ in self._with_gradients():
            parameter.grad = None if set_to_none else parameter.grad.detach_().zero_()

    def _update(self, parameter: torch.Tensor, grad: torch.Tensor, group: dict[str, Any]) -> None:
        raise NotImplementedError("this optimizer has no step")

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        # A parameter that is listed twice starts its state twice.
        self._started_now: set[int] = set()
        with torch.no_grad():
            for parameter, group in self._with_gradients():
                grad = -parameter.grad if group.get("maximize") else parameter.grad
                self._update(parameter, grad, group)
        return loss


def _variants(given: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """The ways to compute a step. `foreach` only groups the same ops."""
    for name, value in given.items():
        if name not in defaults:
            raise TypeError(f"this optimizer has no parameter `{name}`")
        if value and name != "foreach":
            _tsr.unsupported(f"an optimizer with `{name}=True`")
    return defaults | given


class SGD(Optimizer):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        **variants: Any,
    ) -> None:
        """Steps down the gradient, or down a running sum of it."""
        variants = _variants(variants, foreach=None, differentiable=False, fused=None)
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("nesterov needs momentum, and no dampening")
        rates = {"lr": lr, "momentum": momentum, "dampening": dampening}
        options = {"weight_decay": weight_decay, "nesterov": nesterov, "maximize": maximize}
        super().__init__(params, rates | options | variants)

    def _update(self, parameter: torch.Tensor, grad: torch.Tensor, group: dict[str, Any]) -> None:
        if group["weight_decay"]:
            grad = grad.add(parameter, alpha=group["weight_decay"])
        if momentum := group["momentum"]:
            state = self.state[parameter]
            if "momentum_buffer" in state and id(parameter) not in self._started_now:
                state["momentum_buffer"].mul_(momentum).add_(grad, alpha=1 - group["dampening"])
            else:
                state["momentum_buffer"] = grad.clone()
                self._started_now.add(id(parameter))
            total = state["momentum_buffer"]
            grad = grad.add(total, alpha=momentum) if group["nesterov"] else total
        parameter.add_(grad, alpha=-group["lr"])


class Adam(Optimizer):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        **variants: Any,
    ) -> None:
        """Steps by the running mean of the gradient, over the root of that of its square."""
        variants = _variants(
            variants, foreach=None, capturable=False, differentiable=False, fused=None
        )
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be from 0 up to 1, not {betas}")
        rates = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        options = {"amsgrad": amsgrad, "maximize": maximize}
        super().__init__(
            params, rates | options | variants | {"decoupled_weight_decay": decoupled_weight_decay}
        )

    def _update(self, parameter: torch.Tensor, grad: torch.Tensor, group: dict[str, Any]) -> None:
        state, (first, second) = self.state[parameter], group["betas"]
        if not state:
            state["step"] = torch.tensor(0.0, device="cpu")
            for name in ["exp_avg", "exp_avg_sq"] + ["max_exp_avg_sq"] * group["amsgrad"]:
                state[name] = torch.zeros_like(parameter)
        count = state["step"].add_(1).item()
        if group["weight_decay"] and group["decoupled_weight_decay"]:
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
        elif group["weight_decay"]:
            grad = grad.add(parameter, alpha=group["weight_decay"])

        mean = state["exp_avg"].lerp_(grad, 1 - first)
        square = state["exp_avg_sq"].mul_(second).addcmul_(grad, grad, value=1 - second)
        if group["amsgrad"]:
            square = torch.maximum(state["max_exp_avg_sq"], square, out=state["max_exp_avg_sq"])
        spread = (square.sqrt() / (1 - second**count) ** 0.5).add_(group["eps"])
        parameter.addcdiv_(mean, spread, value=-group["lr"] / (1 - first**count))


class AdamW(Adam):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        """Adam, with a weight decay that bypasses the running means."""
        rates = (lr, betas, eps, weight_decay)
        super().__init__(params, *rates, amsgrad, decoupled_weight_decay=True, **options)
