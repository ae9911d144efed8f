"""Keeps a report from replacing anything but an earlier report of the same format."""

import os
import re
from collections.abc import Iterable

from gpudoctor.errors import UsageError

PathName = str | os.PathLike[str]

_HEAD_BYTES = 8192
_XML_PROLOG = r"(?:<\?[^>]*>\s*|<!--(?:(?!-->).)*-->\s*)*"
_DOCTOR_LINE = r"(?:Ready for|Not ready for|Nothing fatal among|No check that) "
# A name for messages, and how such a file starts.
_FORMATS = {
    "sarif": (
        "a SARIF report",
        r'\{(?=.*"\$schema"\s*:\s*"[^"]*sarif|(?=.*"runs"\s*:).*"version"\s*:\s*"2\.1\.0")',
    ),
    "junit": ("a JUnit report", rf"{_XML_PROLOG}<testsuites?[\s/>]"),
    "html": ("an HTML page", rf"{_XML_PROLOG}(?i:<!doctype html|<html[\s>])"),
    "json": ("a doctor report in JSON", r'\{(?=.*"schema_version"\s*:)(?=.*"(?:ready|checks)"\s*:)'),
    "markdown": ("a doctor report in Markdown", "### gpudoctor "),
    "nagios": ("a Nagios report", r"GPUDOCTOR (?:OK|WARNING|CRITICAL|UNKNOWN) - "),
    "npd": (
        "a node-problem-detector report",
        rf"(?:{_DOCTOR_LINE}|[\w-]+\.[\w.-]+(?: \(\+\d+\))?: )[^\n]{{0,80}}\s*\Z",
    ),
    "prometheus": ("a file of gpudoctor's metrics", r"# (?:HELP|TYPE) gpudoctor_"),
}


def require_replaceable(flag: str, path: PathName, form: str, inputs: Iterable[PathName | int] = ()) -> None:
    """Raise UsageError if writing a report of `form` to `path` could lose something."""
    if not os.path.isfile(path):
        return
    name, start = _FORMATS[form]
    fix = f"{flag} takes the name of the file to write. Give it another name, or delete that file first."
    if any(_is_same_file(path, each) for each in inputs):
        raise UsageError(f"{flag} {path} would overwrite an input of this command.", fix)
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise UsageError(
            f"{flag} {path} would overwrite a file that cannot be read: {error.strerror}.", fix
        ) from None
    if head and not re.match(rf"\s*(?:{start})", head.decode("utf-8-sig", "replace"), re.DOTALL):
        raise UsageError(f"{flag} {path} would overwrite a file that is not {name}.", fix)


def _is_same_file(path: PathName, other: PathName | int) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.stat(other))
    except (OSError, ValueError):
        return False
