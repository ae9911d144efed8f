"""The Python project that a command belongs to, and the directories that it imports from."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gpudoctor.remote.upload_filter import holds_home

_INSTALLABLE = ("pyproject.toml", "setup.py", "setup.cfg")
_ROOT_MARKERS = (*_INSTALLABLE, "pytest.ini", "pytest.toml", "tox.ini", ".git")
_MODULE_NAME = r"[^\W\d]\w*(?:\.\w+)*"


def project_root(start: Path) -> Path | None:
    """The nearest directory from `start` up that is marked as a project, but never the home directory."""
    for directory in (start, *start.parents):
        if holds_home(directory):
            break
        is_package = os.path.exists(directory / "__init__.py")
        # A pytest.ini among the tests does not make them a project without the code that they test.
        is_tests = directory.name in ("test", "tests")
        if not (is_package or is_tests) and any(os.path.exists(directory / name) for name in _ROOT_MARKERS):
            return directory
    return None


def import_roots(cwd: Path, *environments: Mapping[str, str]) -> list[Path]:
    """The project's directories in PYTHONPATH, and the one that `pip install -e` would add."""
    root = project_root(cwd) or cwd
    named = (each for env in environments for each in env.get("PYTHONPATH", "").split(os.pathsep) if each)
    roots = [path for each in named if (path := (cwd / each).resolve()).is_relative_to(root)]
    if any(os.path.exists(root / name) for name in _INSTALLABLE):
        layouts = (root / name for name in ("src", "python"))
        roots.append(next(filter(_holds_packages, layouts), root))
    return list(dict.fromkeys(filter(os.path.isdir, roots)))


def pytest_arguments(command: Sequence[str]) -> Sequence[str] | None:
    """None if the command does not run pytest, directly or through a launcher."""
    for index, word in enumerate(command):
        if re.fullmatch(r"(?:.*/|-m)?py\.?test(?:-[\d.]+)?", word):
            return command[index + 1 :]
    return None


def possible_modules(command: Sequence[str]) -> Iterator[str]:
    """Every name after `-m`. For torchrun that is a switch, and other options may follow it."""
    for index, word in enumerate(command[1:], start=1):
        if switch := re.fullmatch(rf"--module|-[A-Za-z]{{0,3}}?m({_MODULE_NAME})?", word):
            words = (switch[1] or "", *command[index + 1 :])
            yield from (name for name in words if re.fullmatch(_MODULE_NAME, name))
            return


def built_modules(files: Sequence[Path]) -> Iterator[Path]:
    """What a build in place has put among the packages' files, and .gitignore usually hides."""
    for package in {path.parent for path in files if path.name == "__init__.py"}:
        yield from (*package.glob("*.so"), *package.glob("*_version.py"), *package.glob("*_pb2.py"))


def _holds_packages(directory: Path) -> bool:
    is_package = os.path.exists(directory / "__init__.py")
    return os.path.isdir(directory) and not is_package and any(directory.glob("*/*.py"))
