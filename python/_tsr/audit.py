"""`--audit`: runs a call again on contiguous copies and in float64, to find a faulty kernel."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from _tsr import handing, history, rerunning, shrinking, sites
from _tsr.elements import FLOATS, View, dtype_name, tensors_in
from _tsr.facts import Facts, run
from _tsr.judge import JUDGE
from _tsr.rerunning import Arguments, mapped
from _tsr.watcher import Sequel

# PyTorch leaves signs, phases, orders or pivots open in these, or they show their strides on purpose.
OPEN = re.compile(
    r"_?linalg_(svd|eig.*|qr|lu.*|ldl.*|lstsq|householder.*)|geqrf|svd|as_strided.*|_?unique.*|.*_copy"
    r"|max_unpool.*|_local_scalar_dense|equal|_fft_c2r"
)
# What these compute depends on the dtype, as by its epsilon or its range.
BY_DTYPE = re.compile(
    r"nextafter_?|frexp|nan_to_num_?|linalg_(pinv|matrix_rank)|.*rms_norm.*|binary_cross_entropy.*"
    r"|_?fake_quantize.*|hist.*|_histogramdd.*|_fused_.*|_amp_.*|hash_tensor"
    r"|grid_sampler.*_backward"
)
# After so many results come factors, of the matrix or its transpose as the layout suits.
RESULTS_BEFORE_FACTORS = {"_linalg_det": 1, "_linalg_slogdet": 2, "_linalg_solve_ex": 1}
ON_COPIES = "on contiguous copies"
# An op may not take another layout or dtype.
REFUSALS = (RuntimeError, TypeError, ValueError, IndexError)

_tries = rerunning.Tries()


@dataclass(frozen=True)
class Mismatch:
    """The worst element of an output."""

    output: int
    index: tuple[int, ...]
    got: complex
    expected: complex
    allowed: float
    count: int
    total: int


def before(facts: Facts, arguments: Arguments) -> Sequel | None:
    if facts.is_aten and (rerunning.is_random(facts, arguments) or _is_open(facts)):
        return None
    if not tensors_in(list(arguments.values())) or not _tries.is_due(facts, arguments):
        return None
    if rerunning.is_too_large(arguments):
        JUDGE.unseen["Unaudited"] += 1
        return None
    return Audit(facts, arguments).finish


@functools.cache
def _is_open(facts: Facts) -> bool:
    return (
        OPEN.fullmatch(facts.name) is not None and not facts.converts and facts.name != "index_copy"
    )


class Audit:
    def __init__(self, facts: Facts, arguments: Arguments) -> None:
        self.facts = facts
        self.arguments = arguments
        self.given = rerunning.as_given(facts, arguments)
        self.operands = tensors_in(list(self.given.values()))

    def finish(self, result: object) -> None:
        actual = self._outputs(result, self.arguments)
        with _quietly():
            try:
                fault = self._fault(actual)
            except REFUSALS:
                JUDGE.unseen["Unaudited"] += 1
                return
            if fault is not None:
                self._report(*fault)

    def _fault(self, actual: list[Tensor]) -> tuple[Mismatch, str] | None:
        """The worst element, and how the other result was had."""
        facts = self.facts
        if not all(operand.is_contiguous() for operand in self.operands):
            mismatch = self._mismatch(actual, self._run(mapped(self.given, _contiguous)))
            # A custom op may be random without saying so.
            if mismatch and not self._mismatch(actual, self._run(self.given)):
                return mismatch, ON_COPIES
        has_dtype = "dtype" in self.given or facts.converts or BY_DTYPE.fullmatch(facts.name)
        if facts.is_aten and not has_dtype:
            wide = mapped(self.given, _widened)
            own = self._by_engine(wide, actual)
            if mismatch := self._mismatch(actual, own or self._run(wide)):
                return mismatch, "in float64, by " + ("tsr's engine" if own else "PyTorch's CPU")
        return None

    def _again(self, given: Arguments, where: str) -> Mismatch | None:
        """The same kind of fault, on other operands."""
        try:
            other = Audit(self.facts, given)
            fault = other._fault(other._run(other.given))
        except REFUSALS:
            return None
        return fault[0] if fault is not None and fault[1] == where else None

    def _check(self, mismatch: Mismatch) -> str:
        """A line of a script. It holds the value, as the kernel may be wrong in float64 too."""
        returns_one = len(self.facts.overload._schema.returns) == 1
        output = "result" if returns_one else f"result[{mismatch.output}]"
        values = f"{output}[{mismatch.index}].item(), {mismatch.expected!r}"
        return f"torch.testing.assert_close({values}, rtol=0, atol={mismatch.allowed:.2g})"

    def _outputs(self, result: object, arguments: Arguments) -> list[Tensor]:
        """What a call has returned, and then what else it has written."""
        count = 1 if self.facts.keeps_statistics else RESULTS_BEFORE_FACTORS.get(self.facts.name)
        outputs = tensors_in(result)[:count]
        targets = rerunning.targets_of(self.facts, arguments)
        return outputs + [it for it in targets if not any(it is known for known in outputs)]

    def _run(self, arguments: Arguments) -> list[Tensor]:
        arguments = rerunning.as_given(self.facts, arguments)
        return self._outputs(run(self.facts, (), arguments), arguments)

    def _by_engine(self, wide: Arguments, actual: list[Tensor]) -> list[Tensor]:
        """Nothing if the engine lacks the op."""
        results = [torch.empty(it.shape, dtype=_wider(it.dtype), device="cpu") for it in actual]
        record = history.begin(self.facts, wide)._replace(results=list(map(View.of, results)))
        call, blobs = record.with_elements(tensors_in(list(wide.values())))
        computed = zip(JUDGE.ask({"Compute": call}, blobs) or [], results, strict=False)
        return [
            torch.frombuffer(bytearray(blob), dtype=it.dtype).view(it.shape) if blob else it
            for blob, it in computed
        ]

    def _mismatch(self, actual: list[Tensor], expected: list[Tensor]) -> Mismatch | None:
        has_floats = any(output.dtype in FLOATS for output in actual)
        for nth, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
            # Indices beside values are free among equal ones.
            if (
                got.shape != wanted.shape
                or got.numel() == 0
                or (has_floats and got.dtype not in FLOATS)
            ):
                continue
            eps = self._eps(got)
            got, wanted = _numbers(got), _numbers(wanted)
            # Where kernels overflow or meet NaN, they differ by right.
            counts = got.isfinite() & wanted.isfinite()
            distance = (got - wanted).abs().where(counts, 0)
            size = wanted.abs().where(counts, 0).amax()
            if self.facts.keeps_statistics and "_norm" in self.facts.name:
                # A constant row gives zeros, and the rounding of rows whose size is 1.
                size = size.clamp(min=1)
            terms = sum(operand.numel() for operand in self.operands) / got.numel()
            slack = (4 if eps > 1e-4 else 256) * max(1, math.sqrt(terms) / 16)
            allowed = slack * eps * (size + _least_normal(actual[nth].dtype) / (eps or 1))
            if distance.amax() > allowed:
                excess = distance - allowed - slack * self._spread(nth, counts)
                if excess.amax() > 0:
                    index = tuple(int(at) for at in torch.unravel_index(excess.argmax(), got.shape))
                    count = int((excess > 0).sum())
                    values = got[index].item(), wanted[index].item()
                    return Mismatch(nth, index, *values, float(allowed), count, got.numel())
        return None

    def _eps(self, output: Tensor) -> float:
        """That of the coarsest float that the call has to do with, or 0 for a result of integers."""
        return self._rounding(output) if output.dtype in FLOATS else 0.0

    def _rounding(self, *others: Tensor) -> float:
        dtypes = {it.dtype for it in [*self.operands, *others] if it.dtype in FLOATS}
        # A GPU may use TF32, which rounds as float16 does.
        if self.operands[0].is_cuda and torch.float32 in dtypes and not self.facts.is_pointwise:
            dtypes.add(torch.float16)
        # The series behind special functions are not good to float64's last bits.
        return max([torch.finfo(dtype).eps for dtype in dtypes] + [1e-9])

    def _spread(self, nth: int, counts: Tensor) -> Tensor:
        """How far the result moves if each operand moves by its own rounding."""
        eps, generator = self._rounding(), torch.Generator().manual_seed(0)
        base = mapped(self.given, _widened if self.facts.is_aten else _contiguous)

        def shaken(sign: int, tensor: Tensor) -> Tensor:
            if tensor.dtype not in FLOATS:
                return tensor
            noise = torch.randint(2, tensor.shape, generator=generator, device="cpu") * 2.0 - 1
            return (tensor + tensor * (sign * 2 * eps * noise.to(tensor.device))).to(tensor.dtype)

        middle, spread = _numbers(self._run(base)[nth]), torch.zeros((), device="cpu")
        for seed in range(3):
            for sign in (1, -1):
                generator.manual_seed(seed)
                moved = _numbers(self._run(mapped(base, functools.partial(shaken, sign)))[nth])
                if moved.shape != middle.shape:
                    return torch.tensor(math.inf, device="cpu")
                distance = (moved - middle).abs().nan_to_num(math.inf).where(counts, 0)
                spread = spread.maximum(distance if self.facts.is_pointwise else distance.amax())
        return spread

    def _report(self, mismatch: Mismatch, where: str) -> None:
        site, node = sites.current()
        layer = f" in {site.module[0] or site.module[1]}" if site.module else ""
        name = f"{self.facts.name}{layer}{' (backward)' if node else ''}"
        operands = [
            (
                parameter,
                f"{dtype_name(it.dtype)} {tuple(it.shape)}  strides {it.stride()}  {it.device}",
            )
            for parameter, value in self.arguments.items()
            for it in tensors_in(value)[:2]
        ]
        values = (
            f"{list(mismatch.index)} is {mismatch.got:.6g}, and {mismatch.expected:.6g} {where}"
        )
        remedy = (
            "call contiguous() on its operands"
            if where == ON_COPIES
            else "compute it in another way"
        )
        found = {
            "message": f"{name} gives another result {where}",
            "story": [
                *operands,
                ("element", values),
                ("wrong", f"{mismatch.count} of {mismatch.total} elements"),
            ],
            "remedy": f"this looks like a faulty kernel: report it, and meanwhile {remedy}",
        }
        given, call = self.given, None
        blobs: list[bytes] = []
        if JUDGE.run.get("export"):
            given = shrinking.shrunk(given, lambda it: self._again(it, where) is not None)
            left = self._again(given, where) or mismatch
            handing.audited = {
                "check": None if where == ON_COPIES else self._check(left),
                "preamble": shrinking.python_kernel(self.facts, given),
            }
        if JUDGE.run.get("export") or JUDGE.run.get("interactive"):
            call, blobs = history.begin(self.facts, given).with_elements(
                tensors_in(list(given.values()))
            )
        place = rerunning.site_of(tensors_in(list(self.arguments.values())), is_final=True)
        JUDGE.ask({"Report": [found, place, call]}, blobs)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """A call that is made again must not warn again, nor draw from the program's generator."""
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")
        yield


def _contiguous(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _wider(dtype: torch.dtype) -> torch.dtype:
    return (torch.complex128 if dtype.is_complex else torch.float64) if dtype in FLOATS else dtype


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to("cpu", _wider(tensor.dtype), copy=True, memory_format=torch.contiguous_format)


def _numbers(tensor: Tensor) -> Tensor:
    return tensor.cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)


def _least_normal(dtype: torch.dtype) -> float:
    return float(torch.finfo(dtype).tiny) if dtype in FLOATS else 0.0
