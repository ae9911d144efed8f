"""Shares the idle time out among the lines that the host was on."""

import itertools
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpudoctor.jobs.kinds.trace.idle import CAUSE_NAMES, LONG_NS, Idle
from gpudoctor.jobs.kinds.trace.phases import Stretch
from gpudoctor.jobs.kinds.trace.recording import NativeStack, PythonSite, Recording, TracedProcess

Place = PythonSite | NativeStack | None
Weights = defaultdict[str, Counter[Place]]
"""By cause."""

CAUSE_OF_ACTIVITY = {"loader": "input-starvation", "import": "loading", "compiler": "loading"}
_CAUSES_OF_CALL = {
    "launch": ("tiny-launches",),
    "copy": ("synchronization", "pageable-copies"),
    "sync": ("synchronization",),
    "allocation": ("allocation",),
}


class _Sample(NamedTuple):
    time: int
    weight: int
    place: Place


def share_out(recording: Recording, idle: Idle, stretch: Stretch) -> Counter[tuple[str, Place]]:
    """Nanoseconds by cause and place. Each cause's total is measured, and its places are sampled."""
    totals = [0] * len(CAUSE_NAMES)
    pieces = slice(bisect_left(idle.start, stretch.start), bisect_left(idle.start, stretch.end))
    for start, end, cause in zip(idle.start[pieces], idle.end[pieces], idle.cause[pieces], strict=True):
        totals[cause] += end - start
    seen: Weights = defaultdict(Counter)
    blamed: Weights = defaultdict(Counter)
    for number, process in enumerate(recording.processes):
        samples = list(_samples(process, stretch))
        for sample in samples:
            if (piece := idle.piece_at(sample.time)) is not None and idle.process[piece] == number:
                seen[CAUSE_NAMES[idle.cause[piece]]][sample.place] += sample.weight
        _blame_calls(process, samples, idle, blamed)
    shares = Counter[tuple[str, Place]]()
    for name, total in zip(CAUSE_NAMES, totals, strict=True):
        shares.update(_split(name, total, seen[name], blamed[name]))
    return +_with_workers_lines(shares, recording, stretch)


def _split(
    cause: str, total: int, seen: Counter[Place], blamed: Counter[Place]
) -> dict[tuple[str, Place], int]:
    if cause == "host-work":
        # Such as the interpreter's own start and end, which no sample sees.
        seen += Counter({None: total - seen.total()})
    whole = seen.total()
    moved = Counter({place: weight for place, weight in seen.items() if cause_at(place, cause) != cause})
    shares = {(cause_at(place, cause), place): total * weight // whole for place, weight in moved.items()}
    rest, places = total - sum(shares.values()), blamed or seen - moved or Counter([None])
    whole = places.total()
    return shares | {(cause, place): rest * weight // whole for place, weight in places.items()}


def cause_at(place: Place, cause: str) -> str:
    """A Python stack can say more than the calls do."""
    return CAUSE_OF_ACTIVITY.get(place.activity, cause) if isinstance(place, PythonSite) else cause


def _samples(process: TracedProcess, stretch: Stretch) -> Iterator[_Sample]:
    if samples := process.samples:
        times = samples.time
        for row in range(bisect_left(times, stretch.start), bisect_left(times, stretch.end)):
            # A call that holds the GIL delays its sample, which then stands for all that time.
            weight = times[row] - times[row - 1] if row else 1
            yield _Sample(times[row], max(weight, 1), samples.sites[samples.site[row]])
        return
    calls = process.calls
    stacks = {
        number: tuple(name.text.split("\t"))
        for number, name in enumerate(process.names)
        if name.kind == "stack"
    }
    rows = range(max(bisect_left(calls.start, stretch.start) - 1, 0), bisect_left(calls.start, stretch.end))
    for row in itertools.compress(rows, calls.detail[rows.start : rows.stop]):
        start, end, stack = calls.start[row], calls.end[row], stacks.get(calls.detail[row])
        # Native code shows its stack only in a call, which stands for the host's work before it too.
        earlier = start - (calls.end[row - 1] if row else 0)
        if earlier >= LONG_NS and start >= stretch.start:
            yield _Sample(start - 1, earlier, stack)
        if (start + end) // 2 >= stretch.start:
            yield _Sample((start + end) // 2, max(end - start, LONG_NS), stack)


def _blame_calls(process: TracedProcess, samples: list[_Sample], idle: Idle, blamed: Weights) -> None:
    """A wait's line is that of its call, though the GPU is idle mostly after it."""
    calls, latest = process.calls, None
    for sample in samples:
        row = bisect_right(calls.start, sample.time) - 1
        if row < 0 or calls.end[row] < sample.time:
            continue
        kind, is_again, latest = process.names[calls.name[row]].kind, row == latest, row
        first, last = bisect_right(idle.end, calls.start[row]), bisect_left(idle.start, calls.end[row]) - 1
        touched = {CAUSE_NAMES[idle.cause[piece]] for piece in (first, last) if first <= last}
        for cause in touched.intersection(_CAUSES_OF_CALL.get(kind, ())):
            # One long wait for a busy GPU must not outweigh many short ones.
            blamed[cause][sample.place] += not is_again if cause == "synchronization" else sample.weight


def _with_workers_lines(
    shares: Counter[tuple[str, Place]], recording: Recording, stretch: Stretch
) -> Counter[tuple[str, Place]]:
    """While the program waits for a loader's worker processes, the slow line is one of theirs."""
    busy = Counter(
        site
        for times, numbers, sites in recording.loader_workers
        for number in numbers[bisect_left(times, stretch.start) : bisect_left(times, stretch.end)]
        if (site := sites[number]).caller_file
    )
    lines = busy.most_common(8)
    whole, result = sum(count for _, count in lines), Counter[tuple[str, Place]]()
    for (cause, place), time_ns in shares.items():
        if lines and isinstance(place, PythonSite) and place.activity == "loader" and not place.caller_file:
            for site, count in lines:
                called = site._replace(caller_file=place.file, caller_line=place.line)
                result[cause, called] += time_ns * count // whole
        else:
            result[cause, place] += time_ns
    return result
