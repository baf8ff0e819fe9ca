"""Record what scripts print under real PyTorch, as the `.out` files that tsr is held to.

Run it with PyTorch 2.16 on tests/parity/{,repros/}*.tsr, and
with torch_xla 2.9 and PJRT_DEVICE=CPU on tests/parity/xla/*.tsr.
"""

import contextlib
import importlib.util
import pathlib
import runpy
import sys

import torch


def main() -> None:
    # Long sums depend on the number of threads.
    torch.set_num_threads(1)
    if importlib.util.find_spec("torch_xla"):
        importlib.import_module("torch_xla")
    for script in map(pathlib.Path, sys.argv[1:]):
        # Python itself would find the modules beside a script.
        sys.path.insert(0, str(script.parent))
        with script.with_suffix(".out").open("w") as out, contextlib.redirect_stdout(out):
            runpy.run_path(str(script), run_name="__main__")


if __name__ == "__main__":
    main()
