"""The dispatch mode, and keeping it out of the program's sight."""

from __future__ import annotations

import contextlib
import multiprocessing.util
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch.utils._python_dispatch import TorchDispatchMode

from _tsr import (
    audit,
    history,
    leaving,
    lifetime,
    older,
    porting,
    recording,
    routine,
    sites,
    watcher,
)
from _tsr.elements import is_plain, is_subclass
from _tsr.facts import KNOWN, Facts, Kind, facts_of, run
from _tsr.hiding import hide_from_dynamo, hide_own_frames, passing_own_warnings, relocating
from _tsr.history import HISTORY
from _tsr.judge import JUDGE
from _tsr.ledger import LEDGER
from _tsr.screens import skips_recomputing

# It runs an op, given its positional and its keyword arguments.
Runner = Callable[[Facts, Any, Any], Any]

_next_sequence_number = torch._C._autograd._get_sequence_nr
_set_eval_frame = eval_frame.set_eval_frame
_modes_below = torch._C._len_torch_dispatch_stack
_cuda = torch.cuda
_METADATA = Kind.METADATA
# A thread may outlive the watch, and keeps its mode.
_is_on = False
# What the run's flags add to each op that is more than a view.
_observers: list[Callable[[Facts, dict[str, Any]], watcher.Sequel | None]] = []
# How many regions dynamo had compiled before the watch, or before this process was forked.
_compiled_earlier = 0


class Watch(TorchDispatchMode):
    """Each thread has one."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.sequence_number = 0
        # While it is set, it runs each op in place of the watch.
        self.tracer: Runner | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch's way to hide the handler would import all of dynamo, and show in tracebacks."""
        return False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        compiler = _set_eval_frame(None)
        kwargs = kwargs or {}
        try:
            # A third of all calls are views, which need nothing unless a history is kept.
            facts = KNOWN.get(id(func))
            if facts and facts.kind is _METADATA and not (types or JUDGE.is_asked or self.tracer):
                JUDGE.ops += _is_on
                return facts.run(*args, **kwargs)
            try:
                facts = facts or _learn(func)
                runner = self._choose_runner(facts, types, args, kwargs) if facts else None
            except Exception as error:
                runner = None
                watcher.excuse(str(func), error)
            if facts is None or runner is None:
                return getattr(func, "_op", func)(*args, **kwargs)
            return runner(facts, args, kwargs)
        except BaseException as error:
            hide_own_frames(error)
            raise
        finally:
            _set_eval_frame(compiler)

    def _choose_runner(self, facts: Facts, types: Any, args: Any, kwargs: Any) -> Runner | None:
        """`None` if the op is only to be passed on."""
        if types and any(map(is_subclass, types)):
            JUDGE.unseen["Subclass"] += 1
            return None
        # tsr's own ops would end up in the graph.
        if _modes_below() or (_cuda._initialized and _cuda.is_current_stream_capturing()):
            JUDGE.unseen["Captured"] += 1
            return run
        if self.tracer is not None or not _is_on:
            return self.tracer or run
        JUDGE.ops += 1
        if facts.kind is _METADATA:
            return _watch
        # Autograd has made the op's node by now.
        number = _next_sequence_number()
        if number != self.sequence_number:
            self.sequence_number = number
            sites.remember_forward(number - 1, sys._getframe(1).f_back)
        if (
            facts.routine_dtypes
            and not (JUDGE.is_asked or _observers)
            and routine.is_routine(facts, args, kwargs)
            and (not facts.sums or skips_recomputing(facts, args[0], sys._getframe(1).f_back))
        ):
            return routine.run
        return _watch


def _learn(func: Any) -> Facts | None:
    if isinstance(func, torch._ops.OpOverload):
        return facts_of(func)
    JUDGE.unseen["HigherOrder"] += 1
    return None


