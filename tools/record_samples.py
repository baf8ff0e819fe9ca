"""Draw programs from the op samples, and record what real PyTorch gives for them.

Each line of tests/ops/*.txt is an expression over the inputs below. A program gives them random
values, dtypes and layouts, and `#>` comments hold PyTorch's results, for `tsr test` to check.
GROUP.tsr has the programs in float32 and float64. GROUP.16bit.tsr runs every sample again in
float16 and bfloat16, and holds each result to the bit. Where PyTorch's rounding depends on the
processor, a line ends in `  # ulps=N`, and may be off by N ULPs of its largest element.
"""

import argparse
import ast
import random
import warnings
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "tests" / "ops"
HARNESS = SAMPLES / "half_precision.py"

# The shape of each input, and the range of its values. `m` is a mask, and `z` is complex.
FLOATS: dict[str, tuple[tuple[int, ...], float, float]] = {
    "x": ((3, 4), -4, 4),
    "y": ((3, 4), -4, 4),
    "p": ((3, 4), 1.125, 5),
    "u": ((3, 4), 0.125, 0.875),
    "v": ((4,), -4, 4),
    "w": ((4,), 0.5, 2),
    "square": ((4, 4), -2, 2),
    "batch": ((2, 3, 4), -2, 2),
    "line": ((1, 4, 5), -2, 2),
    "image": ((1, 4, 3, 4), -2, 2),
    "volume": ((1, 2, 2, 3, 4), -2, 2),
}
INTEGERS: dict[str, tuple[tuple[int, ...], int, int]] = {
    "i": ((3, 4), -9, 9),
    "j": ((3, 4), 1, 5),
    "index": ((3, 4), 0, 2),
    "rows": ((2,), 0, 2),
    "labels": ((3,), 0, 3),
}
# In float32, the last printed digit of these groups' results depends on the processor.
IN_DOUBLE = {"linalg"}
SEED = "torch.manual_seed({})"


def laid_out(rng: random.Random, code: str, rank: int) -> str:
    """Code for the same values with other strides."""
    layouts = [code, f"{code}.unsqueeze(-1).expand({'-1, ' * rank}2).contiguous()[..., 1]"]
    if rank > 1:
        layouts.append(f"{code}.transpose(0, -1).contiguous().transpose(0, -1)")
    if rank == 4:
        layouts.append(f"{code}.contiguous(memory_format=torch.channels_last)")
    return rng.choice(layouts)


def draw(rng: random.Random, name: str, dtype: str) -> str | None:
    """Code for an input. Its floats are eighths, which every dtype holds."""
    if name in FLOATS:
        shape, low, high = FLOATS[name]
        code = f"(torch.randint({int(low * 8)}, {int(high * 8) + 1}, {shape}) / 8).{dtype}()"
    elif name in INTEGERS:
        shape, low, high = INTEGERS[name]
        code = f"torch.randint({low}, {high + 1}, {shape})"
    elif name == "m":
        shape, code = (3, 4), "(torch.rand(3, 4) < 0.5)"
    elif name == "z":
        shape, code = (3, 4), "(torch.randint(-9, 9, (3, 4)) + 0.5j * torch.randint(1, 9, (3, 4)))"
    else:
        return None
    return laid_out(rng, code, len(shape))


def expectation(value: Any) -> list[str]:  # noqa: ANN401
    """Space does not count in an expectation, so a repr takes one line."""
    lines = [] if value is None else [" ".join(repr(value).split())]
    if isinstance(value, torch.Tensor):
        layout = f"{str(value.dtype).removeprefix('torch.')} {tuple(value.shape)}"
        # The stride of a dim of size 1 means nothing.
        has_strides = value.dim() > 0 and all(size > 1 for size in value.shape)
        lines.append(layout + (f"  strides {value.stride()}" if has_strides else ""))
    return lines


def names_in(sample: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(sample)) if isinstance(node, ast.Name)}


def program(rng: random.Random, sample: str, group: str) -> list[str]:
    names = names_in(sample)
    dtype = "double" if group in IN_DOUBLE else rng.choice(["float", "float", "double"])
    inputs = [f"{name} = {code}" for name in sorted(names) if (code := draw(rng, name, dtype))]
    setup = "; ".join([SEED.format(rng.randrange(1000)), *inputs])
    scope = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
    exec(setup, scope)  # noqa: S102
    try:
        expected = expectation(eval(sample, scope))
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        expected = [f"raises {type(error).__name__}"]
    return [setup, sample, *(f"#> {line}" for line in expected or [""])]


def half_precision_inputs(seed: int) -> list[str]:
    """Code that fills `inputs`. The floats use every bit, so that an extra rounding shows."""
    codes = {"m": "torch.rand(3, 4) < 0.5"}
    for name, (shape, low, high) in FLOATS.items():
        codes[name] = f"torch.rand({shape}) * {high - low} + {low}"
    for name, (shape, low, high) in INTEGERS.items():
        codes[name] = f"torch.randint({low}, {high + 1}, {shape})"
    return [SEED.format(seed), *(f'inputs["{name}"] = {code}' for name, code in codes.items())]


def half_precision_checks(samples: dict[str, int], seed: int) -> list[str]:
    setup = half_precision_inputs(seed)
    harness: dict[str, Any] = {}
    exec("\n".join([HARNESS.read_text(), *setup]), harness)  # noqa: S102
    lines = [f"%run {HARNESS.relative_to(ROOT).as_posix()}", *setup]
    for sample, ulps in samples.items():
        # Few ops take 16-bit complex numbers.
        if "z" in names_in(sample):
            continue
        outcomes = [repr(harness["outcome"](sample, dtype)) for dtype in harness["DIGITS"]]
        tolerance = f", ulps={ulps}" if ulps else ""
        lines.append(",\n  ".join([f"check({sample!r}", *outcomes]) + f"{tolerance})")
    return lines


def read_samples(path: Path) -> dict[str, int]:
    """Each sample, and the ULPs by which it may be off in 16 bits."""
    samples = {}
    for line in path.read_text().splitlines():
        if line and not line.startswith("#"):
            sample, _, ulps = line.partition("  # ulps=")
            samples[sample] = int(ulps or 0)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="such as math; by default all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=1, help="programs for each sample")
    parser.add_argument("--into", type=Path, default=SAMPLES)
    args = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for path in [SAMPLES / f"{name}.txt" for name in args.groups] or SAMPLES.glob("*.txt"):
        header = f"# Written by tools/record_samples.py from {path.name}, under PyTorch 2.16."
        samples = read_samples(path)
        lines = [header]
        for sample in samples:
            # Seeded by its own text, a sample keeps its program when others are added.
            rng = random.Random(f"{args.seed} {sample}")
            lines += [line for _ in range(args.draws) for line in program(rng, sample, path.stem)]
        (args.into / f"{path.stem}.tsr").write_text("\n".join(lines) + "\n")
        lines = [header, *half_precision_checks(samples, args.seed)]
        (args.into / f"{path.stem}.16bit.tsr").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
