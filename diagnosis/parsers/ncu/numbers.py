"""ncu's numbers, which follow the locale even in CSV: 89728 may be 89,728 or 89.728 or 89 728."""

import re

from gpudoctor.errors import GpuDoctorError

_LARGEST = 1e30
_OTHER_GROUPING = "[ '’\u202f\u2009\ufffd]"
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(text: str) -> str | None:
    """The decimal mark of the locale that wrote `text`, if `text` shows it."""
    digits = _points_and_commas_only(text).lower().partition("e")[0]
    points, commas = digits.count("."), digits.count(",")
    if points and commas:
        return "." if digits.rfind(".") > digits.rfind(",") else ","
    if not (points or commas) or _EITHER_WAY.fullmatch(digits) or not digits[-1].isdecimal():
        return None
    # A mark that comes more than once groups thousands.
    return "." if points == 1 or commas > 1 else ","


def read_number(text: str, file_mark: str | None, *, whole: bool = False) -> float | None:
    """None for anything but a finite number. `whole` says that the value cannot have a fraction."""
    digits = _points_and_commas_only(text)
    if not _EITHER_WAY.fullmatch(digits):
        mark = decimal_mark(digits)
    elif whole or file_mark:
        mark = None if whole else file_mark
    else:
        raise GpuDoctorError(
            f"The number {text} is ambiguous: nothing in the profile shows whether '{digits[-4]}' groups "
            "thousands or marks decimals.",
            "Export it again: LC_ALL=C ncu --import FILE --csv --print-units base",
            reason="ambiguous-numbers",
        )
    integer, _, fraction = digits.partition(mark) if mark else (digits, "", "")
    try:
        value = float(integer.replace(",", "").replace(".", "") + (f".{fraction}" if mark else ""))
    except ValueError:
        return None
    return value if 0 <= value < _LARGEST else None


def _points_and_commas_only(text: str) -> str:
    is_plain = text.isascii() and " " not in text and "'" not in text
    return text if is_plain else re.sub(_OTHER_GROUPING, "", text)
