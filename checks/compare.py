"""Why it works there and not here: what differs between two reports."""

from dataclasses import dataclass
from typing import Literal

from gpudoctor.checks.report import CheckResult, Report
from gpudoctor.checks.tool_status import name_gpus


@dataclass
class Difference:
    kind: Literal["check", "ready", "version", "gpus", "evidence"]
    name: str
    a: str | None
    b: str | None
    breaks: list[str]
    """The purposes that this difference breaks on one side."""
    fix: str | None = None


def compare_reports(a: Report, b: Report) -> list[Difference]:
    """The differences, those that break something first. Timings and host names do not count."""
    checks_a, checks_b = ({result.id: result for result in report.checks} for report in (a, b))
    found = [
        each for id in checks_a | checks_b for each in _compare_checks(id, checks_a.get(id), checks_b.get(id))
    ]
    words = {True: "ready", False: "not ready", None: None}
    found += [
        Difference("ready", purpose, words[a.ready.get(purpose)], words[b.ready.get(purpose)], [])
        for purpose in a.ready | b.ready
    ]
    found += [
        Difference("version", name, a.versions.get(name), b.versions.get(name), [])
        for name in a.versions | b.versions
    ]
    found.append(Difference("gpus", "gpus", name_gpus(a.gpus) or None, name_gpus(b.gpus) or None, []))
    return sorted(
        (each for each in found if each.a != each.b),
        key=lambda each: (not each.breaks, each.kind == "evidence"),
    )


def _compare_checks(id: str, a: CheckResult | None, b: CheckResult | None) -> list[Difference]:
    if a and b and a.status == b.status and a.status in ("pass", "skip"):
        sides = [(key, a.evidence.get(key), b.evidence.get(key)) for key in ("path", "chosen_by")]
        return [Difference("evidence", f"{id} {key}", x and str(x), y and str(y), []) for key, x, y in sides]
    failing = [result for result in (a, b) if result and result.failing]
    told = [f"{result.status}: {result.summary}" if result else None for result in (a, b)]
    breaks = failing[0].purposes if a and b and len(failing) == 1 else []
    fix = next((result.fix for result in (*failing, a, b) if result and result.fix), None)
    return [Difference("check", id, told[0], told[1], breaks, fix)]
