"""Write what real PyTorch gives for every op's samples and for long reductions, as a file of results.

The file starts with comments that say what made it. Each other line is a call of `case` in
judge.tsr, which holds the code of the case as well as its result.
"""

import argparse
import ast
import multiprocessing
import platform
import random
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[2] / "tools"))
import record_samples

FORMAT = "# tsr measured results 1"
METHODS = {"float64": "double", "float32": "float", "float16": "half", "bfloat16": "bfloat16"}

# The shape of an input `x`, and an expression.
Listed = tuple[tuple[int, ...], str]

# The model claims these to the bit. The shapes reach every way to share out a reduction.
SHAPES = [(1, 4), (3, 96), (2, 4099), (64, 8), (700, 6), (1, 100000), (70000, 4), (1, 1000000)]
FOLDS = ["x.sum()", "x.sum(0)", "x[:, 1:].sum(1)", "x.mean(1)", "x.nansum(1)", "x.norm(dim=1)"]
FOLDS += ["x.var(1)", "x.std()", "x.sum(1, dtype=torch.float32)"]
EXACT: list[Listed] = [(shape, fold) for shape in SHAPES for fold in FOLDS]
EXACT += [(shape, f"x.cumsum({dim})") for shape in SHAPES if shape[0] > 1 for dim in (0, 1)]
EXACT += [((16, 2**19), "x.sum(1)"), ((65536, 64), "x.cumsum(1)"), ((3, 20000), "x.cumsum(1)")]
EXACT += [
    ((3, 5, 301), "x[:, 1:, 2:].sum(2)"),
    ((3, 200), "(x / 8 + 1).prod(1)"),
    ((8,), "x / 41, x + 2049, x * 0.1, x / x.flip(0)"),
    ((8,), "(x * 99).long() // 0"),
    ((8,), "(x * 99).long() % 0"),
    ((8,), "x.long()[None] @ x.long()[:, None]"),
    ((8,), "(x / 0).int(), (x * 0 / 0).int(), (x * 0 + 128).char()"),
    ((1, 2, 4, 4), "F.conv_transpose2d(x, x.new_ones(2, 0, 3, 3))"),
]
EXACT += [
    (shape, f"F.interpolate(x, scale_factor={factor}, mode='{mode}')")
    for size, scale in [(3, 2.3), (5, 1.7), (4, 1.2), (26, 0.85)]
    for shape, factor in [((1, 1, size), scale), ((1, 1, 1, size), (1, scale))]
    for mode in ["nearest", "nearest-exact"]
]
# The order of these is a library's own.
CLOSE: list[Listed] = [
    ((5000,), "x.cumsum(0)"),
    ((2, 40000), "x.cummax(1)"),
    ((2, 5000), "x.softmax(1), x.logsumexp(1), F.layer_norm(x, (5000,))"),
    ((8, 3000), "x @ x.t()"),
    ((3000,), "x[:999].index_add(0, torch.arange(3000) % 999, x)"),
    ((2, 2, 4, 4), "F.conv2d(x.contiguous(memory_format=torch.channels_last), x[..., 1:, 1:])"),
]


@dataclass
class Case:
    dtype: str
    name: str
    is_exact: bool
    seed: int
    inputs: dict[str, str]
    expression: str

    def functions(self) -> str:
        inputs = ", ".join(self.inputs.values())
        return f"lambda: [{inputs}], lambda {', '.join(self.inputs)}: ({self.expression})"

    def line(self, result: list[Any]) -> str:
        about = f"{self.dtype!r}, {self.name!r}, {self.is_exact}, {self.seed}"
        return f"case({about}, {self.functions()}, {result})"


def cases(dtype: str) -> Iterator[Case]:
    paths = sorted(record_samples.SAMPLES.glob("*.txt"))
    samples = [line for path in paths for line in path.read_text().splitlines()]
    for sample in dict.fromkeys(line for line in samples if line and not line.startswith("#")):
        rng = random.Random(sample)
        names = {node.id for node in ast.walk(ast.parse(sample)) if isinstance(node, ast.Name)}
        drawn = {name: record_samples.draw(rng, name, METHODS[dtype]) for name in sorted(names)}
        inputs = {name: code.replace("torch.rand", "rand") for name, code in drawn.items() if code}
        yield Case(dtype, sample, False, rng.randrange(1000), inputs, sample)
    for is_exact, listed in [(True, EXACT), (False, CLOSE)]:
        for shape, code in listed:
            inputs = {"x": f"(rand({shape}) - 0.4375).{METHODS[dtype]}()"}
            yield Case(dtype, f"{code} of {shape}", is_exact, 0, inputs, code)


def generator_state(device: str) -> list[int]:
    state = torch.cuda.get_rng_state() if device == "cuda" else torch.get_rng_state()
    return list(state.tolist())


def measure(case: Case, device: str, scope: dict[str, Any]) -> list[Any]:
    inputs, compute = eval(case.functions(), scope)
    torch.manual_seed(case.seed)
    arguments = inputs()
    before = generator_state(device)
    try:
        result = compute(*arguments)
        # This waits for a device-side assert.
        torch.ones(1).cpu()
    except Exception as error:  # noqa: BLE001
        return list(scope["describe_error"](error))
    leaves = list(scope["describe"](result))
    if generator_state(device) == before:
        return leaves
    return [leaf if isinstance(leaf, str) else (*leaf[:3], None) for leaf in leaves]


def work(todo: list[Case], device: str, parent: Connection) -> None:
    """Sends the hardware's name, and then results for as long as the device works."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    torch.set_default_device(device)
    if device == "cuda":
        gpu = torch.cuda.get_device_properties(0)
        parent.send(f"{gpu.name}, {gpu.multi_processor_count} multiprocessors")
    else:
        parent.send(f"{platform.machine()}, no GPU")
    scope = {"nn": torch.nn, "F": torch.nn.functional}
    exec((HERE / "describe.tsr").read_text(), scope)  # noqa: S102
    for case in todo:
        parent.send(measure(case, device, scope))
        try:
            torch.ones(1).cpu()
        except RuntimeError:
            return


def measure_all(todo: list[Case], device: str) -> tuple[str, list[list[Any]]]:
    """A device-side assert ruins its process, so a new one goes on from the next case."""
    hardware = ""
    results: list[list[Any]] = []
    while len(results) < len(todo):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        arguments = (todo[len(results) :], device, sender)
        child = multiprocessing.get_context("fork").Process(target=work, args=arguments)
        child.start()
        sender.close()
        hardware = receiver.recv()
        try:
            while True:
                results.append(receiver.recv())
        except EOFError:
            child.join()
        if child.exitcode != 0 and len(results) < len(todo):
            results.append(["crashes"])
    return hardware, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("dtype", choices=list(METHODS))
    parser.add_argument("file", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    args = parser.parse_args()
    todo = list(cases(args.dtype))[:: args.every]
    hardware, results = measure_all(todo, args.device)
    lines = [FORMAT, f"# device: {args.device}", f"# hardware: {hardware}"]
    lines.append(f"# PyTorch: {torch.__version__}")
    lines += [case.line(result) for case, result in zip(todo, results, strict=True)]
    args.file.write_text("\n".join(lines) + "\n")
    print(f"PyTorch {torch.__version__} on {hardware} gave {len(results)} results: {args.file}")


if __name__ == "__main__":
    main()