def _watch(facts: Facts, args: Any, kwargs: Any) -> Any:
    sequels = []
    try:
        # A subclass, such as a lazy parameter, must not hear of what tsr asks.
        with torch._C.DisableTorchFunction():
            arguments = facts.named(args, kwargs)
            if facts.kind is not _METADATA:
                sequels.append(watcher.before(facts, arguments))
            if JUDGE.is_asked:
                sequels.append(history.recorder(facts, arguments, HISTORY.records.append))
            for observer in _observers:
                sequels.append(observer(facts, arguments))
    except Exception as error:
        watcher.excuse(facts.path, error)
    try:
        result = run(facts, args, kwargs)
    except (IndexError, RuntimeError):
        leaving.blame_indices(facts.name, args)
        raise
    try:
        with torch._C.DisableTorchFunction():
            for sequel in filter(None, sequels) if is_plain(result) else []:
                sequel(result)
    except Exception as error:
        watcher.excuse(facts.path, error)
    return result


hide_from_dynamo(Watch.__torch_dispatch__)
_undo = contextlib.ExitStack()


def is_watching() -> bool:
    return _is_on


def own_mode() -> Watch | None:
    """That of this thread."""
    modes = map(torch._C._get_dispatch_stack_at, range(torch._C._len_torch_dispatch_stack()))
    return next((mode for mode in modes if isinstance(mode, Watch)), None)


@contextlib.contextmanager
def entered() -> Iterator[Watch]:
    """Puts a mode on this thread, unless it has one.

    Entering it with `with` would also set flags for the whole process, which turn compilation off.
    """
    mode = own_mode()
    if mode is not None:
        yield mode
        return
    mode = Watch()
    torch._C._push_on_torch_dispatch_stack(mode)
    try:
        yield mode
    finally:
        depth = torch._C._len_torch_dispatch_stack()
        if depth and torch._C._get_dispatch_stack_at(depth - 1) is mode:
            torch._C._pop_torch_dispatch_stack(None)


def start() -> None:
    """Watches this thread, and those that are started from now on."""
    global _is_on
    _is_on = JUDGE.has_watched = True
    _undo.enter_context(entered())
    leaving.wrap_exits(_patch)
    _patch(warnings, "_showwarnmsg", relocating)
    _patch(warnings, "_filters_mutated", passing_own_warnings)
    _patch(threading.Thread, "_bootstrap_inner", _watching_thread)
    _take_compiled_regions()
    _undo.callback(lambda: JUDGE.unseen.update(["Compiled"] * _take_compiled_regions()))
    _undo.callback(_observers.clear)
    if JUDGE.run.get("audit"):
        _observers.append(audit.before)
    if JUDGE.run.get("devices"):
        _observers.append(porting.before)
    if JUDGE.run.get("record"):
        _observers.append(_undo.enter_context(recording.into(JUDGE.run["record"])))
    others = [it for it in threading.enumerate() if it is not threading.current_thread()]
    JUDGE.unseen.update("Thread" for thread in others if not thread.daemon)


def stop() -> None:
    global _is_on
    _is_on = False
    _undo.close()
    # Nothing will see these being written.
    LEDGER.entries.clear()


def _take_compiled_regions() -> int:
    """How many dynamo has compiled since the last call."""
    global _compiled_earlier
    dynamo = sys.modules.get("torch._dynamo.utils")
    count = int(dynamo.counters["stats"].get("unique_graphs", 0)) if dynamo else 0
    new, _compiled_earlier = count - _compiled_earlier, count
    return new


def _patch(owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    if name in vars(owner):
        _undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        _undo.callback(delattr, owner, name)
    setattr(owner, name, wrap(getattr(owner, name)))


def _watching_thread(
    bootstrap: Callable[[threading.Thread], None],
) -> Callable[[threading.Thread], None]:
    def watching(thread: threading.Thread) -> None:
        with entered():
            bootstrap(thread)

    return watching


def _leave_with_process(_: object) -> None:
    """A forked child of multiprocessing runs no `atexit`."""
    if _is_on:
        multiprocessing.util.Finalize(None, lifetime.leave_run, exitpriority=-sys.maxsize)


older.adapt(Watch)
os.register_at_fork(after_in_child=JUDGE.after_fork)
os.register_at_fork(after_in_child=_take_compiled_regions)
multiprocessing.util.register_after_fork(JUDGE, _leave_with_process)
