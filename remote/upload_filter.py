"""Which files of a directory may leave the user's machine."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gpudoctor.errors import UsageError
from gpudoctor.process import run_child

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    Rules = list[tuple[Path, GitIgnoreSpec]]

OUTSIDE_LINK = "a link that leads outside the directory"
_GIT_TIMEOUT_S = 30.0
_PRIVATE_NAME = re.compile(
    r"\.env(rc|\..*)?|.*\.(env|pem|key|p12|pfx|ppk|jks|keystore|kdbx)|id_(rsa|dsa|ecdsa|ed25519).*"
    r"|\.(git|hg|svn|ssh|aws|azure|gnupg|kube|docker|netrc|pypirc|npmrc|pgpass|git-credentials)"
    r"|\.(huggingface|s3cfg)|credentials\.(toml|json)|secrets\.(toml|ya?ml)|kaggle\.json|.*\.tfstate(\.backup)?",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(\\n)?[\w+/]")
# The first marks Cargo's target directory and other caches, the others a Python environment.
_REBUILT_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


def is_private(path: Path) -> bool:
    """Version control, `.env` files, and keys by their name or their first bytes."""
    if _PRIVATE_NAME.fullmatch(path.name):
        return True
    if path.name.lower() == "credentials":
        return not (is_test_directory(path.parent) and any(path.glob("test*.py")))
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_PRIVATE_KEY.search(file.read(512)))


def holds_home(directory: Path) -> bool:
    return Path.home().resolve().is_relative_to(directory.resolve())


def is_test_directory(directory: Path) -> bool:
    return directory.name in ("test", "tests")


def checkout_of(directory: Path) -> Path | None:
    return next((each for each in (directory, *directory.parents) if os.path.exists(each / ".git")), None)


def parents_in_checkout(directory: Path) -> list[Path]:
    """The nearest first. There are none outside a checkout."""
    top = checkout_of(directory)
    return [parent for parent in directory.parents if top and parent.is_relative_to(top)]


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
    tracked = _tracked_though_ignored(directory) if gitignore else set()
    while pending:
        current, rules = pending.pop()
        rules = rules + _rules_of(current, ".gitignore") if gitignore else rules
        for path in current.iterdir():
            is_ignored = _is_ignored(path, rules)
            if path.name == "__pycache__" or (is_ignored and path not in tracked):
                if is_ignored and _may_hold_tests(path, directory):
                    left_out[path] = "ignored by git"
            elif path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(directory.resolve()):
                left_out[path] = OUTSIDE_LINK
            elif not (path.is_symlink() or os.access(path, os.R_OK)):
                left_out[path] = "unreadable"
            elif is_private(path):
                left_out[path] = "private"
            elif path.is_symlink() or path.is_file():
                yield path
            elif path.is_dir() and not any((path / marker).exists() for marker in markers):
                pending.append((path, [*rules, *_rules_from(path, ["*"])] if is_ignored else rules))


def _may_hold_tests(path: Path, top: Path) -> bool:
    is_among_tests = any(map(is_test_directory, path.relative_to(top.parent).parents))
    return is_among_tests and (path.match("test*.py") or (path.is_dir() and any(path.glob("test*.py"))))


def _git(directory: Path, *arguments: str) -> str:
    """Empty where there is no git, or no repository that it will read."""
    argv = ["git", "-c", "core.fsmonitor=", *arguments]
    run = run_child(argv, timeout_s=_GIT_TIMEOUT_S, cwd=directory, limit_bytes=64 << 20)
    return run.output if run.status == 0 else ""


def _tracked_though_ignored(directory: Path) -> set[Path]:
    """With the directories above them."""
    listed = _git(directory, "ls-files", "-ciz", "--exclude-standard") if checkout_of(directory) else ""
    files = [directory / name for name in listed.split("\0") if name]
    return {*files, *(parent for file in files for parent in file.parents)}


def _inherited_rules(directory: Path) -> "Rules":
    """The user's rules and those of the repository above `directory`, unless they ignore that very one."""
    if not (top := checkout_of(directory)):
        return []
    default = f"{os.environ.get('XDG_CONFIG_HOME') or Path.home() / '.config'}/git/ignore"
    users = _git(top, "config", "--path", "core.excludesFile").strip() or default
    rules = _rules_of(top, users) + _rules_of(top, ".git/info/exclude")
    for parent in reversed(parents_in_checkout(directory)):
        rules += _rules_of(parent, ".gitignore")
    return [] if top != directory and _is_ignored(directory, rules) else rules


def _rules_of(directory: Path, name: str) -> "Rules":
    if not (directory / name).is_file():
        return []
    lines = (directory / name).read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    try:
        return _rules_from(directory, lines)
    except (ValueError, re.error) as error:
        raise UsageError(f"Cannot follow {directory / name}: {error}.", "Correct that line.") from None


def _rules_from(directory: Path, lines: list[str]) -> "Rules":
    from pathspec import GitIgnoreSpec

    return [(directory, GitIgnoreSpec.from_lines(lines))]


def _is_ignored(path: Path, rules: "Rules") -> bool:
    suffix = "/" if path.is_dir() and not path.is_symlink() else ""
    for base, patterns in reversed(rules):
        ignored = patterns.check_file(path.relative_to(base).as_posix() + suffix).include
        if ignored is not None:
            return ignored
    return False
