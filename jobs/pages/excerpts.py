"""The parts of a transcript that a page shows. A browser is never handed the whole of a long one."""

import io
from collections.abc import Callable, Collection
from dataclasses import dataclass

from gpudoctor.diagnosis.decoding import plain
from gpudoctor.jobs.result import Result

Read = Callable[[int, int], bytes]
"""Takes an offset and a length."""

HEAD_BYTES = 32 << 10
TAIL_BYTES = 96 << 10
_MOST_LINES = 4000
"""At each end. Laying out a page costs by the line more than by the byte."""
_MOST_LOGS = 8
_MOST_TRAILING_BYTES = 3


@dataclass
class Excerpt:
    head: str
    gap_start: int = 0
    gap_bytes: int = 0
    tail: str = ""
    ends_in_return: bool = False


def excerpt(size: int, read: Read) -> Excerpt:
    start = read(0, min(size, HEAD_BYTES + TAIL_BYTES))
    if len(start) == size and start.count(b"\n") < 2 * _MOST_LINES:
        return Excerpt(as_text(start), ends_in_return=start.endswith(b"\r"))
    head = start[: _character_start(start, HEAD_BYTES)]
    head = b"".join(io.BytesIO(head).readlines()[:_MOST_LINES])
    # Cut at the end of a line where one is near.
    head = head[: head.rfind(b"\n", -1024) + 1 or None]
    _, tail = whole_characters(read, size, max(size - TAIL_BYTES, len(head)), TAIL_BYTES)
    tail = b"".join(io.BytesIO(tail).readlines()[-_MOST_LINES:])
    tail = tail[tail.find(b"\n", 0, min(1024, len(tail) - 1)) + 1 :]
    return Excerpt(
        as_text(head), len(head), size - len(head) - len(tail), as_text(tail), tail.endswith(b"\r")
    )


def whole_characters(read: Read, size: int, start: int, length: int) -> tuple[int, bytes]:
    """A span's start and its bytes, with each edge moved back to the start of the character that it cuts."""
    if start >= size:
        return start, b""
    first, end = max(start - _MOST_TRAILING_BYTES, 0), start + length
    content = read(first, min(end + 1, size) - first)
    start, end = (_character_start(content, edge - first) for edge in (start, end))
    return first + start, content[start:end]


def _character_start(content: bytes, offset: int) -> int:
    """In UTF-8, a first byte from 0xC0 up is followed by bytes from 0x80 to 0xBF."""
    start = offset
    while max(offset - _MOST_TRAILING_BYTES, 0) < start < len(content) and 0x80 <= content[start] < 0xC0:
        start -= 1
    return start if start < offset and content[start] >= 0xC0 else offset


def tool_logs(result: Result, files: Collection[str]) -> list[str]:
    """The logs that a page quotes. A result may come from another host, so only the job's own files count."""
    return [step.log for step in result.steps if step.log and step.log in files][:_MOST_LOGS]


def as_text(content: bytes) -> str:
    """Of a line that a progress bar redrew, the last drawing."""
    lines = content.decode(errors="replace").split("\n")
    return "\n".join(next(filter(None, map(plain, reversed(line.split("\r")))), "") for line in lines)
