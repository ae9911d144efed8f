"""Gives each moment in which no GPU worked its cause, from the calls of the process that ended the wait."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from gpudoctor.jobs.kinds.trace.recording import Column, Name, Recording, TracedProcess, column, lane_parts
from gpudoctor.jobs.timeline import CAUSES

LONG_NS = 200_000
"""Less time than this between two calls is what a framework takes to launch a kernel."""
_STALL_NS = 500_000
"""No launch takes this long by itself, and no GPU to start what is queued."""
LARGE_BYTES = 64 << 10
"""The cost of a smaller copy is the wait for it, and not its bytes."""
CAUSE_NAMES = list(CAUSES)
HOST_WORK, LAUNCHES, SYNCHRONIZATION, PAGEABLE, ALLOCATION, LOADING, HELD_UP = map(
    CAUSE_NAMES.index,
    ("host-work", "tiny-launches", "synchronization", "pageable-copies", "allocation", "loading", "held-up"),
)
_SLOW_LAUNCH = -1
"""A kernel's first launch loads it. A later one is slow only if its thread was kept waiting."""
_FOREVER = 1 << 62


class Idle(NamedTuple):
    """Pieces of idle time, in order."""

    start: Column
    end: Column
    cause: Column
    process: Column

    def piece_at(self, time: int) -> int | None:
        index = bisect_right(self.end, time)
        return index if index < len(self.end) and self.start[index] <= time else None


class _Host:
    """One process's waits, and the stretches that are a cause by themselves."""

    def __init__(self, process: TracedProcess) -> None:
        self.wait_ends, self.starts, self.ends, self.causes = column(), column(), column(), column()
        calls, kinds = process.calls, [name.kind for name in process.names]
        # A thread that only waits, for a framework's callbacks, holds nothing up.
        uses = set(zip(calls.lane, calls.name, strict=True))
        working = {thread for thread, name in uses if kinds[name] != "sync"}
        latest = -LONG_NS
        for start, end, name, thread in zip(calls.start, calls.end, calls.name, calls.lane, strict=True):
            if end <= latest or thread not in working:
                continue
            if start - latest >= LONG_NS:
                self._add(latest, start, HOST_WORK)
            kind = kinds[name]
            if kind == "sync":
                self.wait_ends.append(end)
            elif kind == "launch" and end - start >= _STALL_NS:
                self._add(max(start, latest), end, _SLOW_LAUNCH)
            elif kind in ("allocation", "loading"):
                self._add(max(start, latest), end, ALLOCATION if kind == "allocation" else LOADING)
            latest = end
        self._add(latest, _FOREVER, HOST_WORK)
        self.wait_ends.append(_FOREVER)

    def _add(self, start: int, end: int, cause: int) -> None:
        self.starts.append(start)
        self.ends.append(end)
        self.causes.append(cause)

    def stretches(self, start: int, end: int, is_new: bool) -> Iterator[tuple[int, int, int]]:
        for index in range(bisect_right(self.ends, start), len(self.ends)):
            if self.starts[index] >= end:
                return
            low, high, cause = max(self.starts[index], start), min(self.ends[index], end), self.causes[index]
            if cause != _SLOW_LAUNCH:
                yield low, high, cause
            elif is_new:
                yield low, high, LOADING


def host_waits_for(operation: Name) -> bool:
    return operation.kind == "pageable" or operation == ("copy", "to the host")


def find_idle(recording: Recording, begin: int, end: int) -> Idle:
    operations, hosts = recording.operations, [_Host(process) for process in recording.processes]
    idle = Idle(column(), column(), column(), column())
    owners = {lane: lane_parts(lane)[0] for lane in set(operations.lane)}
    is_pageable = [name.kind == "pageable" for name in recording.names]
    blocks = list(map(host_waits_for, recording.names))
    first_starts = dict(zip(reversed(operations.name), reversed(operations.start), strict=True))
    add_start, add_end, add_cause, add_process = (each.append for each in idle)

    def add(start: int, end: int, cause: int, owner: int) -> None:
        if end > start:
            add_start(start)
            add_end(end)
            add_cause(cause)
            add_process(owner)

    def split(start: int, submitted: int, end: int, cause: int, owner: int, is_new: bool) -> None:
        """`cause` is for what the host did too quickly to be a cause by itself."""
        for low, high, own_cause in (
            hosts[owner].stretches(start, submitted, is_new) if submitted > start else ()
        ):
            add(start, low, cause, owner)
            add(low, start := high, own_cause, owner)
        add(start, submitted, cause, owner)
        add(submitted, end, HELD_UP if end - submitted >= _STALL_NS else cause, owner)

    # Of two causes, the later in CAUSES is the more specific.
    busy_until, before, owner = begin, LAUNCHES, 0
    for start, finish, name, submitted, lane, size in zip(*operations, strict=True):
        own = LAUNCHES
        if blocks[name]:
            own = SYNCHRONIZATION if size < LARGE_BYTES else PAGEABLE if is_pageable[name] else LAUNCHES
        if start > busy_until:
            owner = owners[lane]
            host, cause = hosts[owner], own if own > before else before
            if cause == LAUNCHES and host.wait_ends[bisect_right(host.wait_ends, busy_until)] <= start:
                cause = SYNCHRONIZATION
            if start - busy_until < LONG_NS and host.starts[bisect_right(host.ends, busy_until)] >= start:
                add(busy_until, start, cause, owner)
            else:
                submitted = min(max(submitted or start, busy_until), start)
                split(busy_until, submitted, start, cause, owner, first_starts[name] == start)
        if finish > busy_until:
            busy_until, before = finish, own
    split(busy_until, end, end, HOST_WORK, owner, False)
    return idle
