"""One local or SSH job, read from its directory."""

import contextlib
import dataclasses
import getpass
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.result import failure
from gpudoctor.jobs.secrets import secrets_among
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.start import JobStart, is_running
from gpudoctor.records import RecordError, from_data
from gpudoctor.remote.bundle import sha256_of
from gpudoctor.remote.protocol import Artifact, Job, State

_POLL_S = 0.1
_UNCLAIMED_S = 86_400
"""A directory with no result and no lock may be a remote job's, or an earlier release's, that still runs."""


class HistoryEntry(NamedTuple):
    """An entry among the user's job directories. It is a link if the user chose the directory."""

    path: Path

    @property
    def id(self) -> str:
        return hashlib.sha256(self.path.name.encode()).hexdigest()[:16]

    @property
    def directory(self) -> JobDirectory:
        return JobDirectory(Path(os.path.realpath(self.path)) if self.path.is_symlink() else self.path)

    def start(self) -> JobStart | None:
        """None for a job of an earlier release, and where another job has taken a chosen directory over."""
        with contextlib.suppress(OSError, ValueError, RecordError):
            data = json.loads(self.directory.start.read_bytes())
            if (start := from_data(JobStart, data)).name == self.path.name:
                return start
        return None

    def began_at(self) -> float:
        if start := self.start():
            return start.at
        with contextlib.suppress(ValueError):
            second = time.mktime(time.strptime(self.path.name[:15], "%Y%m%d-%H%M%S"))
            # The name's random end keeps jobs of one second apart, which paging needs.
            return second + int(self.path.name[-4:], 16) / 1e6
        return self.path.lstat().st_mtime

    def job(self) -> Job:
        directory, start = self.directory, self.start()
        is_live = is_running(directory)  # First, or a job that ends now would seem lost.
        spec, result = directory.read_spec(), directory.read_result()
        state: State = "running" if is_live else "lost"
        if result:
            state = "cancelled" if result.reason == "cancelled" else "finished"
        elif not is_live:
            lost = GpuDoctorError(
                "gpudoctor was killed before the job ended.", "Run it again.", reason="lost"
            )
            result = failure(spec.kind, lost)
        ran_on = result and result.machine and result.machine.host
        began_at = self.began_at()
        return Job(
            self.id,
            state,
            _without_secrets(spec),
            submitter=_user(),
            host=start.ssh["host"] if start and start.ssh else ran_on or os.uname().nodename,
            submitted_at=began_at,
            started_at=began_at,
            ended_at=directory.result.stat().st_mtime if state in ("finished", "cancelled") else None,
            transcript_size=directory.output.stat().st_size if directory.output.exists() else 0,
            result=result,
        )

    def artifacts(self) -> list[Artifact]:
        found = []
        for name in self.directory.files():
            with (self.directory.path / name).open("rb") as file:
                found.append(Artifact(name, os.fstat(file.fileno()).st_size, sha256_of(file)))
        return found

    def wait(self, timeout_s: float | None) -> None:
        """A job's own time limits bound this."""
        deadline = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        while is_running(self.directory) and time.monotonic() < deadline:
            time.sleep(_POLL_S)

    def output(self, *, live: bool) -> Iterator[bytes]:
        offset = 0
        while True:
            goes_on = live and is_running(self.directory)
            with contextlib.suppress(FileNotFoundError), self.directory.output.open("rb") as file:
                file.seek(offset)
                yield from iter(lambda: file.read(1 << 20), b"")
                offset = file.tell()
            if not goes_on:
                return
            time.sleep(_POLL_S)

    def is_in_use(self) -> bool:
        may_run = not (self.path.is_symlink() or self.start() or self.directory.result.exists())
        return is_running(self.directory) or (may_run and time.time() - self.began_at() < _UNCLAIMED_S)

    def is_gone(self) -> bool:
        return self.path.is_symlink() and not self.start()

    def size(self) -> int:
        """Of what `remove` deletes."""
        files = (Path(parent, name) for parent, _, names in os.walk(self.path) for name in names)
        return 0 if self.path.is_symlink() else sum(file.lstat().st_size for file in files)

    def remove(self) -> None:
        """A directory that the user chose is only forgotten."""
        if self.path.is_symlink():
            self.path.unlink()
        else:
            shutil.rmtree(self.path)


def _without_secrets(spec: JobSpec) -> JobSpec:
    secrets = secrets_among(spec.env)
    env = {name: value for name, value in spec.env.items() if name not in secrets}
    return dataclasses.replace(spec, env=env, secret_names=[*spec.secret_names, *secrets])


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
