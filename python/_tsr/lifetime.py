"""When a process starts and stops being watched, and how its children come to be."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import importlib.util
import json
import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Iterator

from _tsr import handing
from _tsr.importing import after_import
from _tsr.judge import JUDGE, Json, JudgeError, write_to_terminal

KINDS = [
    "uninit-read",
    "overlap",
    "resized-out",
    "nonfinite",
    "precision",
    "lossy-cast",
    "wrong-result",
    "device",
]
UNAVAILABLE = 4


class Verdict:
    """What a block of watching came to. It is filled in when the block ends."""

    is_clear = True


def join_run() -> None:
    """Watches this whole process, as a part of the run that TSR_WATCH describes."""
    run = json.loads(os.environ["TSR_WATCH"])
    if "main" not in run:
        run["main"] = os.getpid()
        os.environ["TSR_WATCH"] = json.dumps(run)
        if importlib.util.find_spec("torch") is None:
            advice = "install it there, or name another Python with --python"
            write_to_terminal(f"tsr: {sys.executable} has no torch; {advice}\n")
            os._exit(UNAVAILABLE)
    JUDGE.join(run)
    JUDGE.on_news = handing.hand_on
    # As the first to be registered, it runs after the program's own.
    atexit.register(leave_run)
    after_import("torch", _start)


def leave_run() -> None:
    is_main = JUDGE.run.get("main") == os.getpid()
    if mode := sys.modules.get("_tsr.mode"):
        mode.stop()
    if not is_main and not JUDGE.ops and not JUDGE.unseen:
        return
    try:
        verdict = JUDGE.close(ends_run=is_main)
    except JudgeError as error:
        verdict = {"holds": not JUDGE.run["denied"], "message": f"the watch has failed: {error}"}
    if is_main:
        write_to_terminal(f"tsr: {verdict['message']}\n")
        if not verdict["holds"]:
            _fail_at_exit()


def _fail_at_exit() -> None:
    """Changes the exit code only after Python has finalized, and so has flushed every file."""
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc._exit, ctypes.c_void_p(1), None)
    libc["__cxa_atexit"](libc.fflush, None, None)


@contextlib.contextmanager
def watching(
    deny: Iterable[str] | str, allow: Iterable[str] | str, write: Callable[[str], object]
) -> Iterator[Verdict]:
    """Watches a block, in a run of its own unless the process is watched already."""
    from _tsr import mode

    denied, allowed = _names(deny), _names(allow)
    for kind in set(denied) - {*KINDS, "all"}:
        raise ValueError(f"there is no finding `{kind}`; tsr has {', '.join(KINDS)}")
    is_nested, verdict, earlier = mode.is_watching(), Verdict(), len(JUDGE.findings)
    outer = connected_run()
    run = {**outer, "denied": outer["denied"] + denied, "allowed": outer["allowed"] + allowed}
    with contextlib.ExitStack() as undo:
        undo.callback(JUDGE.join, outer)
        undo.callback(setattr, JUDGE, "write", JUDGE.write)
        undo.callback(_set_environment, _set_environment(_inherited(run)))
        JUDGE.join(run)
        JUDGE.write = write
        # A missing `tsr`, or a bad name to allow, is an error here and not at some op.
        JUDGE.ask()
        if not is_nested:
            mode.start()
        try:
            yield verdict
        finally:
            if is_nested:
                JUDGE.ask("Settle")
                verdict.is_clear = not any(it.denied for it in JUDGE.findings[earlier:])
            else:
                mode.stop()
                summary = JUDGE.close(ends_run=True)
                JUDGE.disconnect()
                verdict.is_clear = summary["holds"]
                write(f"tsr: {summary['message']}\n")


def connected_run() -> Json:
    """The run that this process is part of, or else a new one."""
    if JUDGE.run is None:
        scripts = [sysconfig.get_path("scripts"), *os.get_exec_path()]
        binary = shutil.which("tsr", path=os.pathsep.join(scripts))
        if binary is None:
            raise JudgeError("the program `tsr` is neither beside this Python nor on the PATH")
        journal = os.path.join(tempfile.gettempdir(), f"tsr-{os.urandom(16).hex()}")
        run = {"binary": binary, "journal": journal, "main": os.getpid(), "is_awaited": False}
        JUDGE.join({**run, "denied": [], "allowed": [], "color": None})
    return JUDGE.run


def _names(names: Iterable[str] | str) -> list[str]:
    return [name for name in names.split(",") if name] if isinstance(names, str) else list(names)


def _inherited(run: Json) -> dict[str, str | None]:
    """What a new Python needs in order to join the run."""
    here = os.path.dirname(__file__)
    paths = os.environ.get("PYTHONPATH", "")
    if "TSR_WATCH" not in os.environ:
        paths = os.pathsep.join(filter(None, [os.path.join(here, "startup"), paths]))
    return {"TSR_WATCH": json.dumps(run), "PYTHONPATH": paths}


def _set_environment(variables: dict[str, str | None]) -> dict[str, str | None]:
    """Gives what they were."""
    before = {name: os.environ.pop(name, None) for name in variables}
    os.environ.update({name: text for name, text in variables.items() if text is not None})
    return before


def _start() -> None:
    try:
        from _tsr import mode

        mode.start()
    except Exception as error:
        JUDGE.unseen["Fault"] += 1
        write_to_terminal(f"tsr: cannot watch this version of torch: {error!r}\n")
