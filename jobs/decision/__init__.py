"""Decides each verdict, once. Nothing in this package starts a process, reads a file or changes its input."""

import dataclasses
from collections.abc import Collection
from typing import TYPE_CHECKING

from gpudoctor.diagnosis.evidence import Finding, Suggestion
from gpudoctor.jobs.decision.assessment import CANCELLED, FIX_AND_RERUN, Assessment, Conclusion
from gpudoctor.jobs.decision.build_advice import add_build_advice
from gpudoctor.jobs.decision.skips import account_for_skips
from gpudoctor.jobs.decision.steps import assess_step
from gpudoctor.jobs.kinds import get_kind
from gpudoctor.jobs.record import EXPECTATIONS, JobRecord, StepRecord
from gpudoctor.jobs.result import Result, SkippedStep, Step, Verdict

if TYPE_CHECKING:
    from gpudoctor.diagnosis.observation import Observation


def decide(record: JobRecord) -> Result:
    """The result of a job. Its suggestions are still data: see `gpudoctor.jobs.suggestions`."""
    skips = []
    if failure := record.failure:
        verdict: Verdict = "inconclusive" if failure.reason == CANCELLED.reason else "error"
        assessment = Assessment([Conclusion(verdict, failure.reason, failure.message, failure.remedy or "")])
    else:
        assessment = get_kind(record.spec.kind).assess(record)
        if record.was_cancelled:
            # The cancel's own SIGINT looks like a located hang.
            assessment.findings = [finding for finding in assessment.findings if finding.category != "hang"]
            assessment.conclude(CANCELLED)
        skips = account_for_skips(record, assessment)
        if not record.was_cancelled:
            _add_expectations(record, assessment)
            add_build_advice(record, assessment)
    assessment.notes += [*_survivors(record), *record.notes]
    tried = {record.spec.kind, *(step.kind for step in record.steps if step.kind and not step.is_probe)}
    return dataclasses.replace(
        _as_result(record.spec.kind, assessment, tried),
        steps=[_as_step(record, step) for step in record.steps],
        skipped=[SkippedStep(skip.step.name, skip.why) for skip in skips],
        machine=record.machine,
    )


def decide_transcript(seen: "Observation", *, ignore_benign: bool = False) -> Result:
    """The result of a saved transcript, which shows less than a live job knows."""
    from gpudoctor.jobs.decision.observations import assess_observation, leading_kind

    assessment = assess_observation(seen, ignore_benign=ignore_benign)
    if assessment.verdict == "clean":
        assessment.not_checked += [limit for each in assessment.conclusions for limit in each.limits]
        assessment.not_checked += [limit for report in seen.reports for limit in report.not_shown]
    kind = leading_kind(seen, ignore_benign=ignore_benign) or "run"
    return _as_result(kind, assessment, {report.kind for report in seen.reports})


def _add_expectations(record: JobRecord, assessment: Assessment) -> None:
    """A tool's finding outranks the wrong output that it explains, and a tool's error leaves it unjudged."""
    unmet = record.unmet_expectations
    if assessment.verdict == "error":
        return
    if unmet and assessment.verdict == "findings":
        assessment.findings += unmet
    elif unmet:
        assessment.notes.append(assessment.conclusion.message)
        assessment.findings[:0] = unmet
        assessment.conclude(Conclusion("findings", "expectation-failed", unmet[0].message, FIX_AND_RERUN))
    elif EXPECTATIONS.name in record.checked:
        assessment.notes.append("Every expectation was met.")


def _survivors(record: JobRecord) -> list[str]:
    pids = dict.fromkeys(str(pid) for step in record.steps for pid in step.exit.survivors)
    return [f"These processes would not die and may still hold the GPU: {', '.join(pids)}."] if pids else []


def _as_step(record: JobRecord, step: StepRecord) -> Step:
    verdict: Verdict | None = None
    if not step.kind:
        verdict = "error" if step.exit.code != 0 and step.exit.cut_by != "cancelled" else None
    elif not step.is_probe and (step.exit.code is not None or step.exit.cut_by):
        verdict = assess_step(record, step).verdict
    return Step(step.name, step.command, step.exit.code, step.duration_s, verdict, step.log)


def _as_result(kind: str, assessment: Assessment, tried: Collection[str]) -> Result:
    conclusion = assessment.conclusion
    fix, suggestion = conclusion.fix, _if_new(conclusion.suggestion, conclusion.fix, tried)
    if conclusion.suggestion and not (fix or suggestion):
        is_located = any(finding.place()[0] for finding in assessment.findings[:1])
        fix = (
            FIX_AND_RERUN
            if is_located
            else "No tool located it. Read the program's output and the tools' logs."
        )
    return Result(
        kind=kind,
        verdict=conclusion.verdict,
        reason=conclusion.reason,
        message=conclusion.message,
        next_step=fix or None,
        suggestion=suggestion,
        not_checked=list(dict.fromkeys([*assessment.not_checked, *conclusion.limits])),
        notes=list(dict.fromkeys(assessment.notes)),
        total_errors=assessment.total_errors,
        findings=[_as_finding(finding, tried) for finding in assessment.findings],
        launches=assessment.launches,
        stops=assessment.stops,
        findings_exit_code=assessment.findings_exit_code,
    )


def _as_finding(finding: Finding, tried: Collection[str]) -> Finding:
    return dataclasses.replace(finding, suggestion=_if_new(finding.suggestion, finding.hint, tried))


def _if_new(suggestion: Suggestion | None, advice: str | None, tried: Collection[str]) -> Suggestion | None:
    """The suggestion, led by `advice`, unless it would only repeat what has just been run."""
    if suggestion is None:
        return None
    if suggestion.kind in tried:
        own_flags = {option.flag for option in get_kind(suggestion.kind).options}
        if own_flags.isdisjoint(suggestion.options):
            return None
    return dataclasses.replace(suggestion, text=f"{advice or ''} {suggestion.text}".strip())
