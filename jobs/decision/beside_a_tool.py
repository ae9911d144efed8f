"""A saved log may hold more than the run that a tool checked, and does not show the tool's options."""

from gpudoctor.diagnosis.evidence import Suggestion
from gpudoctor.diagnosis.observation import ProgramReport
from gpudoctor.jobs.decision.assessment import Assessment, Conclusion


def rule_out_clean(assessment: Assessment, program: ProgramReport) -> None:
    """Where the tools' reports are clean, and the rest of the log shows a failure."""
    benign = {finding.error_code for finding in assessment.findings if finding.error_code}
    cause = next((each for each in program.causes if each.error_code not in benign), None)
    if program.death or program.crash:
        evidence = [str(program.death)] if program.death else list(program.evidence)
        _conclude(assessment, "that a process may have crashed", evidence)
    elif cause:
        evidence = list(program.evidence) if cause is program.causes[0] else []
        _conclude(assessment, f"a failure. {cause.message}", evidence)
    elif program.other_failure:
        _conclude(assessment, "that something failed", [str(program.other_failure)])


def _conclude(assessment: Assessment, shown: str, evidence: list[str]) -> None:
    message = f"The tool found nothing, but the log also shows {shown}."
    suggestion = Suggestion("To find out why, run that process", "triage")
    assessment.conclude(Conclusion("inconclusive", "program-failed", message, suggestion=suggestion))
    assessment.notes[:0] = evidence
