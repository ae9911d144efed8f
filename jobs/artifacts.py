"""Copies the files that a job names into its directory."""

import contextlib
import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpudoctor.jobs.directory import JobDirectory

MAX_FILES = 1000
MAX_TOTAL_BYTES = 2 << 30


def collect_artifacts(patterns: Sequence[str], workdir: Path, directory: JobDirectory) -> list[str]:
    """Only regular files inside `workdir` are taken. Returns a note for whatever was left."""
    notes = []
    root = workdir.resolve()
    taken: set[Path] = set()
    room = MAX_TOTAL_BYTES
    for pattern in patterns:
        try:
            matches = list(itertools.islice(_matches(root, pattern, directory.path.resolve()), MAX_FILES + 1))
        except OSError as error:
            notes.append(f"The artifacts '{pattern}' were left: {error.strerror}.")
            continue
        if not matches:
            notes.append(f"No file matches the artifact pattern '{pattern}'.")
        for path in sorted(set(matches) - taken):
            name = path.relative_to(root)
            if not (path.is_file() and path.resolve().is_relative_to(root)):
                notes.append(
                    f"The artifact {name} was left: it is not a regular file in the working directory."
                )
                continue
            room -= path.stat().st_size
            if room < 0 or len(taken) == MAX_FILES:
                limit = f"{MAX_FILES:,} files and {MAX_TOTAL_BYTES >> 30} GiB"
                return [*notes, f"Artifacts from {name} on were left: a job keeps at most {limit}."]
            notes += _copy(path, directory.artifacts, name)
            taken.add(path)
    return notes


def _copy(path: Path, directory: Path, name: Path) -> list[str]:
    """A failure gives only a note, so that the job keeps its verdict."""
    target = directory / name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    except OSError as error:
        with contextlib.suppress(OSError):
            target.unlink()
        return [f"The artifact {name} was left: {error.strerror}."]
    return []


def _matches(root: Path, pattern: str, job_directory: Path) -> Iterator[Path]:
    for match in root.glob(pattern):
        for path in match.rglob("*") if match.is_dir() and not match.is_symlink() else [match]:
            if (path.is_symlink() or not path.is_dir()) and not path.is_relative_to(job_directory):
                yield path
