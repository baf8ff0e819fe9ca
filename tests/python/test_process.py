"""A watched program is the program that plain Python runs."""

import os
import re
import signal
import subprocess
import sys

import pytest
from conftest import TSR

CLOSING_LINE = re.compile(r"tsr: no findings in [\d,]+ ops?\n$")


def assert_as_plain(runner, *arguments, **options):
    plain = runner.run(sys.executable, *arguments, **options)
    watched = runner.run(TSR, "python", *arguments, **options)
    assert CLOSING_LINE.search(watched.stderr), watched.stderr
    outcome = watched.returncode, watched.stdout, CLOSING_LINE.sub("", watched.stderr)
    assert outcome == (plain.returncode, plain.stdout, plain.stderr)
    return plain


ECHO = (
    "import sys; print(sys.argv, sys.path[0], __name__, input(), 'torch' in sys.modules); exit(7)"
)


@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"], ["-u", "-c", ECHO]])
def test_arguments_input_and_exit_code(runner, program):
    runner.write(ECHO)
    plain = assert_as_plain(runner, *program, "--deny", "-i", "--", "a b", input="typed\n")
    assert plain.returncode == 7


def test_tracebacks_and_warnings_name_the_programs_own_lines(runner):
    code = """
    import threading, traceback, torch
    for _ in range(2):
        torch.add(torch.ones(2), 1, out=torch.ones(1))  # tsr: allow resized-out
    torch.add(torch.ones(2), 1, out=torch.ones(1))  # tsr: allow resized-out
    try:
        torch.ones(1, requires_grad=True).numpy()
    except RuntimeError:
        traceback.print_exc()
    thread = threading.Thread(target=lambda: torch.ones(2) + torch.ones(3), name="worker")
    thread.start()
    thread.join()
    torch.nn.Linear(2, 2)(torch.ones(3))
    """
    plain = assert_as_plain(runner, runner.write(code))
    assert (plain.stderr.count("Traceback"), plain.stderr.count("UserWarning")) == (3, 2)


def test_the_environments_own_sitecustomize_still_runs(runner):
    runner.write("print('customized')", "site/sitecustomize.py")
    plain = assert_as_plain(runner, "-c", "pass", environment={"PYTHONPATH": "site"})
    assert plain.stdout == "customized\n"


def test_the_judge_is_no_child_to_wait_for(runner):
    code = "import os, torch; x = torch.empty(2); x[0] = 1; x[0].item(); os.wait()"
    assert "ChildProcessError" in assert_as_plain(runner, "-c", code).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_reach_the_program(runner, number):
    code = "import torch\nprint(flush=True)\nwhile True: torch.ones(2).log().sub(1).exp()"
    command = [TSR, "python", "-c", code]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=runner.environment, text=True, **pipes) as program:
        program.stdout.readline()
        program.send_signal(number)
        _, errors = program.communicate(timeout=60)
    assert program.returncode == -number
    assert ("KeyboardInterrupt" in errors) == (number == signal.SIGINT)
    assert "_tsr" not in errors


def test_a_judge_that_is_gone_stops_nothing_and_gives_no_all_clear(runner):
    code = """
    import torch
    from _tsr.judge import JUDGE
    JUDGE.run = {**JUDGE.run, "binary": "true"}
    print(torch.zeros(1).log().exp().item())
    """
    done = runner.watched(code, "--deny", "all")
    assert (done.returncode, done.stdout) == (1, "0.0\n")
    assert "the watch has failed" in done.stderr


def test_a_missing_python_or_torch_exits_with_4(runner):
    done = runner.run(TSR, "python", "--python", "no-such-python", "program.py")
    assert (done.returncode, "cannot run no-such-python" in done.stderr) == (4, True)

    runner.run(sys.executable, "-m", "venv", "--without-pip", "bare")
    done = runner.watched("print('ran')", "--python", "bare/bin/python")
    assert (done.returncode, done.stdout, "has no torch" in done.stderr) == (4, "", True)


def test_options_that_would_leave_the_program_unwatched_are_refused(runner):
    done = runner.run(TSR, "python", "-uI", "-c", "pass")
    assert (done.returncode, "nothing would be watched" in done.stderr) == (2, True)


def test_a_run_leaves_no_file_behind(runner):
    (runner.folder / "temporary").mkdir()
    environment = {"TMPDIR": str(runner.folder / "temporary")}
    done = runner.watched("import torch; torch.empty(1).item()", environment=environment)
    assert "1 finding" in done.stderr
    assert os.listdir(runner.folder / "temporary") == []


def test_an_untouched_allocation_takes_no_memory(runner):
    code = """
    import resource, torch
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    cache = torch.empty(1 << 28)
    cache[:4] = 1
    print(cache[:4].sum().item(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 50_000)
    """
    assert runner.watched(code).stdout == "4.0 True\n"
