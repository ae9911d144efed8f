"""Builds a `.cu` file or a Cargo project on the host that runs it, as its tool needs it."""

import os
from pathlib import Path

from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.spec import JobSpec


def cargo_project(program: str, workdir: Path) -> Path | None:
    """The project directory, if `program` is the path of one or of its Cargo.toml."""
    path = workdir / program
    if path.name == "Cargo.toml":
        path = path.parent
    return path.resolve() if os.path.isfile(path / "Cargo.toml") else None


def purposes_to_build(spec: JobSpec, workdir: Path) -> list[str]:
    """What only the program's files can tell: whether it is a cuda-oxide project."""
    if not (spec.command and (directory := cargo_project(spec.command[0], workdir))):
        return []
    from gpudoctor.checks.project import find_project

    project = find_project(directory)
    return ["oxide"] if project and project.uses_oxide else []


def build(job: JobContext) -> None:
    """Put the executable in `job.command`, where the program is source."""
    if not job.command:
        return
    program = job.command[0]
    if program.endswith(".cu"):
        from gpudoctor.jobs.build.nvcc import build_cu

        job.command[0] = build_cu(job)
    elif directory := cargo_project(program, job.workdir):
        from gpudoctor.jobs.build.cargo import build_project

        job.command[0] = build_project(job, directory)
