"""`pytest --tsr`: watches the tests, and lists their findings at the end."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Generator
from typing import Any

import pytest

SECTION = "tsr"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tsr", "findings in PyTorch code")
    group.addoption("--tsr", action="store_true", help="watch the tests, and list their findings")
    group.addoption(
        "--tsr-deny",
        default="",
        metavar="KINDS",
        help="watch, and fail a test that has a finding of one of these kinds, or of `all`",
    )
    group.addoption(
        "--tsr-allow",
        default="",
        metavar="[KIND:]NAME",
        help="keep silent about these layers, classes of layers, files or folders",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.option.tsr or config.option.tsr_deny:
        config.pluginmanager.register(Watching(config.option.tsr_deny, config.option.tsr_allow))


class Watching:
    def __init__(self, deny: str, allow: str) -> None:
        # Every run of pytest loads this file, so the rest is imported only when it is wanted.
        from _tsr import lifetime
        from _tsr.judge import JUDGE, JudgeError

        if importlib.util.find_spec("torch") is None:
            raise pytest.UsageError("--tsr needs torch")
        self.judge = JUDGE
        self.unclaimed: list[str] = []
        self.told: list[tuple[str, str]] = []
        self.stack = contextlib.ExitStack()
        try:
            self.verdict = self.stack.enter_context(
                lifetime.watching(deny, allow, self.unclaimed.append)
            )
        except (ValueError, JudgeError) as error:
            raise pytest.UsageError(f"--tsr: {error}") from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        from _tsr.leaving import unwatched

        earlier = len(self.judge.findings)
        try:
            result = yield
        finally:
            with unwatched():
                self.judge.ask("Settle")
            item.add_report_section("call", SECTION, "".join(self.unclaimed))
            self.unclaimed.clear()
        if denied := [it.text for it in self.judge.findings[earlier:] if it.denied]:
            pytest.fail("".join(denied), pytrace=False)
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self.told += [
                (report.nodeid, text) for _, text in report.get_sections(f"Captured {SECTION}")
            ]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.stack.close()
        if not self.verdict.is_clear and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section(SECTION)
        for test, text in self.told:
            terminalreporter.line(test, bold=True)
            terminalreporter.write(text)
        terminalreporter.write("".join(self.unclaimed))
