"""One ordinary call, from before PyTorch runs it until it is cleared or judged."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from _tsr import history, owners, screens, sites, streaks
from _tsr.elements import (
    FINITE,
    FLOATS,
    HALVES,
    View,
    fills_storage,
    level,
    raw_bytes,
    storage_id,
    tensors_in,
)
from _tsr.facts import Facts
from _tsr.history import HISTORY
from _tsr.judge import JUDGE, Json
from _tsr.ledger import LEDGER, Allocation, Standing

# An operand that the op overwrites is copied for the story, up to this many elements.
MAX_COPIED = 1 << 14
# Beyond this, elements are sent only if a finding may depend on their values.
MAX_SENT = 1 << 20


class Call:
    # The class holds the defaults, since most calls change none.
    is_suspect = False
    # Whether it is a suspect only for the marks and bad elements that it carries.
    only_carries = False
    has_explained = False
    recomputes = False
    update: streaks.Update | None = None
    record: history.Record | None = None
    # The same allocation, if it only copies memory that is wholly unwritten.
    copied: Allocation | None = None
    # Copies of the operands that it overwrites, by identity. `None` stands for finite elements.
    old: dict[int, Tensor | None] = {}  # noqa: RUF012
    # The views that its `out` tensors had.
    outs: tuple[tuple[Tensor, View], ...] = ()

    def __init__(
        self, facts: Facts, arguments: dict[str, Any], operands: list[tuple[str, Tensor]]
    ) -> None:
        self.facts = facts
        self.arguments = arguments
        self.operands = operands

    def read(self) -> list[Tensor]:
        facts = self.facts
        return [
            it
            for name, it in self.operands
            if name not in facts.overwritten and name != facts.template
        ]

    def targets(self) -> list[Tensor]:
        return [tensor for name, tensor in self.operands if name in self.facts.written]

    def is_moving(self) -> bool:
        return self.facts.moves and not self.arguments.get("accumulate")

    def before(self) -> None:
        facts = self.facts
        if JUDGE.held is not None:
            self._withdraw_test()
        if LEDGER.entries:
            self._consult_ledger()
        if facts.sums and not self.is_moving():
            self.recomputes = screens.is_worth_recomputing(facts, self.operands[0][1], self.read())
        if facts.updates and self.operands and self.operands[0][1].dtype in HALVES:
            self.update = streaks.Update(facts, self.operands[0][1], self.read())
        if facts.written:
            self._guard_targets()

    def _withdraw_test(self) -> None:
        """`isfinite` arrives as `abs(x) != inf` and so on. It only tests, so its `abs` is no use."""
        other = self.arguments.get("other")
        if self.facts.name == "ne" and isinstance(other, float) and other == math.inf:
            storage = storage_id(self.operands[0][1])
            if JUDGE.withdraw(storage):
                LEDGER.drop(storage)

    def _consult_ledger(self) -> None:
        facts = self.facts
        reads: list[Tensor] = []
        overwrites: list[Tensor] = []
        for name, tensor in self.operands:
            standing = LEDGER.standing(tensor)
            if standing is Standing.EXPLAINED:
                self.has_explained = True
            elif standing is not None and name != facts.template and tensor.numel() > 0:
                (overwrites if name in facts.overwritten else reads).append(tensor)
        if reads and facts.name in ("_to_copy", "clone"):
            # Moving a model before it is loaded must not send all of it to the judge.
            self.copied = LEDGER.untouched(reads[0]) if reads[0].numel() > MAX_COPIED else None
        reads = [it for it in reads if not self.copied and LEDGER.follow(it, is_read=True)]
        if reads and JUDGE.queued:
            # The writes that wait there may have completed a storage.
            JUDGE.ask()
            reads = [it for it in reads if LEDGER.standing(it) is Standing.FOLLOWED]
        if reads:
            # A cache costs only what is read of it.
            views = [View.of(tensor).json() for tensor in reads]
            if any(map(fills_storage, reads)) or not all(JUDGE.ask({"AreSound": views})):
                self.is_suspect = self.only_carries = True
        for tensor in overwrites:
            if LEDGER.standing(tensor) is Standing.FRESH and fills_storage(tensor):
                LEDGER.drop(storage_id(tensor))
            elif LEDGER.follow(tensor, is_read=False) and not self.is_suspect:
                JUDGE.queue({"Overwrite": View.of(tensor).json()})

    def _guard_targets(self) -> None:
        facts, self.old = self.facts, {}
        for nth, (name, target) in enumerate(self.operands):
            if name not in facts.written:
                continue
            others = [it for at, (_, it) in enumerate(self.operands) if at != nth]
            if facts.is_aten and screens.may_overlap(facts, target, others):
                self.is_suspect, self.only_carries = True, False
                self.old.update((id(it), it.clone()) for it in [target, *others])
            elif name in facts.outs and any(it is target for it in others):
                self.old[id(target)] = target.clone()
            elif name not in facts.overwritten:
                self._keep(target)
            if name in facts.outs:
                self.outs += ((target, View.of(target)),)
        if self.outs or self.is_suspect:
            # The op may change the shape of an operand.
            self.record = history.begin(facts, self.arguments)

    def _keep(self, target: Tensor) -> None:
        is_small = target.numel() <= MAX_COPIED
        if self.is_moving() and not (is_small and self.is_suspect):
            return
        is_needed = self.is_suspect or self.recomputes or (self.update and self.update.is_due)
        is_copied = is_small or is_needed or level(target) != FINITE
        self.old[id(target)] = target.clone() if is_copied else None

    def after(self, result: object) -> None:
        facts = self.facts
        results = [result] if type(result) is Tensor else tensors_in(result)
        if facts.keeps_statistics:
            del results[1:]
        if facts.written:
            results += [it for it in self.targets() if not any(it is known for known in results)]
        elif facts.may_view and results and torch._C._is_alias_of(results[0], self.operands[0][1]):
            return
        if self.copied:
            LEDGER.allocate(results[0], self.copied.facts, 0, self.copied.site)
            return
        is_lost = self.update is not None and self.update.is_lost(results[0]) and self.update.is_due
        if is_lost or (results and not self.only_carries and self._fails_screens(results)):
            self.is_suspect, self.only_carries = True, False
        if self.is_suspect:
            self._judge(results, keeps_losing_updates=is_lost)

    def _fails_screens(self, results: list[Tensor]) -> bool:
        facts, result = self.facts, results[0]
        dtype, values = result.dtype, self.arguments.values()
        converts = facts.converts and self.operands and self.operands[-1][1].dtype is not dtype
        if facts.name == "copy_" and dtype in HALVES:
            streaks.pass_on(streaks.inherited([it for _, it in self.operands]), result)
        checked = results if facts.computes or converts or self.has_explained else []
        if any(level(it) != FINITE and self._is_unexplained(it) for it in checked):
            return True
        if converts and screens.may_not_fit(self.operands[-1][1], dtype):
            return True
        if facts.is_pointwise:
            for _, operand in self.operands:
                if operand.dtype in screens.INTEGERS and self._may_lose_integers(operand, dtype):
                    return True
            if dtype is torch.float16 and screens.has_vanishing_number(values):
                HISTORY.underflows[result.untyped_storage()] = self._recorded(results)
        if facts.name == "arange" and screens.counts_too_far(result):
            return True
        if facts.solves and screens.is_ill_conditioned(facts, self.operands[0][1]):
            return True
        if self.recomputes and dtype in FLOATS and result.numel() > 0:
            arguments = {name: self._as_given(value) for name, value in self.arguments.items()}
            if screens.is_far_from_float64(facts, arguments, result):
                return True
        return any(0 not in view.shape and view.shape != out.shape for out, view in self.outs)

    def _as_given(self, value: Any) -> Any:
        return self.old.get(id(value), value)

    def _may_lose_integers(self, operand: Tensor, to: torch.dtype) -> bool:
        if to in FLOATS:
            return screens.may_not_fit(operand, to)
        is_narrow = operand.dtype in screens.NARROW_INTEGERS
        return is_narrow and screens.may_wrap(operand.dtype, self.arguments.values())

    def _is_unexplained(self, result: Tensor) -> bool:
        read = [(it, old) for it in self.read() if (old := self._as_given(it)) is not None]
        # A scaler overflows on purpose, and following that through a whole model would be slow.
        is_meant = sites.is_loss_scaled and sites.current()[1] is not None
        if is_meant or any(
            LEDGER.standing(it) is Standing.EXPLAINED and level(old) for it, old in read
        ):
            if LEDGER.standing(result) is None:
                LEDGER.enter(result.untyped_storage(), Standing.EXPLAINED)
            return False
        return screens.makes_nonfinite(
            self.facts, result, [old for _, old in read], self.arguments.values()
        )

    def _recorded(self, results: list[Tensor]) -> history.Record:
        record = self.record or history.begin(self.facts, self.arguments)
        return record._replace(results=[View.of(result) for result in results])

    def _judge(self, results: list[Tensor], *, keeps_losing_updates: bool) -> None:
        record = self._recorded(results)
        blobs: list[bytes] = []
        call = record.json(keeps_losing_updates=keeps_losing_updates)

        def attach(seen: Json, tensor: Tensor, elements: Tensor | str) -> None:
            seen["is_flipped"] = tensor.is_conj() or tensor.is_neg()
            # An initializer may pass through inf before it clamps, so only a trained one counts.
            seen["is_parameter"] = (
                isinstance(tensor, torch.nn.Parameter) and tensor.grad is not None
            )
            if isinstance(elements, str):
                seen["elements"] = elements
                return
            if elements is not tensor:
                elements = _laid_out_as(tensor, elements)
            seen["elements"] = {"Blob": len(blobs)}
            blobs.append(raw_bytes(elements))

        for seen, (name, tensor) in zip(call["operands"], self.operands, strict=True):
            attach(seen, tensor, self._elements(name, tensor))
            seen["is_explained"] = LEDGER.standing(tensor) is Standing.EXPLAINED
        for seen, result in zip(call["results"], results, strict=True):
            is_moved_into = self.is_moving() and self.facts.written and id(result) not in self.old
            attach(seen, result, "Unneeded" if is_moved_into else result)

        tensors = [tensor for _, tensor in self.operands]
        module = record.site.module
        may_be_owned = [it for it in tensors if module or isinstance(it, torch.nn.Parameter)]
        named = [owners.owner(tensor, module) for tensor in may_be_owned]
        calls = [] if record.node else sites.user_calls()
        site = sites.describe(
            record.site, record.node, calls=calls, owners=list(dict.fromkeys(filter(None, named)))
        )
        message = {"Judge": [call, site, HISTORY.underflows_behind(tensors)]}
        for result in results:
            LEDGER.expect(result)
        if not self.facts.is_aten and self.only_carries:
            JUDGE.unseen["Foreign"] += 1
        if self.facts.name == "abs":
            JUDGE.hold(storage_id(results[0]), message, blobs)
            return
        earlier = len(JUDGE.findings)
        JUDGE.ask(message, blobs)
        if self.update and keeps_losing_updates and len(JUDGE.findings) > earlier:
            self.update.mute()

    def _elements(self, name: str, tensor: Tensor) -> Tensor | str:
        """What the judge gets of an operand's elements, as they were before the op."""
        facts = self.facts
        if id(tensor) in self.old and name not in facts.outs:
            old = self.old[id(tensor)]
            return "Absent" if old is None else old
        if name in facts.written or name == facts.template:
            return "Unneeded"
        if tensor.numel() <= MAX_COPIED or not self.only_carries or tensor.dtype not in FLOATS:
            return tensor
        if LEDGER.standing(tensor) is Standing.FOLLOWED:
            return "Unneeded" if facts.gathers and name in ("self", "weight") else tensor
        is_spared = tensor.numel() > MAX_SENT and not facts.written and level(tensor) == FINITE
        return "Absent" if is_spared else tensor


def _laid_out_as(tensor: Tensor, copy: Tensor) -> Tensor:
    """The copy of an expanded tensor has its repeats written out."""
    return copy[tuple(slice(1 if stride == 0 else None) for stride in tensor.stride())]
