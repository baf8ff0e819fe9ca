"""`tsr.compare` and `tsr.sweep` in real PyTorch."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from _tsr import sites
from _tsr.columns import Columns, Run, Spec, relative_error
from _tsr.elements import FLOATS, dtype_name, is_plain
from _tsr.judge import JUDGE, Json
from _tsr.leaving import unwatched
from _tsr.questions import Report

# Beside tensors, these can be compared.
PLAIN = (int, float, complex, str, type(None))
EXACT = {"rtol": 0, "atol": 0}


@dataclass(frozen=True)
class Origin:
    """The op at which the error against the reference grows most."""

    op: str
    module: str | None
    file: str
    line: int


@dataclass(frozen=True)
class Column:
    name: str
    value: Any
    error: Exception | None
    origin: Origin | None


@dataclass(frozen=True, repr=False)
class _Verdict(Report):
    # `None` if nothing differs, but not everything could be compared.
    agree: bool | None

    def __bool__(self) -> NoReturn:
        raise TypeError("a comparison is neither true nor false; use its `.agree`")


@dataclass(frozen=True, repr=False)
class Comparison(_Verdict):
    columns: list[Column]

    def __getitem__(self, key: int | str) -> Column:
        return (
            self.columns[key] if isinstance(key, int) else {it.name: it for it in self.columns}[key]
        )


@dataclass(frozen=True, repr=False)
class Sweep(_Verdict):
    # For each layout: `same`, `rounding`, `differs`, `raises` or `unknown`.
    cells: dict[str, str]


def compare(function: Callable[[], object], names: Iterable[str], tolerance: Json) -> Comparison:
    specs = [Spec.parse(name) for name in names]
    if len(specs) < 2:
        raise ValueError('name the columns to compare, such as "cpu", "cpu[dtype=bfloat16]"')
    runner = Columns(function)
    reference, *others = [runner.run(spec) for spec in specs]
    columns = [Column(reference.spec.name, reference.value, reference.error, None)]
    parts, verdicts = [], []
    for run in others:
        agree, text = _verdict(reference, run, tolerance)
        parts.append(
            _prose(f"{run.spec.name} against {reference.spec.name}, both measured: {text}")
        )
        origin, report = _origin(run) if agree is False and not reference.error else (None, None)
        parts += [report] if report and report.text else []
        verdicts.append(agree)
        columns.append(Column(run.spec.name, run.value, run.error, origin))
    text, markup = "\n".join(it.text for it in parts), "".join(it.html for it in parts)
    return Comparison(text, markup, _all(verdicts), columns)


def _gapped(tensor: Tensor) -> Tensor:
    return tensor.new_zeros(*tensor.shape, 2)[..., 0].copy_(tensor)


def _permuted(tensor: Tensor) -> Tensor:
    dims = list(reversed(range(tensor.dim())))
    return tensor.permute(dims).contiguous().permute(dims)


def _channels_last(tensor: Tensor) -> Tensor:
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.contiguous(memory_format=formats.get(tensor.dim(), torch.contiguous_format))


def _offset(tensor: Tensor) -> Tensor:
    return tensor.new_zeros(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)


LAYOUTS = {
    "channels_last": _channels_last,
    "permuted": _permuted,
    "gapped": _gapped,
    "offset": _offset,
}


def sweep(function: Callable[[], object]) -> Sweep:
    runner = Columns(function)
    reference = runner.run(Spec("contiguous", layout=Tensor.contiguous))
    cells, parts = {}, []
    for name, layout in LAYOUTS.items():
        run = runner.run(Spec(name, layout=layout))
        agree, text = _verdict(reference, run, EXACT)
        if agree is None or not runner.inputs:
            cells[name] = "unknown"
        elif run.error or reference.error:
            cells[name] = "raises"
        else:
            cells[name] = (
                "same" if agree else "rounding" if _is_rounding(reference, run) else "differs"
            )
        is_alike = cells[name] in ("same", "rounding")
        parts.append(_prose(f"{name}: {cells[name]}" + ("" if is_alike else f"; {text}")))
        parts += [_origin(run)[1]] if cells[name] == "differs" else []
    verdicts = [None if it == "unknown" else it in ("same", "rounding") for it in cells.values()]
    text, markup = "\n".join(it.text for it in parts), "".join(it.html for it in parts)
    return Sweep(text, markup, _all(verdicts), cells)


def _all(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def _prose(text: str) -> Report:
    return Report(text, f"<div>{html.escape(text)}</div>")


def _leaves(run: Run) -> list[Any]:
    return [*tree_leaves(run.value), *run.effects]


def _pairs(reference: Run, run: Run) -> list[tuple[Tensor, Tensor]]:
    pairs = zip(_leaves(reference), _leaves(run), strict=False)
    return [(a, b) for a, b in pairs if _is_tensor(a) and _is_tensor(b)]


def _is_tensor(value: object) -> bool:
    return isinstance(value, Tensor) and is_plain(value)


def _verdict(reference: Run, run: Run, tolerance: Json) -> tuple[bool | None, str]:
    if reference.error and run.error:
        return (
            None if type(reference.error) is type(run.error) else False
        ), f"both raise: {run.error!r}"
    if reference.error or run.error:
        return (
            False,
            f"only {(run if run.error else reference).spec.name} raises {run.error or reference.error!r}",
        )
    ours, theirs = _leaves(reference), _leaves(run)
    if len(ours) != len(theirs):
        return False, f"it leaves {len(theirs)} results, and not {len(ours)}"
    with unwatched():
        pairs = _pairs(reference, run)
        if any(a.shape != b.shape for a, b in pairs):
            return False, "the shapes of the results differ"
        if differing := [(a, b) for a, b in pairs if not _is_close(a, b, tolerance)]:
            error, worst = max(
                ((relative_error(a, b), b) for a, b in differing), key=lambda it: it[0]
            )
            how = "has NaN or inf" if math.isinf(error) else f"has an error of {error:.2g}"
            described = f"{dtype_name(worst.dtype)} {tuple(worst.shape)}"
            return (
                False,
                f"{len(differing)} of {len(pairs)} results differ; the worst, {described}, {how}",
            )
        others = [
            (a, b)
            for a, b in zip(ours, theirs, strict=True)
            if not (_is_tensor(a) and _is_tensor(b))
        ]
        plain = [(a, b) for a, b in others if isinstance(a, PLAIN)]
        if any(not _is_same(a, b, tolerance) for a, b in plain):
            return False, "the values differ"
    if reference.printed != run.printed:
        return False, "the printed text differs"
    if opaque := [a for a, _ in others if not isinstance(a, PLAIN)]:
        return None, f"no verdict: a {type(opaque[0]).__name__} cannot be compared"
    if not pairs and all(leaf is None for leaf in ours) and not reference.printed:
        return None, "no verdict: the code gives nothing to compare"
    return True, "they agree"


def _is_same(a: Any, b: Any, tolerance: Json) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        pair = torch.tensor([a, b], dtype=torch.float64, device="cpu")
        return _is_close(pair[0], pair[1], tolerance)
    return type(a) is type(b) and bool(a == b)


def _is_close(a: Tensor, b: Tensor, tolerance: Json) -> bool:
    a, b = a.cpu(), b.cpu()
    if a.dtype not in FLOATS and b.dtype not in FLOATS:
        return bool((a == b).all())
    wide = torch.complex128 if a.is_complex() or b.is_complex() else torch.float64
    a, b = a.to(wide), b.to(wide)
    allowed = tolerance["atol"] + tolerance["rtol"] * a.abs().maximum(b.abs())
    is_near = ((a - b).abs() <= allowed) & a.isfinite() & b.isfinite()
    return bool((is_near | (a == b) | (a.isnan() & b.isnan())).all())


def _is_rounding(reference: Run, run: Run) -> bool:
    """Against the largest result, since a gradient that is truly zero is all rounding."""
    ours, theirs = _leaves(reference), _leaves(run)
    if len(ours) != len(theirs) or reference.printed != run.printed:
        return False
    with unwatched():
        floats = []
        for a, b in zip(ours, theirs, strict=True):
            if isinstance(a, float) and isinstance(b, float):
                floats.append((torch.tensor(a, device="cpu"), torch.tensor(b, device="cpu")))
            elif not (_is_tensor(a) and _is_tensor(b)):
                if not (isinstance(a, PLAIN) and _is_same(a, b, EXACT)):
                    return False
            elif a.shape == b.shape and a.dtype in FLOATS:
                floats.append((a, b))
            elif not a.equal(b):
                return False
        sizes = [a.nan_to_num(0, 0, 0).norm().item() for a, _ in floats]
        return bool(floats) and all(
            relative_error(a, b) * (size or 1)
            <= math.sqrt(torch.finfo(a.dtype).eps) * max(size, max(sizes) / 100)
            for (a, b), size in zip(floats, sizes, strict=True)
        )


def _origin(run: Run) -> tuple[Origin | None, Report]:
    described = [sites.describe(step.site) for step in run.steps]
    # JSON has no infinity.
    steps = [
        [step.op, site, -1 if step.error == math.inf else step.error, step.operands]
        for step, site in zip(run.steps, described, strict=True)
    ]
    answer = JUDGE.ask({"Drift": [steps, run.ends or [max(len(steps) - 1, 0)]]})
    report, nth = Report(**answer["shown"]), answer["origin"]
    if nth is None:
        return None, report
    module = run.steps[nth].site.module
    return Origin(
        run.steps[nth].op, module and module[0], described[nth]["file"], described[nth]["line"]
    ), report
