"""What is found in the programs of `programs/`, and what is not."""

import json
import re
import sys
from pathlib import Path

import pytest
from conftest import TSR

PROGRAMS = Path(__file__).parent / "programs"

# A program that imports tsr has its marks and its history kept, and takes other paths for that.
both_ways = pytest.mark.parametrize("prelude", ["", "import tsr; "], ids=["unedited", "importing"])


def report(runner, name, prelude):
    first, rest = (PROGRAMS / name).read_text().split("\n", 1)
    return json.loads(runner.watched(f"{prelude}{first}\n{rest}", "--format", "json").stdout)


@both_ways
def test_each_fault_is_found_at_its_line_and_nothing_else(runner, prelude):
    found = report(runner, "faulty.py", prelude)
    assert found["exit_code"] == 0, found["stderr"]
    assert "not seen" not in found["stderr"]

    lines = enumerate((PROGRAMS / "faulty.py").read_text().splitlines(), 1)
    comments = ((number, re.search(r"  # finds ([\w-]+): (.*)", line)) for number, line in lines)
    expected = {(number, it[1]): it[2].split(", ") for number, it in comments if it}
    assert sorted((it["line"], it["kind"]) for it in found["findings"]) == sorted(expected)
    for finding in found["findings"]:
        text = " ".join([finding["message"], *map(" ".join, finding["story"].items())])
        missing = [it for it in expected[finding["line"], finding["kind"]] if it not in text]
        assert not missing, finding


@both_ways
def test_correct_code_is_silent_and_gives_what_it_gives_unwatched(runner, prelude):
    found = report(runner, "correct.py", prelude)
    assert (found["exit_code"], found["findings"]) == (0, []), found["stderr"]
    assert found["stdout"] == runner.run(sys.executable, PROGRAMS / "correct.py").stdout
    closing = found["stderr"].splitlines()[-1]
    assert "failed" not in closing, found["stderr"]
    for unseen in ["compiled regions", "subclasses", "without strides"]:
        assert unseen in closing


LIBRARY = """
import torch

class Gate(torch.nn.Module):
    def forward(self, x):
        logs = x.log()
        return logs, x.reciprocal()
"""
MODEL = """
import sys; sys.path.append("site-packages")
import torch, gates.soft
model = torch.nn.Sequential(torch.nn.Sequential(gates.soft.Gate()))
model(torch.zeros(1))
"""


def test_each_line_of_a_library_has_its_own_finding_at_the_users_line(runner):
    runner.write(LIBRARY, "site-packages/gates/soft.py")
    done = runner.watched(MODEL)
    assert done.stderr.count("program.py:4:1: warning[nonfinite]") == 2
    assert "log in 0.0 (Gate) makes -inf" in done.stderr
    assert "Gate.forward, soft.py:5" in done.stderr
    assert "Gate.forward, soft.py:6" in done.stderr


@pytest.mark.parametrize(
    ("allowed", "is_silent"),
    [("Gate", True), ("nonfinite:0.0", True), ("gates/*.py", True), ("overlap:Gate,gate", False)],
)
def test_a_librarys_findings_can_be_allowed(runner, allowed, is_silent):
    runner.write(LIBRARY, "site-packages/gates/soft.py")
    done = runner.watched(MODEL, "--deny", "all", "--allow", allowed)
    assert ("warning" not in done.stderr, done.returncode == 0) == (is_silent, is_silent)


def test_a_denied_finding_in_a_child_fails_the_run_and_loses_no_output(runner):
    code = """
    import subprocess, sys
    log = open("log", "w")
    log.write("kept")
    subprocess.run([sys.executable, "-c", "import torch; torch.empty(1).item()"], check=True)
    print("ended")
    """
    done = runner.watched(code, "--deny", "uninit-read")
    assert (done.returncode, done.stdout) == (1, "ended\n")
    assert re.search(r"tsr: 1 finding in \d+ ops, 1 denied\n$", done.stderr)
    assert (runner.folder / "log").read_text() == "kept"


def test_open_findings_are_told_even_if_the_program_is_killed(runner):
    done = runner.run(
        TSR,
        "python",
        "-c",
        "import os, torch; x = torch.zeros(1).log(); os.kill(os.getpid(), 9)",
        environment={"TMPDIR": str(runner.folder)},
    )
    assert done.returncode == -9
    assert "<string>:1:23: warning[nonfinite]: log makes -inf" in done.stderr
