"""Builds a `.cu` file with nvcc."""

import re
from collections.abc import Sequence
from pathlib import Path

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.build.compiler import compile_step, level_asked_for
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kind import DebugLevel

# -g gives the host's lines, which name the launch and locate a host crash.
_FLAGS: dict[DebugLevel, list[str]] = {"off": [], "line-tables": ["-g", "-lineinfo"], "full": ["-g", "-G"]}
_ARCHITECTURE_OPTIONS = ("-arch", "--gpu-architecture", "-gencode", "--generate-code")
_DEVICE_LAMBDA = r"\]\s*__(device|host)__"
_LIBRARIES = {
    "cuda": r"\bcu(Init|Ctx|Device|Launch|Library|Mem|Module|Stream|TensorMap)\w*\s*\(",
    "cublas": r"#\s*include\s*[<\"]cublas(_v2)?\.h",
    "cublasLt": r"#\s*include\s*[<\"]cublasLt\.h",
    "cufft": r"#\s*include\s*[<\"]cufft\.h",
    "curand": r"\bcurandCreateGenerator",
    "cusolver": r"#\s*include\s*[<\"]cusolver\w+\.h",
    "cusparse": r"#\s*include\s*[<\"]cusparse\.h",
    "nvrtc": r"#\s*include\s*[<\"]nvrtc\.h",
}


def build_cu(job: JobContext, name: str = "build", args: Sequence[str] | None = None) -> str:
    """Returns the executable. `args` stands in for the user's `--build-arg`s."""
    source = job.spec.command[0]
    args = job.spec.build.args if args is None else args
    # Line tables cost nothing here, so every kind gets at least those.
    level = level_asked_for(job.spec) or ("full" if job.kind.debug_level == "full" else "line-tables")
    if {"-G", "--device-debug"} & set(args):
        level = "full"
    flags = [flag for flag in _FLAGS[level] if flag not in args]
    if job.spec.gpus and not any(arg.startswith(_ARCHITECTURE_OPTIONS) for arg in args):
        flags.append("-arch=native")
    text = (job.workdir / source).read_text(errors="replace")
    if re.search(_DEVICE_LAMBDA, text) and not any("extended-lambda" in arg for arg in args):
        flags.append("--extended-lambda")
    executable = job.directory.build / ("" if name == "build" else name) / Path(source).stem
    _require_plain_paths(source, str(executable))
    executable.parent.mkdir(parents=True, exist_ok=True)
    source = f"./{source}" if source.startswith("-") else source
    nvcc = job.tool("nvcc")
    compile_step(job, name, [nvcc, *flags, source, "-o", str(executable), *args, *_link_flags(nvcc, text)])
    return str(executable)


def _require_plain_paths(*paths: str) -> None:
    """nvcc passes paths through a shell, and so would build or write another file than the one named."""
    for path in paths:
        if special := re.search(r'[$`"]', path):
            raise GpuDoctorError(
                f"nvcc cannot take the {special[0]} in {path}.",
                "Rename the file or its directory.",
                reason="build-failed",
            )


def _link_flags(nvcc: str, text: str) -> list[str]:
    """The libraries that the source uses, and the toolkit's directory, which the loader may not know."""
    flags = [f"-l{library}" for library, use in _LIBRARIES.items() if re.search(use, text)]
    directory = Path(nvcc).resolve().parent.parent / "lib64"
    if set(flags) - {"-lcuda"} and directory.is_dir():
        flags += ["-Xlinker", f"-rpath={directory}"]
    return flags
