"""Python's tracebacks and Rust's panics."""

import re
from collections.abc import Iterable

from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.diagnosis.frames import Frame, backtrace, host_frame


def find_crash(excerpts: Iterable[str]) -> Finding | None:
    """The crash that concerns CUDA, or else the last one. Each excerpt starts at a traceback or a panic."""
    read = (_traceback(text) if text.startswith("Traceback") else _panic(text) for text in excerpts)
    crashes = [crash for crash in read if crash]
    about_cuda = (crash for crash in crashes if re.search("(?i)cuda|DriverError", crash.message))
    return next(about_cuda, crashes[-1] if crashes else None)


def _traceback(text: str) -> Finding | None:
    frames: list[Frame] = []
    for line in text.split("\n")[1:]:
        line = line[:1000]
        if called := re.search(r'File "([^"]+)", line (\d{1,9})(?:, in (\S+))?', line):
            frames.insert(0, Frame(called[3] or "", called[1], int(called[2])))
        elif raised := re.search(r"(?<![\w.])(?<!raise )[\w.]*(?:Error|Exception|Interrupt)(?:: .*|$)", line):
            return _crash(f"Python raised {raised[0][:300]}", frames)
    return _crash("Python raised an exception", frames) if frames else None


def _panic(text: str) -> Finding | None:
    # Before Rust 1.73 the message came first, in quotes.
    found = re.match(r" panicked at (?:'(.{0,500})', )?(.{1,500}?\.rs):(\d{1,9}):\d+(?::\n(.{0,300}))?", text)
    if not found:
        return None
    return _crash(
        f"Rust panicked: {found[1] or found[4] or 'no message'}", [Frame("", found[2], int(found[3]))]
    )


def _crash(message: str, frames: list[Frame]) -> Finding:
    place = host_frame(frames)
    return Finding(
        "host-crash", message, host_file=place.file, host_line=place.line, backtrace=backtrace(frames)
    )
