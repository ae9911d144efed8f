"""Runs jobs and explains transcripts from Python. docs/api.md has examples.

Both functions are safe in any thread of any program: they leave its signal handlers, working directory,
environment, standard streams and other child processes alone.
"""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from gpudoctor.errors import GpuDoctorError, UsageError, from_os_error
from gpudoctor.jobs.backend import Backend, JobControl, LocalBackend
from gpudoctor.jobs.directory import require_empty
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.spec import JobSpec

__all__ = ["Backend", "GpuDoctorError", "JobSpec", "Result", "explain", "run"]

PathName = str | os.PathLike[str]


def run(
    spec: JobSpec,
    cwd: PathName | None = None,
    *,
    backend: Backend | None = None,
    job_dir: PathName | None = None,
    on_output: Callable[[bytes], None] | None = None,
    on_progress: Callable[[str], None] | None = None,
    cancel: threading.Event | None = None,
) -> Result:
    """Run a job to its end, on this machine unless `backend` names another place.

    A job that fails has the verdict `error`. A GpuDoctorError means that the arguments are wrong, or that
    the job directory cannot be written.
    """
    spec.validate()
    control = JobControl()
    control.on_output = on_output or control.on_output
    control.on_progress = on_progress or control.on_progress
    control.cancel = cancel or control.cancel
    try:
        workdir = Path(cwd or ".").absolute()
        if not workdir.is_dir():
            raise UsageError(f"The working directory {workdir} does not exist.", "Check cwd.")
        chosen = require_empty(Path(job_dir)) if job_dir else None
        return (backend or LocalBackend()).run(spec, workdir, chosen, control).result
    except OSError as error:
        raise from_os_error(error) from error


def explain(
    path: PathName | int, *, ignore_benign: bool = False, source_roots: Sequence[PathName] = ()
) -> Result:
    """Diagnose a saved transcript or ncu report. `path` may be an open file descriptor.

    Sources are looked for in `source_roots`, then in the working directory, then beside the transcript.
    What cannot be read as a transcript raises GpuDoctorError.
    """
    from gpudoctor.jobs.transcripts import explain_file

    return explain_file(path, ignore_benign=ignore_benign, source_roots=source_roots)
