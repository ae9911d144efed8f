"""What a run under ncu supports."""

import shlex

from gpudoctor.jobs.decision.assessment import Assessment
from gpudoctor.jobs.decision.steps import assess_step
from gpudoctor.jobs.kinds.profile import PROFILE
from gpudoctor.jobs.kinds.profile.tool_args import NCU_FILTERS, NcuOptions
from gpudoctor.jobs.record import JobRecord
from gpudoctor.text import plural


def assess(record: JobRecord) -> Assessment:
    if not (step := record.step(PROFILE.name)):
        return Assessment()
    assessment = assess_step(record, step)
    if step.seen:
        _state_selection(record, NcuOptions(step.tool_options), assessment)
    return assessment


def _state_selection(record: JobRecord, used: NcuOptions, assessment: Assessment) -> None:
    notes, gaps = assessment.notes, assessment.not_checked
    notes.append(f"ncu ran with --clock-control {used.value('--clock-control')}.")
    if record.spec.tool_args:
        notes.append(f"ncu ran with your options: {shlex.join(record.spec.tool_args)}")
    gaps += [f"Kernels other than {name}." for name in used.values("--kernel-name")]
    gaps += [f"Launches outside {name} {value}." for name, value in used if name in NCU_FILTERS]
    gaps += [
        f"The first {skip} launches were left out (--launch-skip)." for skip in used.values("--launch-skip")
    ]
    if used.values("--launch-count") == [str(len(assessment.launches))]:
        kept = plural(len(assessment.launches), "launch", "launches")
        gaps.append(f"Any launch after {kept} was left out: --launch-count 0 profiles all.")
