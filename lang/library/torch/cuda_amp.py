"""`torch.cuda.amp`: the older names of `torch.amp`."""

import warnings
from typing import Any

import torch


class GradScaler(torch.amp.GradScaler):
    def __init__(self, *args: Any, **options: Any) -> None:
        """torch.amp.GradScaler, for cuda."""
        warnings.warn("the present name is torch.amp.GradScaler", FutureWarning, stacklevel=2)
        super().__init__("cuda", *args, **options)


class autocast(torch.amp.autocast):
    def __init__(
        self, enabled: bool = True, dtype: Any = torch.float16, cache_enabled: bool = True
    ) -> None:
        """torch.autocast, for cuda."""
        warnings.warn("the present name is torch.amp.autocast", FutureWarning, stacklevel=2)
        super().__init__("cuda", dtype, enabled, cache_enabled)
