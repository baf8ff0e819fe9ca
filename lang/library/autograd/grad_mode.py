"""`torch.autograd.grad_mode`."""

import _tsr
import torch

no_grad = torch.no_grad
enable_grad = torch.enable_grad
set_grad_enabled = torch.set_grad_enabled
inference_mode = torch.inference_mode


class set_multithreading_enabled:
    def __init__(self, mode: bool) -> None:
        """Takes effect at once. tsr's backward pass runs on the caller's thread in any case."""
        self._outside = torch.autograd.is_multithreading_enabled()
        _tsr.state["backward threads"] = mode

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _tsr.state["backward threads"] = self._outside
