"""The ways in which elements leave a tensor without an op, and so come to count."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo import eval_frame

from _tsr import sites, watcher
from _tsr.elements import FLOATS, View, is_plain, raw_bytes, tensors_in
from _tsr.hiding import hide_from_dynamo, hide_own_frames
from _tsr.judge import JUDGE, Json
from _tsr.ledger import LEDGER, Standing

Patch = Callable[[Any, str, Callable[[Any], Any]], None]


def wrap_exits(patch: Patch) -> None:
    patch(Tensor, "tolist", functools.partial(_wrapped, {"Read": "tolist"}))
    patch(Tensor, "numpy", functools.partial(_wrapped, "Lent"))
    patch(Tensor, "_reduce_ex_internal", functools.partial(_wrapped, "Saved"))
    patch(torch._tensor_str, "_str", functools.partial(_wrapped, "Printed"))


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For tsr's own ops outside the dispatch mode."""
    guards = torch._C._DisableTorchDispatch, torch._C.DisableTorchFunction, torch.no_grad
    with contextlib.ExitStack() as stack:
        for guard in (*guards, torch._C._DisableAutocast, torch._C._DisableFuncTorch):
            stack.enter_context(guard())
        yield


def _wrapped(way: Json, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def leaving(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        compiler = eval_frame.set_eval_frame(None)
        try:
            # Printing turns every mode off, and then reads the elements in the other ways.
            if torch._C._len_torch_dispatch_stack():
                _leave(tensor, way)
            return function(tensor, *args, **kwargs)
        except BaseException as error:
            hide_own_frames(error)
            raise
        finally:
            eval_frame.set_eval_frame(compiler)

    hide_from_dynamo(leaving)
    return leaving


def blame_indices(op: str, args: Any) -> None:
    """An op that fails on garbage as an index gives no result in which that could count."""
    for tensor in tensors_in(args):
        if tensor.dtype not in FLOATS:
            _leave(tensor, {"Read": op})


def _leave(tensor: Tensor, way: Json) -> None:
    if not LEDGER.entries:
        return
    try:
        with unwatched():
            if not is_plain(tensor) or torch._C._functorch.is_functorch_wrapped_tensor(tensor):
                return
            # Unwritten elements may be shown, saved, or handed to NumPy to be written.
            if isinstance(way, dict):
                LEDGER.follow(tensor, is_read=True)
            if LEDGER.standing(tensor) is not Standing.FOLLOWED:
                return
            view = View.of(tensor).json()
            if not JUDGE.ask({"AreSound": [view]})[0]:
                site = sites.describe(sites.capture(), calls=sites.user_calls())
                JUDGE.ask(
                    {"Leave": [{**view, "elements": {"Blob": 0}}, way, site]}, [raw_bytes(tensor)]
                )
    except Exception as error:
        watcher.excuse("a tensor that leaves PyTorch", error)
