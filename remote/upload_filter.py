"""Which files of a directory may leave the user's machine."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gpudoctor.errors import UsageError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    Rules = list[tuple[Path, GitIgnoreSpec]]

_PRIVATE_NAME = re.compile(
    r"\.env(rc|\..*)?|.*\.(env|pem|key|p12|pfx|ppk|jks|keystore|kdbx)|id_(rsa|dsa|ecdsa|ed25519).*"
    r"|\.(git|hg|svn|ssh|aws|azure|gnupg|kube|docker|netrc|pypirc|npmrc|pgpass|git-credentials)"
    r"|credentials(\.toml|\.json)?",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(\\n)?[\w+/]")
# The first marks Cargo's target directory and other caches, the others a Python environment.
_REBUILT_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


def is_private(path: Path) -> bool:
    """Version control, `.env` files, and keys by their name or their first bytes."""
    if _PRIVATE_NAME.fullmatch(path.name):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_PRIVATE_KEY.search(file.read(512)))


def holds_home(directory: Path) -> bool:
    return Path.home().resolve().is_relative_to(directory.resolve())


def walk(
    directory: Path, left_out: dict[Path, str], *, gitignore: bool = True, rebuilt: Sequence[str] = ()
) -> Iterator[Path]:
    """Files, and links that stay in `directory`. What a user might miss goes in `left_out`, with why.

    A directory that holds a file named in `rebuilt` is passed over, as caches are.
    """
    markers = (*_REBUILT_MARKERS, *rebuilt)
    if holds_home(directory):
        raise UsageError(
            f"{directory} is your home directory or holds it, and is not uploaded.",
            "Move the project into a directory of its own, or name its files with --include.",
            reason="home-folder",
        )
    pending = [(directory, _inherited_rules(directory) if gitignore else [])]
    while pending:
        current, rules = pending.pop()
        rules = rules + _rules_of(current, ".gitignore") if gitignore else rules
        for path in current.iterdir():
            if _is_ignored(path, rules) or path.name == "__pycache__":
                continue
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(directory.resolve()):
                left_out[path] = "a link that leads outside the directory"
            elif is_private(path):
                left_out[path] = "private"
            elif path.is_symlink() or path.is_file():
                yield path
            elif path.is_dir() and not any((path / marker).exists() for marker in markers):
                pending.append((path, rules))


def _inherited_rules(directory: Path) -> "Rules":
    """The rules of the repository above `directory`, unless they ignore that very directory."""
    above = [directory, *directory.parents]
    top = next((index for index, parent in enumerate(above) if (parent / ".git").exists()), None)
    if top is None:
        return []
    rules = _rules_of(above[top], ".git/info/exclude")
    for parent in reversed(above[1 : top + 1]):
        rules += _rules_of(parent, ".gitignore")
    return [] if top and _is_ignored(directory, rules) else rules


def _rules_of(directory: Path, name: str) -> "Rules":
    if not (directory / name).is_file():
        return []
    from pathspec import GitIgnoreSpec

    lines = (directory / name).read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    try:
        return [(directory, GitIgnoreSpec.from_lines(lines))]
    except (ValueError, re.error) as error:
        raise UsageError(f"Cannot follow {directory / name}: {error}.", "Correct that line.") from None


def _is_ignored(path: Path, rules: "Rules") -> bool:
    suffix = "/" if path.is_dir() and not path.is_symlink() else ""
    for base, patterns in reversed(rules):
        ignored = patterns.check_file(path.relative_to(base).as_posix() + suffix).include
        if ignored is not None:
            return ignored
    return False
