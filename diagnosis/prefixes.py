"""Removes what a CI system, a launcher or a mail program put in front of every line."""

import re
from collections import Counter
from itertools import islice

_LONGEST_PREFIX = 200
_SAMPLE_LINES = 50


class PrefixRemover:
    """Learns the prefix from `anchor`, a pattern for words that the tool prints only at a line's start."""

    def __init__(self, anchor: str) -> None:
        self._anchor = re.compile(f"(?:{anchor}).*")
        self._prefix: str | None = None

    def remove(self, text: str) -> str:
        if self._prefix is None:
            self._prefix = self._learn(text)
        return re.sub(f"\n{self._prefix}", "\n", "\n" + text)[1:] if self._prefix else text

    def _learn(self, text: str) -> str | None:
        shapes: Counter[str] = Counter()
        for found in islice(self._anchor.finditer(text), _SAMPLE_LINES):
            prefix = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            if len(prefix) <= _LONGEST_PREFIX:
                shapes[_shape(prefix)] += 1
        return shapes.most_common(1)[0][0] if shapes else None


def _shape(prefix: str) -> str:
    """A pattern for prefixes like this one, whose time, rank or stream may differ."""
    body = prefix.rstrip(" \t")
    padding = f"[ \t]{{0,{len(prefix) - len(body)}}}" if body != prefix else ""
    if not re.search("[0-9]", body):
        return re.escape(body) + padding
    pieces = re.finditer(r"(?P<word>[A-Za-z0-9]+)|(?P<space> +)|.", body)
    pattern = "".join(
        r" *[A-Za-z0-9]+(?![A-Za-z0-9])"
        if piece["word"]
        else " +(?! )"
        if piece["space"]
        else re.escape(piece[0])
        for piece in pieces
    )
    return pattern + padding
