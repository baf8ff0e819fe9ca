"""Where an op comes from. Most sites are never told of, so one is captured cheaply and read later."""

from __future__ import annotations

import functools
import itertools
import linecache
import os
import sys
import sysconfig
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from _tsr import owners
from _tsr.judge import Json

# Whose code a file holds.
OURS, PYTHON, TORCH, LIBRARY, USER = range(5)

CALL_OF_MODULE = torch.nn.Module._call_impl.__code__
BACKWARD_PASS = torch.autograd.graph._engine_run_backward.__code__
# The code that was given to `python -c`.
COMMAND = sys.orig_argv[sys.orig_argv.index("-c") + 1] if "-c" in sys.orig_argv[:-1] else None
SCALING = torch.amp.GradScaler.scale.__code__
# Lines in these files only pass a call on.
PLUMBING = (f"torch{os.sep}_ops.py", "custom_ops.py", f"_library{os.sep}autograd.py")
MAX_CALLS = 4
# How many autograd nodes may be made between one and its backward pass.
MAX_NODES = 1 << 16

# A gradient scaler has scaled a loss, and has yet to look at the gradients.
is_loss_scaled = False
# A notebook calls its cells by other names than their files have.
name_file: Callable[[str], str | None] = lambda _: None


class Site(NamedTuple):
    # A line is a code object, and the offset of an instruction in it.
    code: CodeType | None
    offset: int
    library_code: CodeType | None
    library_offset: int
    # The function of a library that the user's line called.
    entry: CodeType | None
    module: owners.Label | None


class _Authors(dict[str, int]):
    def __missing__(self, file: str) -> int:
        def is_in(folder: str) -> bool:
            return file.startswith(os.path.join(folder, ""))

        here = os.path.dirname(__file__)
        if is_in(here) or is_in(os.path.join(os.path.dirname(here), "tsr")):
            author = OURS
        elif is_in(os.path.dirname(torch.__file__)):
            author = TORCH
        elif {"site-packages", "dist-packages"} & set(file.split(os.sep)):
            author = LIBRARY
        elif file.startswith("<"):
            is_typed = file.startswith(("<stdin", "<ipython-input", "<python-input"))
            author = USER if is_typed or (file == "<string>" and COMMAND) else PYTHON
        else:
            is_python = is_in(sysconfig.get_path("stdlib")) or is_in(sysconfig.get_path("scripts"))
            author = PYTHON if is_python else USER
        self[file] = author
        return author


AUTHORS = _Authors()


