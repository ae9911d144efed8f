"""Runs triage's steps, each only if the record so far calls for it."""

from gpudoctor.diagnosis.catalog import doctor
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kinds.debug import DEBUG
from gpudoctor.jobs.kinds.debug import steps as debug
from gpudoctor.jobs.kinds.run import steps as plain_run
from gpudoctor.jobs.kinds.sanitize import steps as sanitize
from gpudoctor.jobs.kinds.triage import rules
from gpudoctor.jobs.record import Skip


def observe(job: JobContext) -> None:
    record = job.record
    plain_run.observe(job)
    if not record.runs[0].exit.cut_by:
        sanitize.observe(job)
    if record.was_cancelled:
        return
    if rules.needs_debugger(record) and job.find_tool("cuda-gdb"):
        debug.observe(job)
    elif rules.needs_debugger(record):
        suggestion = doctor("debug", "To locate it, install cuda-gdb. This says how")
        record.skipped.append(Skip(DEBUG, "cuda-gdb is not installed", suggestion=suggestion))
    elif rules.assess(record).verdict == "clean":
        from gpudoctor.jobs.kinds.triage.quiet_faults import look_for_quiet_faults

        look_for_quiet_faults(job)
