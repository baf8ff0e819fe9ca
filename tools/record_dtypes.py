"""Record from PyTorch's OpInfo where a backend takes other dtypes than the CPU does.

Run it with PyTorch and expecttest installed, from the root of the project. It needs no GPU.
"""

import ast
import importlib.util
import pathlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch.testing._internal import common_cuda

if TYPE_CHECKING:
    from torch.testing._internal.opinfo.core import OpInfo

TABLE = pathlib.Path("engine/src/device/dtype_support.txt")
NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
DTYPES = {getattr(torch, name): name for name in NAMES.split()}
# The variants of these ops are named after the value of their `mode` or `reduce`.
WITH_MODES = {"interpolate", "pad", "scatter_reduce", "index_reduce"}
# PyTorch makes these of matrix products, which only some of their calls reach.
COMPOSITE = {"einsum", "tensordot", "inner", "linear", "bilinear"}


def op_infos() -> list["OpInfo"]:
    """OpInfo asks the GPU at hand for its generation, and the model stands for Ampere."""
    common_cuda.SM53OrLater = common_cuda.SM80OrLater = True
    return list(importlib.import_module("torch.testing._internal.common_methods_invocations").op_db)


def failing_on_mps() -> dict[str, set[torch.dtype]]:
    """OpInfo lists dtypes for mps that its tests expect to fail. Only a Mac runs that module."""
    spec = importlib.util.find_spec("torch.testing._internal.common_mps")
    assert spec and spec.origin
    [listed] = [
        node.value
        for node in ast.walk(ast.parse(pathlib.Path(spec.origin).read_text()))
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == "UNIMPLEMENTED_XFAILLIST"
    ]
    assert listed
    failing = eval(ast.unparse(listed), {"torch": torch})
    return {name: set(dtypes or DTYPES) for name, dtypes in failing.items()}


def key_of(info: "OpInfo") -> str | None:
    name: str = info.name.removeprefix("nn.functional.")
    variant = info.variant_test_name
    is_elsewhere = "." in name and not name.startswith("linalg.")
    if is_elsewhere or name in COMPOSITE:
        return None
    if name in WITH_MODES and variant.isalpha():
        return f"{name}:{variant}"
    return None if variant else name


def rows(key: str, info: "OpInfo", failing: set[torch.dtype]) -> Iterator[str]:
    cpu = set(info.dtypes)
    cuda, rocm, mps = (set(info.dtypesIf[name]) for name in ["cuda", "rocm", "mps"])
    # The CPU takes narrower integers in some calls of these ops, which OpInfo cannot list.
    if torch.int64 in cpu - cuda:
        cpu |= {torch.uint8, torch.int8, torch.int16, torch.int32}
    contested = (cpu ^ cuda) | (cpu ^ rocm)
    on_mps = set(info.dtypes) - {torch.float64, torch.complex128}
    # Where OpInfo only repeats the CPU's list for mps, it says nothing about mps.
    refused = (on_mps - mps) | (failing & contested & cpu)
    added = mps - cpu - failing
    open_on_mps = contested - refused - added if mps == on_mps else set()
    columns = {
        "cuda": {"+": cuda - cpu, "-": cpu - cuda},
        "rocm": {"+": rocm - cpu, "-": cpu - rocm},
        "mps": {"+": added, "-": refused, "?": open_on_mps},
        "other": {"?": contested},
    }
    for backend, changes in columns.items():
        words = [
            sign + name
            for sign, dtypes in changes.items()
            for dtype, name in DTYPES.items()
            if dtype in dtypes
        ]
        if words:
            yield " ".join([key, backend, *words])


def main() -> None:
    failing = failing_on_mps()
    lines: list[str] = []
    for info in op_infos():
        if key := key_of(info):
            lines += rows(key, info, failing.get(info.name + info.variant_test_name, set()))
    version = torch.__version__.partition("+")[0]
    header = f"# Written by tools/record_dtypes.py from the OpInfo of PyTorch {version}."
    TABLE.write_text("\n".join([header, *sorted(lines), ""]))


if __name__ == "__main__":
    main()
