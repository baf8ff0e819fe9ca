"""Keeps tsr's own frames out of tracebacks, warnings and compiled graphs."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

from torch._C._dynamo import eval_frame

from _tsr import owners
from _tsr.sites import AUTHORS, OURS

OWN_FILTER = ("always", None, Warning, re.compile(r"_tsr\."), 0)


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


def relocating(show: Callable[[Any], None]) -> Callable[[Any], None]:
    """A kernel's warning names the innermost Python frame, which is tsr's and not the program's."""

    def relocate(warning: Any) -> None:
        frames = owners.frames(sys._getframe())
        frame = next((it for it in frames if AUTHORS[it.f_code.co_filename] != OURS), None)
        if AUTHORS[warning.filename] != OURS or frame is None:
            show(warning)
            return
        place = frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__")
        registry = frame.f_globals.setdefault("__warningregistry__", {})
        warnings.warn_explicit(warning.message, warning.category, *place, registry)

    return relocate


def passing_own_warnings(note_change: Callable[[], None]) -> Callable[[], None]:
    """The program's filters must judge a warning only once it has been relocated."""

    def put_own_filter_first() -> None:
        filters: Any = warnings.filters
        filters[:] = [OWN_FILTER, *(it for it in filters if it is not OWN_FILTER)]
        note_change()

    put_own_filter_first()
    return put_own_filter_first
