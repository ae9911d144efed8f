"""Where a job runs. Every place is used through the one method of `Backend`."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gpudoctor.errors import UsageError
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.spec import JobSpec

if TYPE_CHECKING:
    from gpudoctor.jobs.result import Result


def _ignore(_: object) -> None:
    pass


@dataclass
class JobControl:
    """How a caller watches a job and ends it. The callbacks may be called from other threads."""

    on_output: Callable[[bytes], None] = _ignore
    on_progress: Callable[[str], None] = _ignore
    """Gets the name of a step, or why the job waits."""
    cancel: threading.Event = field(default_factory=threading.Event)


class FinishedJob(NamedTuple):
    result: "Result"
    directory: Path | None
    """The job directory on this machine. None if the job ended before it had one."""
    details: dict[str, Any]
    """What else the backend knows, as fields for the JSON output."""


class Backend(Protocol):
    def run(self, spec: JobSpec, cwd: Path, job_dir: Path | None, control: JobControl) -> FinishedJob:
        """Bad usage raises UsageError, and any other failure is in the result. `job_dir` is empty."""


class LocalBackend(NamedTuple):
    owns_process: bool = False
    """Whether this process exists for the job and is in `cwd`, so that it need not start another."""
    is_listed: bool = True
    """Whether `gpudoctor jobs` can show the job, and run it again."""

    def run(self, spec: JobSpec, cwd: Path, job_dir: Path | None, control: JobControl) -> FinishedJob:
        from gpudoctor.jobs.runner import run_in_this_process, run_job
        from gpudoctor.jobs.start import started

        directory = JobDirectory(job_dir) if job_dir else JobDirectory.create(spec.kind)
        output, progress, cancel = control.on_output, control.on_progress, control.cancel
        with started(directory, spec, cwd) if self.is_listed else contextlib.nullcontext():
            if self.owns_process:
                result = run_in_this_process(spec, directory, output=output, cancel=cancel, progress=progress)
            else:
                result = run_job(spec, directory, output=output, cancel=cancel, progress=progress, cwd=cwd)
        raise_if_bad_usage(result)
        return FinishedJob(result, directory.path, {})


def raise_if_bad_usage(result: "Result") -> None:
    """Some mistakes show only where the job runs."""
    if result.reason == UsageError.reason:
        raise UsageError(result.message, result.next_step)
