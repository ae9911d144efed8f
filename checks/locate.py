"""Search orders: which copy of a program or library will be used, and by which rule. Starts no process."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gpudoctor.checks.host import Host
from gpudoctor.checks.safe_read import read_bytes
from gpudoctor.checks.versions import numbers

ROOT_VARIABLES = ("CUDA_TOOLKIT_PATH", "CUDA_HOME", "CUDA_PATH")
DEFAULT_ROOTS = ("/usr/local/cuda", "/opt/cuda")
MACHINE = os.uname().machine
TRIPLET = f"{MACHINE}-linux-gnu"
WSL_DIRECTORY = "/usr/lib/wsl/lib"
TRIALS = os.path.join(os.path.dirname(__file__), "trials")
# Where a toolkit may keep a program besides its bin directory.
_ALSO_INSIDE = {"compute-sanitizer": ["compute-sanitizer/compute-sanitizer"], "ncu": ["nsight_compute/ncu"]}


class Found(NamedTuple):
    path: str
    rule: str
    """The variable or convention that led here."""

    def __str__(self) -> str:
        return f"{self.path} ({self.rule})"

    def below(self, relative: str) -> "Found":
        return Found(os.path.join(self.path, relative), self.rule)


def find_program(name: str, env: Mapping[str, str], cwd: str | os.PathLike[str] | None = None) -> str | None:
    """The copy of a CUDA program, such as nvcc or ncu, that the doctor judges."""
    found = first_program(program_candidates(Host(env, cwd), name))
    return found.path if found else None


def program_candidates(host: Host, name: str) -> list[Found]:
    candidates = path_candidates(host, name)
    if name == "nvcc" and (chosen := variable_roots(host, ROOT_VARIABLES[:2])):
        # Falling back to another toolkit's compiler would hide that the chosen one is broken.
        return [*candidates, chosen[0].below("bin/nvcc")]
    inside = [f"bin/{name}", *_ALSO_INSIDE.get(name, ())]
    candidates += [root.below(relative) for root in install_roots(host) for relative in inside]
    if name == "ncu":
        installs = newest_first(host.path("/opt/nvidia/nsight-compute"))
        candidates += [Found(f"{directory}/ncu", "Nsight Compute's directory") for directory in installs]
    return candidates


def path_candidates(host: Host, name: str) -> list[Found]:
    return [Found(f"{directory}/{name}", "PATH") for directory in host.directories_in("PATH")]


def first_program(candidates: Iterable[Found]) -> Found | None:
    return next((found for found in candidates if is_program(found.path)), None)


def is_program(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


def on_path(host: Host, name: str, also_in: Sequence[str] = ()) -> Found | None:
    others = [Found(os.path.join(directory, name), "not on PATH") for directory in also_in]
    return first_program([*path_candidates(host, name), *others])


def c_compiler(host: Host) -> Found | None:
    """The one that builds gpudoctor's native libraries."""
    return next(filter(None, (on_path(host, name) for name in ("cc", "gcc", "clang"))), None)


def variable_roots(host: Host, names: Sequence[str] = ROOT_VARIABLES) -> list[Found]:
    return [Found(path, name) for name in names if (path := host.variable_path(name))]


def oxide_roots(host: Host) -> list[Found]:
    """The roots that cuda-oxide tries in turn for libNVVM, nvJitLink and libdevice."""
    return [*variable_roots(host), *(Found(host.path(root), "default") for root in DEFAULT_ROOTS)]


@functools.lru_cache(maxsize=1)
def install_roots(host: Host) -> Sequence[Found]:
    """Every directory that may hold a toolkit, the likeliest first."""
    roots = [*oxide_roots(host), *variable_roots(host, ["CONDA_PREFIX"]), Found(host.path("/usr"), "system")]
    for parent in ("/usr/local", "/opt"):
        roots += [Found(directory, "installed") for directory in newest_first(host.path(parent), "cuda-")]
    for directory in _site_packages(host):
        roots += [Found(wheel, "pip") for wheel in newest_first(f"{directory}/nvidia", "cu1")]
        roots.append(Found(f"{directory}/nvidia", "pip"))
    for release in newest_first(host.path(f"/opt/nvidia/hpc_sdk/Linux_{MACHINE}")):
        roots += [Found(directory, "HPC SDK") for directory in newest_first(f"{release}/cuda", "1")]
    return roots


def target_names(host: Host) -> list[str]:
    """The directories under a toolkit's `targets/` that fit this processor."""
    if named := host.env.get("CUDA_TOOLKIT_TARGET_DIR"):
        return [named]
    return ["sbsa-linux", "aarch64-linux"] if MACHINE == "aarch64" else [f"{MACHINE}-linux"]


def loader_candidates(host: Host, *sonames: str) -> list[Found]:
    """The files that the system loader would try for these names, in its order."""
    cache = read_bytes(host.path("/etc/ld.so.cache"))
    standard = [f"{top}/{lib}" for top in ("", "/usr") for lib in (f"lib/{TRIPLET}", "lib64", "lib")]
    candidates = []
    for name in sonames:
        candidates += [
            Found(f"{path}/{name}", "LD_LIBRARY_PATH") for path in host.directories_in("LD_LIBRARY_PATH")
        ]
        system = [*_cached_paths(cache, name), *(host.path(f"{directory}/{name}") for directory in standard)]
        candidates += [Found(path, "system loader") for path in system]
    return [found for found in candidates if os.path.isfile(found.path)]


def is_stub(path: str) -> bool:
    return any(os.path.basename(os.path.dirname(form)) == "stubs" for form in (path, os.path.realpath(path)))


def entries_of(directory: str) -> list[str]:
    """The names in a directory, or none if it cannot be read."""
    try:
        return os.listdir(directory)
    except OSError:
        return []


def newest_first(parent: str, prefix: str = "") -> list[str]:
    """The entries of `parent` that start with `prefix`, by falling version."""
    names = [name for name in entries_of(parent) if name.startswith(prefix)]
    return [
        f"{parent}/{name}" for name in sorted(names, key=lambda name: (numbers(name), name), reverse=True)
    ]


def _cached_paths(cache: bytes, name: str) -> list[str]:
    """ld.so.cache holds its paths as strings between NUL bytes."""
    *before_each, _ = cache.split(f"/{name}\0".encode())
    directories = (os.fsdecode(piece.rpartition(b"\0")[2]) for piece in before_each)
    return [f"{directory}/{name}" for directory in directories]


def _site_packages(host: Host) -> list[str]:
    prefixes = [root.path for root in variable_roots(host, ["VIRTUAL_ENV", "CONDA_PREFIX"])]
    if python := on_path(host, "python3"):
        prefixes.append(os.path.dirname(os.path.dirname(python.path)))
    prefixes += [f"{host.home}/.local", host.path("/usr/local")]
    versions = [directory for prefix in prefixes for directory in newest_first(f"{prefix}/lib", "python3.")]
    directories = [f"{version}/{kind}-packages" for version in versions for kind in ("site", "dist")]
    return [
        directory
        for directory in [*host.directories_in("PYTHONPATH"), *directories]
        if os.path.isdir(f"{directory}/nvidia")
    ]


# Released names.
WSL_FOLDER = WSL_DIRECTORY
