"""Runs gpudoctor's own checks where the program gives them something to look at."""

from gpudoctor.diagnosis.catalog import doctor
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kind import PlannedStep
from gpudoctor.jobs.kinds.sanitize import is_globalrace_alone
from gpudoctor.jobs.kinds.sanitize.coverage import filters_of
from gpudoctor.jobs.kinds.sanitize.launch_list import LaunchList
from gpudoctor.jobs.native import LibraryUnavailable
from gpudoctor.jobs.races import GLOBALRACE, STREAMS
from gpudoctor.jobs.races.kernel_check import check_kernels
from gpudoctor.jobs.record import Skip

_STREAM_USES = {"streams", "async-host-copy"}


def observe_kernels(job: JobContext) -> None:
    launches = _whole_list(job)
    if launches and not launches.own_kernels:
        job.record.skipped.append(Skip(GLOBALRACE, "every kernel that ran is a library's"))
        return
    try:
        check_kernels(job, launches.own_kernels if launches else (), sample=_may_sample(job))
    except LibraryUnavailable as error:
        if is_globalrace_alone(job.spec):
            message, fix = f"globalrace cannot run here: {error.message}.", "See 'gpudoctor --for races'."
            raise GpuDoctorError(message, fix, reason="not-ready") from None
        _skip_unavailable(job, GLOBALRACE, error.message)


def observe_streams(job: JobContext) -> None:
    record, launches = job.record, _whole_list(job)
    kernels = step.races if (step := record.step(GLOBALRACE.name)) else None
    uses = (launches.events if launches else set()) | (kernels.uses if kernels else set())
    if not (launches or kernels):
        _skip_unavailable(job, STREAMS, next(skip.why for skip in record.skipped if skip.step == GLOBALRACE))
    elif not uses & _STREAM_USES:
        record.checked.add(STREAMS.name)
    elif _imports(job, "jax") and not _imports(job, "torch"):
        has_own_streams = _imports(job, "cupy") or _imports(job, "numba")
        fix = "Check the code that uses other streams in a program without JAX." if has_own_streams else ""
        record.skipped.append(Skip(STREAMS, "XLA orders the streams of a JAX program by itself", fix=fix))
    else:
        from gpudoctor.jobs.races.stream_check import check_streams

        try:
            check_streams(job, has_several="streams" in uses, sample=_may_sample(job))
        except LibraryUnavailable as error:
            _skip_unavailable(job, STREAMS, error.message)


def _imports(job: JobContext, framework: str) -> bool:
    return any(each.said(f"imported-{framework}") for step in job.record.runs for each in step.processes)


def _whole_list(job: JobContext) -> LaunchList | None:
    launches = job.record.fact(LaunchList)
    return launches if launches and not launches.why_incomplete else None


def _may_sample(job: JobContext) -> bool:
    """The user's filters are the sanitizer's, but show that checking every launch would take too long."""
    return bool(job.budget or filters_of(job.spec))


def _skip_unavailable(job: JobContext, planned: PlannedStep, why: str) -> None:
    job.record.skipped.append(Skip(planned, why, suggestion=doctor("races")))
