"""One attempt on this host: unpack its inputs, start it once, spool its output, collect what it leaves."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import structlog

from gpudoctor.agent.attempt import EndState, HeldAttempt
from gpudoctor.agent.local.artifacts import collect_artifacts, read_result
from gpudoctor.agent.local.policy import Watchdog
from gpudoctor.agent.local.runner import Runner
from gpudoctor.agent.settings import AgentSettings
from gpudoctor.agent.state import StateDirectory
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.log_limit import Cap
from gpudoctor.jobs.result import Machine, Result, failure
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.suggestions import render_suggestions
from gpudoctor.remote.bundle import BadBundleError, unpack
from gpudoctor.remote.masking import Masker, mask_result
from gpudoctor.remote.protocol import Attempt
from gpudoctor.remote.suggestions import remote_origin
from gpudoctor.text import format_size

POLL_S = 0.1
FULL_DISK_PATIENCE_S = 60.0
log = structlog.get_logger()


@dataclass
class Execution:
    settings: AgentSettings
    state: StateDirectory
    attempt: Attempt
    held: HeldAttempt
    runner: Runner
    secrets: list[str]
    """The job's own, and those that the host adds to its variables."""
    _notes: list[str] = field(default_factory=list)
    _was_cancelled: bool = False

    def run(self, spec: JobSpec, machine: Machine) -> None:
        """Ends with the spool sealed. NotNowError means that nothing ran."""
        if spec.timeout < self.attempt.spec.timeout:
            self._notes.append(f"The host limits jobs to {spec.timeout:g} s.")
        result = self._result_of(spec)
        is_cancelled = self._was_cancelled and result.verdict != "clean"
        self.held.needs_host_check = result.verdict != "clean" and not is_cancelled
        artifacts, notes = collect_artifacts(
            self.runner.workspace.job_directory,
            self.held.spool,
            self.secrets,
            self.settings.size("max_artifacts"),
        )
        result.notes += [*self._notes, *notes]
        result.machine = machine
        # The runner's own spec holds the secrets and this host's GPUs.
        render_suggestions(result, remote_origin(self.attempt.spec, self.attempt.placement))
        state: EndState = "cancelled" if is_cancelled else "finished"
        self.held.seal(mask_result(result, self.secrets), artifacts, state)

    def _result_of(self, spec: JobSpec) -> Result:
        try:
            return self._execute(spec)
        except GpuDoctorError as error:
            if not self._was_cancelled:
                return failure(spec.kind, error)
            message = "The job was cancelled."
            return Result(kind=spec.kind, verdict="inconclusive", reason="cancelled", message=message)
        except OSError as error:
            trouble = GpuDoctorError(
                f"The host {self.settings.name} could not run the job: {error.strerror or error}.",
                "Rerun it; if this repeats, tell the host's operator.",
                reason="host-error",
            )
            return failure(spec.kind, trouble)

    def _execute(self, spec: JobSpec) -> Result:
        try:
            workdir = self._unpack_bundle()
            JobDirectory(self.runner.workspace.job_directory).write_spec(spec)
            self.held.start()
            log.info("job-started", kind=spec.kind, gpus=self.attempt.gpus)
            self.runner.go(workdir)
            watchdog = Watchdog(self.runner, spec, self.settings)
            self._spool(self._output(watchdog))
        finally:
            self.runner.end()
        if watchdog.breach:
            raise watchdog.breach
        return self._runners_result()

    def _unpack_bundle(self) -> str:
        """Returns the directory in which the job starts."""
        if self.attempt.bundle is None:
            return "."
        limit_bytes = self.settings.size("max_bundle")
        cached = self.held.fetch_bundle(self.attempt.bundle, self.state.bundles, limit_bytes)
        try:
            return unpack(cached, self.runner.workspace.inputs, limit_bytes)
        except BadBundleError:
            cached.unlink(missing_ok=True)
            raise

    def _output(self, watchdog: Watchdog) -> Iterator[bytes]:
        while True:
            if self.held.cancelled.is_set() and not self._was_cancelled:
                self._was_cancelled = True
                watchdog.cancel()
            if not watchdog.may_go_on():
                # Time can run out while a full disk holds the spool up, with the job's end still unread.
                yield self.runner.read(0) or b""
                return
            if (chunk := self.runner.read(POLL_S)) is None:
                return
            yield chunk

    def _spool(self, output: Iterator[bytes]) -> None:
        cap_bytes = min(self.held.terms.transcript_cap_bytes, self.settings.size("max_output"))
        masker, cap = Masker(self.secrets), Cap(cap_bytes)
        for chunk in output:
            self._append(cap.feed(masker.feed(chunk)))
        self._append(cap.feed(masker.finish()) + cap.finish())
        if cap.dropped_bytes:
            self._notes.append(
                f"The output passed {format_size(cap_bytes)}, so the transcript keeps its head and tail. "
                "The verdict covers all of it."
            )

    def _append(self, data: bytes) -> None:
        """On a full disk the job waits, blocked on its output, for room to come back."""
        deadline = time.monotonic() + FULL_DISK_PATIENCE_S
        while data:
            try:
                data = data[self.held.spool.append(data) :]
            except OSError:
                self._was_cancelled = self.held.cancelled.wait(POLL_S)
                if self._was_cancelled or time.monotonic() > deadline:
                    raise

    def _runners_result(self) -> Result:
        result, status = read_result(self.runner.workspace.job_directory), self.runner.status
        if status is None:
            raise GpuDoctorError(
                "The job left processes that will not die, most likely inside the GPU driver.",
                "The host's operator should reset the GPU or reboot.",
                reason="unkillable",
            )
        # The job could have written the file. Only the runner's exit code says that the runner did.
        if result is None or status != 0:
            raise GpuDoctorError(
                f"The runner left no result (exit code {status}). {self.runner.last_words()}".strip(),
                "The host may have run out of memory or disk. Rerun the job, or tell the operator.",
                reason="no-result",
            )
        return result
