"""Time tsr, and beside it Python with PyTorch if that is installed. See docs/performance.md."""

import argparse
import importlib.util
import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Workload:
    name: str
    setup: str
    statement: str


ACTIVATIONS = "h = torch.randn(8, 512, 768)"
IMAGES = "x = torch.randn(16, 64, 56, 56)"
LOGITS = "z = torch.randn(256, 32000)"
HEADS = "q, k, v = torch.randn(3, 4, 12, 256, 64)"
TRAINING = """
from torch import nn
block = nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True, norm_first=True)
blocks = nn.TransformerEncoder(block, 2, enable_nested_tensor=False)
model = nn.Sequential(nn.Embedding(1000, 256), blocks, nn.LayerNorm(256), nn.Linear(256, 1000))
optimizer = torch.optim.AdamW(model.parameters())
tokens, targets = torch.randint(1000, (2, 8, 128))

def step():
    optimizer.zero_grad()
    F.cross_entropy(model(tokens).flatten(0, 1), targets.flatten()).backward()
    optimizer.step()
"""

# The sizes are those of a small transformer and of ResNet-18.
WORKLOADS = [
    Workload("multiply 8 elements", "v = torch.rand(8)", "v * v"),
    Workload("three views", "v = torch.rand(4, 6)", "v.t()[1:].unsqueeze(0)"),
    Workload("residual add", ACTIVATIONS + "; g = h.clone()", "h + g"),
    Workload("bias add", ACTIVATIONS + "; b = torch.randn(768)", "h + b"),
    Workload("gelu", ACTIVATIONS, "F.gelu(h)"),
    Workload("tanh", ACTIVATIONS, "h.tanh()"),
    Workload("erf", ACTIVATIONS, "h.erf()"),
    Workload("log", ACTIVATIONS + ".abs()", "h.log()"),
    Workload("cast to bfloat16", ACTIVATIONS, "h.bfloat16()"),
    Workload("bfloat16 add", ACTIVATIONS + ".bfloat16()", "h + h"),
    Workload("split heads", ACTIVATIONS, "h.view(8, 512, 12, 64).transpose(1, 2).contiguous()"),
    Workload("layer_norm", ACTIVATIONS, "F.layer_norm(h, [768])"),
    Workload("linear", ACTIVATIONS + "; w = torch.randn(768, 768)", "F.linear(h, w)"),
    Workload("log_softmax", LOGITS, "z.log_softmax(-1)"),
    Workload("argmax", LOGITS, "z.argmax(-1)"),
    Workload("mean over the batch", LOGITS, "z.mean(0)"),
    Workload("cumsum", LOGITS, "z.cumsum(-1)"),
    Workload("topk", LOGITS, "z.topk(50)"),
    Workload("channels_last", IMAGES, "x.to(memory_format=torch.channels_last)"),
    Workload("conv2d", IMAGES + "; w = torch.randn(128, 64, 3, 3)", "F.conv2d(x, w, None, 2, 1)"),
    Workload("max_pool2d", IMAGES, "F.max_pool2d(x, 2)"),
    Workload("randn", "", "torch.randn(8, 512, 768)"),
    Workload("float64 matmul", "m = torch.randn(1024, 1024).double()", "m @ m"),
    Workload(
        "float64 conv2d",
        IMAGES + ".double(); w = torch.randn(64, 64, 3, 3).double()",
        "F.conv2d(x, w, padding=1)",
    ),
    Workload("attention", HEADS, "F.scaled_dot_product_attention(q, k, v)"),
    Workload("causal attention", HEADS, "F.scaled_dot_product_attention(q, k, v, is_causal=True)"),
    Workload("training step", TRAINING, "step()"),
]

# It prints the best time of a call, over five batches of at least 30 ms each.
SCRIPT = """
import time
import torch
import torch.nn.functional as F
{setup}
calls, times = 1, []
while len(times) < 5:
    began = time.perf_counter()
    for _ in range(calls):
        result = {statement}
    taken = time.perf_counter() - began
    if taken < 0.03:
        calls *= 2
    else:
        times.append(taken / calls)
print(min(times))
"""
FIRST_ANSWER = "import torch; print(torch.zeros(2, 3).t().stride())"


def output(program: str, code: str) -> str:
    return subprocess.run([program, "-c", code], check=True, capture_output=True, text=True).stdout


def call_seconds(program: str, workload: Workload) -> float:
    return float(output(program, SCRIPT.format(setup=workload.setup, statement=workload.statement)))


def start_seconds(program: str) -> float:
    times: list[float] = []
    for _ in range(7):
        began = time.perf_counter()
        output(program, FIRST_ANSWER)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def build() -> str:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    return str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "tsr")


def print_row(name: str, seconds: list[float]) -> None:
    cells = [f"{taken * 1000:.4g}" for taken in seconds]
    ratios = [f"{taken / seconds[0]:.2f}" for taken in seconds[1:]]
    print("|", " | ".join([name, *cells, *ratios]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tsr", help="the program to time; by default a release build is made")
    parser.add_argument("--python", help="an interpreter that has PyTorch; by default this one")
    parser.add_argument("--only", default="", metavar="REGEX", help="the workloads to run")
    args = parser.parse_args()
    python = args.python or (sys.executable if importlib.util.find_spec("torch") else None)
    programs: list[str] = [args.tsr or build(), *([python] if python else [])]

    headings = ["tsr, ms", "PyTorch, ms", "ratio"] if python else ["tsr, ms"]
    print("| workload |", " | ".join(headings), "|")
    print("| --- |" + " ---: |" * len(headings))
    ratios: list[float] = []
    for workload in WORKLOADS:
        if re.search(args.only, workload.name):
            seconds = [call_seconds(program, workload) for program in programs]
            print_row(workload.name, seconds)
            ratios.extend(taken / seconds[0] for taken in seconds[1:])
    print_row("launch to first answer", [start_seconds(program) for program in programs])
    if ratios:
        print(f"\nGeometric mean, without the launch: {statistics.geometric_mean(ratios):.2f}")
    elif not python:
        print("\nPyTorch was not timed: give --python an interpreter that has it.")


if __name__ == "__main__":
    main()
