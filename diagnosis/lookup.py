"""What a CUDA error or an Xid means, from its number, its name or its words."""

import re
from typing import NamedTuple

from gpudoctor.checks.xids import describe_xid
from gpudoctor.diagnosis.catalog import KnownProblem, xid
from gpudoctor.diagnosis.cuda_errors import CudaError, all_errors, find_error
from gpudoctor.errors import UsageError
from gpudoctor.text import nearest

_ERROR_STICKS = {
    True: "every later CUDA call returns it, until the process ends. "
    "The call that reports it is rarely the cause.",
    False: "later calls can succeed.",
}
_XID_STICKS = {True: "the GPU stays unusable until it is recovered.", False: "the GPU stays usable."}


class ErrorCode(NamedTuple):
    kind: str
    code: int
    names: list[str]
    text: str
    title: str
    sticky: bool
    aftermath: str
    """What follows from being sticky, or not."""
    problem: KnownProblem
    details: dict[str, str]


def look_up(words: str) -> ErrorCode | None:
    """None if `words` are no code at all. A code that does not exist is a UsageError."""
    if found := re.fullmatch(r"(?i)(?:.*NVRM: )?xid(?: \(.*?\))?[ :=-]*(\d{1,4})\b(?!\.\w)(.*)", words):
        return _xid(int(found[1]), found[2])
    if error := _cuda_error(words):
        title, aftermath = f"{error.code} {', '.join(error.names)}", _ERROR_STICKS[error.sticky]
        return ErrorCode("cuda-error", *error, title, error.sticky, aftermath, error.problem(), {})
    if re.fullmatch(r"(?i)cuda_?error\w*", words):
        names = [name for error in all_errors() for name in error.names]
        guess = nearest(words, names)
        raise UsageError(f"There is no CUDA error '{words}'.", guess and f"Did you mean '{guess}'?")
    if words.isdecimal():
        raise UsageError(
            f"{words} is neither a file nor a CUDA error.", f"For an Xid: gpudoctor explain Xid {words}"
        )
    return None


def _xid(code: int, detail: str) -> ErrorCode:
    event, name = describe_xid(code, detail), f"Xid {code}"
    sticky = event.kind.severity == "fail"
    details = {"class": event.kind.name, "severity": event.kind.severity}
    return ErrorCode(
        "xid", code, [name], event.title, name, sticky, _XID_STICKS[sticky], xid.as_problem(event), details
    )


def _cuda_error(words: str) -> CudaError | None:
    """By number, name or text, as a program printed it, or by words that only one error's text has."""
    key = re.sub(r"(?i)^(?:[\w.]+error: )?(?:cuda )?error:? ", "", words)
    # cuda-gdb gives the number in hexadecimal.
    if error := find_error(int(key, 16) if re.fullmatch(r"0x[0-9a-fA-F]{1,8}", key) else key):
        return error
    matches = [error for error in all_errors() if " " in key and key.lower() in error.text.lower()]
    return matches[0] if len(matches) == 1 else None
