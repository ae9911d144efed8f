"""Pictures of a finding: which blocks and threads it names, and where in an allocation it lies."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from gpudoctor.diagnosis.evidence import Access, Threads

WARP = 32
_MOST_ROWS = 32
_MOST_COLUMNS = 48
_MOST_RANGES = 256
_MOST_PATTERNS = 3
_LEADING_ROWS = 8
"""A picture starts at 0 unless that takes more empty rows than this."""


class Run(NamedTuple):
    """Neighbours along x."""

    first: int
    last: int
    y: int
    z: int


@dataclass
class Row:
    label: int
    length: int
    hits: list[tuple[int, int]]
    """Pairs of first column and length."""


@dataclass
class Grid:
    rows: list[Row]
    columns: int
    ticks: dict[int, int]
    """Labels by column."""
    caption: str


@dataclass
class Pattern:
    """Blocks in each of which the same threads are named."""

    blocks: Grid
    threads: Grid


@dataclass
class Span:
    """Percentages of the picture's width."""

    start: float
    width: float


@dataclass
class MemoryMap:
    allocation: Span
    accessed: Span


def thread_patterns(threads: Threads) -> list[Pattern]:
    """One picture for each set of threads, or one of them all where there are many."""
    by_blocks: dict[Run, set[Run]] = defaultdict(set)
    for each in threads.ranges[:_MOST_RANGES]:
        blocks, named = _run(each.first_block, each.last_block), _run(each.first, each.last)
        if blocks and named:
            by_blocks[blocks].add(named)
    by_threads: dict[frozenset[Run], list[Run]] = defaultdict(list)
    for blocks, runs in by_blocks.items():
        by_threads[frozenset(runs)].append(blocks)
    if len(by_threads) > _MOST_PATTERNS:
        anywhere = _grid(frozenset().union(*by_threads), "Threads, in any of these blocks", WARP)
        return [Pattern(_grid(by_blocks, "Blocks", WARP // 4), anywhere)]
    return [
        Pattern(_grid(blocks, "Blocks", WARP // 4), _grid(runs, "Threads", WARP))
        for runs, blocks in by_threads.items()
    ]


def _run(first: list[int], last: list[int]) -> Run | None:
    is_sound = len(first) == len(last) == 3 and min(first) >= 0 and first[0] <= last[0]
    return Run(first[0], last[0], first[1], first[2]) if is_sound else None


def _grid(runs: Collection[Run], noun: str, width: int) -> Grid:
    grid = _plane(runs, noun) if any(run.y for run in runs) else _wrapped(runs, noun, width)
    if layers := sorted({run.z for run in runs}) if any(run.z for run in runs) else None:
        grid.caption += f", z = {layers[0]}" if len(layers) == 1 else ", all z overlaid"
    return grid


def _wrapped(runs: Collection[Run], noun: str, width: int) -> Grid:
    """One dimension, in rows of `width` cells."""
    low, high = min(run.first for run in runs), max(run.last for run in runs)
    start = 0 if low < _LEADING_ROWS * width else low - low % width
    step = _step(high - start + 1, width * (_MOST_ROWS if width == WARP else width))
    cells = {
        cell for run in runs for cell in range((run.first - start) // step, (run.last - start) // step + 1)
    }
    count = max(cells) + 1
    rows = [
        Row(start + first * step, min(width, count - first), _hits({cell - first for cell in cells}, width))
        for first in range(0, count, width)
    ]
    scale = f", {step:,} to a cell" if step > 1 else ", one warp to a row" if width == WARP else ""
    columns = rows[0].length
    ticks = {column: column * step for column in range(0, columns, 8 if width == WARP or step > 1 else 1)}
    return Grid(rows, columns, ticks, noun + scale)


def _plane(runs: Collection[Run], noun: str) -> Grid:
    left, top = min(run.first for run in runs), min(run.y for run in runs)
    left, top = (left if left >= WARP else 0), (top if top >= _MOST_ROWS // 2 else 0)
    across = _step(max(run.last for run in runs) - left + 1, _MOST_COLUMNS)
    down = _step(max(run.y for run in runs) - top + 1, _MOST_ROWS)
    cells: dict[int, set[int]] = defaultdict(set)
    for run in runs:
        cells[(run.y - top) // down].update(
            range((run.first - left) // across, (run.last - left) // across + 1)
        )
    columns = max(map(max, cells.values())) + 1
    rows = [Row(top + row * down, columns, _hits(cells[row], columns)) for row in range(max(cells) + 1)]
    scale = f", {across:,} × {down:,} to a cell" if across * down > 1 else ""
    ticks = {column: left + column * across for column in range(0, columns, 4)}
    return Grid(rows, columns, ticks, f"{noun}, x across and y down{scale}")


def _step(count: int, room: int) -> int:
    """The least power of two that fits `count` items into `room` cells."""
    return 1 << ((count - 1) // room).bit_length()


def _hits(cells: set[int], columns: int) -> list[tuple[int, int]]:
    hits: list[tuple[int, int]] = []
    for column in filter(cells.__contains__, range(columns)):
        first, length = hits.pop() if column and column - 1 in cells else (column, 0)
        hits.append((first, length + 1))
    return hits


def memory_map(access: Access) -> MemoryMap | None:
    """None where the access is too far from the allocation for both to be seen."""
    size, first, last = access.allocation_bytes, access.first_offset, access.last_offset
    if not size or first is None or last is None or last < first or size < 0:
        return None
    end = last + (1 if access.direction == "copy" else max(access.size_bytes or 1, 1))
    low, high = min(first, 0), max(end, size)
    if high - low > 10 * size:
        return None

    def span(start: int, stop: int) -> Span:
        width = max(100 * (stop - start) / (high - low), 0.8)
        return Span(min(100 * (start - low) / (high - low), 100 - width), width)

    return MemoryMap(span(0, size), span(first, end))
