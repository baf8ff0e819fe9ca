import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

TSR = os.environ["TSR"]
ROOT = Path(__file__).parents[2]


class Runner:
    """Runs commands in a folder of their own."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "TSR_PYTHON": sys.executable, "OMP_NUM_THREADS": "1"}
        # What an installed wheel gives.
        self.installed = {
            "PYTHONPATH": str(ROOT / "python"),
            "PATH": os.pathsep.join([os.path.dirname(TSR), os.environ["PATH"]]),
        }

    def write(self, code, name="program.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(code).lstrip("\n"))
        return name

    def run(self, *command, environment=(), **options):
        return subprocess.run(
            command,
            cwd=self.folder,
            env={**self.environment, **dict(environment)},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **options,
        )

    def watched(self, code, *flags, **options):
        return self.run(TSR, "python", *flags, self.write(code), **options)

    def python(self, *arguments, **options):
        return self.run(sys.executable, *arguments, environment=self.installed, **options)


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)
