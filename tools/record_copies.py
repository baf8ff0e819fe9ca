"""Write tests/debugger/kernel_copies.tsr: the copies that PyTorch's profiler sees inside ops.

Run it with PyTorch 2.16 from the root of the project.
"""

import itertools
import math
import pathlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.autograd.profiler_util import FunctionEvent

PRELUDE = """\
ones = torch.ones(4)


def plain(*shape):
    return torch.ones(shape)


def gapped(*shape):
    return torch.ones(*shape, 2)[..., 0]


def turned(*shape):
    return torch.ones(shape[::-1]).permute(*reversed(range(len(shape))))


def last(*shape):
    return torch.ones(shape[0], *shape[2:], shape[1]).movedim(-1, 1)
"""
CHECK = """

def check(function, x, w, sizes):
    (row,) = tsr.trace(lambda: function(x, w)).rows
    operands = {"input": x, "weight": w, "bias": w}
    assert sorted(operands[name].numel() for name in row.copies) == sizes, row


"""
LAYOUTS = ["plain", "gapped", "turned", "last"]
IMAGE = (2, 4, 5, 6)
# A call, and the shapes of its `x` and its `w`.
CALLS = [
    ("x.softmax(1)", IMAGE, None),
    ("F.log_softmax(x, -1)", IMAGE, None),
    ("x.softmax(1, dtype=torch.float64)", IMAGE, None),
    ("F.layer_norm(x, (6,))", IMAGE, None),
    ("F.layer_norm(x, (5, 6), w, w)", IMAGE, (5, 6)),
    ("F.group_norm(x, 2)", IMAGE, None),
    ("F.batch_norm(x, ones, ones)", IMAGE, None),
    ("F.max_pool2d(x, 2)", IMAGE, None),
    ("F.avg_pool2d(x, 2)", IMAGE, None),
    ("F.adaptive_max_pool2d(x, 2)", IMAGE, None),
    ("F.conv1d(x, w)", (2, 4, 6), (8, 4, 3)),
    ("F.conv2d(x, w)", IMAGE, (8, 4, 3, 3)),
    ("F.conv2d(x, w)", IMAGE, (8, 4, 1, 1)),
    ("F.conv2d(x, w)", IMAGE[1:], (8, 4, 3, 3)),
    ("F.conv2d(x, w, groups=2)", IMAGE, (8, 2, 3, 3)),
    ("F.conv3d(x, w)", (2, 4, 3, 5, 6), (8, 4, 2, 2, 2)),
    ("F.conv_transpose2d(x, w)", IMAGE, (4, 8, 3, 3)),
]


def copied_sizes(event: FunctionEvent) -> Iterator[int]:
    for inner in event.cpu_children:
        if inner.name in ("aten::clone", "aten::_to_copy"):
            # A Python number that is converted is no operand.
            if inner.input_shapes[0]:
                yield math.prod(inner.input_shapes[0])
        else:
            yield from copied_sizes(inner)


def operands(shape: tuple[int, ...] | None) -> list[str]:
    return [f"{layout}{shape}" for layout in LAYOUTS] if shape else ["None"]


def main() -> None:
    torch.set_num_threads(1)
    names: dict[str, Any] = {"torch": torch, "F": torch.nn.functional}
    exec(PRELUDE, names)  # noqa: S102
    lines = []
    for call, *shapes in CALLS:
        lines.append(f"f = lambda x, w: {call}\n")
        for x, w in itertools.product(*map(operands, shapes)):
            function, *given = eval(f"(lambda x, w: {call}), {x}, {w}", names)
            with torch.autograd.profiler.profile(record_shapes=True) as profile:
                function(*given)
            outermost = [event for event in profile.function_events if event.cpu_parent is None]
            sizes = sorted(size for event in outermost for size in copied_sizes(event))
            lines.append(f"check(f, {x}, {w}, {sizes})\n")
    header = "# Written by tools/record_copies.py, from the profiler of PyTorch.\n"
    path = pathlib.Path("tests/debugger/kernel_copies.tsr")
    path.write_text(header + PRELUDE + CHECK + "".join(lines))


if __name__ == "__main__":
    main()
