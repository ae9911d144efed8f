"""Reads what the recorder and the Python hook wrote: see `jobs/native/trace/trace_files.h`."""

import itertools
import os
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from pathlib import Path

from gpudoctor.diagnosis.kernel_times import OTHER_KERNELS
from gpudoctor.jobs.kinds.trace.recording import (
    CALL_KINDS,
    RECORD_LIMIT,
    Column,
    Name,
    PythonSite,
    Recording,
    Records,
    Samples,
    TracedProcess,
    column,
    lane_parts,
)
from gpudoctor.jobs.processes import ProcessFiles, key_value_lines, read_start

_MOST_READ = RECORD_LIMIT * 5 // 4
_MOST_LOADER_WORKERS = 8
_MOST_EMPTY_GRAPHS = 10
_CLOCK_SLACK_NS = 1_000_000_000


def read_recording(files: ProcessFiles, began_ns: int, wall_ns: int, *, is_full: bool) -> Recording:
    """With `is_full`, the recorder ran out of room, and so the last launches need not have records."""
    recording, room = Recording(), _MOST_READ
    names: dict[Name, int] = {}
    for found, path in files.each("status"):
        status_lines, own_names = key_value_lines(path), _read_names(path.with_suffix(".names"))
        calls = _read_records(path.with_suffix(".calls"), room, began_ns, len(own_names)).by_start()
        operations = _read_records(path.with_suffix(".operations"), room, began_ns, len(own_names))
        room = max(room - len(calls.start) - len(operations.start), 0)
        program = " ".join(map(os.path.basename, found.command[1:3]))
        process = TracedProcess(found.pid, found.label, program, dict(status_lines), own_names, calls)
        process.lost = sum(
            int(count) for key, count in status_lines if key == "dropped" and count.isdecimal()
        )
        process.samples = _read_samples(path, began_ns, calls)
        operations = _match_with_calls(process, operations, -began_ns, wall_ns, is_full=is_full)
        _add_operations(recording, process, operations, names)
    recording.names, recording.operations = list(names), recording.operations.by_start()
    traced = {process.pid for process in recording.processes}
    others = (
        _read_samples(path, began_ns, None) for found, path in files.each("sites") if found.pid not in traced
    )
    workers = (each for each in others if each and any(site.caller_file for site in each.sites))
    recording.loader_workers = list(itertools.islice(workers, _MOST_LOADER_WORKERS))
    return recording


def _lines(path: Path) -> list[str]:
    return os.fsdecode(read_start(path)).split("\n")[:-1] if path.is_file() else []


def _read_names(path: Path) -> list[Name]:
    """A call's kind is a key of CALL_KINDS. The recorder gives 0 to what it had no room to name."""
    names = [Name("kernel", OTHER_KERNELS)]
    for kind, _, text in (line.partition("\t") for line in _lines(path)):
        kinds = (each for each, pattern in CALL_KINDS.items() if re.search(pattern, text))
        names.append(Name(next(kinds, kind) if kind == "call" else kind, text))
    return names


