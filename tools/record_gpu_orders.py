"""Work out what PyTorch's GPU kernels give, thread by thread in NumPy, and write it as a test.

This is a reading of Reduce.cuh, ScanUtils.cuh and SharedReduceOps.h of PyTorch 2.16 that shares
nothing with tsr's. No GPU is involved, and PyTorch only makes the inputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

TEST = Path(__file__).resolve().parent.parent / "tests" / "debugger" / "gpu_orders.tsr"

# In an array of states, the first axis holds the fields of each.
Array = Any


@dataclass(frozen=True)
class Gpu:
    name: str
    warp: int
    multiprocessors: int
    min_values_per_thread: int
    min_blocks: int


CUDA, ROCM = Gpu("cuda", 32, 132, 16, 1), Gpu("rocm", 64, 304, 128, 64)


def fma(a: Array, b: Array, c: Array) -> Array:
    return (a.astype(np.float64) * b + c).astype(np.float32)


def welford_step(state: Array, x: Array) -> Array:
    count, delta = state[0] + 1, x - state[1]
    mean = state[1] + delta / count
    return np.stack([count, mean, fma(delta, x - mean, state[2])])


def welford_merge(a: Array, b: Array) -> Array:
    count, delta = a[0] + b[0], b[1] - a[1]
    share = b[0] / count
    both = [count, fma(delta, share, a[1]), fma(delta * delta * a[0], share, a[2] + b[2])]
    return np.where(a[0] == 0, b, np.where(b[0] == 0, a, np.stack(both)))


@dataclass(frozen=True)
class Fold:
    step: Callable[[Array, Array], Array] = np.add
    merge: Callable[[Array, Array], Array] = np.add
    # It is given the state, and the ratio of outputs to inputs.
    finish: Callable[[Array, Array], Array] = lambda state, _: state[0]
    fields: int = 1
    accumulators: int = 4
    half_vector: int = 4


FOLDS = {
    "sum": Fold(half_vector=8),
    "nansum": Fold(),
    "mean": Fold(finish=lambda state, factor: state[0] * factor, half_vector=8),
    "norm": Fold(lambda state, x: fma(x, x, state), finish=lambda state, _: np.sqrt(state[0])),
    "var": Fold(welford_step, welford_merge, lambda state, _: state[2] / (state[0] - 1), 3, 2, 2),
}


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def sharing(gpu: Gpu, rows: torch.Tensor, vector: int) -> tuple[int, int, int]:
    """The blocks, and the threads down and across each, that share one row."""
    inputs, outputs = rows.shape[-1], rows[..., 0].numel()
    is_inner, together = rows.dim() == 1 or rows.stride(-1) < rows.stride(-2), 1
    if not is_inner and rows.stride(-2) == 1:
        numbers = [rows.storage_offset(), rows.shape[-2], rows.stride(-1)]
        together = next(size for size in (4, 2, 1) if all(n % size == 0 for n in numbers))
    dims = (inputs // vector, outputs) if is_inner else (outputs // together, inputs)
    most = 512 // together
    across, down = (min(most, 1 << (dim.bit_length() - 1)) for dim in dims)
    height = min(down, most // min(across, gpu.warp))
    width = min(across, most // height)

    x = width if is_inner else 1
    if ceil_div(inputs, x) < min(16 * height, 256):
        return 1, 1, x
    load, grid = ceil_div(inputs, x * height), ceil_div(outputs // together, width // x)
    target, blocks = gpu.multiprocessors * (2048 // (width * height)), 1
    if load >= 256 and grid <= target:
        blocks = min(ceil_div(target, grid), ceil_div(load, gpu.min_values_per_thread))
        blocks = max(blocks, ceil_div(load, 256))
    return max(blocks, gpu.min_blocks) if blocks > 1 else 1, height, x


def padded(numbers: Array, *shape: int) -> Array:
    """As rounds of that shape, with -1 for no element."""
    size = int(np.prod(shape))
    return np.pad(numbers, (0, -len(numbers) % size), constant_values=-1).reshape(-1, *shape)


def schedule(row: torch.Tensor, threads: int, accumulators: int, is_vectorized: bool) -> Array:
    """For each round, thread and accumulator, the element that it takes."""
    numbers = np.arange(len(row))
    if not is_vectorized:
        return padded(numbers, accumulators, threads).transpose(0, 2, 1)
    shift = row.storage_offset() % accumulators
    head = -shift % accumulators
    tail = len(row) - (len(row) - head) % accumulators
    before, after = np.full((2, 1, threads, accumulators), -1)
    before[0, shift : shift + head, 0] = numbers[:head]
    after[0, : len(row) - tail, 0] = numbers[tail:]
    return np.concatenate([before, padded(numbers[head:tail], threads, accumulators), after])


def halve(fold: Fold, states: Array, until: int = 1) -> Array:
    while states.shape[-1] > until:
        states = fold.merge(*np.split(states, 2, -1))
    return states


def across_x(gpu: Gpu, fold: Fold, states: Array) -> Array:
    states = halve(fold, states, gpu.warp if gpu is ROCM else 1)
    while states.shape[-1] > 1:
        states = fold.merge(states[..., 0::2], states[..., 1::2])
    return states[..., 0]


def reduce(gpu: Gpu, fold: Fold, x: torch.Tensor, dim: int) -> list[float]:
    rows = x.movedim(dim, -1)
    is_vectorized = rows.stride(-1) == 1 and rows.shape[-1] >= 128
    accumulators = fold.half_vector if is_vectorized and x.itemsize == 2 else fold.accumulators
    blocks, height, width = sharing(gpu, rows, accumulators if is_vectorized else 1)
    factor, results = np.float32(rows[..., 0].numel()) / np.float32(x.numel()), []
    for index in np.ndindex(rows.shape[:-1]):
        row, threads = rows[index], blocks * height * width
        values = row.float().numpy()
        states = np.zeros((fold.fields, threads, accumulators), np.float32)
        for taken in schedule(row, threads, accumulators, is_vectorized):
            states = np.where(taken >= 0, fold.step(states, values[taken]), states)
        own = states[..., 0]
        for nth in range(1, accumulators):
            own = fold.merge(own, states[..., nth])
        totals = halve(fold, across_x(gpu, fold, own.reshape(-1, blocks, height, width)))[..., 0]
        if blocks > 1:
            own = np.zeros((fold.fields, height, width), np.float32)
            for taken in padded(np.arange(blocks), height, width):
                own = np.where(taken >= 0, fold.merge(own, totals[:, taken]), own)
            totals = across_x(gpu, fold, halve(fold, own.swapaxes(1, 2))[..., 0])
        results.append(float(fold.finish(totals.reshape(-1), factor)))
    return results


def cumsum(x: Array) -> Array:
    """Along the rows of a matrix, in its own dtype."""
    rows, columns = ((size - 1).bit_length() for size in x.shape)
    threads = 1 << min(max(int((9 + columns - rows) / 2), 4), 9)
    result = np.pad(x, [(0, 0), (0, -x.shape[1] % (2 * threads))])
    total, thread = np.zeros_like(x[:, 0]), np.arange(threads)
    for chunk in np.split(result, result.shape[1] // (2 * threads), 1):
        chunk[:, 0] += total
        for size in 2 ** np.arange(threads.bit_length()):
            middle = thread // size * 2 * size + size
            chunk[:, middle + thread % size] += chunk[:, middle - 1]
        total = chunk[:, -1]
    return result[:, : x.shape[1]]


# The GPUs, the input, the fold, its dim, and the dtype of its result if that is another.
REDUCTIONS = [
    ([CUDA, ROCM], "draw(16, 2**19)", "sum", 1, None),
    ([CUDA, ROCM], "draw(2, 150001)", "var", 1, None),
    ([CUDA, ROCM], "draw(70000, 4)", "sum", 0, None),
    ([ROCM], "draw(2**24)", "sum", 0, None),
    ([CUDA], "draw(24, 700)", "norm", 1, None),
    ([CUDA], "draw(40, 12)", "norm", 0, None),
    ([CUDA], "draw(12, 700)", "var", 1, None),
    ([CUDA], "draw(3, 5, 301)[:, 1:, 2:]", "sum", 2, None),
    ([CUDA], "draw(12, 1001)[:, 3:]", "nansum", 1, None),
    ([CUDA], "cancelling(12, 1000).half()", "sum", 1, None),
    ([CUDA], "cancelling(12, 1000).half()", "nansum", 1, None),
    ([CUDA], "cancelling(12, 1000).bfloat16()", "nansum", 1, None),
    ([CUDA], "cancelling(12, 1000).half()", "sum", 1, torch.float32),
    ([CUDA], "cancelling(12, 1000).bfloat16()", "mean", 1, torch.float32),
    ([CUDA], "torch.ones(3, 5592409)", "mean", 1, None),
]
SCANS = ["draw(65536, 64).half()", "draw(300, 200).half()", "draw(3, 20000)"]

INPUTS = """
def draw(*shape):
    torch.manual_seed(0)
    return torch.rand(shape) - 0.5


