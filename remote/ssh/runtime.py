"""The files that are gpudoctor on an SSH host. All are plain source, which fits any CPU and any Python."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from gpudoctor.errors import GpuDoctorError
from gpudoctor.interpreter import PACKAGE

_NOT_NEEDED = {"agent", "cli", "coordinator", "integrations", "pages", "__pycache__"}
_SUFFIXES = (".py", ".c", ".h", ".cu", ".cuh", ".json", ".ll", ".ptx", ".sh")
LIBRARIES = ("elftools", "packaging", "pygdbmi", "pynvml", "tomli")
SUBSTITUTES = {
    "msgspec": "msgspec",
    "psutil": "psutil",
    "pycxxfilt": "demangler",
    "multi_demangle": "demangler",
}


def runtime_files() -> dict[str, str]:
    """The path of each here, by its name there."""
    files = dict(_sources(str(PACKAGE), "gpudoctor"))
    for name in LIBRARIES:
        found = find_spec(name)
        if not (found and found.origin):
            raise GpuDoctorError(f"The Python package {name} is not installed.", "Install gpudoctor again.")
        if found.submodule_search_locations:
            files.update(_sources(os.path.dirname(found.origin), name))
        else:
            files[f"{name}.py"] = found.origin
    substitutes = Path(__file__).with_name("substitutes")
    return files | {f"{name}.py": f"{substitutes}/{source}.py" for name, source in SUBSTITUTES.items()}


def _sources(directory: str, name: str) -> Iterator[tuple[str, str]]:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.endswith(_SUFFIXES):
            yield f"{name}/{entry.name}", entry.path
        elif entry.name not in _NOT_NEEDED and entry.is_dir():
            yield from _sources(entry.path, f"{name}/{entry.name}")
