"""Stretches of time that do not overlap."""

import itertools
import operator
from bisect import bisect_right
from collections.abc import Iterable

from gpudoctor.jobs.kinds.trace.recording import column


class Spans:
    def __init__(self, by_start: Iterable[tuple[int, int]]) -> None:
        """Those that overlap are merged."""
        starts, ends, latest = column(), column(), -1
        for start, end in by_start:
            if start > latest:
                starts.append(start)
                ends.append(latest := end)
            elif end > latest:
                ends[-1] = latest = end
        self._starts, self._ends = starts, ends
        self._sums = column(itertools.accumulate(map(operator.sub, ends, starts), initial=0))

    def within(self, start: int, end: int) -> int:
        return self._before(end) - self._before(start)

    def _before(self, time: int) -> int:
        count = bisect_right(self._starts, time)
        return self._sums[count] - (max(self._ends[count - 1] - time, 0) if count else 0)
