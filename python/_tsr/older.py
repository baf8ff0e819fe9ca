"""What a mode simply declares in a recent PyTorch, and must arrange itself in one such as 2.6."""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch.utils._python_dispatch import TorchDispatchMode

from _tsr.hiding import hide_from_dynamo
from _tsr.importing import after_import

COMPILER = "torch._dynamo.eval_frame"


def adapt(kind: type[TorchDispatchMode]) -> None:
    if not hasattr(TorchDispatchMode, "supports_higher_order_operators"):
        _pass_higher_order_ops(kind)
    if not hasattr(TorchDispatchMode, "ignore_compile_internals"):
        after_import(COMPILER, functools.partial(_step_aside_for_compiled_code, kind))


def _pass_higher_order_ops(kind: type[TorchDispatchMode]) -> None:
    """Each such op wants a rule for the mode, even those that are yet to be made."""

    def allow(op: Any) -> None:
        def rule(mode: TorchDispatchMode, *args: Any, **kwargs: Any) -> Any:
            return mode.__torch_dispatch__(op, (), args, kwargs)

        op.python_key_table[kind] = rule

    def make(op: Any, *args: Any, **kwargs: Any) -> None:
        initialize(op, *args, **kwargs)
        allow(op)

    initialize = torch._ops.HigherOrderOperator.__init__
    torch._ops.HigherOrderOperator.__init__ = make
    for op in torch._ops._higher_order_ops.values():
        allow(op)


def _step_aside_for_compiled_code(kind: type[TorchDispatchMode]) -> None:
    """Under a mode the guards would always fail, and each call would compile again."""
    compiler: Any = sys.modules[COMPILER]
    switch = compiler._maybe_set_eval_frame
    # By the frame that has turned dynamo on, and will turn it off.
    waiting: dict[int, TorchDispatchMode] = {}

    def switching(callback: Any) -> Any:
        prior = eval_frame.set_eval_frame(None)
        frame, depth = sys._getframe(1), torch._C._len_torch_dispatch_stack()
        is_on_top = depth and isinstance(torch._C._get_dispatch_stack_at(depth - 1), kind)
        # Only the wrapper of a compiled function closes over its callback.
        if id(frame) in waiting:
            torch._C._push_on_torch_dispatch_stack(waiting.pop(id(frame)))
        elif is_on_top and "callback" in frame.f_code.co_freevars and callback is not None:
            waiting[id(frame)] = torch._C._pop_torch_dispatch_stack(None)
        switch(callback)
        return prior

    hide_from_dynamo(switching)
    compiler._maybe_set_eval_frame = switching
