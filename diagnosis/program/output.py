"""Watches a program's output for device asserts, CUDA errors, panics and tracebacks.

Every job's output passes through here, so a parser is imported only once there is something for it.
"""

import re
from typing import TYPE_CHECKING

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.diagnosis.observation import ProgramReport

if TYPE_CHECKING:
    from gpudoctor.diagnosis.cuda_errors import CudaError
    from gpudoctor.diagnosis.program.asserts import Asserts

_EXCERPT_CHARS = 32_000
_EXCERPT_LIMIT = 8
_CRASH_STARTS = ("Traceback (most recent call last):", " panicked at ")
_ERROR_NAMES = {
    "cudaError": r"(cudaError[A-Z]\w{1,60})",
    "CUDA_ERROR_": r"(CUDA_ERROR_\w{1,60})",
    "CUDA error: ": r"CUDA error: ([^\n]{1,120})",
}


class ProgramOutput:
    def __init__(self) -> None:
        self._asserts: Asserts | None = None
        self._errors: dict[int, CudaError] = {}
        self._excerpts: list[str] = []

    def feed(self, text: str) -> None:
        if not text:
            return
        if "] Assertion" in text:
            from gpudoctor.diagnosis.program.asserts import Asserts

            self._asserts = self._asserts or Asserts()
            self._asserts.feed(text)
        self._read_errors(text)
        self._keep_excerpts(text)

    def report(self) -> ProgramReport:
        errors = sorted(self._errors.values(), key=lambda error: not error.sticky)
        report = ProgramReport(
            self._asserts.findings() if self._asserts else [], list(map(_as_finding, errors)), self._crash()
        )
        if crash := report.crash:
            for finding in (*report.asserts, *report.cuda_errors):
                finding.host_file, finding.host_line = crash.host_file, crash.host_line
        return report

    def _crash(self) -> Finding | None:
        if not self._excerpts:
            return None
        from gpudoctor.diagnosis.program.crashes import find_crash

        return find_crash(self._excerpts)

    def _read_errors(self, text: str) -> None:
        keys: list[str | int] = [
            known.codes[0] for known in catalog.section("cuda") for phrase in known.phrases if phrase in text
        ]
        for marker, pattern in _ERROR_NAMES.items():
            if marker in text:
                keys += dict.fromkeys(re.findall(pattern, text))
        if keys:
            from gpudoctor.diagnosis.cuda_errors import find_error

            for error in map(find_error, keys):
                if error and error.code:
                    self._errors.setdefault(error.code, error)

    def _keep_excerpts(self, text: str) -> None:
        """Keep what follows the first few crashes and the last few."""
        if self._excerpts:
            self._excerpts[-1] += text[: _EXCERPT_CHARS - len(self._excerpts[-1])]
        starts = {find(mark) for mark in _CRASH_STARTS if mark in text for find in (text.find, text.rfind)}
        self._excerpts += [text[start : start + _EXCERPT_CHARS] for start in sorted(starts)]
        del self._excerpts[_EXCERPT_LIMIT // 2 : -_EXCERPT_LIMIT // 2]


def _as_finding(error: "CudaError") -> Finding:
    from gpudoctor.diagnosis.causes import attribute

    problem = error.problem()
    message = f"The program reported {error.names[0]} ({error.code}): {error.text}"
    return attribute(Finding(problem.category or "api-error", message, error_code=error.code), problem)
