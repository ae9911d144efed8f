"""What the client knows of a job's uploaded files, and the host needs to make them work as they did there.

It travels in environment variables of the job, which a coordinator of any release passes on.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

PREFIX = "GPUDOCTOR_UPLOAD_"
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH")


def upload_variables(
    python_path: Iterable[str], library_path: Iterable[str], directories: Iterable[str], note: str
) -> dict[str, str]:
    """For a spec's `env`. The paths are relative to the job's working directory."""
    lists = {"PYTHONPATH": python_path, "LD_LIBRARY_PATH": library_path, "DIRECTORIES": directories}
    values = {name: os.pathsep.join(dict.fromkeys(paths)) for name, paths in lists.items()} | {"NOTE": note}
    return {PREFIX + name: value for name, value in values.items() if value}


def apply_upload_variables(env: dict[str, str], workdir: Path) -> list[str]:
    """Takes them out of `env`, and returns the notes for the result."""

    def paths(name: str) -> list[str]:
        listed = env.pop(PREFIX + name, "").split(os.pathsep)
        return [os.path.normpath(workdir / each) for each in listed if each]

    for name in _SEARCH_PATHS:
        if own := paths(name):
            env[name] = os.pathsep.join(filter(None, [*own, env.get(name)]))
    for directory in paths("DIRECTORIES"):
        with contextlib.suppress(OSError):
            os.makedirs(directory)
    return list(filter(None, [env.pop(PREFIX + "NOTE", "")]))
