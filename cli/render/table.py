"""Tables and lists of fields. Every cell may be foreign text."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from gpudoctor.cli.output import console
from gpudoctor.text import printable

_PIPE_WIDTH = 10_000


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    wrapping: Collection[str] = (),
    numeric: Collection[str] = (),
    colours: Mapping[str, str] | None = None,
) -> None:
    """`wrapping` and `numeric` name columns, and `colours` gives the colour of a cell by its whole text.

    Only the `wrapping` columns give way on a narrow terminal. In a pipe, nothing is cut.
    """
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(
            heading,
            no_wrap=heading not in wrapping,
            overflow="fold",
            justify="right" if heading in numeric else "left",
        )
    for row in rows:
        table.add_row(*(Text(_one_line(cell), (colours or {}).get(cell, "")) for cell in row))
    screen = console()
    if not screen.is_terminal:
        screen.width = _PIPE_WIDTH
    with screen.capture() as captured:
        screen.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_fields(fields: Mapping[str, str | None]) -> None:
    """One to a line, leaving out the empty ones."""
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        if value:
            print(printable(f"{name:<{width}}{' '.join(value.splitlines())}"))


def _one_line(cell: str) -> str:
    return " ".join(printable(cell).split())
