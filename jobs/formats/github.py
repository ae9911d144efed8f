"""GitHub Actions: workflow commands that annotate a line, and Markdown for the step's summary."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpudoctor.jobs.formats.repository import in_repository, repository_root
from gpudoctor.jobs.formats.text import describe, plain_report
from gpudoctor.text import printable

if TYPE_CHECKING:
    from gpudoctor.checks.report import Report
    from gpudoctor.jobs.result import Result

# GitHub's limits, for one step.
MOST_OF_A_LEVEL = 10
MESSAGE_CHARS = 4096
SUMMARY_BYTES = 1 << 20

_TITLE_CHARS = 255
_FINDINGS_IN_SUMMARY = 50
_CUT = b"\n*Cut short, at GitHub's limit for a step's summary.*\n"
# The runner takes `::` for a command after any white space that starts a line, and `##[` anywhere.
_BLANKS = rb"[^!-~\r\n]*"
_COMMAND = rb"([\r\n]" + _BLANKS + rb":):|(?<=##)\["


class Annotation(NamedTuple):
    level: str
    title: str
    message: str
    file: str | None = None
    line: int | None = None

    def command(self) -> str:
        properties = {"file": self.file, "line": self.file and self.line, "title": self.title[:_TITLE_CHARS]}
        given = (f"{name}={_escaped(str(value), '%:,')}" for name, value in properties.items() if value)
        # The runner counts in UTF-16.
        message = (
            printable(self.message).encode("utf-16-le")[: 2 * MESSAGE_CHARS].decode("utf-16-le", "ignore")
        )
        return f"::{self.level} {','.join(given)}::{_escaped(message, '%')}"


def result_annotations(result: "Result") -> Iterator[Annotation]:
    root = repository_root()
    for finding in result.findings:
        file, line = finding.place()
        level = "notice" if finding.benign and result.verdict != "findings" else "error"
        where = file and in_repository(finding.source_path or file, root)
        yield Annotation(level, f"gpudoctor: {finding.category}", describe(finding), where, line)
    if result.verdict != "clean" and not (result.verdict == "findings" and result.findings):
        message = f"{result.message}\n{result.next_step or ''}".strip()
        yield Annotation("error", f"gpudoctor: {result.verdict}", message)


def report_annotations(report: "Report") -> Iterator[Annotation]:
    """For the checks that the report's purposes need."""
    for check in report.checks:
        if check.level == "fatal" and (check.failing or check.status == "warn"):
            message = f"{check.summary}\n{check.fix or ''}".strip()
            yield Annotation("error" if check.failing else "warning", f"gpudoctor: {check.id}", message)


def within_limits(annotations: Sequence[Annotation]) -> Iterator[Annotation]:
    """GitHub would drop the surplus without a word."""
    for level in ("error", "warning", "notice"):
        own = [each for each in annotations if each.level == level]
        shown = own if len(own) <= MOST_OF_A_LEVEL else own[: MOST_OF_A_LEVEL - 1]
        yield from shown
        if more := len(own) - len(shown):
            yield Annotation(
                level, "gpudoctor", f"{more:,} more are in the step's summary or the JSON result."
            )


def result_summary(result: "Result") -> str:
    """In a code block, a program's text can be no link, image, mention or HTML."""
    report = "".join(f"    {line}\n" for line in plain_report(result, _FINDINGS_IN_SUMMARY).split("\n"))
    kind = re.sub(r"[^\w-]", "", result.kind)
    return f"### gpudoctor {kind}: {result.verdict}\n\n{report}"


def fitted_summary(summary: str, used_bytes: int) -> bytes:
    """GitHub shows nothing at all of a summary that is too long."""
    whole, room = f"\n{summary}\n".encode(), SUMMARY_BYTES - used_bytes
    if len(whole) <= room:
        return whole
    return whole[: room - len(_CUT) - 1].rpartition(b"\n")[0] + b"\n" + _CUT if room > len(_CUT) else b""


class CommandGuard:
    """Keeps a stream from holding a workflow command, wherever it is cut. JSON keeps its meaning."""

    def __init__(self) -> None:
        self._before = b"\n"

    def feed(self, chunk: bytes) -> bytes:
        text, skipped = self._before + chunk, len(self._before)
        line_start = max(text.rfind(b"\n"), text.rfind(b"\r"))
        opening = re.fullmatch(_BLANKS + rb"(:?)", text[line_start + 1 :]) if line_start >= 0 else None
        self._before = b"\n" + opening[1] if opening else re.sub(rb"[^#]", b"x", text[-2:])
        return re.sub(_COMMAND, lambda found: found[1] + b"\\:" if found[1] else b"\\u005b", text)[skipped:]


def _escaped(text: str, special: str) -> str:
    return re.sub(f"[{special}\n]", lambda found: f"%{ord(found[0]):02X}", printable(text))
