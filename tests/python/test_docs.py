"""The examples in the README and the manual that need PyTorch.

A `shell-session` block is one `$ tsr …` command, in which `…` stands for any lines. A `py` block
is a program that must end well.
"""

import re
import shlex
import subprocess

import pytest
from conftest import ROOT, TSR


def blocks(language):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    found = [
        pytest.param(it, id=page.stem) for page in pages for it in fence.findall(page.read_text())
    ]
    assert found
    return found


@pytest.mark.parametrize("block", blocks("shell-session"))
def test_commands_show_what_the_docs_say(runner, block):
    command, *shown = block.removeprefix("$ tsr ").splitlines()
    done = subprocess.run(
        [TSR, *shlex.split(command)],
        cwd=ROOT,
        env={**runner.environment, "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    pattern = "".join("(.*\n)*" if line == "…" else re.escape(line) + "\n" for line in shown)
    # Each version of PyTorch dispatches its own number of views.
    pattern = re.sub(r"[\d,]+(?=\\ ops)", lambda _: r"[\d,]+", pattern)
    assert re.fullmatch(pattern, done.stdout), done.stdout


@pytest.mark.parametrize("block", blocks("py"))
def test_programs_in_the_docs_pass(runner, block):
    done = runner.python(runner.write(block))
    assert done.returncode == 0, done.stderr
