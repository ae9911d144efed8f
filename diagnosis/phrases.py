"""Finds which of many phrases a text holds, in a time that hardly depends on their number."""

import functools
from collections.abc import Iterable

_SHORT_TEXT_CHARS = 2000
_SHORT_LOG_CHARS = 20_000
"""A shorter log is searched in less time than it takes to prepare the phrases."""
_LETTERS_ONLY = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256))
# Most lines differ from another only in their numbers, which may be hexadecimal.
_DROPPED = b"0123456789abcdef"


class Phrases:
    """A log repeats few words and lines, so a phrase is first looked for among its distinct ones."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = list(phrases)
        self._searched_chars = 0

    def among(self, text: str) -> list[str]:
        self._searched_chars += len(text)
        if len(text) < _SHORT_TEXT_CHARS or self._searched_chars < _SHORT_LOG_CHARS:
            return [each for each in self._phrases if each in text]
        words, lines = _distinct(text)
        return [
            each for each, word, outline in self._keys if word in words and outline in lines and each in text
        ]

    @functools.cached_property
    def _keys(self) -> list[tuple[str, bytes, bytes]]:
        """Each phrase with its longest word, and the longest line of its outline."""
        outlines = (max(_outline(phrase).split(b"\n"), key=len) for phrase in self._phrases)
        return [
            (phrase, max(_words(outline), key=len, default=b""), outline)
            for phrase, outline in zip(self._phrases, outlines, strict=True)
        ]


def lines_with(phrases: Iterable[str], text: str) -> list[int]:
    """Where each line that holds one of `phrases` starts, in order."""
    starts = set()
    for phrase in phrases:
        end = 0
        while (at := text.find(phrase, end)) >= 0:
            starts.add(text.rfind("\n", 0, at) + 1)
            end = text.find("\n", at) + 1 or len(text)
    return sorted(starts)


@functools.lru_cache(maxsize=1)
def _distinct(text: str) -> tuple[bytes, bytes]:
    """The words and the lines of its outline, each once."""
    lines = b"\n".join(set(_outline(text).split(b"\n")))
    return b" ".join(set(_words(lines))), lines


def _outline(text: str) -> bytes:
    return text.encode(errors="replace").translate(None, _DROPPED)


def _words(outline: bytes) -> list[bytes]:
    return outline.translate(_LETTERS_ONLY).split()
