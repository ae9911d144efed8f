"""Tells start-up and warm-up from the steady state."""

import heapq
import itertools
import operator
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from gpudoctor.jobs.kinds.trace.recording import Recording, column, lane_parts

STEADY = "steady state"
ONCE = "GPU work"
_FEWEST_REPEATS = 3
_STALLS = 2
"""So many of a stage's longest gaps may be one-time costs, and do not count toward its length."""


class Stretch(NamedTuple):
    name: str
    start: int
    end: int


def split_run(recording: Recording, begin: int, end: int, *, has_ended: bool) -> list[Stretch]:
    """`has_ended` says that the program ended at `end`, and not only the recording."""
    operations = recording.operations
    first, last = operations.start[0], max(operations.end)
    begin, last = min(begin, first), last if has_ended else max(last, end)
    if any("earlier-work" in process.status for process in recording.processes):
        stretches = [Stretch(STEADY, begin, last)]
    elif (warm := _end_of_warm_up(recording)) is None:
        stretches = [Stretch("start-up", begin, first), Stretch(ONCE, first, last)]
    else:
        stretches = [
            Stretch("start-up", begin, first),
            Stretch("warm-up", first, warm),
            Stretch(STEADY, warm, last),
        ]
    stretches.append(Stretch("shutdown", last, end))
    return [each for each in stretches if each.end > each.start or each.name in (STEADY, ONCE)]


def _end_of_warm_up(recording: Recording) -> int | None:
    """When the first long stage begins in which nothing happens for the first time. None if none does."""
    operations = recording.operations
    count = len(operations.name)
    first_rows = dict(zip(reversed(operations.name), range(count - 1, -1, -1), strict=True)).values()
    novel = sorted({*first_rows, *(row for row in _rows_after_loading(recording) if row < count)})
    ends = column(itertools.accumulate(operations.end, max))
    # Uploading a model's weights repeats too, and is no loop. A program may have no kernels, though.
    loops = {number for number, name in enumerate(recording.names) if name.kind == "kernel"}
    lengths, repeats = {}, {}
    for row, following in itertools.pairwise([*novel, count]):
        gaps = map(operator.sub, operations.start[row + 1 : following], ends[row : following - 1])
        stalls = sum(max(gap, 0) for gap in heapq.nlargest(_STALLS, gaps))
        lengths[row] = ends[following - 1] - ends[row] - stalls
        uses = Counter(operations.name[row:following]).items()
        repeats[row] = any(times >= _FEWEST_REPEATS and (name in loops or not loops) for name, times in uses)
    whole = left = sum(lengths.values())
    longest = 0
    for row, length in lengths.items():
        # The last of many stages alike, as in a test suite, is no steady state.
        if repeats[row] and (5 * length >= whole or (3 * length >= left and length >= 2 * longest)):
            return ends[row]
        left, longest = left - length, max(longest, length * repeats[row])
    return None


def _rows_after_loading(recording: Recording) -> list[int]:
    """Of the process that uses the GPU most. An autotuner loads many versions of a kernel under one name."""
    by_process = Counter[int]()
    for lane, count in Counter(recording.operations.lane).items():
        by_process[lane_parts(lane)[0]] += count
    process = recording.processes[max(sorted(by_process), key=by_process.__getitem__)]
    loading = {number for number, name in enumerate(process.names) if name.kind == "loading"}
    ends = (end for name, end in zip(process.calls.name, process.calls.end, strict=True) if name in loading)
    return [bisect_left(recording.operations.start, end) for end in ends]
