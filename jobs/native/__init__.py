"""Small C libraries that a job loads into the user's processes, compiled on first use and cached."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gpudoctor.checks.host import Host
from gpudoctor.checks.locate import c_compiler
from gpudoctor.errors import GpuDoctorError
from gpudoctor.files import cache_home
from gpudoctor.process import run_child

if TYPE_CHECKING:
    from gpudoctor.checks.sanitizer_api import SanitizerApi
    from gpudoctor.jobs.context import JobContext

SOURCES = Path(__file__).parent
COMPILE_TIMEOUT_S = 60.0


class LibraryUnavailable(GpuDoctorError):
    """This host cannot build the library. The job goes on without it, and says what that left out."""


def build_library(job: "JobContext", name: str, flags: Sequence[str] = ()) -> str:
    if not (compiler := c_compiler(Host(job.env))):
        raise LibraryUnavailable("there is no C compiler (cc)")
    source = SOURCES / f"{name}.c"
    return compile_once(
        job, source, ".so", [compiler.path, "-O1", "-shared", "-fPIC"], [*flags, "-ldl", "-lpthread"]
    )


def compile_once(
    job: "JobContext", source: Path, suffix: str, compiler: Sequence[str], flags: Sequence[str]
) -> str:
    command = [*compiler, str(source), *flags]
    headers = sorted({*SOURCES.glob("*.h"), *source.parent.glob("*.h"), *source.parent.glob("*.cuh")})
    # Hosts with different systems may share a home directory, and a toolkit may be upgraded in place.
    inputs = [*command, *os.uname()[2:], *(each.read_text() for each in (source, *headers))]
    inputs += [
        os.path.realpath(word.removeprefix("-I"))
        for word in command
        if os.path.isabs(word.removeprefix("-I"))
    ]
    built = _cache_directory(job) / f"{source.stem}-{zlib.crc32(os.fsencode(repr(inputs))):08x}{suffix}"
    if not built.exists():
        partial = built.with_suffix(f".{os.urandom(4).hex()}.partial")
        run = run_child([*command, "-o", str(partial)], timeout_s=COMPILE_TIMEOUT_S, env=job.env)
        if run.status != 0:
            partial.unlink(missing_ok=True)
            lines = (line for line in run.output.splitlines() if "error" in line or "fatal" in line)
            raise LibraryUnavailable(
                f"{source.name} did not compile ({next(lines, run.trouble or '')[-200:]})"
            )
        partial.replace(built)
    return str(built)


def preloading(job: "JobContext", library: str) -> dict[str, str]:
    """The environment variables that load `library` into every process."""
    if " " in library or ":" in library:
        raise LibraryUnavailable(f"LD_PRELOAD cannot name {library}")
    return {
        "LD_PRELOAD": ":".join(filter(None, [job.env.get("LD_PRELOAD"), library])),
        # AddressSanitizer refuses to start behind another library.
        "ASAN_OPTIONS": ":".join(filter(None, ["verify_asan_link_order=0", job.env.get("ASAN_OPTIONS")])),
    }


def sanitizer_api(job: "JobContext") -> "SanitizerApi":
    from gpudoctor.checks.sanitizer_api import find_sanitizer_api

    if not (api := find_sanitizer_api(job.find_tool("compute-sanitizer"), job.find_tool("nvcc"))):
        raise LibraryUnavailable("the Sanitizer API's library and headers, or cuda.h, are not installed")
    return api


def sanitizer_api_flags(job: "JobContext") -> list[str]:
    """For a library that uses NVIDIA's Sanitizer API."""
    home, *headers = api = sanitizer_api(job)
    flags = [*(f"-I{each}" for each in headers), f"-L{home}", "-Xlinker", "-rpath", "-Xlinker", home]
    if b"memcpyData" in Path(api.sanitizer_headers, "sanitizer_callbacks.h").read_bytes():
        flags.append("-DHAS_GRAPH_COPIES")  # From CUDA 12 on.
    return [*flags, "-lsanitizer-public"]


def _cache_directory(job: "JobContext") -> Path:
    cache = cache_home() / "native"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        if (
            " " not in str(cache)
            and os.access(cache, os.W_OK)
            and not os.statvfs(cache).f_flag & os.ST_NOEXEC
        ):
            return cache.absolute()
    except OSError:
        pass
    job.directory.build.mkdir(exist_ok=True)
    return job.directory.build
