"""Follows one attempt through Slurm, and copies what its node writes into the spool.

All that it knows is in the handover directory, the spool and Slurm, so it can be taken up again at any point.
"""

import contextlib
import math
import shutil
import threading
import time

import structlog

from gpudoctor.agent.attempt import HeldAttempt, NotNowError
from gpudoctor.agent.slurm import commands, exit_states
from gpudoctor.agent.slurm.commands import SlurmError
from gpudoctor.agent.slurm.handover import Handover, Progress, Ticket
from gpudoctor.agent.slurm.queue import SlurmQueue
from gpudoctor.agent.slurm.settings import SlurmSettings
from gpudoctor.agent.slurm.states import SlurmJob
from gpudoctor.files import write_atomically
from gpudoctor.jobs.result import Result
from gpudoctor.records import from_json
from gpudoctor.remote.bundle import sha256_of
from gpudoctor.remote.protocol import CHUNK_LIMIT_BYTES, Artifact

POLL_S = 0.1
PENDING_POLL_S = 1.0
LONG_PENDING_S = 5.0
FIRST_LOOK_S = 2.0
"""After this much, Slurm has usually given a pending job its reason."""
WIND_UP_S = 30.0
"""From the interrupt that begins a cancel to the scancel that ends it."""
CAUSE_PATIENCE_S = 10.0
SIGNAL_CAUSE_PATIENCE_S = 90.0
"""How long a result that is not clean waits to hear whether Slurm was the cause; longer after a signal."""
NEVER = math.inf
log = structlog.get_logger()


