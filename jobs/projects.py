"""Whether a job's program is a project, which the host must build."""

import os
import shutil
from pathlib import Path

from gpudoctor.jobs.spec import JobSpec


def cargo_project(program: str, workdir: Path) -> Path | None:
    """The project directory, if `program` is the path of one or of its Cargo.toml."""
    return _directory_with("Cargo.toml", workdir / program)


def cmake_project(program: str, workdir: Path) -> Path | None:
    """The same for CMakeLists.txt. A directory that has both is Cargo's, unless the file is named."""
    directory = _directory_with("CMakeLists.txt", workdir / program)
    if not directory or os.path.isfile(workdir / program / "Cargo.toml"):
        return None
    # A project may well have a directory named `python` or `pytest`.
    return None if "/" not in program and shutil.which(program) else directory


def purposes_to_build(spec: JobSpec, workdir: Path) -> list[str]:
    """What only the program's files can tell: whether it is a cuda-oxide project, or needs nvcc."""
    if not spec.command:
        return []
    if directory := cmake_project(spec.command[0], workdir):
        return ["cuda"] if b"CUDA" in (directory / "CMakeLists.txt").read_bytes() else []
    if not (directory := cargo_project(spec.command[0], workdir)):
        return []
    from gpudoctor.checks.project import find_project

    project = find_project(directory)
    return ["oxide"] if project and project.uses_oxide else []


def _directory_with(name: str, path: Path) -> Path | None:
    directory = path.parent if path.name == name else path
    return directory.resolve() if os.path.isfile(directory / name) else None
