"""The shared libraries that belong to a program's project. The GPU host supplies all others."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpudoctor.checks.elf import read_dynamic

_SYSTEM_DIRECTORIES = ("/usr/", "/opt/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/nix/")
# These must fit the host's kernel and loader, wherever a copy or a stub lies here.
_HOSTS_OWN = r"(?:lib(?:cuda|nvidia-[\w-]+|c|m|dl|rt|pthread)|ld-[\w-]+)\.so.*"
# They mark a Python environment, a conda environment and a CUDA toolkit.
_INSTALL_MARKERS = ("pyvenv.cfg", "conda-meta", "bin/nvcc")
_MOST_LIBRARIES = 1000


def is_installed(path: Path, project: Path) -> bool:
    """Whether `path` is part of this machine's software. A project may itself lie under /opt or /usr."""
    is_inside = path.is_relative_to(project)
    above = (parent for parent in path.parents if not project.is_relative_to(parent))
    if any(os.path.exists(parent / marker) for parent in above for marker in _INSTALL_MARKERS):
        return True
    return str(path).startswith(_SYSTEM_DIRECTORIES) and not (is_inside and project != Path("/"))


def own_libraries(program: Path, library_path: Sequence[Path], project: Path) -> Iterator[Path]:
    """Each under the name by which the loader asks for it. Nothing is run, so this works on any system."""
    pending: list[tuple[Path, Sequence[str]]] = [(program.resolve(), ())]
    seen: set[str] = set()
    while pending and len(seen) < _MOST_LIBRARIES:
        path, inherited_rpath = pending.pop(0)
        if not (dynamic := read_dynamic(str(path))):
            continue
        rpath = [*dynamic.rpath, *inherited_rpath]
        # The last two are for a program that is not meant to start on this machine.
        search: list[str | Path] = [
            *rpath,
            *library_path,
            *dynamic.runpath,
            path.parent,
            path.parent.parent / "lib",
        ]
        directories = [Path(each).resolve() for each in search if os.path.isabs(each)]
        for name in dynamic.needed:
            if name in seen or "/" in name or re.fullmatch(_HOSTS_OWN, name):
                continue
            seen.add(name)
            found = next(filter(os.path.isfile, (directory / name for directory in directories)), None)
            if found and not is_installed(found, project):
                yield found
                pending.append((found, rpath))
