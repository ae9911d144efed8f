"""Sets of threads, as ranges and as words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpudoctor.diagnosis.evidence import ThreadRange, Threads
from gpudoctor.text import plural

RANGE_LIMIT = 256
POINT = r"\d{1,10},\d{1,10},\d{1,10}"
"""A pattern for the place of a block or a thread."""
_RANGES_IN_WORDS = 3

Point = tuple[int, int, int]


def point(text: str) -> Point:
    """`3,0,0` as numbers."""
    x, y, z = map(int, text.split(","))
    return x, y, z


def describe_threads(seen: Iterable[tuple[str, str]], *, complete: bool = True) -> Threads | None:
    """`seen` holds pairs of block and thread, each as `X,Y,Z`."""
    by_block = defaultdict(set)
    for block, thread in seen:
        by_block[point(block)].add(point(thread))
    by_run = defaultdict(set)
    for place, threads in by_block.items():
        for run in _runs(threads):
            by_run[run].add(place)
    ranges = [
        ThreadRange(list(first_block), list(last_block), list(first), list(last))
        for (first, last), blocks in by_run.items()
        for first_block, last_block in _runs(blocks)
    ]
    if not ranges:
        return None
    ranges.sort(key=lambda each: (each.first_block[::-1], each.first[::-1]))
    count = sum(map(len, by_block.values()))
    words = "; ".join(map(_in_words, ranges[:_RANGES_IN_WORDS]))
    if len(ranges) > _RANGES_IN_WORDS:
        words += f"; and more: {plural(count, 'thread')} in {plural(len(by_block), 'block')}"
    return Threads(count, words, ranges[:RANGE_LIMIT], complete and len(ranges) <= RANGE_LIMIT)


def _runs(points: set[Point]) -> Iterator[tuple[Point, Point]]:
    for x, y, z in points:
        if (x - 1, y, z) not in points:
            last = x
            while (last + 1, y, z) in points:
                last += 1
            yield (x, y, z), (last, y, z)


def _in_words(threads: ThreadRange) -> str:
    blocks = _span("block", threads.first_block, threads.last_block)
    return f"{_span('thread', threads.first, threads.last)} of {blocks}"


def _span(noun: str, first: list[int], last: list[int]) -> str:
    xs = str(first[0]) if first == last else f"{first[0]}–{last[0]}"
    nouns = noun if first == last else f"{noun}s"
    return f"{nouns} ({xs},{first[1]},{first[2]})" if any(first[1:]) else f"{nouns} {xs}"
