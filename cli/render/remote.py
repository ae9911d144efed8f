"""How remote jobs and hosts are shown."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpudoctor.cli.options.connection import connection_flags
from gpudoctor.cli.render.result_output import emit_finished, emit_result
from gpudoctor.jobs.formats.text import duration
from gpudoctor.records import to_data
from gpudoctor.remote.backend import CoordinatorBackend, copy_directory, fetch_what_is_there
from gpudoctor.remote.history import LocalJobs
from gpudoctor.remote.protocol import Job

if TYPE_CHECKING:
    from gpudoctor.remote.client import Client

STATUS_COLOURS = {
    **dict.fromkeys(("clean", "ready"), "green"),
    **dict.fromkeys(("findings", "error", "lost", "unhealthy", "offline"), "red"),
    **dict.fromkeys(("inconclusive", "cancelled", "drained", "paused", "queued"), "yellow"),
}


def job_document(job: Job) -> dict[str, Any]:
    """A result's fields beside the job's own, so that a script reads a remote job as it does a local one."""
    fields = to_data(job)
    result = fields.pop("result") or {
        "kind": job.spec.kind,
        "verdict": None,
        "reason": None,
        "message": job.waiting,
    }
    return {**fields, **result}


def emit_job(client: "Client | LocalJobs", job: Job, args: argparse.Namespace) -> int:
    """Show the result of a job that has ended, and return its exit code."""
    if isinstance(client, LocalJobs):
        return emit_finished(client.finished(job), args)
    directory = None
    if args.html:
        # The page quotes the transcript and the tools' logs.
        directory = copy_directory(job.spec.kind)
        fetch_what_is_there(client, job, directory, transcript=True)
    finished = CoordinatorBackend(client, connection=connection_flags(args)).finished(
        job, Path.cwd(), directory
    )
    if directory:
        return emit_finished(finished, args)
    return emit_result(
        finished.result, args, transcript=f"gpudoctor jobs logs {job.id}", extra=finished.details
    )


def ago(moment: float | None) -> str:
    return "never" if moment is None else f"{duration(time.time() - moment)} ago"
