"""The native part of the race checks: a library for the host, and a patch for the user's kernels."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from gpudoctor.jobs.native import (
    SOURCES,
    LibraryUnavailable,
    build_library,
    compile_once,
    sanitizer_api,
    sanitizer_api_flags,
)

if TYPE_CHECKING:
    from gpudoctor.jobs.context import JobContext


def injecting(job: "JobContext", library: str, patch: str | None) -> dict[str, str]:
    """The environment variables that load both, which are named like their sources."""
    with ThreadPoolExecutor(1) as pool:
        built = pool.submit(build_library, job, f"races/{library}", sanitizer_api_flags(job))
        env = {"GPUDOCTOR_PATCH": _build_patch(job, patch)} if patch else {}
        # Loaded at its first launch, a module is loaded by the library that it belongs to.
        return env | {"CUDA_INJECTION64_PATH": built.result(), "CUDA_MODULE_LOADING": "LAZY"}


def as_posix_pattern(patterns: Iterable[str]) -> str:
    """The catalog's patterns for `regcomp`, which knows \\S, \\w and \\b."""
    return re.sub(r"\\d", "[0-9]", "|".join(patterns).replace("(?:", "("))


def _build_patch(job: "JobContext", name: str) -> str:
    if not (nvcc := job.find_tool("nvcc")):
        raise LibraryUnavailable("nvcc is not installed")
    if not (capabilities := job.compute_capabilities()):
        raise LibraryUnavailable("the GPU's compute capability is not known")
    targets = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in sorted(set(capabilities))]
    compiler = [nvcc, "--fatbin", "--compile-as-tools-patch", *targets]
    headers = [f"-I{each}" for each in sanitizer_api(job)[1:] if each != "/usr/include"]
    return compile_once(job, SOURCES / f"races/{name}.cu", ".fatbin", compiler, headers)
