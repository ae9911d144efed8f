"""Checks that a job's program and files exist before any tool is started."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.projects import cargo_project, cmake_project


def find_executable(program: str, workdir: Path, env: Mapping[str, str]) -> Path | None:
    found = shutil.which(str(workdir / program) if "/" in program else program, path=env.get("PATH"))
    return Path(found) if found else None


def require_program(program: str, workdir: Path, env: Mapping[str, str]) -> None:
    path = workdir / program
    if program.endswith(".cu"):
        require_file(program, workdir)
    elif not (
        find_executable(program, workdir, env)
        or cargo_project(program, workdir)
        or cmake_project(program, workdir)
    ):
        message, fix = _why_not(program, path)
        raise GpuDoctorError(message, fix, reason="program-missing")


def require_file(name: str, workdir: Path) -> str:
    if not os.path.isfile(workdir / name):
        raise GpuDoctorError(f"There is no file {name}.", "Check its path.", reason="program-missing")
    return name


def _why_not(program: str, path: Path) -> tuple[str, str]:
    if os.path.isdir(path):
        return (
            f"{program} is a directory with no Cargo.toml or CMakeLists.txt.",
            "Name a program, a .cu file, or a CMake or Cargo project.",
        )
    if os.path.isfile(path) and program.endswith(".py") and not os.access(path, os.X_OK):
        return f"{program} is not executable.", f"Name its interpreter: -- python3 {program}"
    if not os.path.exists(path) and re.match(r"\w+=", program):
        return (
            f"{program} is not a program.",
            f"To set an environment variable, put --env {program} before the --.",
        )
    if not os.path.exists(path) and " " in program:
        return f"There is no program '{program}'.", "Give each argument as a word of its own, or use sh -c."
    if "/" not in program:
        fix = f"For the file here, write ./{program}" if os.path.exists(path) else "Check the name and PATH."
        return f"There is no program '{program}' on PATH.", fix
    if os.path.exists(path):
        return f"{program} is not executable.", f"Run: chmod +x {program}"
    return f"There is no program {program}.", "Check its path, or build it first."
