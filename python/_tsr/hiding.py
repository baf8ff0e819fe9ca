"""Keeps tsr's own frames out of tracebacks, warnings and compiled graphs."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from typing import Any

from torch._C._dynamo import eval_frame

from _tsr import owners
from _tsr.sites import AUTHORS, OURS


def hide_own_frames(error: BaseException) -> None:
    """A bare `raise` after this adds no frame of the caller's either."""
    traceback = error.__traceback__
    while traceback is not None and AUTHORS[traceback.tb_frame.f_code.co_filename] == OURS:
        traceback = traceback.tb_next
    error.__traceback__ = traceback


def hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Dynamo skips its frame. The function must itself turn dynamo off for what it calls."""
    if hasattr(eval_frame, "skip_code"):
        eval_frame.skip_code(function.__code__)
    else:
        skip = eval_frame._FrameAction.SKIP
        eval_frame.set_code_exec_strategy(
            function.__code__, eval_frame._FrameExecStrategy(skip, skip)
        )


def relocate_warning(
    show: Callable[[Any], None], runners: list[dict[str, Any]]
) -> Callable[[Any], None]:
    """A kernel's warning names the innermost Python frame, which has one of these globals."""

    def relocating(warning: Any) -> None:
        frames = owners.frames(sys._getframe())
        frame = next((it for it in frames if AUTHORS[it.f_code.co_filename] != OURS), None)
        runner = next((it for it in runners if it["__file__"] == warning.filename), None)
        if runner is None or frame is None:
            show(warning)
            return
        runner.pop("__warningregistry__", None)
        place = frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__")
        registry = frame.f_globals.setdefault("__warningregistry__", {})
        warnings.warn_explicit(warning.message, warning.category, *place, registry)

    return relocating
