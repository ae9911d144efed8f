"""Labelled text and small tables, as lines with a style."""

import sys
from collections.abc import Iterator

from gpudoctor.cli.render.styles import DIM, PLAIN, terminal_width, wrap
from gpudoctor.jobs.formats.text import split_command

Line = tuple[str, str]
"""Text, and its ANSI style."""

BLANK = ("", PLAIN)
LABEL_WIDTH = 13
_PAGE_WIDTH = 110


def field(label: str, text: str, style: str = PLAIN) -> Iterator[Line]:
    lines = (line for paragraph in text.split("\n") for line in _wrap(paragraph))
    for index, line in enumerate(lines):
        yield f"{'' if index else label:<{LABEL_WIDTH}}{line}", style


def _wrap(text: str) -> list[str]:
    # A command stays on one line, so that it can be copied.
    prose, command = split_command(text)
    width = max(min(terminal_width() or _PAGE_WIDTH, _PAGE_WIDTH) - LABEL_WIDTH, 30)
    if command and len(text) > width:
        return [*wrap(prose, width), command]
    return wrap(text, width)


def more(count: int, shown: int, noun: str) -> Iterator[Line]:
    if count > shown:
        yield from field("", f"… and {count - shown:,} more {noun}: --json has them all", DIM)


def table(header: list[str], rows: list[list[str]]) -> Iterator[Line]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    # Where a row would wrap, its name gets a line of its own.
    is_stacked = sum(widths) + 2 * len(widths) - 2 > (terminal_width() or sys.maxsize)
    for row in (header, *rows):
        cells = [cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True)]
        style = DIM if row is header else PLAIN
        if is_stacked:
            yield row[0], style
        yield "  ".join(["" if is_stacked else row[0].ljust(widths[0]), *cells]), style