def cancelling(rows, columns):
    # Large terms cancel, so that the roundings of float32 show in a result of 16 bits.
    x = draw(rows, columns)
    x[:, :20] = 2.0**15
    x[:, -20:] = -(2.0**15)
    return x
"""
HEAD = f"""# Written by tools/record_gpu_orders.py, from PyTorch's headers. No GPU gave these results.

{INPUTS}

def on(device, compute):
    return tsr.compare(compute, device)[device].value.cpu()

"""


def main() -> None:
    scope: dict[str, Any] = {"torch": torch}
    exec(INPUTS, scope)  # noqa: S102
    np.seterr(invalid="ignore")
    lines = [HEAD]
    for gpus, code, name, dim, dtype in REDUCTIONS:
        x = eval(code, scope)
        call = f"x.{name}(dim={dim}{f', dtype={dtype}' if dtype else ''})"
        lines.append(f"x = {code}")
        for gpu in gpus:
            expected = torch.tensor(reduce(gpu, FOLDS[name], x, dim)).to(dtype or x.dtype).tolist()
            lines.append(
                f'assert on("{gpu.name}", lambda: {call}).flatten().tolist() == {expected}'
            )
    for code in SCANS:
        result = cumsum(eval(code, scope).numpy())
        kind = f"int{8 * result.itemsize}"
        checksum = np.ascontiguousarray(result).view(kind).sum(dtype=np.int64)
        lines.append(f"x = {code}")
        lines.append(
            f'assert on("cuda", lambda: x.cumsum(1)).view(torch.{kind}).sum() == {checksum}'
        )
    TEST.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