class Relay:
    """Its times are on the monotonic clock."""

    def __init__(
        self, held: HeldAttempt, handover: Handover, queue: SlurmQueue, settings: SlurmSettings
    ) -> None:
        self._held = held
        self._spool = held.spool
        self._handover = handover
        self._queue = queue
        self._settings = settings
        self._ticket = from_json(Ticket, handover.ticket.read_bytes(), str(handover.ticket))
        self._has_started = handover.has(handover.go)
        self._progress: Progress | None = None
        """The node's last word."""
        self._job: SlurmJob | None = None
        """Slurm's last word."""
        self._fresh_from = time.monotonic()
        """What Slurm said before this is out of date."""
        self._gone_from_slurm_at = self._node_left_at = self._interrupted_at = NEVER
        self._has_sent_scancel = False
        self.waiting: str | None = None

    def run(self, *, is_new: bool) -> None:
        if is_new:
            self._submit()
        self._queue.hurry()
        if self._has_started:
            self._held.start_shipping()
        slow_down_at = time.monotonic() + LONG_PENDING_S
        while True:
            read_at = time.monotonic()
            self._progress = self._handover.read_progress() or self._progress
            self._copy_transcript()
            self._consult_slurm()
            if self._is_over(read_at):
                break
            if self._held.cancelled.is_set():
                self._cancel()
            elif self._progress and self._progress.awaits_go and not self._has_started:
                self._start(self._progress)
            time.sleep(POLL_S if self._progress or read_at < slow_down_at else PENDING_POLL_S)
        self._conclude()

    @property
    def needs_scancel(self) -> bool:
        """Not for a job that ended by itself: Slurm's record should not say that it was cancelled."""
        return not (self._progress and self._progress.left_undisturbed)

    @property
    def _job_id(self) -> str | None:
        return self._progress.job_id if self._progress else self._ticket.job_id

    def _submit(self) -> None:
        """A submission whose answer was lost may be repeated: the node lets only one copy run."""
        try:
            self._ticket.job_id = commands.submit(self._ticket.options)
        except SlurmError as error:
            if not error.is_transient:
                raise
            self.waiting = f"Slurm has not taken the job yet. {error.message}"
            self._fresh_from = time.monotonic() + self._settings.poll_interval
            return
        log.info("job-submitted", slurm_job=self._ticket.job_id)
        self._fresh_from, self.waiting = time.monotonic(), f"Submitted as Slurm job {self._ticket.job_id}."
        threading.Timer(FIRST_LOOK_S, self._queue.hurry).start()
        with contextlib.suppress(OSError):
            self._handover.write(self._handover.ticket, self._ticket)

    def _consult_slurm(self) -> None:
        copies = self._queue.jobs(self._handover.name, self._fresh_from)
        if self._queue.outage and not self._progress:
            self.waiting = f"{self._queue.outage}."
        if copies is None or self._queue.outage:
            return
        if self._progress:
            copies = [job for job in copies if job.id == self._progress.job_id]
        was_submitted = copies or self._job or self._job_id
        if not was_submitted and not self._held.cancelled.is_set():
            self._submit()
            return
        job = min(copies, key=lambda job: job.has_ended, default=None)
        # A site can requeue a job against its wish. The second run would only find itself taken.
        is_gone = job is None or job.is_over or (self._has_started and job.is_queued)
        self._gone_from_slurm_at = min(self._gone_from_slurm_at, time.monotonic()) if is_gone else NEVER
        self._job = job or self._job
        self.waiting = job.why_waiting() if job else None

    def _start(self, progress: Progress) -> None:
        self._held.start()
        write_atomically(self._handover.go, b"", durable=True)
        self._has_started, self._fresh_from, self.waiting = True, time.monotonic(), None
        log.info("job-started", kind=self._spool.record.kind, slurm_job=progress.job_id, node=progress.node)

    def _cancel(self) -> None:
        if not self._has_started:
            raise NotNowError("It was cancelled while it waited in Slurm.")
        if self._interrupted_at == NEVER and self._job_id and not self._queue.outage:
            # A plain scancel signals every process at once, and the tool's report would be lost.
            with contextlib.suppress(SlurmError):
                commands.interrupt(self._job_id)
            self._interrupted_at = time.monotonic()
        if time.monotonic() > self._interrupted_at + WIND_UP_S and not self._has_sent_scancel:
            self._has_sent_scancel = True
            self._queue.cancel(self._handover.name)

    def _copy_transcript(self) -> None:
        """The spool is always a prefix of the node's transcript, so its size is where to go on."""
        with contextlib.suppress(OSError):
            while self._progress and (behind := self._progress.transcript_size - self._spool.size) > 0:
                chunk = self._handover.read_transcript(self._spool.size, min(behind, CHUNK_LIMIT_BYTES))
                if not self._spool.append(chunk):
                    return

    def _is_over(self, read_at: float) -> bool:
        """Deadlines are held against when the directory was read, so a stall here cannot miss a last word."""
        progress, lag_s = self._progress, self._settings.shared_dir_lag
        if not (progress and progress.has_left):
            return read_at > self._gone_from_slurm_at + lag_s
        self._node_left_at = min(self._node_left_at, read_at)
        waited_s = read_at - self._node_left_at
        if self._spool.size < progress.transcript_size:
            return waited_s > max(lag_s, self._held.terms.lease_s)
        if self._held.cancelled.is_set() or progress.is_clean or self._slurm_has_said_why():
            return True
        self._queue.hurry()
        return waited_s > (SIGNAL_CAUSE_PATIENCE_S if progress.was_signalled else CAUSE_PATIENCE_S)

    def _slurm_has_said_why(self) -> bool:
        is_still_clearing_up = self._job and self._job.is_over and not self._job.end_state
        return self._gone_from_slurm_at != NEVER and not is_still_clearing_up

    def _conclude(self) -> None:
        record, progress = self._spool.record, self._progress
        if progress and progress.gave_up_waiting:
            raise NotNowError("The compute node could not wait any longer for the coordinator.")
        completion = progress.last_completion if progress else None
        ending = exit_states.exit_state_of(progress, self._job, was_cancelled=self._held.cancelled.is_set())
        if completion and completion.transcript_sha256 != self._spool.sha256():
            ending = exit_states.DAMAGED
        nothing = Result(kind=record.kind, verdict="error", reason="no-result", message="")
        result, state = (completion.result, completion.state) if completion else (nothing, "lost")
        if ending:
            result, state = (
                exit_states.apply_exit_state(result, ending, self._subject(), record.job_id),
                ending.state,
            )
        else:
            result.notes.append(f"It was {self._subject()}.")
        if ending == exit_states.NO_RESULT:
            result.notes.append(f"Its last words: {self._handover.last_words() or 'none'}")
        self._held.seal(result, self._copy_artifacts(progress, result) if progress else [], state)

    def _subject(self) -> str:
        node = self._progress.node if self._progress else self._job and self._job.node
        return f"Slurm job {self._job.id if self._job else self._job_id}" + (f" on {node}" if node else "")

    def _copy_artifacts(self, progress: Progress, result: Result) -> list[Artifact]:
        copied: list[Artifact] = []
        for index, artifact in enumerate(progress.artifacts):
            target = self._spool.artifact_path(len(copied))
            with contextlib.suppress(OSError):
                shutil.copyfile(self._handover.artifact(index), target)
                with target.open("rb") as file:
                    if sha256_of(file) == artifact.sha256:
                        copied.append(artifact)
                        continue
            result.notes.append(f"{artifact.name} could not be copied from the shared file system.")
        return copied