def _read_columns(path: Path, width: int, most_rows: int) -> list[Column]:
    numbers = column()
    if path.is_file():
        with path.open("rb") as file:
            numbers.fromfile(file, min(path.stat().st_size // (8 * width), most_rows) * width)
    return [numbers[index::width] for index in range(width)]


def _read_records(path: Path, most: int, began_ns: int, name_count: int) -> Records:
    """A number that no recorder could have written becomes 0."""
    records = Records(*_read_columns(path, len(Records._fields), most))
    for numbers, limit in ((records.name, name_count), (records.start, 1 << 62), (records.end, 1 << 62)):
        if numbers and not 0 <= min(numbers) <= max(numbers) < limit:
            numbers[:] = column(each if 0 <= each < limit else 0 for each in numbers)
    for times in (records.start, records.end):
        times[:] = column(map(began_ns.__rsub__, times))
    return records


def _read_samples(path: Path, began_ns: int, calls: Records | None) -> Samples | None:
    times, threads, numbers = _read_columns(path.with_suffix(".samples"), 3, RECORD_LIMIT)
    if not times:
        return None
    lines = (line.split("\t")[: len(PythonSite._fields)] for line in _lines(path.with_suffix(".sites")))
    sites = [PythonSite(), *itertools.starmap(PythonSite, lines)]
    rounds: defaultdict[int, list[int]] = defaultdict(list)
    for time, thread in zip(times, threads, strict=True):
        rounds[thread].append(time - began_ns)
    chosen = _leading_thread(rounds, calls)
    rows = [row for row, thread in enumerate(threads) if thread == chosen and 0 <= times[row] < 1 << 62]
    return Samples(
        column(times[row] - began_ns for row in rows),
        column(numbers[row] if 0 <= numbers[row] < len(sites) else 0 for row in rows),
        sites,
    )


def _leading_thread(times: dict[int, list[int]], calls: Records | None) -> int:
    """The one with most calls, of those that were in Python throughout them. PyTorch's autograd is not."""
    main = max(times, key=lambda thread: len(times[thread]))  # It is in every round of samples.
    if calls:
        first = dict(zip(reversed(calls.lane), reversed(calls.start), strict=True))
        last = dict(zip(calls.lane, calls.end, strict=True))
        for thread, _ in Counter(calls.lane).most_common():
            own, possible = (
                bisect_left(each, last[thread]) - bisect_left(each, first[thread])
                for each in (times.get(thread, []), times[main])
            )
            if own > 0.9 * possible:
                return thread
    return main


def _match_with_calls(
    process: TracedProcess, operations: Records, no_time: int, wall_ns: int, *, is_full: bool
) -> Records:
    """Counts what is missing, and returns the operations that have times."""
    calls, kinds = process.calls, [name.kind for name in process.names]
    recorded, capturing = set(operations.correlation), 0
    last, empty_graphs = max(recorded, default=0), 0
    for name, correlation in zip(calls.name, calls.correlation, strict=True):
        kind = kinds[name]
        if kind == "launch" and correlation and not capturing and not (is_full and correlation > last):
            process.launches += 1
            if correlation in recorded:
                continue
            if "Graph" not in process.names[name].text:
                process.lost += 1
            elif correlation > last:
                empty_graphs += 1
        elif kind == "begin-capture":
            capturing += correlation != 0
        elif kind == "end-capture":
            capturing = max(capturing - 1, 0)
    # A graph may only allocate, or take a branch that is empty. Many at the end mean that records stopped.
    if empty_graphs > _MOST_EMPTY_GRAPHS or "finished" not in process.status:
        process.lost += empty_graphs
    del recorded
    returned = dict(zip(calls.correlation, calls.end, strict=True))
    operations.correlation[:] = column(map(returned.get, operations.correlation, itertools.repeat(0)))
    del returned
    # Another profiler in the process may have given CUPTI a clock of its own.
    times = enumerate(zip(operations.start, operations.end, strict=True))
    rows = column(row for row, (start, end) in times if 0 <= start <= end <= wall_ns + _CLOCK_SLACK_NS)
    if len(rows) == len(operations.start):
        return operations
    process.unfinished = operations.end.count(no_time)
    process.lost += len(operations.start) - len(rows) - process.unfinished
    return operations.taken(rows)


def _add_operations(
    recording: Recording, process: TracedProcess, operations: Records, names: dict[Name, int]
) -> None:
    """Puts them in the recording's numbers, which are the same for all processes."""
    numbers = {each: names.setdefault(process.names[each], len(names)) for each in set(operations.name)}
    visible, lanes = process.status.get("visible", "").split(","), {}
    for lane in sorted(set(operations.lane)):
        _, device, stream = lane_parts(lane)
        gpu = visible[device].strip() if device < len(visible) and visible[device] else str(device)
        if gpu not in recording.gpus:
            recording.gpus.append(gpu)
        lanes[lane] = len(recording.processes) << 44 | recording.gpus.index(gpu) << 32 | stream
    operations.name[:] = column(map(numbers.__getitem__, operations.name))
    operations.lane[:] = column(map(lanes.__getitem__, operations.lane))
    for whole, own in zip(recording.operations, operations, strict=True):
        whole.extend(own)
    recording.processes.append(process)
