"""Paths as a code host knows them: from the root of the repository."""

import os
from pathlib import Path


def repository_root() -> Path:
    """The checkout that the current directory is in, or else that directory."""
    cwd = Path.cwd()
    checkouts = [directory for directory in (cwd, *cwd.parents) if os.path.exists(directory / ".git")]
    workspace = Path(os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or "/"))
    is_inside = workspace != Path("/") and cwd.is_relative_to(workspace)
    # A submodule's files are named from the repository that holds it. A checkout may also have no .git.
    if is_inside and (
        workspace in checkouts or not any(each.is_relative_to(workspace) for each in checkouts)
    ):
        return workspace
    return next(iter(checkouts), cwd)


def in_repository(file: str, root: Path) -> str:
    """`file` as it is if it lies elsewhere, or is a bare name of which nothing is known."""
    if os.path.exists(file):
        candidates = [Path(os.path.abspath(file)), Path(os.path.realpath(file))]
    else:
        candidates = [Path(os.path.normpath(file))]
    return next((each.relative_to(root).as_posix() for each in candidates if each.is_relative_to(root)), file)
