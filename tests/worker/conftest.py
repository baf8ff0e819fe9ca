import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# Python imports this first. `flip` ignores the strides of gapped inputs, and the others misbehave.
PLANTED = """
import os, signal, sys, time
print("a greeting on standard output")
import torch

with open(os.environ["PIDS"], "a") as pids:
    print(os.getpid(), file=pids)

real_flip = torch.flip

def flip(x, dims):
    if x.dim() and x.stride(-1) > 1:
        x = x.as_strided(x.shape, torch.empty(x.shape).stride())
    return real_flip(x, dims)

def noisy(x):
    print("tsr\\0frame and more")
    os.write(1, b"tsr\\0frame" + bytes(range(256)))
    return x + 1

def hang(x):
    open(os.environ["PIDS"] + ".hanging", "w").close()
    time.sleep(600)

def fail(*arguments, **keywords):
    raise RuntimeError("CUDA error: device-side assert triggered")

# As on a GPU, the op returns, and whatever touches the device after it fails.
def trip_assert(x):
    torch.Tensor.cpu = fail
    return x + 1

def trip_assert_at_once(x):
    torch.ones = torch.neg = fail
    fail()

torch.exp, torch.log = trip_assert, trip_assert_at_once
torch.flip, torch.cos, torch.tan = flip, noisy, hang
torch.sin = lambda x: os.kill(os.getpid(), signal.SIGFPE)
"""


class Tsr:
    """Runs tsr in a folder of its own, with this Python as its worker."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if "TSR_" not in name}
        self.env |= {"TSR_PYTHON": sys.executable, "XDG_CONFIG_HOME": str(folder / "config")}

    def start(self, *arguments):
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [os.environ["TSR"], *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            text=True,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
        )

    def __call__(self, *arguments, typed=""):
        """The exit code, and the output with all its space as single blanks."""
        process = self.start(*arguments)
        output = process.communicate(typed, timeout=600)[0]
        return process.returncode, " ".join(output.split())


@pytest.fixture
def tsr(tmp_path):
    return Tsr(tmp_path)


@pytest.fixture
def faulty(tsr, tmp_path):
    (tmp_path / "planted").mkdir()
    (tmp_path / "planted/sitecustomize.py").write_text(PLANTED)
    tsr.env |= {"PYTHONPATH": str(tmp_path / "planted"), "PIDS": str(tmp_path / "pids")}
    return tsr
