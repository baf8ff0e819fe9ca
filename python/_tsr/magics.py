"""`%load_ext tsr`: watches an IPython session, and adds tsr's commands and pictures."""

from __future__ import annotations

import ast
import contextlib
import functools
import sys
from typing import Any

from IPython.core.error import UsageError
from torch import Tensor

import tsr
from _tsr import lifetime, questions, sites
from _tsr.elements import is_plain
from _tsr.judge import JudgeError
from _tsr.questions import Report

# A larger tensor is left to PyTorch's own text.
MAX_PICTURED = 1 << 24

_undo = contextlib.ExitStack()


def load(shell: Any) -> None:
    _undo.enter_context(lifetime.watching((), (), lambda text: sys.stderr.write(text)))
    for magic in [layout, why, trace, diff]:
        bound = functools.update_wrapper(functools.partial(magic, shell), magic)
        shell.register_magic_function(bound, magic_name=magic.__name__)
        _undo.callback(shell.magics_manager.magics["line"].pop, magic.__name__)

    shell.events.register("post_run_cell", _settle)
    _undo.callback(shell.events.unregister, "post_run_cell", _settle)
    pictures = shell.display_formatter.formatters["text/html"]
    pictures.for_type(Tensor, _picture)
    _undo.callback(pictures.pop, Tensor)
    sites.name_file = functools.partial(_name_of_cell, shell)


def unload() -> None:
    _undo.close()


def _settle(_: object) -> None:
    tsr.findings()


def _name_of_cell(shell: Any, file: str) -> str | None:
    number = shell.compile._filename_map.get(file)
    return None if number is None else f"In[{number}]"


def _picture(tensor: Tensor) -> str | None:
    if not is_plain(tensor) or tensor.numel() > MAX_PICTURED:
        return None
    try:
        return str(questions.ask({"Values": str(tensor.device)}, tensor)["html"])
    except JudgeError:
        # The engine lacks its dtype.
        return None


def _evaluate(shell: Any, code: str) -> Any:
    if not code.strip():
        raise UsageError("this command needs an expression")
    name = shell.compile.cache(code.strip(), shell.execution_count - 1)
    return eval(compile(code.strip(), name, "eval"), shell.user_global_ns, shell.user_ns)


def layout(shell: Any, line: str) -> Report:
    """%layout EXPR: the format of a tensor, and a map of its storage."""
    tensor = questions.checked(_evaluate(shell, line))
    return Report(**questions.ask({"Layout": str(tensor.device)}, tensor))


def why(shell: Any, line: str) -> Report:
    """%why EXPR: the ops that made a tensor, and their reasons."""
    return tsr.why(_evaluate(shell, line))


def trace(shell: Any, line: str) -> Report:
    """%trace [--only copies|formats|NAME] EXPR: each op, with its layout and its copies."""
    words = line.split(maxsplit=2)
    only, code = words[1:] if words[:1] == ["--only"] and len(words) == 3 else (None, line)
    return tsr.trace(lambda: _evaluate(shell, code or ""), only)


def diff(shell: Any, line: str) -> Report:
    """%diff A, B: two tensors side by side, and where they differ."""
    pair = ast.parse(line.strip() or "None", mode="eval").body
    if not isinstance(pair, ast.Tuple) or len(pair.elts) != 2:
        raise UsageError("%diff takes two tensors, with a comma between them")
    question = {"Diff": [list(map(ast.unparse, pair.elts)), questions.tolerance(0, 0)]}
    return Report(**questions.ask(question, *_evaluate(shell, line)))
