"""Runs triage's steps, the cheap ones first, and each only if the record so far calls for it."""

from gpudoctor.diagnosis.catalog import doctor
from gpudoctor.jobs.budget import Budget
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kinds.debug import DEBUG
from gpudoctor.jobs.kinds.run.steps import run_watched
from gpudoctor.jobs.kinds.sanitize import MEMCHECK
from gpudoctor.jobs.kinds.triage import budget_s
from gpudoctor.jobs.record import Skip, StepRecord


def observe(job: JobContext) -> None:
    record = job.record
    first = run_watched(job, dumps=True, tasks=["tests", "line-info"])
    from gpudoctor.jobs.kinds.triage import first_run, rules

    if record.was_cancelled:
        return
    if (alone := first_run.assess(record)).verdict == "findings":
        job.progress(f"the first run found: {alone.conclusion.message}")
    if not first.exit.cut_by:
        job.budget = Budget(budget_s(job.spec, first.duration_s))
        _look_closer(job, first)
    if record.was_cancelled:
        return
    if rules.needs_debugger(record) and job.find_tool("cuda-gdb"):
        from gpudoctor.jobs.kinds.debug import steps as debug

        job.budget = None
        debug.observe(job)
    elif rules.needs_debugger(record):
        suggestion = doctor("debug", "To locate it, install cuda-gdb. This says how")
        record.skipped.append(Skip(DEBUG, "cuda-gdb is not installed", suggestion=suggestion))
    elif record.step(MEMCHECK.name) and rules.assess(record).verdict == "clean":
        from gpudoctor.jobs.kinds.triage.quiet_faults import look_for_quiet_faults

        job.budget = None
        look_for_quiet_faults(job)


def _look_closer(job: JobContext, first: StepRecord) -> None:
    from gpudoctor.jobs.kinds.sanitize.launch_list import list_launches
    from gpudoctor.jobs.kinds.sanitize.steps import run_tools
    from gpudoctor.jobs.kinds.triage import first_run
    from gpudoctor.jobs.kinds.triage.sampled_tools import SampledTools
    from gpudoctor.jobs.kinds.triage.variation import note_variation
    from gpudoctor.jobs.nan import trace_nan

    if first_run.printed_nan(job.record) and any(each.said("imported-torch") for each in first.processes):
        trace_nan(job)
    if job.record.was_cancelled or first_run.is_conclusive(job.record):
        return
    # A program that dies of a fault would list only the launches before it.
    launches = None if any(process.dumped for process in first.processes) else list_launches(job)
    if not job.record.was_cancelled:
        run_tools(job, SampledTools(job, launches).run)
        note_variation(job)
