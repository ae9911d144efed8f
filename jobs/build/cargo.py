"""Builds a Cargo project, through `cargo oxide` where it uses cuda-oxide."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpudoctor.checks.project import Project, find_project
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.build.compiler import compile_step, level_asked_for
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kind import DebugLevel
from gpudoctor.jobs.record import OxideBuild
from gpudoctor.process import run_child

QUERY_TIMEOUT_S = 60.0
_LEVEL_FLAGS: dict[DebugLevel, list[str]] = {
    "off": [],
    "line-tables": ["--lineinfo"],
    "full": ["--device-debug"],
}
_LEVEL_WORDS = {"0", "off", "none", "1", "line", "lines", "line-tables", "line-tables-only", "2", "full"}
_OXIDE_SWITCHES = ("--no-fmad", "--unchecked-indexing", "--materialize-cubin", "--lineinfo", "--device-debug")


def build_project(job: JobContext, directory: Path) -> str:
    """Returns the executable. It will run in `directory`, where programs look for their `.ptx` files."""
    job.project = directory
    cargo = shutil.which("cargo", path=job.env.get("PATH"))
    if not cargo:
        raise GpuDoctorError(
            "cargo is not on PATH.", "Install Rust from https://rustup.rs.", reason="not-ready"
        )
    oxide_args, cargo_args = _split_args(job.spec.build.args)
    if not any(arg == "-r" or arg.startswith(("--profile", "--release")) for arg in cargo_args):
        cargo_args.insert(0, "--release")
    if job.spec.build.bin:
        cargo_args += ["--bin", job.spec.build.bin]
    cargo_args.append("--message-format=json-render-diagnostics")
    project = find_project(directory)
    if project and project.uses_oxide:
        job.record.facts.append(OxideBuild())
        job.env = {**project.env, **job.env}
        flags = [*_debug_flags(job), *_target_flags(job, project, oxide_args), *oxide_args]
        argv = [cargo, "oxide", "build", *dict.fromkeys(flags), "--", *cargo_args]
        if directory != project.root:
            argv += ["--manifest-path", str(directory / "Cargo.toml")]
        _add_library_paths(job)
    else:
        argv = [cargo, "build", *oxide_args, *cargo_args]
    host_info = "2" if job.kind.debug_level == "full" else "1"
    env = {"CARGO_PROFILE_RELEASE_DEBUG": job.env.get("CARGO_PROFILE_RELEASE_DEBUG", host_info)}
    return _choose_executable(job, cargo, compile_step(job, "build", argv, env))


def _split_args(args: list[str]) -> tuple[list[str], list[str]]:
    """cargo-oxide's own options, which go before its `--`, and Cargo's."""
    own: list[str] = []
    cargo: list[str] = []
    for previous, arg in zip(["", *args], args, strict=False):
        is_own = arg in _OXIDE_SWITCHES or arg.startswith("--arch") or previous == "--arch"
        (own if is_own else cargo).append(arg)
    return own, cargo


def _debug_flags(job: JobContext) -> list[str]:
    """A flag beats CUDA_OXIDE_DEBUG, which beats the kind's default."""
    if level := level_asked_for(job.spec):
        return _LEVEL_FLAGS[level]
    if job.env.get("CUDA_OXIDE_DEBUG", "").strip().lower() in _LEVEL_WORDS or job.kind.debug_level == "off":
        return []
    # Full debug information does not build for every target, so it is used only to read variables.
    return _LEVEL_FLAGS["full" if job.spec.debug.prints else "line-tables"]


def _target_flags(job: JobContext, project: Project, oxide_args: list[str]) -> list[str]:
    """`cargo oxide build` does not detect the GPU; unless told, it builds for sm_80."""
    chosen = project.default_arch or job.env.get("CUDA_OXIDE_TARGET")
    if chosen or not job.spec.gpus or any(arg.startswith("--arch") for arg in oxide_args):
        return []
    capability = job.compute_capability()
    return ["--arch", f"sm_{capability}{'a' if capability >= 90 else ''}"] if capability else []


def _add_library_paths(job: JobContext) -> None:
    """As `cargo oxide run` does."""
    env = {**job.env, "RUSTUP_AUTO_INSTALL": "0"}
    sysroot = run_child(["rustc", "--print", "sysroot"], timeout_s=QUERY_TIMEOUT_S, env=env, cwd=job.project)
    prefixes = [sysroot.output.strip() if sysroot.status == 0 else "", job.env.get("LIBMATHDX_PATH", "")]
    directories = [*(f"{prefix}/lib" for prefix in prefixes if prefix), job.env.get("LD_LIBRARY_PATH", "")]
    job.env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, directories))


def _choose_executable(job: JobContext, cargo: str, lines: list[str]) -> str:
    """`--bin`, then `default-run`, then the only binary."""
    built = {
        message["target"]["name"]: message
        for message in _json_objects(lines)
        if message.get("reason") == "compiler-artifact"
        and message.get("executable")
        and {"bin", "example"} & set(message["target"]["kind"])
    }
    names = [job.spec.build.bin] if job.spec.build.bin else list(built)
    if len(names) > 1:
        defaults = _default_runs(job, cargo)
        names = [name for name in names if defaults.get(built[name]["package_id"]) == name] or names
    if len(names) == 1 and names[0] in built:
        return str(built[names[0]]["executable"])
    if not built:
        raise GpuDoctorError("The build made no executable.", "Add a binary target.", reason="build-failed")
    raise GpuDoctorError(
        f"The project has these binaries: {', '.join(sorted(built))}.",
        "Choose one with --bin, or set default-run in Cargo.toml.",
        reason="build-failed",
    )


def _default_runs(job: JobContext, cargo: str) -> dict[str, str | None]:
    argv = [cargo, "metadata", "--no-deps", "--format-version", "1"]
    run = run_child(argv, timeout_s=QUERY_TIMEOUT_S, env=job.env, cwd=job.project, limit_bytes=64 << 20)
    documents = _json_objects(run.output.splitlines())
    return {package["id"]: package.get("default_run") for doc in documents for package in doc["packages"]}


def _json_objects(lines: list[str]) -> Iterator[dict[str, Any]]:
    """Cargo's messages arrive between banner lines."""
    for line in lines:
        if line.startswith("{"):
            try:
                yield json.loads(line)
            except ValueError:
                continue
