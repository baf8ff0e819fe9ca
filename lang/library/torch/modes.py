"""The switches that work in `with` and as decorators."""

import functools
from typing import Any

import _tsr
import torch


class _Mode:
    def __init__(self, inside: Any) -> None:
        self._inside = inside
        self._outside: list[Any] = []

    def _switch(self, value: Any) -> Any:
        """Gives the value before."""
        before = torch.is_grad_enabled()
        _tsr.set_grad_enabled(value)
        return before

    def __enter__(self) -> None:
        self._outside.append(self._switch(self._inside))

    def __exit__(self, *exception: object) -> None:
        self._switch(self._outside.pop())

    def __call__(self, function: Any) -> Any:
        @functools.wraps(function)
        def switched(*args: Any, **keywords: Any) -> Any:
            with self:
                return function(*args, **keywords)

        @functools.wraps(function)
        def stepwise(*args: Any, **keywords: Any) -> Any:
            """The mode is on while the generator runs, and not while it is paused."""
            generator = function(*args, **keywords)
            resume, given = generator.send, None
            while True:
                try:
                    with self:
                        item = resume(given)
                except StopIteration as end:
                    return end.args[0] if end.args else None
                try:
                    given = yield item
                    resume = generator.send
                except GeneratorExit:
                    with self:
                        generator.close()
                    raise
                except BaseException as error:  # noqa: BLE001
                    resume, given = generator.throw, error

        return stepwise if _tsr.yields(function) else switched


def no_grad(function: Any = None) -> Any:
    """In `with`, or as a decorator: results do not require grad, and parameters may be changed."""
    return _Mode(False) if function is None else _Mode(False)(function)


def enable_grad(function: Any = None) -> Any:
    """Undoes no_grad."""
    return _Mode(True) if function is None else _Mode(True)(function)


class _InferenceMode(_Mode):
    def _switch(self, value: Any) -> Any:
        is_on, grad_enabled = value
        before = torch.is_inference_mode_enabled()
        _tsr.set_inference_mode(is_on)
        return before, super()._switch(grad_enabled)


def inference_mode(mode: Any = True) -> Any:
    """As no_grad, and autograd can never use the tensors that are made under it."""
    if callable(mode):
        return _InferenceMode((True, False))(mode)
    return _InferenceMode((mode, not mode))


class set_grad_enabled(_Mode):
    def __init__(self, mode: bool) -> None:
        """Takes effect at once."""
        super().__init__(mode)
        self._outside.append(self._switch(mode))

    def __enter__(self) -> None:
        pass

    def __call__(self, function: Any) -> Any:
        self.__exit__()
        return _Mode(self._inside)(function)


def _autocast_caching() -> list[bool]:
    """The default, and then the choice of each autocast that is open."""
    return _tsr.state.setdefault("autocast caching", [True])


def clear_autocast_cache() -> None:
    """Has autocast convert each weight again. The end of the outermost block does so too."""
    _tsr.clear_autocast_cache()


class autocast(_Mode):
    def __init__(
        self,
        device_type: str,
        dtype: torch.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        """Products run in 16 bits, and some other ops in float32."""
        if not isinstance(device_type, str):
            raise ValueError("autocast takes the type of a device, such as 'cuda'")
        dtype = dtype or get_autocast_dtype(device_type)
        is_usable = device_type != "cpu" or dtype in (torch.float16, torch.bfloat16)
        super().__init__(dtype if enabled and is_usable else None)
        self._kind = device_type
        self._caches = _autocast_caching()[-1] if cache_enabled is None else cache_enabled

    def __enter__(self) -> None:
        super().__enter__()
        _autocast_caching().append(self._caches)
        _tsr.set_autocast_caching(self._caches)

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        levels = _autocast_caching()
        levels.pop()
        _tsr.set_autocast_caching(levels[-1])
        if len(levels) == 1:
            clear_autocast_cache()

    def _switch(self, value: Any) -> Any:
        before = _tsr.autocast_dtype(self._kind)
        _tsr.set_autocast_dtype(self._kind, value)
        return before


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether autocast is on for that type of device."""
    return _tsr.autocast_dtype(device_type) is not None


def get_autocast_dtype(device_type: str) -> torch.dtype:
    """The dtype that autocast lowers to on that type of device."""
    usual = torch.bfloat16 if device_type == "cpu" else torch.float16
    return _tsr.autocast_dtype(device_type) or usual


def set_num_threads(count: int) -> None:
    """tsr's results are always those of PyTorch on one thread."""
    if count != 1:
        _tsr.unsupported("PyTorch's results on several threads")
