"""A Python project's root, the directories that it imports from, and its files that .gitignore hides."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gpudoctor.remote.upload_filter import holds_home, is_test_directory, parents_in_checkout

_INSTALLABLE = ("pyproject.toml", "setup.py", "setup.cfg")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "pytest.ini", "pytest.toml", "tox.ini")
_ROOT_MARKERS = {*_INSTALLABLE, *_PYTEST_SETTINGS, ".git"}


def project_root(start: Path) -> Path | None:
    """The nearest directory from `start` up that is marked as a project, but never the home directory."""
    for directory in (start, *start.parents):
        if holds_home(directory):
            break
        # A pytest.ini among the tests does not make them a project without the code that they test.
        is_part = os.path.exists(directory / "__init__.py") or is_test_directory(directory)
        if not is_part and any(os.path.exists(directory / name) for name in _ROOT_MARKERS):
            return directory
    return None


def python_path_within(root: Path, cwd: Path, *environments: Mapping[str, str]) -> list[Path]:
    named = (each for env in environments for each in env.get("PYTHONPATH", "").split(os.pathsep) if each)
    return [path for each in named if (path := (cwd / each).resolve()).is_relative_to(root)]


def installed_roots(root: Path) -> list[Path]:
    """What `pip install -e` would put on the import path."""
    if not any(os.path.exists(root / name) for name in _INSTALLABLE):
        return []
    is_flat = any(not is_test_directory(marker.parent) for marker in root.glob("*/__init__.py"))
    layouts = (root / name for name in ("src", "python", "lib"))
    wanted = "*/__init__.py" if is_flat else "**/*.py"
    return [
        *(each for each in layouts if any(each.glob(wanted)) and not (each / "__init__.py").exists()),
        root,
    ]


def settings_above(root: Path) -> Iterator[Path]:
    """What pytest also reads for a project that is one of several in a checkout."""
    for directory in parents_in_checkout(root):
        if not holds_home(directory):
            yield from filter(
                os.path.isfile, (directory / name for name in (*_PYTEST_SETTINGS, "conftest.py"))
            )


def built_modules(files: Iterable[Path], import_roots: Iterable[Path]) -> Iterator[Path]:
    """What a build in place has put among the packages' files."""
    packages = {path.parent for path in files if path.name == "__init__.py"}
    for package in packages:
        yield from (*package.glob("*_version.py"), *package.glob("*_pb2.py"))
        yield from () if package.parent in packages else package.rglob("*.so")
    for root in import_roots:
        yield from root.glob("*.so")
