"""What a run under ncu supports."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from gpudoctor.diagnosis.evidence import ProfileCoverage, Suggestion
from gpudoctor.jobs.decision.assessment import Assessment
from gpudoctor.jobs.decision.steps import assess_step
from gpudoctor.jobs.kinds.profile import KIND, PROFILE
from gpudoctor.jobs.kinds.profile.tool_args import NCU_FILTERS, NcuOptions
from gpudoctor.jobs.record import JobRecord
from gpudoctor.jobs.spec import DEFAULT_LAUNCH_COUNT, JobSpec
from gpudoctor.text import plural


def assess(record: JobRecord) -> Assessment:
    if not (step := record.step(PROFILE.name)):
        return Assessment()
    assessment = assess_step(record, step)
    if not step.seen:
        return assessment
    used, coverage = NcuOptions(step.tool_options), assessment.coverage or ProfileCoverage(0)
    assessment.notes.append(f"ncu ran with --clock-control {used.value('--clock-control')}.")
    if record.spec.tool_args:
        assessment.notes.append(f"ncu ran with your options: {shlex.join(record.spec.tool_args)}")
    selection = list(_selection(record.spec, used))
    if has_stopped := used.values("--launch-count") == [str(coverage.launches)]:
        kept = plural(coverage.launches, "launch", "launches")
        selection.append(f"Any launch after {kept} was left out: --launch-count 0 profiles all.")
    stopped_early = has_stopped and coverage.launches == DEFAULT_LAUNCH_COUNT
    assessment.coverage = replace(coverage, selection=selection, stopped_early=stopped_early)
    assessment.not_checked += selection
    if assessment.verdict == "clean" and stopped_early:
        _describe_early_stop(record, assessment)
    elif assessment.verdict == "clean" and record.spec.options.get("per_kernel"):
        assessment.describe(f"{assessment.conclusion.message} That is among the profiled launches alone.")
        assessment.advise("", Suggestion("To see which kernel takes most of the program's time", "trace"))
    return assessment


def _selection(spec: JobSpec, used: NcuOptions) -> Iterator[str]:
    own = NcuOptions(spec.tool_args)
    for name in filter(None, own.values("--kernel-name") or [spec.profile.kernel or ""]):
        yield f"Kernels other than {name}."
    yield from (f"Launches outside {name} {value}." for name, value in own if name in NCU_FILTERS)
    for skip in used.values("--launch-skip"):
        yield f"The first {skip} launches were left out (--launch-skip)."
    if count := spec.options.get("per_kernel"):
        launches = plural(count, "launch", "launches")
        yield f"All but {launches} of each kernel (--per-kernel), so the totals are not the program's."
        if spec.profile.launch_skip:
            yield f"The first {spec.profile.launch_skip} launches of each kernel (--launch-skip)."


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
