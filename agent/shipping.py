"""Delivers a spool to the coordinator: the transcript as it grows, then the artifacts, then the result."""

import dataclasses
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import TypeVar

import structlog

from gpudoctor.agent.link import AttemptLink, retry
from gpudoctor.agent.spool import Spool
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.result import Result
from gpudoctor.remote.connection import RefusedError
from gpudoctor.remote.protocol import CHUNK_LIMIT_BYTES, Completion

T = TypeVar("T")

SMALLEST_CHUNK_BYTES = 64 << 10
# Without a pause, a chatty job would cost the coordinator a transaction for each line.
BATCH_S = 0.02
_IDLE_WAIT_S = 60.0
_BAD_CONTENT = (400, 413, 422)
log = structlog.get_logger()


class Shipper:
    """Works in a thread of its own.

    If the coordinator refuses, or takes nothing for `patience_s`, the job is cancelled: nobody would see it.
    """

    def __init__(
        self, spool: Spool, link: AttemptLink, cancelled: threading.Event, patience_s: float
    ) -> None:
        self._spool = spool
        self._record = spool.record
        self._link = link
        self._cancelled = cancelled
        self._patience_s = patience_s
        self._chunk_bytes = CHUNK_LIMIT_BYTES
        self._crash: Exception | None = None
        # The copied context carries the log's job and attempt.
        self._thread = threading.Thread(target=copy_context().run, args=(self._work,), daemon=True)

    @property
    def has_started(self) -> bool:
        return self._thread.ident is not None

    def start(self) -> None:
        if not self.has_started:
            self._thread.start()

    def wait(self) -> None:
        """For a sealed spool. Once this has returned, the spool is of no more use."""
        self.start()
        self._thread.join()
        if self._crash:
            raise self._crash

    def _work(self) -> None:
        try:
            self._deliver()
            log.info("job-delivered", transcript_bytes=self._spool.size)
        except GpuDoctorError as error:
            log.error("job-not-delivered", reason=error.reason, error=error.message)
            self._cancelled.set()
        except Exception as error:
            self._crash = error
            self._cancelled.set()

    def _deliver(self) -> None:
        completion = self._ship_transcript()
        for index, artifact in enumerate(self._record.artifacts):
            source = self._spool.artifact_path(index)
            try:
                self._retry("artifact", partial(self._link.put_artifact, self._record, artifact, source))
            except RefusedError as error:
                if error.status not in _BAD_CONTENT:
                    raise
                completion.result.notes.append(f"{artifact.name} was not kept. {error.message}")
            except FileNotFoundError:
                completion.result.notes.append(f"{artifact.name} was lost on the GPU host.")
        self._finish(completion)

    def _ship_transcript(self) -> Completion:
        """After a power cut, the coordinator can be ahead of a spool that a bridge is filling again."""
        spool, offset = self._spool, 0
        while not (completion := self._record.completion) or offset != completion.transcript_size:
            spool.wait_beyond(offset, _IDLE_WAIT_S)
            if chunk := spool.read(offset, self._chunk_bytes):
                offset = self._put_chunk(offset, chunk)
            elif completion:
                raise GpuDoctorError("The spool's transcript has been cut short.", reason="damaged-spool")
            spool.wait_beyond(offset + self._chunk_bytes // 2, BATCH_S)
        return completion

    def _put_chunk(self, offset: int, chunk: bytes) -> int:
        """Returns where to go on. A proxy may allow less in one request than the coordinator does."""
        try:
            return self._retry("transcript", partial(self._link.put_transcript, self._record, offset, chunk))
        except RefusedError as error:
            if error.status != 413 or len(chunk) <= SMALLEST_CHUNK_BYTES:
                raise
            self._chunk_bytes = len(chunk) // 2
            return offset

    def _finish(self, completion: Completion) -> None:
        try:
            self._retry("finish", partial(self._link.finish, self._record, completion))
        except RefusedError as error:
            if error.status not in _BAD_CONTENT:
                raise
            # The job must still end now, rather than when its lease does.
            refusal = Result(
                kind=self._record.kind,
                verdict="error",
                reason="result-refused",
                message=f"The coordinator refused the job's result. {error.message}",
                next_step="Fetch the job, and run 'gpudoctor explain' on the tool's log.",
            )
            replaced = dataclasses.replace(completion, result=refusal)
            self._retry("finish", partial(self._link.finish, self._record, replaced))

    def _retry(self, what: str, call: Callable[[], T]) -> T:
        deadline = time.monotonic() + self._patience_s

        def should_give_up() -> bool:
            # While the coordinator takes what comes, its copy is the durable one. Now the spool must be.
            self._spool.sync()
            return time.monotonic() > deadline

        return retry(what, call, until=should_give_up)
