"""Record the real signatures of what tsr offers, so that it can tell its gaps from users' mistakes.

Run it with PyTorch installed, from the root of the project, after docs/ops.md has been written.
"""

import ast
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

Parameter = inspect.Parameter
STARS: dict[int, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}

# The types of ATen's schemas, as `engine/src/op/signature.rs` writes them.
TYPES = {
    "Tensor": "Tensor",
    "List[Tensor]": "Tensors",
    "number": "number",
    "int": "int",
    "SymInt": "int",
    "float": "float",
    "bool": "bool",
    "str": "str",
    "List[int]": "Size",
    "ScalarType": "dtype",
    "Device": "device",
    "MemoryFormat": "memory_format",
}
# Python reaches these through their `Tensor` overloads, where `alpha` is a keyword.
UNBOUND = {"aten::add.Scalar", "aten::add_.Scalar", "aten::sub.Scalar", "aten::sub_.Scalar"}
# The modules that each part of lang/library stands in for.
MODULES = {
    "autograd": ["torch.autograd"],
    "nn": ["torch.nn", "torch.nn.init", "torch.nn.utils"],
    "numpy": ["numpy", "numpy.random", "numpy.testing"],
    "safetensors": ["safetensors.torch"],
    "torch": ["torch", "torch.optim"],
}


def from_python(function: Any) -> str | None:  # noqa: ANN401
    """The parameters without types, which Python does not check."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    parts: list[str] = []
    for parameter in parameters:
        if parameter.kind == Parameter.KEYWORD_ONLY and not any("*" in part for part in parts):
            parts.append("*")
        default = "" if parameter.default is Parameter.empty else " = None"
        parts.append(STARS.get(parameter.kind, "") + parameter.name + default)
    return ", ".join(parts)


def from_schema(schema: torch.FunctionSchema, siblings: list[torch.FunctionSchema]) -> str:
    """The parameters that PyTorch's generated binding has for an ATen overload."""
    parts: list[str] = []
    for argument in schema.arguments:
        if argument.kwarg_only and "*" not in parts:
            parts.append("*")
        written = str(argument.real_type)
        required = re.sub(r"^Optional\[(.*)\]$", r"\1", written)
        kind = "ints" if required == "List[int]" and argument.N else TYPES.get(required, "any")
        optional = "|None" if required != written else ""
        default = " = None" if argument.has_default_value() else ""
        name = "input" if argument.name == "self" else argument.name
        parts.append(f"{name}: {kind}{optional}{default}")
    if any(argument.name == "layout" for argument in schema.arguments) and "*" in parts:
        parts.append("requires_grad: bool = None")
    # The overload that takes its results as arguments is part of the same binding.
    counts = [count_outs(other) for other in siblings if positional(other) == positional(schema)]
    if count := max(counts, default=0):
        parts += [] if "*" in parts else ["*"]
        parts.append(f"out: {'Tensor' if count == 1 else 'Tensors'} = None")
    return ", ".join(parts)


def count_outs(schema: torch.FunctionSchema) -> int:
    return sum(argument.is_out for argument in schema.arguments)


def positional(schema: torch.FunctionSchema) -> list[str]:
    return [str(argument.type) for argument in schema.arguments if not argument.kwarg_only]


def of_op(path: str) -> Iterator[str]:
    owner, name = path.rsplit(".", 1)
    is_method = owner == "torch.Tensor"
    function = getattr(torch.Tensor if is_method else importlib.import_module(owner), name, None)
    if inspect.isfunction(function):
        # A function that picks one of two by a flag hides their parameters.
        dispatched = torch._jit_internal.boolean_dispatched.get(function, {})
        written = from_python(dispatched.get("if_false", function)) or ""
        # What `**` takes is passed on, so it proves nothing.
        yield re.sub(r"^self\b", "input", re.sub(r"(, )?\*\*\w+", "", written))
        return
    packet = getattr(torch.ops.aten, getattr(function, "__name__", name), None)
    if packet is None or not callable(function):
        return
    overloads = [getattr(packet, overload) for overload in packet.overloads()]
    schemas = [
        overload._schema
        for overload in overloads
        if torch._C._dispatch_has_kernel(overload.name())
        and torch.Tag.generated not in overload.tags
        and overload.name() not in UNBOUND
    ]
    for schema in schemas:
        has_receiver = [argument.name for argument in schema.arguments[:1]] == ["self"]
        if count_outs(schema) == 0 and (has_receiver or not is_method):
            yield from_schema(schema, [] if is_method else schemas)


def op_lines() -> Iterator[str]:
    rows = [row.split("|") for row in Path("docs/ops.md").read_text().splitlines()]
    spellings = re.findall(r"`(\S+)`", " ".join(row[2] for row in rows if len(row) > 2))
    for spelling in spellings:
        path = re.sub(r"^F\.", "torch.nn.functional.", re.sub(r"^x\.", "torch.Tensor.", spelling))
        if "__" not in path:
            yield from (f"{path}({signature})" for signature in of_op(path))


def library_lines() -> Iterator[str]:
    for file in Path("lang/library").rglob("*.py"):
        part = file.relative_to("lang/library").parts[0].removesuffix(".py")
        if part == "__init__":
            continue
        owners: list[object] = [importlib.import_module(it) for it in MODULES.get(part, [part])]
        if file.name == "tensor.py":
            owners = [torch.Tensor]
        for name, function in counterparts(ast.parse(file.read_text()), owners):
            signature = from_python(function)
            if signature is not None:
                yield f"{name}({signature.replace(' = None', '=None')})"


def counterparts(scope: ast.Module | ast.ClassDef, owners: list[Any]) -> Iterator[tuple[str, Any]]:
    """The real function for each that `scope` defines, under the name that errors give it."""
    for node in scope.body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name.startswith("_"):
            continue
        # A function that would hide a builtin is defined with an underscore after its name.
        names = {node.name, node.name.removesuffix("_")}
        real = [getattr(owner, name) for owner in owners for name in names if hasattr(owner, name)]
        if isinstance(node, ast.ClassDef):
            yield from ((node.name, each.__init__) for each in real if has_own_init(each))
            yield from counterparts(node, real)
        else:
            yield from ((node.name, each) for each in real if is_implemented(each))


def is_implemented(real: Any) -> bool:  # noqa: ANN401
    return callable(real) and real is not torch.nn.Module.forward


def has_own_init(real: Any) -> bool:  # noqa: ANN401
    """The constructors of `object` and of `Module` take anything, and refuse it themselves."""
    return inspect.isfunction(real.__init__) and real.__init__ is not torch.nn.Module.__init__


def main() -> None:
    for path, lines in [
        ("engine/src/op/real_signatures.txt", op_lines()),
        ("lang/src/real_signatures.txt", library_lines()),
    ]:
        Path(path).write_text("".join(f"{line}\n" for line in sorted(set(lines))))


if __name__ == "__main__":
    main()
