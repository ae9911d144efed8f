"""cuda-oxide's codegen backend: which file a build will take, and where it came from."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from gpudoctor.checks.host import Host
from gpudoctor.checks.locate import Found, newest_first, on_path, variable_roots
from gpudoctor.checks.probes import rust
from gpudoctor.checks.project import BACKEND_CRATE, read_pin
from gpudoctor.checks.safe_read import read_bytes, read_text

FILE_NAME = "librustc_codegen_cuda.so"
ENTRY_POINT = "__rustc_codegen_backend"
CACHE, CHECKOUT, CONFIG = "shared cache", "checkout", "the project's config"


class OxideBackend(NamedTuple):
    place: Found
    exists: bool = False
    built: float = 0
    defect: str | None = None
    lacking_driver: str | None = None
    """The librustc_driver that it needs, if the active toolchain has another."""
    dead_override: str | None = None
    """What CUDA_OXIDE_BACKEND names, if that does not exist."""


class Cache(NamedTuple):
    path: str
    built: float | None = None
    other_rustc: str | None = None
    newer: Sequence[str] = ()
    """What has changed since it was built, and makes the next build redo it."""
    source_pin: str | None = None
    commit: str | None = None
    locked_commit: str | None = None


def cargo_oxide(host: Host) -> Found | None:
    return on_path(host, "cargo-oxide", also_in=[f"{host.cargo_home}/bin"])


def backend(host: Host) -> OxideBackend:
    root, project = host.fact(rust.sysroot), host.project
    named = variable_roots(host, ["CUDA_OXIDE_BACKEND"])
    dead = named[0].path if named and not os.path.exists(named[0].path) else None
    if named and not dead:
        place = named[0]
    elif project and project.config and project.config.backend:
        place = Found(os.path.normpath(project.config.backend), CONFIG)
    elif project and project.is_checkout:
        target = f"{project.root}/{BACKEND_CRATE}/target/{root.host if root else ''}"
        place = Found(f"{target}/debug/{FILE_NAME}", CHECKOUT)
    else:
        place = Found(f"{host.cargo_home}/cuda-oxide/{FILE_NAME}", CACHE)
    if not os.path.exists(place.path):
        return OxideBackend(place, dead_override=dead)
    # The names of the libraries that it needs stand near the start, in its dynamic string table.
    head = read_bytes(place.path)
    needed = re.search(rb"librustc_driver-[0-9a-f]+\.so", head)
    lacking = None
    if needed and root and not os.path.exists(f"{root.path}/lib/{needed[0].decode()}"):
        lacking = needed[0].decode()
    return OxideBackend(place, True, os.path.getmtime(place.path), _defect(place.path, head), lacking, dead)


def _defect(path: str, head: bytes) -> str | None:
    if not head.startswith(b"\x7fELF"):
        return "is not a shared library" if head else "is empty or unreadable"
    import mmap

    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        # The header says where the section table starts, which linkers put last.
        if int.from_bytes(head[40:48], "little") >= len(content):
            return "is cut short"
        return None if content.find(ENTRY_POINT.encode()) >= 0 else f"is no backend: it lacks {ENTRY_POINT}"


def cache(host: Host) -> Cache:
    directory = f"{host.cargo_home}/cuda-oxide"
    path, crate = f"{directory}/{FILE_NAME}", f"{directory}/src/{BACKEND_CRATE}"
    if not os.path.isfile(path):
        return Cache(path)
    built, compiler = os.path.getmtime(path), host.fact(rust.rustc)
    fingerprint = read_text(f"{directory}/toolchain-fingerprint.txt").strip()
    installed = cargo_oxide(host)
    inputs = {
        "cargo-oxide": [installed.path] if installed else [],
        "its source": [f"{crate}/Cargo.toml", *newest_first(f"{crate}/src")],
    }
    lock = read_text(f"{host.project.root}/Cargo.lock") if host.project else ""
    locked = re.search(r'git\+[^"]*/cuda-(?:oxide|rust)[^"#]*#([0-9a-f]{40})', lock)
    rustc_differs = compiler.version and fingerprint not in compiler.output
    return Cache(
        path,
        built,
        other_rustc=fingerprint.splitlines()[0] if rustc_differs else None,
        newer=[name for name, files in inputs.items() if any(_changed_after(file, built) for file in files)],
        source_pin=read_pin(f"{directory}/src/rust-toolchain.toml").channel,
        commit=_head_commit(f"{directory}/src/.git"),
        locked_commit=locked[1] if locked else None,
    )


def _changed_after(path: str, moment: float) -> bool:
    return os.path.exists(path) and os.path.getmtime(path) > moment


def _head_commit(git: str) -> str | None:
    head = read_text(f"{git}/HEAD").strip()
    if (ref := head.removeprefix("ref: ")) != head:
        packed = (line for line in read_text(f"{git}/packed-refs").splitlines() if line.endswith(f" {ref}"))
        head = read_text(f"{git}/{ref}") or next(packed, "")
    return head[:40] if re.match(r"[0-9a-f]{40}", head) else None


# Released names.
Backend = OxideBackend
