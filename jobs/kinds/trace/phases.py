"""Tells start-up and warm-up from the steady state."""

import itertools
import operator
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from gpudoctor.jobs.kinds.trace.recording import Recording, column, lane_parts

STEADY = "steady state"
ONCE = "GPU work"
_FEWEST_REPEATS = 3
_LONGEST_GAP_NS = 1_000_000
"""Work is measured in the GPU's time and at most this much before each operation: compiling is none."""
_LONG_STAGE_NS = 250_000_000


class Stretch(NamedTuple):
    name: str
    start: int
    end: int


def split_run(recording: Recording, begin: int, end: int | None) -> list[Stretch]:
    """`end` is None where the recording ended before the program did."""
    operations = recording.operations
    first, last = operations.start[0], max(operations.end)
    if any("earlier-work" in process.status for process in recording.processes):
        stretches = [Stretch(STEADY, first, last)]
    elif (warm := _end_of_warm_up(recording)) is None:
        stretches = [Stretch("start-up", begin, first), Stretch(ONCE, first, last)]
    else:
        stretches = [
            Stretch("start-up", begin, first),
            Stretch("warm-up", first, warm),
            Stretch(STEADY, warm, last),
        ]
    stretches.append(Stretch("shutdown", last, end or last))
    return [each for each in stretches if each.end > each.start or each.name in (STEADY, ONCE)]


def _end_of_warm_up(recording: Recording) -> int | None:
    """When the first long stage begins in which nothing happens for the first time. None if none does."""
    operations = recording.operations
    count = len(operations.name)
    first_rows = dict(zip(reversed(operations.name), range(count - 1, -1, -1), strict=True)).values()
    novel = sorted({0, *first_rows, *(row for row in _rows_after_loading(recording) if row < count)})
    ends = column(itertools.accumulate(operations.end, max))
    steps = map(operator.sub, itertools.islice(ends, 1, None), ends)
    lengths = map(operator.sub, itertools.islice(operations.end, 1, None), operations.start[1:])
    work = column(itertools.accumulate(map(min, steps, map(_LONGEST_GAP_NS.__add__, lengths)), initial=0))
    longest = 0
    for row, following in itertools.pairwise([*novel, count]):
        stage, left = work[following - 1] - work[row], work[-1] - work[row]
        is_long = 3 * stage >= left or (stage >= _LONG_STAGE_NS and 20 * stage >= work[-1])
        # The last of many stages alike, as in a test suite, is no steady state.
        stands_out = 4 * left >= work[-1] or stage >= 2 * longest
        if (
            is_long
            and stands_out
            and max(Counter(operations.name[row:following]).values()) >= _FEWEST_REPEATS
        ):
            return ends[row]
        longest = max(longest, stage)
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
