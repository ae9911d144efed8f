"""Puts an uploaded project's directories ahead of the host's own in PYTHONPATH and LD_LIBRARY_PATH.

They travel as environment variables of the job, which a coordinator of any release passes on.
"""

import os
from collections.abc import Iterable
from pathlib import Path

PREFIX = "GPUDOCTOR_PREPEND_"


def prepending(name: str, directories: Iterable[str]) -> dict[str, str]:
    """For a spec's `env`. The directories are relative to the job's working directory."""
    joined = os.pathsep.join(dict.fromkeys(directories))
    return {PREFIX + name: joined} if joined else {}


def apply_prepended(env: dict[str, str], workdir: Path) -> None:
    for marked in [name for name in env if name.startswith(PREFIX)]:
        name = marked.removeprefix(PREFIX)
        directories = [os.path.normpath(workdir / each) for each in env.pop(marked).split(os.pathsep)]
        env[name] = os.pathsep.join(filter(None, [*directories, env.get(name)]))
