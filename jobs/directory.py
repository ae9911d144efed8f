"""The directory that a job leaves behind."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from gpudoctor.errors import UsageError
from gpudoctor.files import readable_json, state_home, write_atomically
from gpudoctor.jobs.spec import JobSpec

if TYPE_CHECKING:
    from gpudoctor.jobs.result import Result

T = TypeVar("T")


class JobDirectory:
    """`spec.json` and `result.json` carry the directory's format version."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.spec = self.path / "spec.json"
        self.result = self.path / "result.json"
        self.start = self.path / "start.json"
        self.output = self.path / "output.log"
        self.build = self.path / "build"
        self.artifacts = self.path / "artifacts"

    @classmethod
    def create(cls, kind: str) -> "JobDirectory":
        """A new directory among the user's own."""
        path = jobs_home() / new_name(kind)
        path.mkdir(parents=True, mode=0o700)
        return cls(path)

    def write_spec(self, spec: JobSpec) -> None:
        write_atomically(self.spec, readable_json(spec))

    def keep_spec(self, spec: JobSpec) -> None:
        """Write `spec` unless it is there already."""
        if not self.spec.exists():
            self.write_spec(spec)

    def read_spec(self) -> JobSpec:
        return _read(JobSpec, self.spec)

    def write_result(self, result: "Result") -> None:
        write_atomically(self.result, readable_json(result))

    def read_result(self) -> "Result | None":
        """None if the job has not ended."""
        from gpudoctor.jobs.result import Result

        try:
            return _read(Result, self.result)
        except FileNotFoundError:
            return None

    def files(self) -> list[str]:
        """The tool logs, reports and artifacts, by name within the directory. Links are left out."""
        own = {self.spec, self.result, self.start, self.output}
        found = [path for path in self.path.iterdir() if path not in own]
        if not self.artifacts.is_symlink():
            found += [
                Path(directory, name) for directory, _, names in os.walk(self.artifacts) for name in names
            ]
        regular = (path for path in found if path.is_file() and not path.is_symlink())
        return sorted(path.relative_to(self.path).as_posix() for path in regular)


def jobs_home() -> Path:
    return state_home() / "jobs"


def new_name(kind: str) -> str:
    """Such names sort by time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{kind}-{os.urandom(3).hex()}"


def require_empty(path: Path) -> Path:
    """`path`, created if need be, as a job directory that the user chose."""
    path.mkdir(parents=True, exist_ok=True)
    # Logs of an earlier job could be read as this one's.
    if any(path.iterdir()):
        raise UsageError(f"{path} is not empty.", "Give --job-dir a new or empty directory.")
    return path


def _read(kind: type[T], path: Path) -> T:
    from gpudoctor.records import from_json

    return from_json(kind, path.read_bytes(), str(path))
