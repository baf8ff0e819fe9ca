"""`--export` and `-i`: hands the call behind a finding to a script, or to the prompt."""

from __future__ import annotations

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from _tsr.judge import JUDGE, Finding, Json, JudgeError

# What the audit knows of the wrong result that it is about to report.
audited: Json = None


def hand_on(finding: Finding, handle: Json) -> None:
    try:
        if JUDGE.run.get("export"):
            _export(finding, handle)
        # Only one process can have the terminal.
        if JUDGE.run.get("interactive") and JUDGE.run["main"] == os.getpid():
            _open_prompt(handle)
    except (JudgeError, OSError) as error:
        JUDGE.write(f"tsr: cannot hand this finding on: {error}\n")


def _export(finding: Finding, handle: Json) -> None:
    test, report = JUDGE.ask(
        {"Export": [handle, audited if finding.kind == "wrong-result" else None]}
    )
    title = " ".join(
        f"# The {finding.kind} finding of {finding.file}:{finding.line}, shrunk.".split()
    )
    stem = f"{Path(finding.file).stem}_{finding.line}_{finding.kind.replace('-', '_')}"
    commands = {
        ".tsr": [JUDGE.run["binary"], "run", "--python", sys.executable],
        ".py": [sys.executable],
    }
    scripts = {".tsr": test, ".py": report}
    if finding.kind == "wrong-result" and audited["preamble"]:
        # tsr's language cannot define a kernel.
        del scripts[".tsr"]
    for suffix, text in scripts.items():
        path = _write_new(Path(JUDGE.run["export"]), stem, suffix, f"{title}\n{text}")
        if finding.kind == "device" and suffix == ".py":
            outcome = f"it needs a real {handle['column']}, and was not run"
        else:
            outcome = _confirmation([*commands[suffix], str(path)])
        JUDGE.write(f"exported {os.path.relpath(path)}: {outcome}\n")


def _write_new(folder: Path, stem: str, suffix: str, text: str) -> Path:
    """An earlier export may have been edited, so no file is replaced."""
    for number in itertools.count(1):
        path = folder / f"{stem}{f'_{number}' * (number > 1)}{suffix}"
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            continue
        return path
    raise AssertionError


def _confirmation(command: list[str]) -> str:
    done = subprocess.run(
        command,
        env=_unwatched(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == 1 and "AssertionError" in done.stderr:
        return "it shows the fault"
    return "it does NOT show the fault" + (", and ends in another error" if done.returncode else "")


def _open_prompt(handle: Json) -> None:
    with tempfile.TemporaryDirectory(prefix="tsr-") as folder:
        script, call = JUDGE.ask({"HandOff": [handle, os.path.join(folder, "operands.pt")]})
        Path(folder, "operands.tsr").write_text(script, encoding="utf-8")
        JUDGE.write(
            f"The operands are bound for this call; Ctrl-D lets the program go on.\n  {call}\n"
        )
        command = [
            JUDGE.run["binary"],
            "-i",
            "--python",
            sys.executable,
            "run",
            f"{folder}/operands.tsr",
        ]
        # Ctrl-C at the prompt reaches the program too.
        is_main = threading.current_thread() is threading.main_thread()
        handler = signal.signal(signal.SIGINT, lambda *_: None) if is_main else None
        try:
            subprocess.run(command, env=_unwatched(), check=False)
        finally:
            if is_main:
                signal.signal(signal.SIGINT, handler)


def _unwatched() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not name.startswith("TSR_")}
