"""Asking the judge about real tensors."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from _tsr import lifetime, mode
from _tsr.elements import View, flat, is_plain, raw_bytes
from _tsr.judge import JUDGE, Json
from _tsr.leaving import unwatched
from _tsr.ledger import LEDGER

# A storage of up to so many bytes is drawn cell by cell, also where the tensor does not see it.
MAX_DRAWN = 1 << 10


@dataclass(frozen=True)
class Report:
    """What a command would show. Print it, search its `str`, or leave it as a cell's value."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html


def require_watch(function: str) -> None:
    if not mode.is_watching():
        ways = "`tsr python`, `with tsr.watch():`, `%load_ext tsr` or `pytest --tsr`"
        raise RuntimeError(f"{function} knows only what was watched; use {ways}")


def ask(question: Json, *tensors: object, past: Json = (), with_elements: bool = True) -> Json:
    lifetime.connected_run()
    with unwatched():
        seen: list[Json] = []
        blobs: list[bytes] = []
        given = [checked(tensor) for tensor in tensors]
        storages = [it.untyped_storage() for it in given]
        wholes = [flat(it, torch.uint8) for it in storages if it.nbytes() <= MAX_DRAWN]
        for tensor in wholes + given:
            LEDGER.follow(tensor, is_read=True)
            seen.append(View.of(tensor).json(is_flipped=tensor.is_conj() or tensor.is_neg()))
            if with_elements:
                seen[-1]["elements"] = {"Blob": len(blobs)}
                blobs.append(raw_bytes(tensor))
        return JUDGE.ask({"Look": [question, seen, past]}, blobs)


def checked(value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"expected a tensor, not {type(value).__name__}")
    if not is_plain(value):
        raise TypeError("tsr can only look at a plain tensor with strided memory")
    return value


def tolerance(rtol: float | None, atol: float | None) -> Json:
    parts = {"rtol": rtol or 0.0, "atol": atol or 0.0}
    for name, value in parts.items():
        if not value >= 0:
            raise ValueError(f"{name} must not be negative")
    # JSON has no infinity.
    return {name: min(value, torch.finfo(torch.float64).max) for name, value in parts.items()}
