"""Faults that no tool reports: deleted asserts, lost device output, and kernels that never ran."""

from gpudoctor.diagnosis.catalog import KnownProblem, doctor
from gpudoctor.diagnosis.evidence import DOCTOR, Suggestion
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.device_code import DeviceCode
from gpudoctor.jobs.inspection import read_device_code
from gpudoctor.jobs.kinds.debug.launches import launches_a_kernel
from gpudoctor.jobs.kinds.triage import ANY_LAUNCH, QUIET_FAULTS
from gpudoctor.jobs.kinds.triage.deleted_asserts import check_asserts
from gpudoctor.jobs.kinds.triage.lost_printf import lost_printf
from gpudoctor.jobs.kinds.triage.rules import QuietFaults
from gpudoctor.jobs.record import JobRecord, Skip


def look_for_quiet_faults(job: JobContext) -> None:
    code, quiet = read_device_code(job), QuietFaults()
    if not code.kernels:
        job.record.skipped += _skips_without_kernels(code)
        return
    job.record.facts.append(quiet)
    check_asserts(job, code, quiet)
    quiet.findings += lost_printf(job, code.strings)
    if not quiet.findings:
        _check_launches(job, quiet)


def _skips_without_kernels(code: DeviceCode) -> list[Skip]:
    why = code.why_unread or "the executable holds no compiled kernel of its own"
    if not code.needs_cuobjdump:
        return [Skip(step, why) for step in QUIET_FAULTS]
    suggestion = Suggestion(
        "Install or repair cuobjdump. This says how", DOCTOR, {"--only": "tools.disassembler"}
    )
    return [Skip(step, why, "partly-checked", suggestion=suggestion) for step in QUIET_FAULTS]


def _check_launches(job: JobContext, quiet: QuietFaults) -> None:
    """The sanitizer prints "0 errors" for a program that launches nothing, and only the debugger can tell."""
    record = job.record
    if not job.find_tool("cuda-gdb"):
        suggestion = doctor("debug", "Install cuda-gdb. This says how")
        record.skipped.append(
            Skip(ANY_LAUNCH, "cuda-gdb is not installed", "partly-checked", suggestion=suggestion)
        )
    elif (launched := launches_a_kernel(job)) is not None:
        quiet.launched_nothing = not launched
        record.checked.add(ANY_LAUNCH.name)
    elif error := _debuggers_error(record):
        record.skipped.append(
            Skip(ANY_LAUNCH, error.cause.rstrip("."), "partly-checked", error.fix, error.suggestion)
        )
    else:
        record.skipped.append(
            Skip(ANY_LAUNCH, "the debugger could not tell, as when a child process launches them")
        )


def _debuggers_error(record: JobRecord) -> KnownProblem | None:
    seen = record.runs[-1].seen
    statuses = (report.status for report in (seen.reports if seen else ()))
    return next(
        (each for each in statuses if isinstance(each, KnownProblem) and each.effect == "tool-error"), None
    )
