"""`--record`: writes a sketch of each result. `src/recording.rs` has the format."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import platform
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from _tsr import sites
from _tsr.elements import FLOATS, has_memory, tensors_in
from _tsr.facts import Facts, Kind
from _tsr.judge import JUDGE, Json
from _tsr.ledger import LEDGER, Standing
from _tsr.rerunning import is_random, targets_of
from _tsr.watcher import Sequel

# A prime, so that no row of a tensor falls into one bucket.
BUCKETS = 13
CHUNK = BUCKETS << 16
# A number beyond this stands for a mask, as the least float32 does.
MASK = 1e30
JUMPS = re.compile(
    r"(sign|sgn|floor|ceil|round|trunc|remainder|fmod)_?|(threshold|hardtanh|max_pool).*_backward"
    r"|_?linalg_(svd|eig.*|qr|lu.*|ldl.*|solve_ex|inv_ex)|geqrf"
)
DIVIDES = re.compile(r"(_foreach_)?(div|addcdiv|reciprocal|rsqrt|log)_?")

Observer = Callable[[Facts, dict[str, Any]], Sequel | None]


@contextlib.contextmanager
def into(path: str) -> Iterator[Observer]:
    """The main process is recorded in `path`, and each rank of a distributed run beside it."""
    if JUDGE.run.get("main") != os.getpid():
        if "RANK" not in os.environ:
            yield lambda *_: None
            return
        path += f".{os.environ['RANK']}"
    # Without a buffer, a forked child has nothing to write twice.
    with open(path, "wb", buffering=0) as file:
        recorder = Recorder(lambda line: file.write(f"{json.dumps(line)}\n".encode()))
        source = f"PyTorch {torch.__version__}, {platform.machine()}"
        recorder.write({"format": "tsr program recording", "version": 1, "source": source})
        yield recorder.before
        recorder.write(
            {
                "unrecorded": JUDGE.unseen["Fault"]
                + JUDGE.unseen["Subclass"]
                + JUDGE.unseen["Compiled"]
            }
        )


class Recorder:
    def __init__(self, write: Callable[[Json], object]) -> None:
        self._write = write
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._count = 0
        # The step that last wrote each storage.
        self._makers: weakref.WeakKeyDictionary[UntypedStorage, int] = weakref.WeakKeyDictionary()

    def write(self, line: Json) -> None:
        if os.getpid() == self._process:
            self._write(line)

    def before(self, facts: Facts, arguments: dict[str, Any]) -> Sequel | None:
        if facts.kind not in (Kind.ORDINARY, Kind.FOREACH) or os.getpid() != self._process:
            return None
        return functools.partial(self._after, facts, arguments)

    def _after(self, facts: Facts, arguments: dict[str, Any], result: object) -> None:
        results = tensors_in(result) or targets_of(facts, arguments)
        given = [it for it in tensors_in(list(arguments.values())) if has_memory(it)]
        operands = [self._makers.get(it.untyped_storage()) for it in given]
        site, node = sites.current()
        place = sites.describe(site)
        path, kind = site.module or ("", None)
        is_steep = _is_steep(facts, given, results)
        has_several = facts.kind is Kind.FOREACH or node is not None
        for tensor in results if has_several else results[:1]:
            # Unwritten elements differ by right.
            if not has_memory(tensor) or LEDGER.standing(tensor) is Standing.FRESH:
                continue
            floats = [it.dtype for it in [tensor, *given] if it.dtype in FLOATS]
            step = {
                "op": facts.name,
                "file": place["file"],
                "line": place["line"],
                "module": f"{path} ({kind})" if path else kind,
                "is_backward": node is not None,
                "shape": tensor.shape,
                "eps": max((torch.finfo(dtype).eps for dtype in floats), default=0),
                "numbers": [
                    it for it in arguments.values() if type(it) is float and math.isfinite(it)
                ],
                "is_random": is_random(facts, arguments),
                "is_steep": is_steep,
                "operands": sorted({nth for nth in operands if nth is not None}),
                **sketch(tensor),
            }
            with self._lock:
                self.write(step)
                for written in [tensor] if has_several else filter(has_memory, results):
                    self._makers[written.untyped_storage()] = self._count
                self._count += 1


def _is_steep(facts: Facts, given: list[Tensor], results: list[Tensor]) -> bool:
    """Whether rounding in an operand can change some results wholly."""
    if JUMPS.fullmatch(facts.name) or any(it.dtype not in FLOATS for it in results[:1]):
        return True
    if not DIVIDES.fullmatch(facts.name):
        return False
    divisors = given if facts.kind is Kind.FOREACH else given[-1:]
    sizes = [it.abs() for it in divisors if it.dtype in FLOATS and it.numel() > 0]
    return any(it.amin().item() < 1e-3 * it.mean().item() for it in sizes)


def sketch(tensor: Tensor) -> Json:
    """It is the same in any layout, and on any device."""
    numbers = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    sums, squares, nonfinite = torch.zeros(BUCKETS, dtype=torch.float64, device="cpu"), 0.0, 0
    for nth, chunk in enumerate(numbers.reshape(-1).split(CHUNK)):
        values = chunk.cpu().double()
        # -inf is as often a mask as the least finite number is.
        nonfinite += int((values.isnan() | values.isposinf()).sum())
        values = values.where(values.abs() < MASK, 0)
        squares += values.dot(values).item()
        signed = torch.nn.functional.pad(
            values * _signs()[: len(values)], (0, -len(values) % BUCKETS)
        )
        sums += signed.view(-1, BUCKETS).sum(0).roll(nth) * _signs()[nth % CHUNK]
    return {
        "norm": _short(squares**0.5),
        "nonfinite": nonfinite,
        "sketch": list(map(_short, sums.tolist())),
    }


@functools.cache
def _signs() -> Tensor:
    """They come from arithmetic, since a generator's numbers may change between versions."""
    mixed = torch.arange(CHUNK, device="cpu")
    for _ in range(3):
        mixed = (mixed * 1_103_515_245 + 12_345) % (1 << 31)
        mixed ^= mixed >> 15
    return (mixed & 1).double() * 2 - 1


def _short(number: float) -> float:
    return float(f"{number:.9g}")
