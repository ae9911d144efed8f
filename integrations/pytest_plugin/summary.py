"""Says at the session's end what was checked. The facts ride on reports, which xdist carries."""

import pytest

from gpudoctor.api import Result
from gpudoctor.text import printable

DELEGATED = "gpudoctor"
"""An attribute of each report that came from a job."""


def note_checked(report: pytest.TestReport, result: Result) -> None:
    saw_cuda = result.reason != "no-cuda-call"
    vars(report)[DELEGATED] = {
        "saw_cuda": saw_cuda,
        "not_checked": result.not_checked if result.verdict == "clean" else [],
    }


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self._option = config.option
        self._saw_cuda = self._has_escapes = False
        self._not_checked: dict[str, None] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_escapes |= report.passed and not hasattr(report, DELEGATED)
        if job := getattr(report, DELEGATED, None):
            self._saw_cuda |= job["saw_cuda"]
            self._not_checked |= dict.fromkeys(job["not_checked"])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Tests that all skipped for want of a GPU must not pass for sanitized."""
        if session.exitstatus == pytest.ExitCode.OK and (self._has_escapes or self._checked_nothing()):
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        tool = self._option.gpudoctor_tool.replace("all", "every tool")
        if self._has_escapes:
            lines = ["Another plugin ran some tests itself, outside gpudoctor. That is no pass."]
        elif self._option.gpudoctor_mode == "failures":
            lines = [f"Only failures ran under {tool}. A test that passed may still have a silent fault."]
        elif self._checked_nothing():
            lines = ["The sanitizer saw no CUDA call, so nothing was checked. That is no pass."]
        else:
            lines = [f"The tests ran under {tool}.", *(f"Not checked: {text}" for text in self._not_checked)]
        terminalreporter.section("gpudoctor")
        for line in lines:
            terminalreporter.write_line(printable(line))

    def _checked_nothing(self) -> bool:
        return self._option.gpudoctor_mode == "all" and not self._saw_cuda
