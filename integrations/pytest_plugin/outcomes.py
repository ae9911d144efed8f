"""A test's reports as pytest gets them: the test's own, changed by what its job found."""

from pathlib import Path
from typing import Any, Literal

import pytest

from gpudoctor.api import Result
from gpudoctor.diagnosis.lookup import look_up
from gpudoctor.integrations.pytest_plugin import PLAIN_MARKER
from gpudoctor.integrations.pytest_plugin.process import TestRun
from gpudoctor.jobs.formats.text import plain_report

_MOST_FINDINGS = 5


class TestOutcome:
    def __init__(self, item: pytest.Item, run: TestRun) -> None:
        self._item, self._run = item, run
        self.reports = list(map(self._restored, run.reports))
        self.keeps_directory = False
        # A subtest's report has a context.
        own = {report.when: report for report in self.reports if not hasattr(report, "context")}
        lacks_call = "call" not in own and ("setup" not in own or own["setup"].passed)
        for when in ("setup", "call", "teardown"):
            if when not in own and (lacks_call or when != "call"):
                own[when] = self._passed(when)
                self.reports.append(own[when])
        self.reports.sort(key=lambda report: report.when == "teardown")
        self._main = own.get("call") or own["setup"]
        if run.exit and lacks_call:
            self._main.outcome, self._main.longrepr = "skipped", (str(item.path), 0, run.exit[0])
        elif run.trouble or lacks_call:
            self._fail(run.trouble or "The test gave no report.")
        elif run.gpu.error and not (run.failed or item.get_closest_marker(PLAIN_MARKER)):
            known = look_up(str(run.gpu.error))
            self._fail(f"The test's GPU work failed: {known.title if known else run.gpu.error}.")

    @property
    def failed(self) -> bool:
        return any(report.failed for report in self.reports)

    def add_diagnosis(self, result: Result, directory: Path) -> None:
        """From a job that ran this test alone, only to explain its failure."""
        text, self.keeps_directory = _text(result, directory), True
        if result.verdict == "findings":
            self._fail(text)
        else:
            self._main.sections.append(("gpudoctor", f"The sanitizer found no cause. {text}"))

    def add_result(self, result: Result, directory: Path, *, is_sanitized: bool, used_gpu: bool) -> None:
        """From the job that ended after this test, and that may have run others before it."""
        is_provoked = self._run.gpu.error and not is_sanitized and self._item.get_closest_marker(PLAIN_MARKER)
        is_idle = result.reason == "no-cuda-call" and not (used_gpu or self.failed)
        if is_provoked or ((result.verdict == "clean" or is_idle) and not self._run.session_failed):
            return
        text, self.keeps_directory = _text(result, directory), True
        tests = {finding.test for finding in result.findings if not finding.benign}
        has_findings = result.verdict == "findings" and is_sanitized
        if has_findings and (self._is_among(tests) or (None in tests and self._run.harmed_its_process)):
            self._fail(text)
        elif self.failed and not has_findings:
            self._main.sections.append(("gpudoctor", text))
        elif result.verdict == "clean" or is_idle:
            self._fail_teardown(f"That process failed at its end. See output.log in {directory}.", tests)
        else:
            self._fail_teardown(text, tests)

    def _is_among(self, tests: set[str | None]) -> bool:
        return bool(tests & {self._item.nodeid, self._item.nodeid.rpartition("@")[0]})

    def _fail_teardown(self, text: str, tests: set[str | None]) -> None:
        """As pytest does for a wider fixture's error: earlier tests' reports cannot be taken back."""
        named = ", ".join(sorted(filter(None, tests)))
        subject = named or "the tests that ran in this test's process"
        self._fail(f"gpudoctor cannot pass {subject}: {text}", self.reports[-1])

    def _fail(self, text: str, report: pytest.TestReport | None = None) -> None:
        report = report or self._main
        if report.failed:
            report.sections.insert(0, ("What the test showed", report.longreprtext))
        vars(report).pop("wasxfail", None)  # What an xfail expects is not known to be this.
        report.outcome, report.longrepr = "failed", text

    def _passed(self, when: Literal["setup", "call", "teardown"]) -> pytest.TestReport:
        item = self._item
        return pytest.TestReport(
            item.nodeid, item.location, dict.fromkeys(item.keywords, 1), "passed", None, when
        )

    def _restored(self, data: dict[str, Any]) -> pytest.TestReport:
        config = self._item.config
        report: pytest.TestReport = config.hook.pytest_report_from_serializable(
            config=config, data=dict(data)
        )
        report.nodeid, report.location = self._item.nodeid, self._item.location
        # JSON has no tuples.
        report.sections = [(title, text) for title, text in report.sections]
        report.user_properties = [(name, value) for name, value in report.user_properties]
        if isinstance(longrepr := data["longrepr"], list):
            report.longrepr = (longrepr[0], longrepr[1], longrepr[2])
        return report


def _text(result: Result, directory: Path) -> str:
    return f"{plain_report(result, _MOST_FINDINGS)}\ndirectory: {directory}"
