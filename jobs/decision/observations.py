"""What a transcript supports, whether it was saved or a job has just written it."""

from collections.abc import Sequence

from gpudoctor.diagnosis.cuda_errors import STICKY
from gpudoctor.diagnosis.evidence import Finding, Suggestion
from gpudoctor.diagnosis.observation import Observation, ProgramReport, Proof, ToolReport
from gpudoctor.jobs.decision.assessment import ONLY_BENIGN, Assessment, Conclusion
from gpudoctor.jobs.decision.root_cause import conclude_from

_FOLLOWS_FROM_A_FAULT = (
    "command-failed",
    "interrupted",
    "launch-failed",
    "nothing-stopped",
    "program-crashed",
    "program-failed",
    "stop-not-reached",
    "xml-only",
)
"""Reasons that say nothing new beside a finding."""


def assess_observation(seen: Observation, *, ignore_benign: bool, program: Sequence[str] = ()) -> Assessment:
    parts = [(report, _assess_report(report, ignore_benign, program)) for report in seen.reports]
    parts.sort(key=lambda pair: pair[1].conclusion.rank)
    if parts:
        whole = Assessment.joined([part for _, part in parts])
        for report, part in parts[1:]:
            said = f"{part.verdict}: {part.conclusion.message}"
            whole.notes.append(f"The transcript also holds a {report.kind} run, {said}")
        _add_program(whole, seen.program)
    else:
        whole = _assess_program(seen.program)
    if seen.unread:
        whole.notes += [] if whole.verdict == "clean" else [seen.unread.cause]
        whole.conclude(Conclusion.of(seen.unread))
    return whole


def leading_kind(seen: Observation, *, ignore_benign: bool) -> str | None:
    """The kind of the tool whose report decides."""
    ranked = sorted(seen.reports, key=lambda each: _assess_report(each, ignore_benign, ()).conclusion.rank)
    return ranked[0].kind if ranked else None


def sticky_error(program: ProgramReport) -> Finding | None:
    return next((error for error in program.cuda_errors if error.error_code in STICKY), None)


def _assess_report(report: ToolReport, ignore_benign: bool, program: Sequence[str]) -> Assessment:
    assessment = Assessment(
        findings=list(report.findings),
        notes=list(report.notes),
        not_checked=list(report.not_checked),
        launches=report.launches,
        kernels=report.kernels,
        coverage=report.coverage,
        stops=report.stops,
        total_errors=report.total_errors,
    )
    status, only_benign = report.status, all(finding.benign for finding in report.findings)
    if isinstance(status, Proof):
        assessment.conclude(Conclusion("clean", status.reason, status.summary, limits=status.limits))
    else:
        assessment.conclude(Conclusion.of(status))
    if report.findings and not (only_benign and ignore_benign):
        if not isinstance(status, Proof) and status.reason not in _FOLLOWS_FROM_A_FAULT:
            assessment.notes.insert(0, status.cause)
        assessment.conclude(conclude_from(report.findings[0], report, program))
        if only_benign:
            assessment.advise("To keep probably benign errors out of the verdict, add --ignore-benign.")
    elif report.findings and assessment.verdict == "clean":
        assessment.describe(ONLY_BENIGN, reason="only-benign")
    return assessment


def _add_program(assessment: Assessment, program: ProgramReport) -> None:
    """The program's own words can rule out a clean verdict, or say why a tool saw nothing."""
    if assessment.verdict == "clean" and (error := sticky_error(program)):
        message = f"{error.message}. Yet the tool found nothing."
        assessment.conclude(
            Conclusion("inconclusive", "program-failed", message, error.hint or "", error.suggestion)
        )
    elif assessment.verdict in ("inconclusive", "clean"):
        for finding in filter(None, [*program.cuda_errors[:1], program.crash]):
            assessment.notes.append(f"{finding.message}. {finding.hint or ''}".strip())
        if assessment.reason not in ("no-cuda-call", "no-kernels"):
            return
        if program.fix and program.causes and program.causes[0].category == "environment":
            assessment.describe(f"{assessment.conclusion.message} It said: {program.causes[0].message}")
            assessment.advise(program.fix)
        elif program.crash:
            assessment.advise("The program failed before it got that far. Fix that, then rerun.")


def _assess_program(program: ProgramReport) -> Assessment:
    if findings := program.gpu_failures:
        return Assessment([conclude_from(findings[0], None)], findings)
    said = f" {program.crash.message}." if program.crash else ""
    conclusion = Conclusion(
        "inconclusive",
        "program-failed" if program.crash else "no-evidence",
        f"There is no tool's report here, no device assert and no CUDA error.{said}",
        suggestion=Suggestion("Many faults print nothing. Run", "triage"),
    )
    return Assessment([conclusion])
