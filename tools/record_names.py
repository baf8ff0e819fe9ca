"""Record the public names of Python and PyTorch, so that tsr can tell its own gaps from typos.

Run it with PyTorch installed, from the root of the project.
"""

import builtins
import importlib
import pathlib

import numpy
import torch

MODULES = [
    "collections",
    "contextlib",
    "copy",
    "functools",
    "itertools",
    "math",
    "numpy",
    "operator",
    "random",
    "typing",
    "warnings",
    "torch.fft",
    "torch.linalg",
    "torch.signal.windows",
    "torch.special",
    "torch.nn.init",
    "torch.testing",
    "sys",
    "time",
    "torch",
    "torch.autograd",
    "torch.cuda",
    "torch.nn.utils",
    "torch.optim",
    "torch.nn",
    "torch.nn.functional",
    "torch.utils",
    "torch.utils.deterministic",
]
INSTANCES: dict[str, object] = {
    "builtins": builtins,
    "complex": 0j,
    "dict": {},
    "float": 0.0,
    "int": 0,
    "list": [],
    "range": range(0),
    "set": set(),
    "slice": slice(0),
    "str": "",
    "tuple": (),
    "numpy.ndarray": numpy.ndarray,
    "torch.Size": torch.Size(),
    "torch.Tensor": torch.Tensor,
    "torch.autograd.Function": torch.autograd.Function,
    "torch.autograd.FunctionCtx": torch.autograd.function.BackwardCFunction,
    "torch.optim.Optimizer": torch.optim.Optimizer,
    "torch.device": torch.device("cpu"),
    "torch.dtype": torch.float32,
}


def main() -> None:
    owners = {name: importlib.import_module(name) for name in MODULES} | INSTANCES
    lines = [
        " ".join([owner, *(name for name in dir(value) if not name.startswith("_"))])
        for owner, value in sorted(owners.items())
    ]
    # Users add private attributes to modules, so there a leading underscore proves nothing.
    layers = [torch.nn.Conv1d(1, 1, 1), torch.nn.Embedding(1, 1), torch.nn.MultiheadAttention(1, 1)]
    layers += [torch.nn.ModuleList(), torch.nn.ModuleDict(), torch.nn.Sequential()]
    layers += [torch.nn.ParameterList(), torch.nn.ParameterDict(), torch.nn.SyncBatchNorm(1)]
    layers += [torch.nn.RNNBase("GRU", 1, 1), torch.nn.LSTM(1, 1), torch.nn.EmbeddingBag(1, 1)]
    for layer in [torch.nn.Module(), *layers]:
        inherited = set() if type(layer) is torch.nn.Module else set(dir(torch.nn.Module()))
        # A layer that is being built does not lack the tensors that it has yet to register.
        inherited |= layer.state_dict().keys()
        names = [name for name in dir(layer) if name not in inherited and "__" not in name]
        lines.append(" ".join([f"torch.nn.{type(layer).__name__}", *names]))
    pathlib.Path("lang/src/real_names.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
