"""Small C libraries that a job loads into the user's processes, compiled on first use and cached."""

import os
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gpudoctor.errors import GpuDoctorError
from gpudoctor.files import cache_home
from gpudoctor.process import run_child

if TYPE_CHECKING:
    from gpudoctor.jobs.context import JobContext

SOURCES = Path(__file__).parent
COMPILE_TIMEOUT_S = 60.0
_HEADERS = ("sanitizer.h", "cuda.h")


class LibraryUnavailable(GpuDoctorError):
    """This host cannot build the library. The job goes on without it, and says what that left out."""


def build_library(job: "JobContext", name: str, flags: Sequence[str] = ()) -> str:
    compilers = (shutil.which(each, path=job.env.get("PATH")) for each in ("cc", "gcc", "clang"))
    if not (compiler := next(filter(None, compilers), None)):
        raise LibraryUnavailable("there is no C compiler (cc)")
    source = SOURCES / f"{name}.c"
    command = [compiler, "-O1", "-shared", "-fPIC", str(source), *flags, "-ldl", "-lpthread"]
    # Hosts with different systems may share a home directory.
    inputs = [*command, *os.uname()[2:], source.read_text(), (SOURCES / "process_files.h").read_text()]
    library = _cache_directory(job) / f"{name}-{zlib.crc32(os.fsencode(repr(inputs))):08x}.so"
    if not library.exists():
        partial = library.with_suffix(f".{os.urandom(4).hex()}.partial")
        run = run_child([*command, "-o", str(partial)], timeout_s=COMPILE_TIMEOUT_S, env=job.env)
        if run.status != 0:
            said = next((line for line in run.output.splitlines() if "error" in line), run.trouble or "")
            raise LibraryUnavailable(f"{source.name} did not compile ({said[-200:]})")
        partial.replace(library)
    return str(library)


def preloading(job: "JobContext", library: str) -> dict[str, str]:
    """The environment variables that load `library` into every process."""
    if " " in library or ":" in library:
        raise LibraryUnavailable(f"LD_PRELOAD cannot name {library}")
    return {
        "LD_PRELOAD": ":".join(filter(None, [job.env.get("LD_PRELOAD"), library])),
        # AddressSanitizer refuses to start behind another library.
        "ASAN_OPTIONS": ":".join(filter(None, ["verify_asan_link_order=0", job.env.get("ASAN_OPTIONS")])),
    }


def sanitizer_api_flags(job: "JobContext") -> list[str]:
    """For a library that uses NVIDIA's Sanitizer API, which lies beside compute-sanitizer."""
    tools = [Path(tool).resolve() for tool in map(job.find_tool, ("compute-sanitizer", "nvcc")) if tool]
    roots = [tool.parent.parent for tool in tools]
    homes = [root / place for root in roots[:1] for place in ("compute-sanitizer", "lib")]
    includes = [root / place for root in roots for place in ("compute-sanitizer/include", "include")]
    includes += [each for root in roots for each in root.glob("targets/*/include")]
    home = next((each for each in homes if (each / "libsanitizer-public.so").exists()), None)
    headers = [next((each for each in includes if (each / name).exists()), None) for name in _HEADERS]
    if not (home and all(headers)):
        raise LibraryUnavailable("the Sanitizer API's library and headers, or cuda.h, are not installed")
    rpath = ["-Xlinker", "-rpath", "-Xlinker", str(home)]
    return [*(f"-I{each}" for each in headers), f"-L{home}", *rpath, "-lsanitizer-public"]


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
