"""`torch.nn.utils.rnn`."""

from collections.abc import Iterator
from typing import Any

import _tsr
import torch


class PackedSequence:
    _fields = ("data", "batch_sizes", "sorted_indices", "unsorted_indices")

    def __init__(
        self,
        data: Any,
        batch_sizes: Any = None,
        sorted_indices: Any = None,
        unsorted_indices: Any = None,
    ) -> None:
        """The rows of each step in turn, with the longest sequences first."""
        if batch_sizes is None:
            if not isinstance(data, (list, tuple)) or len(data) != 2:
                raise AssertionError("give the data and the batch sizes")
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        self.data, self.batch_sizes = data, batch_sizes
        self.sorted_indices, self.unsorted_indices = sorted_indices, unsorted_indices

    def __len__(self) -> int:
        return len(self._fields)

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._fields)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._fields)
        return f"PackedSequence({fields})"

    def _replace(self, **fields: Any) -> Any:
        return PackedSequence(**(dict(zip(self._fields, self, strict=True)) | fields))

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda

    def to(self, *args: Any, **keywords: Any) -> Any:
        data = self.data.to(*args, **keywords)
        if data is self.data:
            return self
        orders = [None if order is None else order.to(data.device) for order in self[2:]]
        return PackedSequence(data, self.batch_sizes, *orders)

    def cpu(self) -> Any:
        return self.to("cpu")

    def cuda(self) -> Any:
        return self.to("cuda")

    def double(self) -> Any:
        return self.to(torch.float64)

    def half(self) -> Any:
        return self.to(torch.float16)

    def long(self) -> Any:
        return self.to(torch.int64)

    def float(self) -> Any:
        return self.to(torch.float32)


def invert_permutation(permutation: Any) -> Any:
    return None if permutation is None else permutation.argsort()


def pack_padded_sequence(
    input: torch.Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Leaves the padding out."""
    if not isinstance(lengths, torch.Tensor):
        lengths = torch.tensor(lengths, device="cpu")
    elif not lengths.is_cpu and not _tsr.is_comparing():
        raise RuntimeError("the lengths must be on the CPU")
    lengths, order = lengths.long(), None
    if not enforce_sorted:
        lengths, order = lengths.sort(descending=True)
        order = order.to(input.device)
        input = input.index_select(0 if batch_first else 1, order)
    data, sizes = torch._pack_padded_sequence(input, lengths, batch_first)
    return PackedSequence(data, sizes, order)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Undoes pack_padded_sequence, and also gives the lengths."""
    data, sizes, _, inverse = sequence
    time = len(sizes) if total_length is None else total_length
    if time < len(sizes):
        raise ValueError(f"total_length is {time}, and a sequence has {len(sizes)} steps")
    counts = sizes.tolist()
    padded = data.new_full((time, counts[0], *data.shape[1:]), padding_value)
    for step, rows in enumerate(data.split(counts)):
        padded[step, : len(rows)] = rows
    lengths = (sizes.cpu() > torch.arange(counts[0], device="cpu")[:, None]).sum(1)
    if batch_first:
        padded = padded.transpose(0, 1)
    if inverse is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, inverse), lengths[inverse.cpu()]


def pad_sequence(
    sequences: Any,
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> torch.Tensor:
    """Stacks sequences, with padding up to the length of the longest."""
    sequences = list(sequences)
    if not sequences or padding_side not in ("left", "right"):
        raise RuntimeError("give at least one sequence, and the side 'left' or 'right'")
    time, first = max(sequence.size(0) for sequence in sequences), sequences[0]
    outer = (len(sequences), time) if batch_first else (time, len(sequences))
    padded = first.new_full((*outer, *first.shape[1:]), padding_value)
    for nth, sequence in enumerate(sequences):
        start = time - len(sequence) if padding_side == "left" else 0
        padded.select(0 if batch_first else 1, nth).narrow(0, start, len(sequence)).copy_(sequence)
    return padded


def unpad_sequence(
    padded_sequences: torch.Tensor, lengths: torch.Tensor, batch_first: bool = False
) -> list[torch.Tensor]:
    """Undoes pad_sequence. As in PyTorch, it transposes its input in place, unless batch_first."""
    if not batch_first:
        padded_sequences.transpose_(0, 1)
    steps = torch.arange(padded_sequences.size(1), device=lengths.device)
    return [rows[steps < length] for rows, length in zip(padded_sequences, lengths, strict=True)]


def pack_sequence(sequences: Any, enforce_sorted: bool = True) -> PackedSequence:
    """Packs a list of sequences."""
    lengths = [sequence.size(0) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, False, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[torch.Tensor]:
    """Undoes pack_sequence."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences, True), True)
