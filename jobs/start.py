"""How a job was started from this machine, for `gpudoctor jobs` to list it and run it again."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpudoctor.jobs.directory import JobDirectory, jobs_home, new_name
from gpudoctor.jobs.spec import JobSpec


@dataclass
class JobStart:
    """The job directory's `start.json`. Its writer holds a lock on it until the job has ended."""

    name: str
    """Under which the directory, or a link to it, lies among the user's jobs."""
    at: float
    cwd: str
    command: list[str]
    """Exact, where `spec.json` has a question mark for each byte that is not UTF-8."""
    ssh: dict[str, Any] | None = None
    """The fields of its `SshBackend`."""
    is_masked: bool = False
    """Whether a secret was taken out of the spec, other than from its environment."""
    schema_version: int = 1


@contextlib.contextmanager
def started(
    directory: JobDirectory,
    spec: JobSpec,
    cwd: Path,
    *,
    ssh: dict[str, Any] | None = None,
    secrets: Iterable[str] = (),
) -> Iterator[None]:
    import json

    shown = spec
    if secrets := list(secrets):
        from gpudoctor.jobs.secrets import masked_spec
        from gpudoctor.records import from_data, to_data

        shown = from_data(JobSpec, masked_spec(to_data(spec), secrets))
    is_own = directory.path.parent == jobs_home().absolute()
    name = directory.path.name if is_own else new_name(spec.kind)
    start = JobStart(name, time.time(), str(cwd), list(shown.command), ssh, shown != spec)
    with directory.start.open("w") as file:
        # Some network file systems have no locks, and a job must run without a home directory.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        json.dump(vars(start), file)
        file.flush()
        directory.write_spec(shown)
        if not is_own:
            with contextlib.suppress(OSError):
                jobs_home().mkdir(parents=True, exist_ok=True)
                os.symlink(directory.path, jobs_home() / name)
        yield


def is_running(directory: JobDirectory) -> bool:
    try:
        with directory.start.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
