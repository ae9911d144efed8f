"""The timeline in columns, few enough to draw and to keep in a result."""

import math
from bisect import bisect_left, bisect_right

from gpudoctor.jobs.kinds.trace.host_time import cause_at
from gpudoctor.jobs.kinds.trace.idle import CAUSE_NAMES, Idle
from gpudoctor.jobs.kinds.trace.phases import Stretch
from gpudoctor.jobs.kinds.trace.recording import Recording
from gpudoctor.jobs.kinds.trace.spans import Spans
from gpudoctor.jobs.timeline import Strip

COLUMNS = 240
_PIECES_PER_COLUMN = 50
_CLOSE_UP_REPEATS = 6


def draw(recording: Recording, kernels: Spans, busy: Spans, idle: Idle, start: int, end: int) -> Strip:
    strip = Strip(start, end - start, [], [], [])
    for index in range(COLUMNS):
        low, high = (start + (end - start) * edge // COLUMNS for edge in (index, index + 1))
        # Rounded up, so that the shortest kernel shows.
        in_kernels, in_all = (
            math.ceil(100 * each.within(low, high) / max(high - low, 1)) for each in (kernels, busy)
        )
        strip.kernel_percent.append(in_kernels)
        strip.copy_percent.append(in_all - in_kernels)
        strip.causes.append(_main_cause(recording, idle, low, high) if in_all < 100 else "")
    return strip


def close_up_of(main: Stretch, repeats: int) -> tuple[int, int]:
    """A few rounds of the program's loop, from the middle of the phase."""
    length = (main.end - main.start) * _CLOSE_UP_REPEATS // max(repeats, _CLOSE_UP_REPEATS)
    start = (main.start + main.end - length) // 2
    return start, start + length


def _main_cause(recording: Recording, idle: Idle, low: int, high: int) -> str:
    pieces = range(bisect_right(idle.end, low), bisect_left(idle.start, high))
    times: dict[str, int] = {}
    for piece in pieces[:: len(pieces) // _PIECES_PER_COLUMN | 1]:
        start, end, cause = (
            max(idle.start[piece], low),
            min(idle.end[piece], high),
            CAUSE_NAMES[idle.cause[piece]],
        )
        samples = recording.processes[idle.process[piece]].samples
        if samples and (row := bisect_left(samples.time, (start + end) // 2)) < len(samples.time):
            if samples.time[row] <= idle.end[piece]:
                cause = cause_at(samples.sites[samples.site[row]], cause)
            elif row and samples.time[row - 1] >= idle.start[piece]:
                cause = cause_at(samples.sites[samples.site[row - 1]], cause)
        times[cause] = times.get(cause, 0) + end - start
    return max(times, key=times.__getitem__, default="")
