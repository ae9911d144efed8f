"""Styled lines without rich, whose import would slow every short command."""

import os
import sys

from gpudoctor.text import printable

# ANSI codes, which combine with a semicolon.
PLAIN, BOLD, DIM = "", "1", "2"
RED, GREEN, YELLOW, MAGENTA, CYAN = "31", "32", "33", "35", "36"

_ASCII = str.maketrans({"×": "x", "µ": "u", "°": "", "–": "-", "…": "..."})


def terminal_width() -> int | None:
    """None in a pipe, unless COLUMNS is set. shutil's own function would cost its import."""
    columns = os.environ.get("COLUMNS", "")
    try:
        return (int(columns) if columns.isdecimal() else os.get_terminal_size().columns) or None
    except OSError:
        return None


def print_styled(*parts: tuple[str, str]) -> None:
    """Print one line of texts, each with its style. The texts may be foreign."""
    on_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    coloured = (on_terminal or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
    safe = ((_safe(text), style) for text, style in parts if text)
    print("".join(f"\x1b[{style}m{text}\x1b[0m" if coloured and style else text for text, style in safe))


def wrap(text: str, width: int) -> list[str]:
    """Break only at spaces, so that a path stays whole when it is copied."""
    if len(text) <= width:
        return [text]
    import textwrap

    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]


def _safe(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    spelled = text if encoding.lower().startswith("utf") else text.translate(_ASCII)
    return printable(spelled).replace("\n", " ").encode(encoding, "replace").decode(encoding)
