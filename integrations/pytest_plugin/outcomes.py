"""A test's reports as pytest gets them: the test's own, changed by what its job found."""

from pathlib import Path
from typing import Any, Literal

import pytest

from gpudoctor.api import Result
from gpudoctor.diagnosis.lookup import look_up
from gpudoctor.integrations.pytest_plugin.process import TestRun
from gpudoctor.jobs.formats.text import plain_report

_MOST_FINDINGS = 5


class TestOutcome:
    def __init__(self, item: pytest.Item, run: TestRun) -> None:
        self._item, self._run = item, run
        self.reports = list(map(self._restored, run.reports))
        self.keeps_directory = False
        phases = [report.when for report in self.reports]
        if not phases or (phases == ["setup"] and self.reports[0].passed):
            self.reports = [*(self.reports or [self._passed("setup")]), self._passed("call")]
        if "teardown" not in phases:
            self.reports.append(self._passed("teardown"))
        if run.trouble:
            self._fail(run.trouble)
        elif run.gpu.error and not run.failed:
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
            self._main().sections.append(("gpudoctor", f"The sanitizer found no cause. {text}"))

    def add_result(self, result: Result, directory: Path, *, is_sanitized: bool, used_gpu: bool) -> None:
        """From the job that ended after this test, and that may have run others before it."""
        if result.verdict == "clean" or (result.reason == "no-cuda-call" and not (used_gpu or self.failed)):
            return
        text, self.keeps_directory = _text(result, directory), True
        tests = {finding.test for finding in result.findings if not finding.benign}
        is_own = self._is_among(tests) or (None in tests and self._run.harmed_its_process)
        if result.verdict == "findings" and is_sanitized and is_own:
            self._fail(text)
        elif self._run.failed or self._run.trouble or self._run.gpu.error:
            if result.verdict == "findings" and is_sanitized:
                self._fail_teardown(text, tests)
            else:
                self._main().sections.append(("gpudoctor", text))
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
        report = report or self._main()
        if report.failed:
            report.sections.insert(0, ("What the test showed", report.longreprtext))
        is_expected = hasattr(report, "wasxfail")
        report.outcome, report.longrepr = "skipped" if is_expected else "failed", text

    def _main(self) -> pytest.TestReport:
        """The call's, or that of a setup which left no call to make."""
        return [report for report in self.reports if report.when != "teardown"][-1]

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
