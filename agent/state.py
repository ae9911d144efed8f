"""The agent's state directory: its identity, its spools, its jobs' workspaces and its bundle cache."""

import contextlib
import fcntl
import hashlib
import os
import re
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from gpudoctor.checks.safe_read import read_text
from gpudoctor.errors import GpuDoctorError
from gpudoctor.files import write_atomically
from gpudoctor.process import run_child
from gpudoctor.records import RecordError, from_json, to_json

SECONDS_PER_DAY = 86_400
_IN_USE_S = 60.0
_REMOVAL_TIMEOUT_S = 300.0


@dataclass
class Identity:
    name: str
    credential: str
    enrolled: bool = False
    schema_version: int = 1


class StateDirectory:
    """Held by one agent at a time, and private to its user."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.spools = path / "attempts"
        self.workspaces = path / "work"
        self.bundles = path / "bundles"
        path.parent.mkdir(parents=True, exist_ok=True)
        for directory in (path, self.spools, self.workspaces, self.bundles):
            directory.mkdir(mode=0o700, exist_ok=True)
        self._lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise GpuDoctorError(
                f"Another agent is using {path}.",
                "Stop it, or give this one its own --state-dir.",
                reason="state-in-use",
            ) from None

    @property
    def instance(self) -> str:
        """Equal only for agents that share this directory's lock. A copy of the directory has another."""
        lock, boot = os.fstat(self._lock), read_text("/proc/sys/kernel/random/boot_id")
        return hashlib.sha256(f"{boot} {lock.st_dev} {lock.st_ino}".encode()).hexdigest()[:16]

    def identity(self, name: str, *, or_numbered: bool = False) -> Identity:
        """The stored identity. A new name gets a new credential, stored before anyone hears of it."""
        path = self.path / "identity.json"
        if path.exists():
            try:
                stored = from_json(Identity, path.read_bytes(), str(path))
            except RecordError as error:
                error.remedy = error.remedy or "Delete it, run 'gpudoctor hosts remove', and enrol again."
                raise
            if stored.name == name or (or_numbered and re.fullmatch(rf"{re.escape(name)}-\d+", stored.name)):
                return stored
        identity = Identity(name, secrets.token_urlsafe(32))
        self._store(identity)
        return identity

    def rename(self, identity: Identity, name: str) -> None:
        identity.name = name
        self._store(identity)

    def note_enrolled(self, identity: Identity) -> None:
        if not identity.enrolled:
            identity.enrolled = True
            self._store(identity)

    def _store(self, identity: Identity) -> None:
        write_atomically(
            self.path / "identity.json", to_json(identity, indent=True), mode=0o600, durable=True
        )

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free

    def trim_bundles(self, limit_bytes: int, keep_days: float) -> None:
        """Keep the most recently used bundles that fit, and any that a job may be about to unpack."""
        cached = {}
        for path in self.bundles.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if path.is_file():
                    cached[path] = path.stat()
        total = 0
        for path, status in sorted(cached.items(), key=lambda item: -item[1].st_mtime):
            total += status.st_size
            age_s = time.time() - status.st_mtime
            if age_s > _IN_USE_S and (total > limit_bytes or age_s > keep_days * SECONDS_PER_DAY):
                path.unlink(missing_ok=True)


def remove_tree(directory: Path) -> None:
    """Remove what a job left, even directories that it locked or nested beyond Python's recursion limit."""
    try:
        shutil.rmtree(directory)
    except (OSError, RecursionError):
        run_child(["chmod", "-R", "u+rwX", str(directory)], timeout_s=_REMOVAL_TIMEOUT_S)
        run_child(["rm", "-rf", str(directory)], timeout_s=_REMOVAL_TIMEOUT_S)


# Released names.
StateFolder = StateDirectory
