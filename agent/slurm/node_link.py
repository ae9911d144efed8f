"""On a compute node, the handover directory stands where the coordinator would. No call leaves the node."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from gpudoctor.agent.attempt import NotNowError
from gpudoctor.agent.link import AttemptLink
from gpudoctor.agent.slurm.handover import Handover, Progress
from gpudoctor.agent.spool import Record
from gpudoctor.errors import GpuDoctorError
from gpudoctor.remote.protocol import Artifact, Completion

POLL_S = 0.1
SMALL_WRITE_BYTES = 1 << 20
WRITE_PAUSE_S = 0.2
"""After a small write, so that a chatty job does not keep a file server busy."""


class NodeLink(AttemptLink):
    """The completion is left in `progress` for the node to write."""

    def __init__(
        self, handover: Handover, progress: Progress, cancelled: threading.Event, patience_s: float
    ) -> None:
        self._handover = handover
        self._progress = progress
        self._cancelled = cancelled
        self._patience_s = patience_s

    @property
    def has_asked_to_start(self) -> bool:
        return self._progress.is_ready

    def download_bundle(self, record: Record, sha256: str, target: Path, limit_bytes: int) -> None:
        target.symlink_to(self._handover.bundle)

    def start(self, record: Record) -> None:
        """The bridge writes `go` once the coordinator agrees. Idle GPUs wait no longer than a lease."""
        self._progress.is_ready = True
        self._handover.write(self._handover.progress, self._progress)
        deadline = time.monotonic() + self._patience_s
        while not self._handover.has(self._handover.go):
            if self._cancelled.wait(POLL_S) or time.monotonic() > deadline:
                raise NotNowError("The bridge did not let the job start.")

    def put_transcript(self, record: Record, offset: int, data: bytes) -> int:
        with self._writing(), open(os.open(self._handover.transcript, os.O_WRONLY), "wb") as file:
            file.seek(offset)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            self._progress.transcript_size = offset + len(data)
            self._handover.write(self._handover.progress, self._progress)
        if len(data) < SMALL_WRITE_BYTES and not record.completion:
            time.sleep(WRITE_PAUSE_S)
        return offset + len(data)

    def put_artifact(self, record: Record, artifact: Artifact, source: Path) -> None:
        target = self._handover.artifact(len(self._progress.artifacts))
        with source.open("rb") as file, self._writing(), target.open("wb") as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            os.fsync(copy.fileno())
        self._progress.artifacts.append(artifact)

    def finish(self, record: Record, completion: Completion) -> None:
        self._progress.completion = completion

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """A full or absent file system is an outage, through which the shipper keeps trying."""
        try:
            yield
        except OSError as error:
            raise GpuDoctorError(f"Cannot write to {self._handover.path}: {error.strerror}.") from None