def calling_frame() -> FrameType | None:
    """The frame that called the op. A backward pass on a GPU has none."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and AUTHORS[frame.f_code.co_filename] == OURS:
        frame = frame.f_back
    return frame


def line_of(frame: FrameType | None) -> tuple[int, int]:
    """Tells the line that a frame is at from other lines, and no more."""
    return (0, 0) if frame is None else (id(frame.f_code), frame.f_lasti)


def capture(boundary: CodeType | None = None) -> Site:
    """The site of the op that is running. Frames from `boundary` outwards are left out."""
    return Site(*_walk(calling_frame(), boundary))


def _walk(frame: FrameType | None, boundary: CodeType | None) -> tuple[Any, ...]:
    """Gives the fields of a site. Every op that needs a gradient comes here."""
    library = entry = module = None
    library_offset, best, authors = 0, PYTHON, AUTHORS
    while frame is not None and (code := frame.f_code) is not boundary:
        author = authors[code.co_filename]
        if author == USER:
            break
        if author > PYTHON:
            entry = code
            if code is CALL_OF_MODULE:
                module = module or owners.label(frame)
            elif author > best and not code.co_filename.endswith(PLUMBING):
                best, library, library_offset = author, code, frame.f_lasti
        frame = frame.f_back
    else:
        return None, 0, library, library_offset, entry, module
    own, offset = code, frame.f_lasti
    while module is None and frame is not None and (code := frame.f_code) is not boundary:
        module = owners.label(frame) if code is CALL_OF_MODULE else None
        frame = frame.f_back
    return own, offset, library, library_offset, entry, module


# The site of the forward op of each recent autograd node, at its sequence number.
_forward: list[tuple[int, tuple[Any, ...]] | None] = [None] * MAX_NODES


def remember_forward(sequence_number: int, frame: FrameType | None) -> None:
    global is_loss_scaled
    if frame is not None and frame.f_code is SCALING:
        is_loss_scaled = True
    _forward[sequence_number % MAX_NODES] = sequence_number, _walk(frame, None)


def current() -> tuple[Site, str | None]:
    """As `capture`, but in a backward pass the site of the forward op, and the name of the node."""
    node = torch._C._current_autograd_node()
    if node is None:
        return capture(), None
    within = capture(BACKWARD_PASS)
    if within.module is not None:
        # A checkpoint is running its forward pass again.
        return capture(), None
    known = _forward[node._sequence_nr() % MAX_NODES]
    is_known = known is not None and known[0] == node._sequence_nr()
    site = Site(*known[1]) if known and is_known else capture()
    return (within._replace(module=site.module) if within.code else site), node.name()


def called_function(site: Site) -> str | None:
    """What the user's line called, if that has a name that the user would know."""
    if site.entry is None:
        return None
    scope, _, name = _function(site.entry).removesuffix(".__init__").rpartition(".")
    return None if name.startswith(("_", "<")) or "<locals>" in scope else name


def user_calls() -> list[str]:
    """The user's functions that have led to the op that is running, the innermost first."""
    frames = [it for it in owners.frames(sys._getframe()) if AUTHORS[it.f_code.co_filename] == USER]
    calls = [
        f"{_function(inner.f_code)} from {_file(outer.f_code.co_filename)}:{outer.f_lineno}"
        for inner, outer in itertools.pairwise(frames[: MAX_CALLS + 2])
    ]
    return calls[:MAX_CALLS] + ["…"] * (len(calls) > MAX_CALLS)


def describe(site: Site, node: str | None = None, **details: Json) -> Json:
    """A process may run no code of the user's, and then the library's line stands in."""
    own = site.code is not None
    code, offset = (site.code, site.offset) if own else (site.library_code, site.library_offset)
    library = None
    if own and site.library_code is not None:
        line = _line(site.library_code, site.library_offset)["line"]
        file = site.library_code.co_filename
        library = {"function": _function(site.library_code), "file": file, "line": line}
    return {
        **({"file": "<unknown>", "line": 0, "source": []} if code is None else _line(code, offset)),
        "library": library,
        "module": site.module and {"path": site.module[0], "class": site.module[1]},
        "node": node,
        "calls": [],
        "owners": [],
        **details,
    }


def _line(code: CodeType, offset: int) -> Json:
    # Code objects of two files may compare equal.
    return _line_in(code.co_filename, code, offset)


@functools.lru_cache(maxsize=4096)
def _line_in(file: str, code: CodeType, offset: int) -> Json:
    line = next((it for start, end, it in code.co_lines() if start <= offset < end), None)
    first = last = line or code.co_firstlineno
    columns = None
    if sys.version_info >= (3, 11):
        _, end_line, start, end = next(itertools.islice(code.co_positions(), offset // 2, None))
        if end_line is not None and start is not None:
            last, columns = end_line, (start, end)
    lines = COMMAND.splitlines() if COMMAND and file == "<string>" else linecache.getlines(file)
    return {
        "file": _file(file),
        "line": first,
        "columns": columns,
        "source": [text.rstrip() for text in lines[first - 1 : last]],
    }


def _function(code: CodeType) -> str:
    return str(getattr(code, "co_qualname", code.co_name))


_START = os.path.join(os.getcwd(), "")


def _file(path: str) -> str:
    return name_file(path) or path.removeprefix(_START)
