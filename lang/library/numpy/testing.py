"""`np.testing`"""

from typing import Any

import _tsr
import torch

from .arrays import ndarray
from .conversion import _operands, _tensor_of
from .elementwise import _is_exact


def _compare(actual: Any, desired: Any, holds: Any, rule: str, equal_nan: bool = True) -> None:
    """An operand without dims stands for every element."""
    a, b = _operands(ndarray._of(_tensor_of(actual)), ndarray._of(_tensor_of(desired)))
    if a.dim() > 0 and b.dim() > 0 and a.shape != b.shape:
        raise AssertionError(f"the shapes {tuple(a.shape)} and {tuple(b.shape)} differ")
    agree = holds(a, b) | (a == b) | (a.isnan() & b.isnan() & equal_nan)
    if not agree.all():
        raise AssertionError(
            f"{int((~agree).sum())} of {agree.numel()} elements are not {rule}\n"
            f" actual: {ndarray._of(a)!r}\ndesired: {ndarray._of(b)!r}"
        )


def _inexact(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.double() if _is_exact(tensor) else tensor


def _with_note(note: str, *comparison: Any) -> None:
    try:
        _compare(*comparison)
    except AssertionError as error:
        raise AssertionError(f"{note}\n{error}".lstrip()) from None


class _Testing:
    def assert_allclose(
        self,
        actual: Any,
        desired: Any,
        rtol: float = 1e-7,
        atol: float = 0,
        equal_nan: bool = True,
        err_msg: str = "",
        **others: Any,
    ) -> None:
        def holds(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
            return torch.isclose(_inexact(a), _inexact(b), rtol, atol)

        _refuse(others)
        _with_note(err_msg, actual, desired, holds, f"within {rtol=:g} and {atol=:g}", equal_nan)

    def assert_array_equal(
        self, actual: Any, desired: Any, err_msg: str = "", **others: Any
    ) -> None:
        _refuse(others)
        _with_note(err_msg, actual, desired, torch.eq, "equal")

    def assert_array_almost_equal(
        self, actual: Any, desired: Any, decimal: int = 6, err_msg: str = "", **others: Any
    ) -> None:
        def holds(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
            return (_inexact(a) - _inexact(b)).abs() < 1.5 * 10.0**-decimal

        _refuse(others)
        _with_note(err_msg, actual, desired, holds, f"equal to {decimal} decimals")


def _refuse(others: dict[str, Any]) -> None:
    for name in others:
        _tsr.unsupported(f"the argument `{name}` in numpy.testing")


testing = _Testing()
