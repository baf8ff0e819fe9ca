"""Record which tensors real PyTorch saves for the backward pass of each op sample.

A tensor counts as saved if backward refuses to run after a write to it. The result is
tests/ops/saving.tsr, in which `tsr test` asks tsr the same.
"""

import ast
import warnings
from typing import Any

import torch
from record_samples import FLOATS, INTEGERS, SAMPLES

# oneDNN saves more of a padded float32 LSTM than tsr's steps do, as docs/gradients.md says.
FUSED_IN_PYTORCH = "torch.lstm(batch"

# It runs in both Python and tsr.
PROBE = '''
def draw(name):
    if name == "m":
        return torch.rand(3, 4) < 0.5
    shape, low, high = RANGES[name]
    if name in FLOATS:
        return torch.rand(shape) * (high - low) + low
    return torch.randint(low, high + 1, shape)

def is_refused(sample, names, tracked, written):
    torch.manual_seed(0)
    inputs = {name: draw(name) for name in names}
    inputs[tracked] = inputs[tracked].requires_grad_().clone()
    result = sample(**inputs)
    result = result[0] if isinstance(result, (tuple, list)) else result
    total = result.sum()
    if written == "again":
        total.backward()
    elif written is not None:
        inputs["result"] = result
        with torch.no_grad():
            inputs[written].copy_(inputs[written].clone())
    try:
        total.backward()
    except RuntimeError:
        return True
    return False

def saved(sample, names, tracked):
    """What the gradient of `tracked` needs. "again" means that a second pass is refused."""
    names = names.split()
    writes = [*names, "result", "again"]
    return " ".join([it for it in writes if is_refused(sample, names, tracked, it)])
'''


def expressions() -> list[str]:
    """The samples, and the items of those that are tuples."""
    text = "".join(path.read_text() for path in sorted(SAMPLES.glob("*.txt")))
    found: list[ast.expr] = []
    for statement in ast.parse(text.replace(".requires_grad_()", "")).body:
        assert isinstance(statement, ast.Expr)
        sample = statement.value
        found += sample.elts if isinstance(sample, ast.Tuple) else [sample]
    samples = [ast.unparse(it) for it in found if not isinstance(it, ast.Name)]
    return [sample for sample in samples if FUSED_IN_PYTORCH not in sample]


def main() -> None:
    warnings.simplefilter("ignore")
    ranges = {**FLOATS, **INTEGERS}
    setup = f"RANGES = {ranges}\nFLOATS = {list(FLOATS)}\n{PROBE}"
    scope: dict[str, Any] = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
    exec(setup, scope)  # noqa: S102
    lines = ["# Written by tools/record_saving.py, under PyTorch 2.16.", setup]
    for sample in expressions():
        used = {node.id for node in ast.walk(ast.parse(sample)) if isinstance(node, ast.Name)}
        names = sorted(used & {*ranges, "m"})
        function = f"lambda {', '.join(names)}: {sample}"
        for tracked in sorted(used & FLOATS.keys()):
            question = f'saved({function}, "{" ".join(names)}", "{tracked}")'
            try:
                if scope["is_refused"](eval(function, scope), names, tracked, None):
                    continue
                lines += [question, f"#> {eval(question, scope)!r}"]
            # The sample raises, or gives no tensor that can be differentiated and written.
            except (RuntimeError, ValueError, TypeError, IndexError, AttributeError, NameError):
                continue
    (SAMPLES / "saving.tsr").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
