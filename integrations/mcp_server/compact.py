"""Results and reports, cut down to what an agent acts on. The job directory has the rest."""

from collections.abc import Sequence
from typing import Any

from gpudoctor.checks.report import Report
from gpudoctor.diagnosis.evidence import Finding, Launch
from gpudoctor.diagnosis.kernel_names import short_names
from gpudoctor.diagnosis.kernel_times import profile_times
from gpudoctor.diagnosis.lookup import ErrorCode
from gpudoctor.jobs.formats.text import facts
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.suggestions import Origin, as_advice
from gpudoctor.jobs.timeline import Timeline
from gpudoctor.text import printable

MOST_ITEMS = 5
TEXT_CHARS = 1000
_MOST_VALUES = 30


class OutputTail:
    def __init__(self) -> None:
        self._tail = b""

    def feed(self, chunk: bytes) -> None:
        self._tail = (self._tail + chunk)[-2 * TEXT_CHARS :]

    def text(self) -> str:
        return printable(self._tail.decode(errors="replace").replace("\r", "\n"))


def result(whole: Result) -> dict[str, Any]:
    longest_first = sorted(whole.launches, key=lambda launch: -launch.duration_ns)
    kernels = whole.timeline.kernels if whole.timeline else profile_times(whole.launches, whole.kernels)
    labels = short_names(each.name for each in kernels)
    kept = {name: getattr(whole, name) for name in ("verdict", "reason", "message", "next_step")}
    return _trimmed(
        kept
        | {"not_checked": whole.not_checked, "notes": whole.notes}
        | _first("findings", [_finding(each) for each in whole.findings])
        | _first("launches", [_launch(each) | {"name": labels.get(each.instance)} for each in longest_first])
        | _first("kernels", [vars(each) | {"name": labels[each.name]} for each in kernels])
        | (_timeline(whole.timeline) if whole.timeline else {})
        | _first("stops", [vars(each) | {"backtrace": each.backtrace[:MOST_ITEMS]} for each in whole.stops])
    )


def report(whole: Report) -> dict[str, Any]:
    troubled = (check for check in whole.checks if check.failing or check.status == "warn")
    problems = [
        {name: getattr(check, name) for name in ("id", "status", "level", "summary", "fix")}
        if check.level == "fatal"
        else {"id": check.id, "status": check.status, "summary": check.summary}
        for check in sorted(troubled, key=lambda check: check.level != "fatal")
    ]
    kept = {name: getattr(whole, name) for name in ("host", "ok", "purposes", "ready", "versions")}
    return _trimmed(kept | {"gpus": [gpu.name for gpu in whole.gpus], "problems": problems})


def error_code(code: ErrorCode) -> dict[str, Any]:
    fix = as_advice(code.problem.fix, code.problem.suggestion, Origin())
    kept = {name: getattr(code, name) for name in ("kind", "code", "names", "text", "sticky")}
    return _trimmed(kept | {"meaning": code.problem.cause, "next_step": fix})


def _finding(finding: Finding) -> dict[str, Any]:
    file, line = finding.place()
    source = next((each.text.strip() for each in finding.context if each.line == line), None)
    kept = {name: getattr(finding, name) for name in ("category", "message", "kernel", "count")}
    place = {"file": finding.source_path or file, "line": line, "source": source}
    return kept | place | {"benign": finding.benign or None} | dict(facts(finding))


def _launch(launch: Launch) -> dict[str, Any]:
    names = ("kernel", "duration_ns", "compute_percent", "memory_percent", "occupancy_percent", "bottleneck")
    return {name: getattr(launch, name) for name in names} | {
        "advice": [each.text for each in launch.advice[:2]],
    }


def _timeline(timeline: Timeline) -> dict[str, Any]:
    phases = [vars(each) | {"host": [vars(row) for row in each.host[:2]]} for each in timeline.phases]
    advice = _first("advice", [vars(each) for each in timeline.advice])
    return advice | {"phases": phases, "profile_command": timeline.profile and timeline.profile.command}


def _first(name: str, items: Sequence[object]) -> dict[str, Any]:
    return {name: items[:MOST_ITEMS], f"more_{name}": len(items[MOST_ITEMS:]) or None}


def _trimmed(document: dict[str, Any]) -> dict[str, Any]:
    """Without what is empty or unknown."""
    kept = [(name, item) for name, item in document.items() if item not in (None, "", [], {})]
    return {name: _shortened(item) for name, item in kept[:_MOST_VALUES]}


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return _trimmed(value)
    if isinstance(value, list):
        more = [f"and {len(value) - _MOST_VALUES:,} more"] if len(value) > _MOST_VALUES else []
        return [*map(_shortened, value[:_MOST_VALUES]), *more]
    if isinstance(value, str):
        return printable(value if len(value) <= TEXT_CHARS else f"{value[:TEXT_CHARS]}…")
    return value
