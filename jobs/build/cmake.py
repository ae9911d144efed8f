"""Builds a CMake project with line info, and chooses what to run: one target, or ctest."""

import json
import os
import shutil
from pathlib import Path

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.build.compiler import QUERY_TIMEOUT_S, compile_step
from gpudoctor.jobs.build.nvcc import cmake_architectures, debug_flags
from gpudoctor.jobs.context import JobContext
from gpudoctor.process import run_child
from gpudoctor.text import suggest

_FILE_API = ".cmake/api/v1"
_MOST_COMPILERS = 16
"""Each can take gigabytes of memory."""


def build_cmake_project(job: JobContext, source: Path) -> list[str]:
    """Returns the words that replace the project's name in the command."""
    if not (cmake := shutil.which("cmake", path=job.env.get("PATH"))):
        raise GpuDoctorError("cmake is not on PATH.", "Install it: pip install cmake", reason="not-ready")
    build, env = job.directory.build / "cmake", _environment(job)
    (build / _FILE_API / "query").mkdir(parents=True)
    (build / _FILE_API / "query/codemodel-v2").touch()
    compile_step(job, "configure", [cmake, "-S", str(source), "-B", str(build), *job.spec.build.args], env)
    (configuration, executables), target = _executables(build), job.spec.build.bin
    if target and target not in executables:
        fix = suggest(target, executables) if executables else "Add one with add_executable()."
        raise GpuDoctorError(f"The project has no executable '{target}'.", fix, reason="build-failed")
    parallel = job.env.get("CMAKE_BUILD_PARALLEL_LEVEL") or min(len(os.sched_getaffinity(0)), _MOST_COMPILERS)
    only = [
        *(["--target", target] if target else []),
        *(["--config", configuration] if configuration else []),
    ]
    compile_step(job, "build", [cmake, "--build", str(build), "--parallel", str(parallel), *only], env)
    # Only now, since GoogleTest's and Catch2's tests are discovered by the build.
    ctest = [str(Path(cmake).with_name("ctest")), "--test-dir", str(build)]
    ctest += ["-C", configuration] if configuration else []
    if not target and _has_tests(job, ctest):
        return [*ctest, "--output-on-failure", "--no-tests=error"]
    if not target and len(executables) == 1:
        [target] = executables
        job.record.notes.append(f"ctest found no tests, so the job ran {target}.")
    if target:
        return [executables[target]]
    raise GpuDoctorError(
        f"The project has no tests, and these executables: {', '.join(sorted(executables)) or 'none'}.",
        "Choose one with --bin, or pass the option that builds the tests with --build-arg.",
        reason="build-failed",
    )


def _environment(job: JobContext) -> dict[str, str]:
    """nvcc reads its flags from the environment itself, so a project that sets its own cannot drop them."""
    added = {"NVCC_APPEND_FLAGS": " ".join(debug_flags(job, ())), "CFLAGS": "-g", "CXXFLAGS": "-g"}
    env = {name: f"{job.env.get(name, '')} {flags}".strip() for name, flags in added.items()}
    if nvcc := job.find_tool("nvcc"):
        env["CUDACXX"] = job.env.get("CUDACXX") or nvcc
        if job.spec.gpus and not job.env.get("CUDAARCHS"):
            env["CUDAARCHS"] = cmake_architectures(job, nvcc)
    return env


def _executables(build: Path) -> tuple[str, dict[str, str]]:
    """The first configuration's name, and its executables by target, from CMake's file API."""
    reply = build / _FILE_API / "reply"
    first = json.loads(max(reply.glob("codemodel-v2-*.json")).read_bytes())["configurations"][0]
    targets = (json.loads((reply / each["jsonFile"]).read_bytes()) for each in first["targets"])
    return first["name"], {
        target["name"]: str(build / target["artifacts"][0]["path"])
        for target in targets
        if target["type"] == "EXECUTABLE"
    }


def _has_tests(job: JobContext, ctest: list[str]) -> bool:
    listing = run_child([*ctest, "-N"], timeout_s=QUERY_TIMEOUT_S, env=job.env, limit_bytes=64 << 20)
    return not listing.output.rstrip().endswith("Total Tests: 0")
