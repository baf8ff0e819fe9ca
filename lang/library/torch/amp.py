"""`torch.amp`."""

import warnings
from typing import Any

import _tsr
import torch

autocast = torch.autocast


class GradScaler:
    def __init__(
        self,
        device: str | None = None,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        """Scales a loss up, so that small gradients survive float16, and skips steps that overflow."""
        if enabled and device in (None, "cuda") and not torch.cuda.is_available():
            warnings.warn("there is no GPU, so the GradScaler is off", stacklevel=2)
            enabled = False
        if enabled and (growth_factor <= 1.0 or backoff_factor >= 1.0):
            raise AssertionError("growth_factor must be above 1, and backoff_factor below")
        self._enabled, self._init_scale = enabled, init_scale
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval, self._good_steps = growth_interval, 0
        self._scale: Any = None
        # Since the last update, by optimizer: whether each gradient is finite, and who has stepped.
        self._checks: dict[int, list[bool]] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        if not self._enabled:
            return outputs
        if isinstance(outputs, (list, tuple)):
            return type(outputs)(self.scale(output) for output in outputs)
        if not isinstance(outputs, torch.Tensor):
            raise ValueError("only a tensor, or a list or tuple of them, can be scaled")
        if self._scale is None:
            self._scale = outputs.new_full((), self._init_scale, dtype=torch.float32)
        return outputs * self._scale.to(outputs.device)

    def _check_started(self) -> None:
        if self._scale is None:
            raise AssertionError("nothing has been scaled yet; call scale(loss) first")

    @torch.no_grad()
    def unscale_(self, optimizer: Any) -> None:
        if not self._enabled:
            return
        self._check_started()
        if id(optimizer) in self._checks:
            raise RuntimeError("these gradients are unscaled already; call update() first")
        groups = optimizer.param_groups
        grads = [it.grad for group in groups for it in group["params"] if it.grad is not None]
        if any(grad.dtype == torch.float16 for grad in grads):
            raise ValueError("float16 gradients cannot be unscaled; keep the weights in float32")
        inverse = self._scale.cpu().double().reciprocal().float()
        self._checks[id(optimizer)] = [bool(grad.isfinite().all()) for grad in grads]
        for grad in grads:
            _tsr.op("dismiss_overflow", grad.mul_(inverse))

    def step(self, optimizer: Any, *args: Any, **keywords: Any) -> Any:
        if not self._enabled:
            return optimizer.step(*args, **keywords)
        if "closure" in keywords:
            raise RuntimeError("a GradScaler takes no closure")
        if id(optimizer) in self._stepped:
            raise RuntimeError("this optimizer has stepped already; call update() first")
        if id(optimizer) not in self._checks:
            self.unscale_(optimizer)
        if not self._checks[id(optimizer)]:
            raise AssertionError("the optimizer has no gradients")
        self._stepped.add(id(optimizer))
        return optimizer.step(*args, **keywords) if all(self._checks[id(optimizer)]) else None

    def update(self, new_scale: Any = None) -> None:
        if not self._enabled:
            return
        self._check_started()
        checks = [check for own in self._checks.values() for check in own]
        if isinstance(new_scale, float):
            self._scale.fill_(new_scale)
        elif new_scale is not None:
            if new_scale.numel() != 1 or new_scale.requires_grad:
                raise AssertionError("the new scale is one number that does not require grad")
            self._scale.copy_(new_scale)
        elif not checks:
            raise AssertionError("no gradient has been checked; call step() first")
        elif not all(checks):
            self._scale.fill_(self.get_scale() * self._backoff_factor)
            self._good_steps = 0
        elif self._good_steps + 1 == self._growth_interval:
            if (grown := self.get_scale() * self._growth_factor) <= torch.finfo(torch.float32).max:
                self._scale.fill_(grown)
            self._good_steps = 0
        else:
            self._good_steps += 1
        self._checks, self._stepped = {}, set()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        if not self._enabled:
            return 1.0
        return self._init_scale if self._scale is None else self._scale.item()

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._good_steps,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("the state is empty, as that of a scaler that is off")
        self._init_scale, self._good_steps = state_dict["scale"], state_dict["_growth_tracker"]
        if self._scale is not None:
            self._scale.fill_(self._init_scale)
        for name in ["growth_factor", "backoff_factor", "growth_interval"]:
            setattr(self, f"_{name}", state_dict[name])
