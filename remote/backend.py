"""Runs a job through a coordinator, and ends as a local job would."""

import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.jobs.backend import FinishedJob, JobControl, raise_if_bad_usage
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.result import failure
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.suggestions import Flags
from gpudoctor.records import to_data
from gpudoctor.remote.protocol import Job, Placement
from gpudoctor.remote.suggestions import render_for_job
from gpudoctor.remote.upload_filter import parents_in_checkout

if TYPE_CHECKING:
    from gpudoctor.remote.client import Client

_CANCEL_POLL_S = 0.05


def copy_directory(kind: str) -> Path:
    """For a coordinator's job. Its name keeps it out of the list of local jobs."""
    return JobDirectory.create(f"remote-{kind}").path


@contextlib.contextmanager
def directory_ahead(kind: str, job_dir: Path | None) -> Iterator[Path]:
    """A job directory that can be written, before the block submits. Later, a retry would run it twice."""
    try:
        path = job_dir or copy_directory(kind)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise GpuDoctorError(
            f"Cannot write {job_dir or error.filename}: {error.strerror}. No job was submitted.",
            "Give --job-dir, or set XDG_STATE_HOME to a directory that you may write.",
        ) from None
    try:
        yield path
    except BaseException:
        if not job_dir:
            path.rmdir()
        raise


def job_details(job: Job) -> dict[str, Any]:
    """The fields that stand beside its result's in JSON output."""
    details: dict[str, Any] = to_data(job)
    del details["result"], details["schema_version"]
    return details


def fetch_what_is_there(client: "Client", job: Job, directory: Path, *, transcript: bool) -> None:
    """A lost file does not undo the verdict, and becomes a note on it."""
    from gpudoctor.remote.client import IncompleteFetchError

    assert job.result is not None
    try:
        client.fetch(job.id, directory, transcript=transcript)
    except IncompleteFetchError as error:
        job.result.notes.append(error.message)


@dataclass
class CoordinatorBackend:
    client: "Client"
    placement: Placement = field(default_factory=Placement)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    connection: Flags = ()
    """The command-line options that reach the coordinator, for suggested commands."""
    on_upload: Callable[[int, int], None] | None = None

    def run(self, spec: JobSpec, cwd: Path, job_dir: Path | None, control: JobControl) -> FinishedJob:
        try:
            with directory_ahead(spec.kind, job_dir) as directory:
                job = self.submit(spec, cwd)
        except UsageError:
            raise
        except GpuDoctorError as error:
            return FinishedJob(failure(spec.kind, error), None, {})
        return self.follow(job, cwd, directory, control)

    def submit(self, spec: JobSpec, cwd: Path) -> Job:
        return self.client.submit(
            spec,
            include=spec.include,
            placement=self.placement,
            secrets=self.secrets,
            cwd=cwd,
            on_upload=self.on_upload,
        )

    def follow(self, job: Job, cwd: Path, job_dir: Path | None, control: JobControl) -> FinishedJob:
        """For a job that the caller has just submitted, and that ends if the caller is interrupted."""
        later = f"The job may still be running. Later, run: gpudoctor jobs wait {job.id}"
        try:
            with self._cancelling(job.id, control):
                directory = JobDirectory(job_dir or copy_directory(job.spec.kind))
                job = self._download(job, directory, control)
        except OSError as error:
            problem = GpuDoctorError(
                f"Cannot write {error.filename or 'the output'}: {error.strerror}.", later
            )
            return FinishedJob(failure(job.spec.kind, problem), None, {"id": job.id, "state": job.state})
        except GpuDoctorError as error:
            if error.reason in ("coordinator-unreachable", "unexpected-reply"):
                error.remedy = later
            state = "cancelled" if error.reason == "no-host" else job.state
            return FinishedJob(failure(job.spec.kind, error), None, {"id": job.id, "state": state})
        finished = self.finished(job, cwd, directory.path)
        raise_if_bad_usage(finished.result)
        return finished

    def finished(self, job: Job, cwd: Path, directory: Path | None) -> FinishedJob:
        """An ended job as it is shown here: with this machine's sources, and commands that work from it."""
        assert job.result is not None
        render_for_job(job, self.connection)
        if job.result.findings:
            from gpudoctor.diagnosis.sources import find_sources_here

            programs = [cwd / word for word in job.spec.command[:2] if "/" in word]
            roots = [cwd, *(each.parent for each in programs), *parents_in_checkout(cwd)]
            find_sources_here(job.result.findings, roots)
        return FinishedJob(job.result, directory, job_details(job))

    def _download(self, job: Job, directory: JobDirectory, control: JobControl) -> Job:
        told = None

        def on_queued(queued: Job) -> None:
            nonlocal told
            if queued.no_host_can_run:
                self.client.cancel(queued.id)
                fix = "Compare with 'gpudoctor hosts'. With --detach, the job waits for a host to join."
                raise GpuDoctorError(queued.waiting or "No host can run this job.", fix, reason="no-host")
            if queued.waiting and queued.waiting != told:
                told = queued.waiting
                control.on_progress(told)

        if job.no_host_can_run:
            on_queued(job)
        with directory.output.open("wb") as copy:
            for chunk in self.client.follow(job.id, on_queued=on_queued):
                copy.write(chunk)
                control.on_output(chunk)
        ended = self.client.wait(job.id)
        fetch_what_is_there(self.client, ended, directory.path, transcript=False)
        # The first release's coordinator does not keep these.
        ended.spec.include, ended.spec.secret_names = job.spec.include, job.spec.secret_names
        return ended

    @contextlib.contextmanager
    def _cancelling(self, job_id: str, control: JobControl) -> Iterator[None]:
        """Cancels the job when the caller asks for that, or leaves with an exception of its own."""
        is_over, has_cancelled = threading.Event(), threading.Event()

        def cancel() -> None:
            try:
                self.client.cancel(job_id)
            except GpuDoctorError as error:
                control.on_progress(str(error))
            else:
                has_cancelled.set()

        def cancel_when_asked() -> None:
            while not is_over.is_set():
                if control.cancel.wait(_CANCEL_POLL_S):
                    cancel()
                    return

        threading.Thread(target=cancel_when_asked, daemon=True).start()
        try:
            yield
        except (GpuDoctorError, OSError):
            raise
        except BaseException:
            if not control.cancel.is_set():
                cancel()
            if not has_cancelled.is_set():
                control.on_progress(
                    f"The job may still be running. Later, run: gpudoctor jobs cancel {job_id}"
                )
            raise
        finally:
            is_over.set()
