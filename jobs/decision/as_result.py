"""The one place where an assessment becomes a result."""

import dataclasses
from collections.abc import Collection

from gpudoctor.diagnosis.evidence import Finding, Suggestion
from gpudoctor.jobs.decision.assessment import FIX_AND_RERUN, Assessment
from gpudoctor.jobs.kinds import get_kind
from gpudoctor.jobs.result import Result


def as_result(kind: str, assessment: Assessment, tried: Collection[str]) -> Result:
    """`tried` holds the job kinds that have been run already."""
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
        kernels=assessment.kernels,
        coverage=assessment.coverage,
        timeline=assessment.timeline,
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
