"""Shows a program's output. Every local job imports this, so it imports little."""

import codecs
import re
from typing import BinaryIO

from gpudoctor.cli.output import discard
from gpudoctor.text import printable

_SEQUENCE = r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,256}(?:\x07|\x1b\\))"
_UNFINISHED_SEQUENCE = r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}|\][^\x07\x1b\n]{0,256}\x1b?)?\Z"


class Screen:
    """Output goes through byte for byte, except that a remote program may not drive the user's terminal.

    A reader that goes away, as `| head` does, is no error: the job goes on, and `has_reader` turns false.
    """

    def __init__(self, stream: BinaryIO, *, remote: bool = False) -> None:
        self._stream = stream
        self._filter = TerminalFilter() if remote and stream.isatty() else None
        self._is_mid_line = False
        self.has_reader = True

    def write(self, chunk: bytes) -> None:
        self._show(self._filter.feed(chunk) if self._filter else chunk)

    def end_line(self) -> None:
        """Make room for a message of gpudoctor's own."""
        if self._filter:
            self._show(self._filter.feed(b"", last=True))
        if self._is_mid_line:
            self._show(b"\n")

    def _show(self, data: bytes) -> None:
        if not data:
            return
        self._is_mid_line = not data.endswith(b"\n")
        try:
            self._stream.write(data)
            self._stream.flush()
        except BrokenPipeError:
            self.has_reader = False
            discard(self._stream)


class TerminalFilter:
    """Drops colour, cursor and title sequences, and replaces every other control but tab and line ends."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        text = re.sub(_SEQUENCE, "", self._held + self._decoder.decode(chunk, last))
        unfinished = None if last else re.search(_UNFINISHED_SEQUENCE, text)
        cut = unfinished.start() if unfinished else len(text)
        self._held = text[cut:]
        # A carriage return, which progress bars need, can reach only the program's own line.
        return "\r".join(map(printable, text[:cut].split("\r"))).encode()
