"""Keeps a report from replacing anything but an earlier report of the same format."""

import json
import os
import re
from collections.abc import Callable, Iterable
from typing import BinaryIO, NamedTuple

from gpudoctor.errors import UsageError

PathName = str | os.PathLike[str]

_HEAD_BYTES = 8192
_JSON_BYTES = 256 << 20
_XML_PROLOG = r"(?:<\?[^>]*>\s*|<!--(?:(?!-->).)*-->\s*)*"


class ReportFormat(NamedTuple):
    name: str
    fits: Callable[[BinaryIO], bool]


def starting_with(pattern: str) -> Callable[[BinaryIO], bool]:
    return lambda file: bool(
        re.match(rf"(?s)\s*(?:{pattern})", file.read(_HEAD_BYTES).decode("utf-8-sig", "replace"))
    )


def json_with(*keys: str) -> Callable[[BinaryIO], bool]:
    def fits(file: BinaryIO) -> bool:
        if not starting_with(r"\{")(file):
            return False
        file.seek(0)
        try:
            return set(keys).issubset(json.loads(file.read(_JSON_BYTES)))
        except (ValueError, RecursionError):
            return False

    return fits


RESULT_FORMATS = {
    "sarif": ReportFormat("a SARIF report", json_with("version", "runs")),
    "junit": ReportFormat("a JUnit report", starting_with(rf"{_XML_PROLOG}<testsuites?[\s/>]")),
    "html": ReportFormat("an HTML page", starting_with(rf"{_XML_PROLOG}(?i:<!doctype html|<html[\s>])")),
}


def doctor_format(form: str, check_ids: Iterable[str]) -> ReportFormat:
    headline = "(?:Ready for|Not ready for|Nothing fatal among|No check that) "
    concern = rf"(?:{'|'.join(map(re.escape, check_ids))})(?: \(\+\d+\))?: "
    starts = {
        "markdown": "### gpudoctor ",
        "nagios": "GPUDOCTOR (?:OK|WARNING|CRITICAL|UNKNOWN) - ",
        "npd": rf"(?:{headline}|{concern})[^\n]{{0,80}}\s*\Z",
        "prometheus": "# (?:HELP|TYPE) gpudoctor_",
    }
    fits = starting_with(starts[form]) if form in starts else json_with("schema_version", "ready", "checks")
    return ReportFormat(f"a doctor report in the format {form}", fits)


def require_replaceable(
    flag: str, path: PathName, form: ReportFormat, inputs: Iterable[PathName | int] = ()
) -> None:
    """Raise UsageError if writing the report could lose something."""
    if os.path.exists(path) and not os.path.isfile(path):
        return
    # `absent/../log` and `log/` name no file, and yet writing to them can reach one.
    target = os.path.realpath(path)
    fix = f"{flag} takes the name of the file to write. Give it another name"
    if any(is_same_file(target, each) for each in inputs):
        raise UsageError(f"{flag} {path} would overwrite an input of this command.", f"{fix}.")
    if not os.path.isfile(target) or not os.path.getsize(target):
        return
    try:
        with open(target, "rb") as file:
            problem = None if form.fits(file) else f"is not {form.name}"
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    if problem:
        raise UsageError(
            f"{flag} {path} would overwrite a file that {problem}.", f"{fix}, or delete that file first."
        )


def is_same_file(path: PathName, other: PathName | int) -> bool:
    """Also for a file that does not exist yet."""
    try:
        return os.path.samestat(os.stat(path), os.stat(other))
    except OSError:
        return not isinstance(other, int) and os.path.realpath(path) == os.path.realpath(other)
