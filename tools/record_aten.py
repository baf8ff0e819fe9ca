"""Record the schema of each ATen overload, which `torch.ops.aten` and the op table are held to.

Run it with PyTorch installed, from the root of the project.
"""

import pathlib

import torch

DESTINATION = pathlib.Path("engine/src/op/aten/schemas.txt")


def flags(schema: torch.FunctionSchema, dispatched: set[str]) -> list[str]:
    """What the schema itself does not say. `schema.rs` explains each flag."""
    name = f"{schema.name}.{schema.overload_name}".rstrip(".")
    if name not in dispatched:
        return ["script"]
    found = [
        f"autocast_{device.lower()}"
        for device in ["CPU", "CUDA"]
        if torch._C._dispatch_has_kernel_for_dispatch_key(name, f"Autocast{device}")
    ]
    if torch._C._should_allow_numbers_as_tensors(schema.name.removeprefix("aten::")):
        found.append("numbers")
    return found


def main() -> None:
    dispatched = set(torch._C._dispatch_get_all_op_names())
    names = {schema.name for schema in torch._C._jit_get_all_schemas()}
    lines = []
    for name in sorted(name for name in names if name.startswith("aten::")):
        # A call that names no overload tries them in this order.
        for schema in torch._C._jit_get_schemas_for_operator(name):
            words = [str(schema).removeprefix("aten::"), *flags(schema, dispatched)]
            lines.append(" #".join(words))
    DESTINATION.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
