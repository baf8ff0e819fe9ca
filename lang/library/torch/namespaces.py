"""`torch.ops` and `torch.backends`."""

from typing import Any

import _tsr
import torch
import tsr

from .aten import _Aten


class _Namespace:
    def __init__(self, path: str, **members: Any) -> None:
        vars(self).update(members, _path=path)

    def __getattr__(self, name: str) -> Any:
        _tsr.unsupported(f"`{self._path}.{name}`")

    def __setattr__(self, name: str, value: Any) -> None:
        _tsr.unsupported(f"setting `{self._path}.{name}` to {value!r}")


class _Flags(_Namespace):
    """`allow_tf32` is one of tsr's settings. `hints` choose among algorithms that tsr's rules do
    not tell apart, so they are only remembered."""

    def __init__(self, path: str, tf32: tuple[str, bool], hints: Any, **members: Any) -> None:
        super().__init__(path, _tf32=tf32, _hints=hints, **members)

    def __getattr__(self, name: str) -> Any:
        if name == "allow_tf32":
            setting, default = self._tf32
            return {"True": True, "False": False, "None": default}[_tsr.setting(setting)]
        if name in self._hints:
            return _tsr.state.get((self._path, name), self._hints[name])
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "allow_tf32":
            tsr.set(**{self._tf32[0]: bool(value)})
        elif name in self._hints:
            _tsr.state[self._path, name] = value
        elif (name, value) != ("enabled", True):
            super().__setattr__(name, value)


_REDUCTIONS = {f"allow_{kind}_reduced_precision_reduction": True for kind in ["fp16", "bf16"]}

ops = _Namespace("torch.ops", aten=_Aten())
backends = _Namespace(
    "torch.backends",
    cuda=_Namespace(
        "torch.backends.cuda",
        matmul=_Flags("torch.backends.cuda.matmul", ("tf32_matmul", False), _REDUCTIONS),
    ),
    cudnn=_Flags(
        "torch.backends.cudnn",
        ("tf32_convolution", True),
        {"benchmark": False, "deterministic": False},
        enabled=True,
        is_available=torch.cuda.is_available,
    ),
    mps=_Namespace(
        "torch.backends.mps", is_available=torch.mps.is_available, is_built=torch.mps.is_available
    ),
)


def set_float32_matmul_precision(precision: str) -> None:
    """'high' and 'medium' let a GPU's matrix products use TF32."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError("the precision is 'highest', 'high' or 'medium'")
    backends.cuda.matmul.allow_tf32 = precision != "highest"
