"""Small helpers for messages."""

import re
from collections.abc import Iterable, Sequence

SIZE_UNITS = "KMGT"
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """`text` with everything that could drive a terminal or reorder a line replaced."""
    return re.sub(_CONTROLS, "\ufffd", text)


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def first_few(names: Sequence[str], shown: int) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def percent_of(part: float, whole: float) -> str:
    """Never 0% of something, or 100% of less than all."""
    share = 100 * part / whole if whole else 0
    return "<1%" if 0 < share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%"


def format_size(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, len(SIZE_UNITS))
    return f"{size / (1 << 10 * power):.1f} {SIZE_UNITS[power - 1]}iB" if power > 0 else f"{size} B"


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` may be a misspelling of."""
    import difflib

    return next(iter(difflib.get_close_matches(word, sorted(known), n=1)), None)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them."""
    choices = sorted(known)
    guess = nearest(word, choices)
    return f"Did you mean '{guess}'?" if guess else f"Choose from: {', '.join(choices)}."
