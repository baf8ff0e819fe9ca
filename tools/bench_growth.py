"""Time work on n pieces and on ten times as many. See docs/performance.md."""

import argparse
import re
import sys

from bench import build, output

SMALL = "xs = [torch.ones(2) for _ in range(n)]"
TRACKED = "xs = [torch.ones(2, requires_grad=True) for _ in range(n)]"
ROWS = "x = torch.ones(n, 16, requires_grad=True)"
CACHE = "cache, zeros = torch.zeros(n, 512), torch.zeros(1, 512)"
EACH = "for i in range(n): "

# Each has a setup, and then the statements that are timed.
WORKLOADS: dict[str, tuple[str, str]] = {
    "s += x": ("s = ''", EACH + "s += 'abcdefghé'"),
    "d[k] += x": ("d = {0: ''}", EACH + "d[0] += 'abcdefgh'; d[0][-1]"),
    "s[i]": ("s = 'aé' * n", EACH + "s[i], s[-i], len(s)"),
    "del d[k]": ("d = dict.fromkeys(range(n))", EACH + "del d[next(iter(d))]"),
    "k in d.keys()": ("d = dict.fromkeys(range(n))", EACH + "i in d.keys(), d == {}"),
    "set.remove": ("s = set(range(n))", EACH + "s.remove(i)"),
    "set operators": ("s = set()", EACH + "s |= {i}; s & {i}, {i} - s, {i} <= s"),
    "pop(0)": ("a = [0] * 10 * n", EACH + "a.pop(0); a.remove(0); a.insert(0, 0); del a[:1]"),
    "reversed": ("a = [0] * n", EACH + "next(reversed(a)), a == []"),
    "sorted": ("a = [i * 7919 % 10007 for i in range(n)]", "sorted(a)"),
    "live cycles": ("kept = []", EACH + "a = []; a.append(a); kept.append(a)"),
    "ModuleList[i]": ("m = nn.ModuleList(nn.Module() for _ in range(n))", EACH + "m[i]"),
    "stack": (SMALL, "torch.stack(xs); torch.stack(xs, 1); torch.vstack(xs)"),
    "cat": (SMALL, "torch.cat(xs); torch.cat(xs, out=torch.empty(2 * n))"),
    "tensor of tensors": ("xs = [torch.ones(()) for _ in range(n)]", "torch.tensor(xs)"),
    "unbind": ("x = torch.ones(n, 2)", "x.unbind(); x.split(1); x.tensor_split(n)"),
    "stack, backward": (TRACKED, "torch.stack(xs).sum().backward()"),
    "grad of many": (TRACKED, "torch.autograd.grad(torch.cat(xs).sum(), xs)"),
    "unbind, backward": (ROWS, "torch.stack(x.unbind()).sum().backward()"),
    "split, backward": (ROWS, "torch.cat(x.split(1)).sum().backward()"),
    "NaN into a cache": (CACHE, EACH + "cache[i] = zeros[0] / 0; cache[: i + 1]"),
    "NaN by index": (CACHE, EACH + "cache.index_copy_(0, torch.tensor([i]), zeros / 0)"),
    "NaN in place": (CACHE, EACH + "cache[i] /= 0; cache[i] = 0"),
    "a mask on each row": (CACHE + "; mask = zeros.log()", EACH + "(cache[i] + mask).exp()"),
    "comparisons in a large session": (
        "kept = [[i] for i in range(n)]",
        "for i in range(n // 100): tsr.compare(lambda: torch.ones(2) + 1, ['cpu', 'cuda'])",
    ),
}

SCRIPT = """
import time
n = {count}
{setup}
began = time.perf_counter()
{statements}
print(time.perf_counter() - began)
"""
# Linear work gives 10, and quadratic work 100.
MAX_RATIO = 25


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tsr", help="the program to time; by default a release build is made")
    parser.add_argument("--count", type=int, default=10_000, help="n")
    parser.add_argument("--only", default="", metavar="REGEX", help="the workloads to run")
    args = parser.parse_args()
    program = args.tsr or build()

    print("| workload | n, ms | 10 n, ms | ratio |\n| --- | ---: | ---: | ---: |")
    too_steep: list[str] = []
    for name, (setup, statements) in WORKLOADS.items():
        if not re.search(args.only, name):
            continue
        few, many = (
            float(output(program, SCRIPT.format(count=count, setup=setup, statements=statements)))
            for count in (args.count, 10 * args.count)
        )
        print(f"| {name} | {few * 1000:.1f} | {many * 1000:.1f} | {many / few:.1f} |", flush=True)
        if many > MAX_RATIO * few:
            too_steep.append(name)
    if too_steep:
        print(f"\nMore than {MAX_RATIO} times as long: {'; '.join(too_steep)}")
    return int(bool(too_steep))


if __name__ == "__main__":
    sys.exit(main())
