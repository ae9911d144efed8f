"""Builds a `.cu` file, a CMake project or a Cargo project on the host that runs it, as its tool needs it."""

from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.projects import cargo_project, cmake_project
from gpudoctor.jobs.projects import purposes_to_build as purposes_to_build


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
    elif directory := cmake_project(program, job.workdir):
        from gpudoctor.jobs.build.cmake import build_cmake_project

        job.command[:1] = build_cmake_project(job, directory)
