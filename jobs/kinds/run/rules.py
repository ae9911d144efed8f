"""What a plain run supports."""

from gpudoctor.jobs.decision.assessment import Assessment
from gpudoctor.jobs.decision.steps import assess_named_step
from gpudoctor.jobs.kinds.run import RUN
from gpudoctor.jobs.record import JobRecord

NO_TOOL = "Memory accesses, races and CUDA errors that the program ignores: no tool was attached."


def assess(record: JobRecord) -> Assessment:
    assessment = assess_named_step(record, RUN.name)
    assessment.not_checked.insert(0, NO_TOOL)
    return assessment
