"""What a run under ncu supports."""

import shlex

from gpudoctor.diagnosis.evidence import Suggestion
from gpudoctor.jobs.decision.assessment import Assessment
from gpudoctor.jobs.decision.steps import assess_step
from gpudoctor.jobs.kinds.profile import KIND, PROFILE, stopped_after
from gpudoctor.jobs.kinds.profile.tool_args import NCU_FILTERS, NcuOptions
from gpudoctor.jobs.record import JobRecord
from gpudoctor.jobs.spec import DEFAULT_LAUNCH_COUNT
from gpudoctor.text import plural


def assess(record: JobRecord) -> Assessment:
    if not (step := record.step(PROFILE.name)):
        return Assessment()
    assessment = assess_step(record, step)
    if step.seen:
        profiled = sum(each.launch_count for each in step.seen.reports)
        _state_selection(record, NcuOptions(step.tool_options), profiled, assessment)
    return assessment


def _state_selection(record: JobRecord, used: NcuOptions, profiled: int, assessment: Assessment) -> None:
    notes, gaps = assessment.notes, assessment.not_checked
    notes.append(f"ncu ran with --clock-control {used.value('--clock-control')}.")
    if record.spec.tool_args:
        notes.append(f"ncu ran with your options: {shlex.join(record.spec.tool_args)}")
    names = NcuOptions(record.spec.tool_args).values("--kernel-name") or [record.spec.profile.kernel or ""]
    gaps += [f"Kernels other than {name}." for name in names if name]
    filters = [(name, value) for name, value in used if name in NCU_FILTERS]
    if count := record.spec.options.get("per_kernel"):
        filters = [each for each in filters if each[0] != "--kernel-id"]
        gaps.append(
            f"All but {plural(count, 'launch', 'launches')} of each kernel (--per-kernel), "
            "so the totals are not the program's."
        )
        if skip := record.spec.profile.launch_skip:
            gaps.append(f"The first {skip} launches of each kernel were left out (--launch-skip).")
        if assessment.verdict == "clean":
            assessment.describe(
                assessment.conclusion.message.replace("Most time", "Of these alone, most time")
            )
            assessment.advise("", Suggestion("To see which kernel takes most of the program's time", "trace"))
    gaps += [f"Launches outside {name} {value}." for name, value in filters]
    gaps += [
        f"The first {skip} launches were left out (--launch-skip)." for skip in used.values("--launch-skip")
    ]
    if used.values("--launch-count") == [str(profiled)]:
        gaps.append(stopped_after(profiled))
        if profiled == DEFAULT_LAUNCH_COUNT and assessment.verdict == "clean":
            _describe_early_stop(record, assessment)


def _describe_early_stop(record: JobRecord, assessment: Assessment) -> None:
    assessment.describe(
        f"{assessment.conclusion.message} The profile stopped at its default limit, so these may be the "
        "launches of start-up alone."
    )
    if not NcuOptions(record.spec.tool_args).values("--kernel-id"):
        assessment.advise(
            "'gpudoctor trace' says which kernel matters, and whether the GPU is the problem at all.",
            Suggestion("To profile a few launches of every kernel", KIND.name, {"--per-kernel": "2"}),
        )
