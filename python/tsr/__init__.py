"""tsr's findings and explanations, for real PyTorch programs."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from _tsr import comparing, lifetime, questions, tracing
from _tsr.comparing import Comparison, Sweep
from _tsr.history import HISTORY
from _tsr.judge import JUDGE, Finding
from _tsr.leaving import unwatched
from _tsr.questions import Report

__all__ = [
    "Comparison",
    "DeniedFinding",
    "Finding",
    "Report",
    "Sweep",
    "assert_same",
    "compare",
    "findings",
    "memory_format",
    "sweep",
    "trace",
    "uninitialized",
    "watch",
    "why",
]

JUDGE.is_asked = True


class DeniedFinding(AssertionError):
    """A block under `watch` has had a finding of a kind that it denies."""


@contextlib.contextmanager
def watch(*, deny: Iterable[str] | str = (), allow: Iterable[str] | str = ()) -> Iterator[None]:
    """Watches a block, and the threads and processes that it starts, as `tsr python` does."""
    with lifetime.watching(deny, allow, lambda text: sys.stderr.write(text)) as verdict:
        yield
    if not verdict.is_clear:
        raise DeniedFinding("a finding was denied; it is on standard error")


def findings() -> list[Finding]:
    """Returns the findings of this process so far, with the bad elements that nothing has used."""
    if not JUDGE.has_watched:
        questions.require_watch("tsr.findings")
    with unwatched():
        JUDGE.ask("Settle")
    return list(JUDGE.findings)


def uninitialized(x: torch.Tensor) -> torch.Tensor:
    """Returns a bool tensor that is True where x is uninitialized, or was computed from such."""
    questions.require_watch("tsr.uninitialized")
    flags = bytearray(questions.ask("Uninitialized", x)[0])
    with unwatched():
        result = torch.zeros(x.shape, dtype=torch.bool, device=x.device)
        return (
            result.copy_(torch.frombuffer(flags, dtype=torch.bool).view(x.shape))
            if flags
            else result
        )


def memory_format(x: torch.Tensor) -> torch.memory_format:
    """Returns the memory format that ops assume for x, as PyTorch's suggest_memory_format does."""
    return getattr(torch, questions.ask("MemoryFormat", x, with_elements=False))


def assert_same(
    a: torch.Tensor, b: torch.Tensor, *, rtol: float | None = None, atol: float | None = None
) -> None:
    """Fails unless the shapes and the initialized elements are the same."""
    verdict = questions.ask({"AssertSame": questions.tolerance(rtol, atol)}, a, b)
    if not verdict["holds"]:
        raise AssertionError(verdict["message"])
    sys.stderr.write(verdict["message"])


def why(x: torch.Tensor) -> Report:
    """Lists the ops that made x, and the rule behind each stride, dtype, size and copy."""
    questions.require_watch("tsr.why")
    past = HISTORY.behind(questions.checked(x))
    return Report(**questions.ask("Why", x, past=past, with_elements=x.numel() == 1))


def trace(function: Callable[[], object], only: str | None = None) -> Report:
    """Lists each op that function calls, with its layout and its copies, by module.

    `only` is "copies", "formats", or a part of the name of an op or a layer.
    """
    return Report(**JUDGE.ask({"Trace": [tracing.traced(_checked(function)), only]}))


def compare(
    function: Callable[[], object],
    *columns: str,
    rtol: float | None = None,
    atol: float | None = None,
) -> Comparison:
    """Calls function in each column, such as "cpu", "cuda" or "cpu[dtype=bfloat16]".

    The result has .agree, and for each column [name].value, .error and .origin.
    """
    return comparing.compare(_checked(function), columns, questions.tolerance(rtol, atol))


def sweep(function: Callable[[], object]) -> Sweep:
    """Calls function on its tensors in other layouts. The result has .agree and .cells."""
    return comparing.sweep(_checked(function))


def _checked(function: Callable[[], object]) -> Callable[[], object]:
    if not callable(function):
        raise TypeError("pass `lambda: EXPR`, so that tsr can run it")
    lifetime.connected_run()
    return function


def load_ipython_extension(shell: Any) -> None:
    from _tsr import magics

    magics.load(shell)


def unload_ipython_extension(_: Any) -> None:
    from _tsr import magics

    magics.unload()
