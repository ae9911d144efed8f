"""Time per kernel. Every table, headline and comparison takes its figures from here."""

import itertools
import statistics
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gpudoctor.diagnosis.evidence import KernelTime, Launch

KERNEL_LIMIT = 10_000
OTHER_KERNELS = "(other kernels)"
_DISTINCT_LIMIT = 20_000
_MOST_COPIES = 100_000
_DURATION_LIMIT = 4_000_000
"""For the medians. Counts and totals take in any number of launches."""


@dataclass
class _Tally:
    count: int = 0
    total_ns: int = 0
    durations: "array[int]" = field(default_factory=lambda: array("q"))


class KernelTimes:
    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}
        self._kept = 0

    def add(self, name: str, durations: "array[int]", launches_each: int = 1) -> None:
        """In a summary, one average stands for many launches."""
        if name not in self._tallies and len(self._tallies) >= _DISTINCT_LIMIT:
            name = OTHER_KERNELS
        tally = self._tallies.setdefault(name, _Tally())
        tally.count += len(durations) * launches_each
        tally.total_ns += sum(durations) * launches_each
        if self._kept < _DURATION_LIMIT or not tally.durations:
            tally.durations += (kept := durations * min(launches_each, _MOST_COPIES))
            self._kept += len(kept)

    def names(self) -> list[str]:
        return [name for name in self._tallies if name != OTHER_KERNELS]

    def ranked(self, renamed: Mapping[str, str]) -> list[KernelTime]:
        """Most time first. The least are summed up in one last entry."""
        merged: defaultdict[str, list[_Tally]] = defaultdict(list)
        for name, tally in self._tallies.items():
            if tally.count:
                merged[renamed.get(name, name)].append(tally)
        kernels = [
            KernelTime(
                name,
                sum(each.count for each in tallies),
                sum(each.total_ns for each in tallies),
                round(statistics.median(itertools.chain.from_iterable(each.durations for each in tallies))),
            )
            for name, tallies in merged.items()
        ]
        kernels.sort(key=lambda each: (each.name == OTHER_KERNELS, -each.total_ns))
        if rest := kernels[KERNEL_LIMIT:]:
            count, total_ns = sum(each.count for each in rest), total_time(rest)
            kernels[KERNEL_LIMIT:] = [KernelTime(OTHER_KERNELS, count, total_ns, total_ns // count)]
        return kernels


def profile_times(launches: Sequence[Launch], totals: Sequence[KernelTime]) -> list[KernelTime]:
    """From the launches, unless `totals` covers more than those."""
    if sum(each.count for each in totals) > sum(each.invocations or 1 for each in launches):
        return list(totals)
    times = KernelTimes()
    for launch in launches:
        times.add(launch.instance, as_durations(launch.duration_ns), max(launch.invocations or 1, 1))
    return times.ranked({})


def as_durations(nanoseconds: int) -> "array[int]":
    """A transcript or a stored result may hold any number."""
    return array("q", [min(max(nanoseconds, 0), 1 << 62)])


def total_time(kernels: Iterable[KernelTime]) -> int:
    return sum(each.total_ns for each in kernels)
