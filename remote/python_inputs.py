"""Chooses the files for a command that runs a project's tests or one of its modules."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from gpudoctor.remote.command_words import arguments_of, places_of_tests, possible_modules
from gpudoctor.remote.python_projects import built_modules, installed_roots, project_root, settings_above
from gpudoctor.remote.references import module_files
from gpudoctor.remote.selection import Selection
from gpudoctor.remote.upload_filter import holds_home, is_test_directory, walk

_PYTEST = r"py\.?test(?:-[\d.]+)?"
_OTHER_RUNNERS = "unittest|nose2|nox|tox"
_TEST_FILE = r"test.*\.py|.*_test\.py|conftest\.py"


def add_python_inputs(chosen: Selection, command: Sequence[str]) -> list[str]:
    """Returns the command, with the absolute paths of its tests made relative."""
    moved = list(command)
    if (arguments := arguments_of(_PYTEST, command)) is not None:
        moved[len(command) - len(arguments) :] = _add_named_tests(chosen, arguments)
    elif arguments_of(_OTHER_RUNNERS, command) is not None:
        _add_tests(chosen, chosen.cwd)
    for name in possible_modules(command):
        for directory in (chosen.cwd, *chosen.import_roots):
            if found := list(module_files(directory, f"{name}.__main__")):
                _add_code(chosen, project_root(chosen.cwd), found, [directory])
    return moved


def _add_named_tests(chosen: Selection, arguments: Sequence[str]) -> list[str]:
    moved, named = list(arguments), []
    for index in places_of_tests(arguments):
        name, *test = re.split("(::)", arguments[index], maxsplit=1)
        path = chosen.locate(name)
        if name and (path.is_relative_to(chosen.project) or not os.path.isabs(name)) and os.path.exists(path):
            named += [path] if path.is_dir() or path.suffix == ".py" else []
            moved[index] = "".join([chosen.relative(path) if os.path.isabs(name) else name, *test])
    runs_none = {"--version", "-V", "--help", "-h"} & set(arguments)
    for path in [] if runs_none else named or [chosen.cwd]:
        _add_tests(chosen, path)
    return moved


def _add_tests(chosen: Selection, tests: Path) -> None:
    if holds_home(tests):
        chosen.left_out[tests] = "your home directory"
        return
    directory = tests if tests.is_dir() else tests.parent
    root, search = project_root(directory), [directory, chosen.cwd]
    if not root and (chosen.cwd / "conftest.py").is_file() and not holds_home(chosen.cwd):
        root = chosen.cwd if directory.is_relative_to(chosen.cwd) else None
    # What is named goes, even if git ignores it.
    files = list(filter(_is_test_file, walk(tests, {}))) if tests.is_dir() else [tests]
    holders = {directory, *directory.parents, *(parent for file in files for parent in file.parents)}
    for each in holders:
        files += [each / "conftest.py"] if each.is_relative_to(root or chosen.cwd) else []
    near = (each for each in holders if each == directory or chosen.cwd in each.parents)
    for above in sorted(each.parent for each in near if is_test_directory(each)):
        search.append(above)
        files += [] if root or holds_home(above) else above.glob("*/__init__.py")
    _add_code(chosen, root, [*files, *(settings_above(root) if root else ())], search)


def _is_test_file(path: Path) -> bool:
    return bool(re.fullmatch(_TEST_FILE, path.name))


def _add_code(chosen: Selection, root: Path | None, files: list[Path], search: list[Path]) -> None:
    """Where no project is marked, its neighbours could be anything, so only packages and tests go whole."""
    chosen.import_roots += [
        each for each in (installed_roots(root) if root else ()) if each not in chosen.import_roots
    ]
    for file in files:
        chosen.add_source(file, [file.parent, *search])
    directories = {path.parent for path in chosen.files}
    parts = (each for each in directories if is_test_directory(each) or (each / "__init__.py").exists())
    are_new = [
        chosen.add_project(each) for each in ([root] if root else sorted(parts)) if not holds_home(each)
    ]
    if any(are_new):
        for module in built_modules(list(chosen.files), [*chosen.import_roots, *filter(None, [root])]):
            chosen.add_source(module, [])
