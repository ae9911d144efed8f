"""The shared libraries that belong to a program's project. The GPU host supplies all others."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpudoctor.checks.elf import read_dynamic

_SYSTEM_DIRECTORIES = ("/usr/", "/opt/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/nix/")
# These must fit the host's kernel and loader, wherever a copy or a stub lies here.
_HOSTS_OWN = r"(?:lib(?:cuda|nvidia-[\w-]+|c|m|dl|rt|pthread)|ld-[\w-]+)\.so.*"
# They mark a Python environment, a conda environment and a CUDA toolkit.
_INSTALL_MARKERS = ("pyvenv.cfg", "conda-meta", "bin/nvcc")
_MOST_LIBRARIES = 1000
_ORIGIN = "$ORIGIN"


def is_installed(path: Path, project: Path) -> bool:
    """Whether `path` is part of this machine's software. A project may itself lie under /opt or /usr."""
    is_inside = path.is_relative_to(project)
    above = (parent for parent in path.parents if not project.is_relative_to(parent))
    if any(os.path.exists(parent / marker) for parent in above for marker in _INSTALL_MARKERS):
        return True
    return str(path).startswith(_SYSTEM_DIRECTORIES) and not (is_inside and project != Path("/"))


class OwnLibrary(NamedTuple):
    path: Path
    """Under the name by which the loader asks for it."""
    needs_search_path: bool
    """False where the loader will find it by its place beside the program."""


def own_libraries(
    program: Path, library_path: Sequence[Path], project: Path, cwd: Path
) -> Iterator[OwnLibrary]:
    """Nothing is run, so this works on any system."""
    pending: list[tuple[Path, list[OwnLibrary]]] = [(program, [])]
    seen: set[str] = set()
    while pending and len(seen) < _MOST_LIBRARIES:
        path, inherited_rpath = pending.pop(0)
        if not (dynamic := read_dynamic(str(path), origin=_ORIGIN)):
            continue
        rpath = [*_directories(dynamic.rpath, path), *inherited_rpath]
        search = [*rpath, *_directories(map(str, library_path), path), *_directories(dynamic.runpath, path)]
        # For a program that is not meant to start on this machine.
        search += _directories([str(path.parent), str(path.parent.parent / "lib")], path)
        for name in dynamic.needed:
            if name in seen or os.path.isabs(name) or re.fullmatch(_HOSTS_OWN, name):
                continue
            seen.add(name)
            places = [OwnLibrary(cwd, False)] if "/" in name else search
            candidates = (each._replace(path=Path(os.path.normpath(each.path / name))) for each in places)
            found = next((each for each in candidates if os.path.isfile(each.path)), None)
            if found and not is_installed(found.path, project):
                yield found
                pending.append((found.path, rpath))


def _directories(entries: Iterable[str], owner: Path) -> Iterator[OwnLibrary]:
    """An upload turns a link into a copy, which changes what $ORIGIN means."""
    for entry in entries:
        if os.path.isabs(here := entry.replace(_ORIGIN, str(owner.resolve().parent))):
            there = os.path.normpath(entry.replace(_ORIGIN, str(owner.parent)))
            real = os.path.realpath(here)
            yield OwnLibrary(Path(real), not (_ORIGIN in entry and real == there))
