"""What triage's steps support together."""

import dataclasses
from dataclasses import dataclass, field

from gpudoctor.diagnosis.cuda_errors import STICKY
from gpudoctor.diagnosis.evidence import Finding, Suggestion
from gpudoctor.diagnosis.kernel_names import same_name
from gpudoctor.jobs.decision.assessment import FIX_AND_RERUN, Assessment, Conclusion
from gpudoctor.jobs.decision.observations import sticky_error
from gpudoctor.jobs.decision.root_cause import conclude_from
from gpudoctor.jobs.decision.steps import assess_step
from gpudoctor.jobs.kinds.debug import DEBUG
from gpudoctor.jobs.kinds.debug import rules as debug
from gpudoctor.jobs.kinds.run.rules import describe_watched
from gpudoctor.jobs.kinds.sanitize import MEMCHECK
from gpudoctor.jobs.kinds.sanitize import rules as sanitize
from gpudoctor.jobs.kinds.triage import first_run
from gpudoctor.jobs.record import JobRecord

_BLINDED = ("checks-weakened", "filter-unproven")
_NO_KERNELS = Conclusion(
    "inconclusive",
    "no-kernels",
    "The program launched no kernel, so no device code was checked.",
    "Give it the arguments or the input that make it launch them.",
)


@dataclass
class QuietFaults:
    """What the checks for faults that no tool reports have seen."""

    findings: list[Finding] = field(default_factory=list)
    launched_nothing: bool = False
    asserts_deleted_in: str | None = None
    """The source file whose device asserts the program lacks, unless a second build has checked them."""


def needs_debugger(record: JobRecord) -> bool:
    """For a hang or a crash that neither the first run nor the sanitizer has located."""
    first, alone = record.runs[0], first_run.assess(record)
    if first.exit.cut_by:
        return first.exit.cut_by == "timeout" and not (
            alone.stops or any(each.pid for each in alone.findings)
        )
    cause = next(iter(alone.findings), None)
    if not cause or (first.exit.code or 0) >= 0 or cause.category == "assert":
        return False
    is_located = cause.pid and (cause.kernel or cause.place()[0])
    return not is_located and not sanitize.assess(record).has_fault


def assess(record: JobRecord) -> Assessment:
    assessment = _assess_runs(record)
    first_run.add_nan(record, assessment)
    if watched := record.runs[0].watched if record.runs else None:
        describe_watched(watched, assessment)
    return assessment


def _assess_runs(record: JobRecord) -> Assessment:
    alone = first_run.assess(record)
    if not record.step(MEMCHECK.name):
        return _with_debugger(record, alone)
    checked = sanitize.assess(record)
    if checked.has_fault:
        if alone.verdict == "clean":
            checked.notes.append("Run alone, the program exits 0: the fault is silent.")
        _add_process(alone, checked)
        return checked
    if alone.verdict == "findings":
        return _explain_failure(record, alone, checked)
    checked.not_checked += alone.not_checked
    seen = record.runs[0].seen
    logged = watched.failed_calls if (watched := record.runs[0].watched) else []
    error = (seen and sticky_error(seen.program)) or next(
        (each for each in logged if each.error_code in STICKY), None
    )
    if checked.verdict == "clean" and error:
        checked.conclude(_depends_on_timing(f"{error.message}."))
    elif checked.verdict == "clean":
        checked.describe(checked.conclusion.message, reason="no-fault")
        checked.notes += [*alone.notes, *(f"{each.message}, in the first run." for each in logged)]
        _add_quiet_faults(record, checked)
    return checked


def _add_process(alone: Assessment, checked: Assessment) -> None:
    """A dump knows which process faulted, and the sanitizer's log does not."""
    fault = checked.findings[0]
    for dumped in alone.findings[:1]:
        is_same = (
            same_name(dumped.kernel or "", fault.kernel)
            if fault.kernel
            else dumped.category == fault.category
        )
        if fault.pid is None and dumped.pid and is_same:
            known = dataclasses.replace(
                fault, pid=dumped.pid, rank=dumped.rank, test=fault.test or dumped.test
            )
            known.kernel = fault.kernel or dumped.kernel
            checked.findings[0] = known
            checked.describe(conclude_from(known, None).message)


