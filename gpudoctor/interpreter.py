"""The command that runs a module of this very gpudoctor, whatever the directory and the variables hold."""

import json
import os
import sys
from pathlib import Path

import gpudoctor

PACKAGE = Path(gpudoctor.__file__).parent

# With -I and a given path, neither a job's files nor its environment's packages can stand in for ours.
_BOOTSTRAP = "import sys, runpy; sys.path[:] = {path}; runpy.run_module({module!r}, run_name='__main__')"


def python_command(module: str, *arguments: str) -> list[str]:
    inherited = filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    path = list(dict.fromkeys([*import_directories(), str(PACKAGE.parent), *inherited]))
    code = _BOOTSTRAP.format(path=json.dumps(path, ensure_ascii=False), module=module)
    return [sys.executable, "-I", "-c", code, *arguments]


def import_directories() -> list[str]:
    """Where this process imports from, but for the directory that it happens to run in."""
    return [
        entry
        for entry in sys.path
        if isinstance(entry, str) and os.path.isabs(entry) and entry != os.getcwd()
    ]
