"""From a saved transcript to its result."""

from gpudoctor.diagnosis.observation import Observation
from gpudoctor.jobs.decision.as_result import as_result
from gpudoctor.jobs.decision.observations import assess_observation, leading_kind
from gpudoctor.jobs.result import Result


def decide_transcript(seen: Observation, *, ignore_benign: bool = False) -> Result:
    assessment = assess_observation(seen, ignore_benign=ignore_benign)
    if assessment.verdict == "clean":
        # It shows less than a live job knows.
        assessment.not_checked += [limit for each in assessment.conclusions for limit in each.limits]
        assessment.not_checked += [limit for report in seen.reports for limit in report.not_shown]
    kind = leading_kind(seen, ignore_benign=ignore_benign) or "run"
    return as_result(kind, assessment, {report.kind for report in seen.reports})
