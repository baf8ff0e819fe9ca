"""The storages of which there is something to know. A storage that is not here is sound."""

from __future__ import annotations

import ctypes
import enum
import weakref
from dataclasses import dataclass

import torch
from torch import Tensor, UntypedStorage

from _tsr import owners, sites
from _tsr.elements import dtype_name, flat, raw_bytes, storage_id
from _tsr.facts import Facts
from _tsr.judge import JUDGE, Json

# Fresh memory is filled with this. In every float dtype it is small and finite, as most garbage is.
PATTERN = bytes([0xA7, 0x2B, 0x5D, 0x2E])
_SMALL = PATTERN * (1 << 14)
# The system hands out so much as untouched zeros, which filling would turn into real memory.
MAX_FILLED = 1 << 26
ZEROS = b"\0"
NOT_IN_CHECKPOINT = "a buffer with persistent=False is not in the checkpoint: compute it again"


class Standing(enum.Enum):
    # Nothing has written it. Most is overwritten at once, so the judge has not been told.
    FRESH = enum.auto()
    # The judge has its marks or bad elements, and must hear of each use.
    FOLLOWED = enum.auto()
    # Its NaN and inf have been reported, and so has whatever comes of them.
    EXPLAINED = enum.auto()


@dataclass
class Allocation:
    facts: Facts
    site: sites.Site
    dtype: torch.dtype
    # The size of the storage in bytes, before and after.
    growth: tuple[int, int]
    pattern: bytes


@dataclass
class Entry:
    storage: weakref.ref[UntypedStorage]
    standing: Standing
    allocation: Allocation | None


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}

    def enter(
        self, storage: UntypedStorage, standing: Standing, made: Allocation | None = None
    ) -> None:
        key = storage._cdata
        self.entries[key] = Entry(weakref.ref(storage, lambda _: self.drop(key)), standing, made)

    def drop(self, key: int) -> None:
        entry = self.entries.pop(key, None)
        if entry is not None and entry.standing is Standing.FOLLOWED:
            # A storage can die at any moment, which is no time to talk to the judge.
            JUDGE.queued.append({"Release": key})

    def standing(self, tensor: Tensor) -> Standing | None:
        entry = self.entries.get(storage_id(tensor))
        return None if entry is None else entry.standing

    def expect(self, tensor: Tensor) -> None:
        """The judge is about to say what the standing of this storage is."""
        if self.standing(tensor) is not Standing.FOLLOWED:
            self.enter(tensor.untyped_storage(), Standing.FOLLOWED)

    def take_standings(self, standings: Json) -> None:
        for key, standing in standings:
            if standing == "Sound":
                self.entries.pop(key, None)
            elif entry := self.entries.get(key):
                entry.standing = Standing[standing.upper()]

    def forget_followed(self) -> None:
        """The judge that had their marks is gone."""
        for key, entry in list(self.entries.items()):
            if entry.standing is Standing.FOLLOWED:
                self.entries.pop(key, None)

    def allocate(self, tensor: Tensor, facts: Facts, before: int, site: sites.Site) -> None:
        """The storage of `tensor` has unwritten memory from the byte `before` on."""
        storage = tensor.untyped_storage()
        if storage.nbytes() <= before:
            return
        pattern = _fill(storage, before, tensor.dtype)
        made = Allocation(facts, site, tensor.dtype, (before, storage.nbytes()), pattern)
        if before == 0:
            self.enter(storage, Standing.FRESH, made)
        else:
            self.expect(tensor)
            _announce(tensor, made)

    def follow(self, tensor: Tensor, *, is_read: bool) -> bool:
        """Makes sure that the judge has the storage's marks. It gives false if there are none."""
        entry = self.entries.get(storage_id(tensor))
        if entry is None or entry.allocation is None:
            return entry is not None and entry.standing is Standing.FOLLOWED
        made, storage = entry.allocation, tensor.untyped_storage()
        if storage.nbytes() != made.growth[1] or (is_read and not _has_pattern(storage, made)):
            self.drop(storage._cdata)
            return False
        entry.standing, entry.allocation = Standing.FOLLOWED, None
        _announce(tensor, made)
        return True

    def untouched(self, tensor: Tensor) -> Allocation | None:
        """The allocation of its storage, if not even an unseen write has reached that."""
        entry = self.entries.get(storage_id(tensor))
        made = entry.allocation if entry else None
        if made is None or made.pattern != PATTERN or made.growth[1] < len(PATTERN):
            return None
        least, greatest = flat(tensor.untyped_storage(), torch.int32).aminmax()
        return made if least.item() == greatest.item() == _word(PATTERN) else None


def _announce(tensor: Tensor, made: Allocation) -> None:
    # What a forward pass allocates is a temporary, for which a search would be in vain.
    owner = None
    if made.site.module is None:
        owners.search_once(made.site[:4])
        owner = owners.owner(tensor)
    is_buffer = owner is not None and owner[0] == "buffer"
    allocation = {
        "storage": storage_id(tensor),
        "dtype": dtype_name(made.dtype),
        "growth": made.growth,
        "pattern": list(made.pattern),
        "is_filled": made.pattern not in (PATTERN, ZEROS),
        "op": made.facts.path,
        "function": sites.called_function(made.site) or made.facts.name,
        "owner": owner,
        "remedy": NOT_IN_CHECKPOINT if is_buffer and made.facts.name == "empty_like" else None,
    }
    JUDGE.queue({"Allocate": [allocation, sites.describe(made.site)]})


def _word(pattern: bytes) -> int:
    return int.from_bytes(pattern, "little", signed=True)


def _fill(storage: UntypedStorage, start: int, dtype: torch.dtype) -> bytes:
    """Gives the pattern that the storage holds from `start` on."""
    end, is_cpu = storage.nbytes(), storage.device.type == "cpu"
    if (
        torch.are_deterministic_algorithms_enabled()
        and torch._C._get_deterministic_fill_uninitialized_memory()
    ):
        return raw_bytes(torch.empty(1, dtype=dtype, device="cpu"))
    if is_cpu and end - start > MAX_FILLED:
        return ZEROS
    if is_cpu and end <= len(_SMALL):
        ctypes.memmove(
            storage.data_ptr() + start, _SMALL[start:end] if start else _SMALL, end - start
        )
        return PATTERN
    first, last = -(-start // len(PATTERN)), end // len(PATTERN)
    flat(storage, torch.int32)[first:].fill_(_word(PATTERN))
    for at in [
        *range(start, min(first * len(PATTERN), end)),
        *range(max(last * len(PATTERN), start), end),
    ]:
        flat(storage, torch.uint8)[at].fill_(PATTERN[at % len(PATTERN)])
    return PATTERN


def _has_pattern(storage: UntypedStorage, made: Allocation) -> bool:
    """False only if something has overwritten all of it unseen."""
    if made.pattern != PATTERN or storage.nbytes() % len(PATTERN):
        return True
    chunks = flat(storage, torch.int32).split(1 << 22)
    return any((chunk == _word(PATTERN)).any().item() for chunk in chunks)


LEDGER = Ledger()
JUDGE.on_standings = LEDGER.take_standings
JUDGE.on_loss = LEDGER.forget_followed