def _explain_failure(record: JobRecord, alone: Assessment, checked: Assessment) -> Assessment:
    """The program fails alone, and the sanitizer did not say why."""
    cause = alone.findings[0]
    if needs_debugger(record):
        assessment = _with_debugger(record, alone)
    elif cause.category == "exit-status":
        return _explain_exit_code(record, cause, checked)
    else:
        assessment = alone
        # A Rust panic or a Python exception names its own line.
        assessment.advise(
            *((FIX_AND_RERUN, None) if cause.category == "host-crash" else _after_sanitizer(record, checked))
        )
    if not _was_checked(record, checked):
        assessment.notes.append(f"The sanitizer proved nothing: {_why_unproven(checked)}")
    assessment.findings += checked.findings
    assessment.not_checked += checked.not_checked
    return assessment


def _was_checked(record: JobRecord, checked: Assessment) -> bool:
    """Whether the sanitizer would have seen a fault in a kernel, up to the program's own end."""
    if any(conclusion.reason in _BLINDED for conclusion in checked.conclusions):
        return False
    return checked.verdict in ("clean", "findings") or (
        checked.reason == "program-failed" and record.spec.gpus > 0
    )


def _why_unproven(checked: Assessment) -> str:
    blinded = (each for each in checked.conclusions if each.reason in _BLINDED)
    cause = next(blinded, checked.conclusion) if checked.reason == "program-failed" else checked.conclusion
    return f"{cause.message} {cause.fix}".strip()


def _after_sanitizer(record: JobRecord, checked: Assessment) -> tuple[str, Suggestion]:
    """The next step for a GPU failure that the program reported, and the sanitizer did not."""
    stop = Suggestion("Stop at the fault", "debug")
    if not _was_checked(record, checked):
        return "", stop
    if checked.verdict == "inconclusive":
        return "The program failed under the sanitizer too, which saw no fault.", stop
    return "The sanitizer did not reproduce it.", stop


def _explain_exit_code(record: JobRecord, cause: Finding, checked: Assessment) -> Assessment:
    if checked.verdict == "clean":
        checked.conclude(_depends_on_timing(cause.message))
    elif checked.reason == "no-cuda-call":
        checked.advise("The program may have failed before it used CUDA. Read its output for the cause.")
    elif checked.reason == "program-failed" and _was_checked(record, checked):
        checked.advise("The sanitizer saw no GPU fault. Read the program's output for the cause.")
    elif checked.reason == "program-failed" and record.spec.gpus:
        checked.advise(_why_unproven(checked))
    checked.notes.append(f"Run alone: {cause.message}")
    return checked


def _depends_on_timing(failure: str) -> Conclusion:
    message = f"{failure} Under the sanitizer it succeeded: the failure may depend on timing."
    fix = "Look for a race or a missing synchronization in what was not checked."
    return Conclusion("inconclusive", "program-failed", message, fix)


def _with_debugger(record: JobRecord, alone: Assessment) -> Assessment:
    """A crash or a hang, repeated under the debugger. Where that shows nothing, the plain run stands."""
    for skip in record.skipped:
        if skip.step == DEBUG:
            alone.advise(alone.conclusion.fix, skip.suggestion)
    if not record.step(DEBUG.name):
        return alone
    stopped = debug.assess(record)
    if stopped.verdict == "findings" or (alone.reason == stopped.reason == "timeout" and stopped.stops):
        return stopped
    alone.notes += [f"The debugger did not locate it: {stopped.conclusion.message}", *stopped.notes]
    alone.stops = stopped.stops
    if stopped.verdict == "error":
        repair = f"{alone.conclusion.fix} Fix the debugger to locate it. {stopped.conclusion.fix}"
        alone.advise(repair.strip(), stopped.conclusion.suggestion)
    return alone


def _add_quiet_faults(record: JobRecord, assessment: Assessment) -> None:
    quiet = record.fact(QuietFaults) or QuietFaults()
    if source := quiet.asserts_deleted_in:
        assessment.describe(
            f"{assessment.conclusion.message} The asserts in {source} were compiled out, as -DNDEBUG does."
        )
        assessment.advise("Build without -DNDEBUG and run again.")
        assessment.not_checked.insert(
            0, f"The device asserts in {source}: the program was built without them."
        )
    if findings := [*quiet.findings, *_faults_while_watched(record)]:
        assessment.findings[:0] = findings
        assessment.conclude(Conclusion("findings", "fault-found", findings[0].message, FIX_AND_RERUN))
    if quiet.launched_nothing:
        assessment.conclude(_NO_KERNELS)


def _faults_while_watched(record: JobRecord) -> list[Finding]:
    """A fault that depends on timing may strike only in a run that the debugger watched for another cause."""
    seen = (
        finding
        for step in record.runs
        if step.is_probe and step.log
        for finding in assess_step(record, step).findings
    )
    # A hang there is only the debugger's slowness: the program has ended in every other run.
    return [finding for finding in seen if finding.kernel and finding.category != "hang"][:1]
