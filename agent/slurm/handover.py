"""One attempt's directory on the shared file system: all that passes between the bridge and a compute node.

Network file systems cache names, sizes and writes. So each file has one writer, which makes it durable
before it speaks of it; and a reader opens the directory and the file afresh, which makes NFS ask its server.
"""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpudoctor.checks.report import Gpu
from gpudoctor.files import write_atomically
from gpudoctor.records import from_json, to_json
from gpudoctor.remote.protocol import Artifact, Attempt, Completion, Terms


@dataclass
class Order:
    """What the bridge asks of the node. It holds the job's secrets, and none of the bridge's."""

    attempt: Attempt
    terms: Terms
    settings: dict[str, Any]
    variables: dict[str, str]
    declared_gpu: Gpu | None = None
    scratch_dir: str | None = None
    schema_version: int = 1


@dataclass
class Ticket:
    """How the job is submitted. Once it is there, the handover is whole and Slurm may have the job."""

    options: list[str]
    job_id: str | None = None
    schema_version: int = 1


@dataclass
class Progress:
    """What the node has to say. Whatever this mentions is durable, masked and within the caps."""

    job_id: str
    node: str
    is_ready: bool = False
    """The checks have passed, and the node waits for the file `go`."""
    has_left: bool = False
    was_signalled: bool = False
    transcript_size: int = 0
    artifacts: list[Artifact] = field(default_factory=list)
    completion: Completion | None = None
    schema_version: int = 1

    @property
    def awaits_go(self) -> bool:
        return self.is_ready and not self.has_left

    @property
    def gave_up_waiting(self) -> bool:
        return self.is_ready and self.has_left and not (self.completion or self.was_signalled)

    @property
    def left_undisturbed(self) -> bool:
        return self.has_left and not self.was_signalled

    @property
    def last_completion(self) -> Completion | None:
        """It counts only once the node has left, since a signal could still come."""
        return self.completion if self.has_left else None

    @property
    def is_clean(self) -> bool:
        """A program that Slurm tells to stop may well exit 0, so only an undisturbed one can be."""
        return bool(self.left_undisturbed and self.completion and self.completion.result.verdict == "clean")


class Handover:
    """The directory's name is also that of the Slurm job."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        # The bridge writes these.
        self.order = path / "order.json"
        self.ticket = path / "ticket.json"
        self.bundle = path / "bundle.tar.gz"
        self.go = path / "go"
        # The node writes these.
        self.taken = path / "taken"
        self.progress = path / "progress.json"
        self.transcript = path / "transcript"
        self.log = path / "slurm.log"

    def artifact(self, index: int) -> Path:
        return self.path / f"artifact-{index}"

    def has(self, path: Path) -> bool:
        return path.name in os.listdir(self.path)

    def write(self, path: Path, record: Order | Ticket | Progress) -> None:
        write_atomically(path, to_json(record), mode=0o600, durable=True)

    def read_progress(self) -> Progress | None:
        """None if there is none to be had now: a file that was just replaced can be stale for a moment."""
        with contextlib.suppress(OSError):
            if self.has(self.progress):
                return from_json(Progress, self.progress.read_bytes(), str(self.progress))
        return None

    def read_transcript(self, offset: int, length: int) -> bytes:
        with contextlib.suppress(OSError), self.transcript.open("rb") as file:
            return os.pread(file.fileno(), length, offset)
        return b""

    def last_words(self) -> str:
        with contextlib.suppress(OSError), self.log.open("rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - 300, 0))
            return file.read().decode(errors="replace").strip().rpartition("\n")[2]
        return ""
