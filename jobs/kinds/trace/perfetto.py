"""trace.json, in the Trace Event Format, which Perfetto and chrome://tracing open."""

import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path

from gpudoctor.diagnosis.kernel_names import short_names
from gpudoctor.jobs.kinds.trace.recording import PythonSite, Recording, Samples, TracedProcess, lane_parts
from gpudoctor.jobs.timeline import Phase

_PHASES_PID = 1 << 23
"""Above any real pid. The GPUs follow it."""
_MOST_TRACKS_PER_STREAM = 32


def write_trace(path: Path, recording: Recording, phases: list[Phase]) -> None:
    events = itertools.chain(
        (
            _slice(phase.name, _PHASES_PID, 1, phase.start_ns, phase.start_ns + phase.wall_ns)
            for phase in phases
        ),
        _operations(recording),
        *map(_host, recording.processes),
    )
    with path.open("w", encoding="ascii") as file:
        file.write('{"displayTimeUnit":"ns","traceEvents":[\n')
        file.writelines(events)
        file.write(_label("process", _PHASES_PID, 1, "Phases").removesuffix(",\n") + "\n]}\n")


def _opening(name: str, category: str) -> str:
    return f'{{"ph":"X","cat":"{category}","name":{json.dumps(name)}'


def _slice(name: str, pid: int, tid: int, start: int, end: int, category: str = "phase") -> str:
    times = f'"ts":{start / 1e3},"dur":{(end - start) / 1e3}'
    return f'{_opening(name, category)},"pid":{pid},"tid":{tid},{times}}},\n'


def _label(what: str, pid: int, tid: int, name: str) -> str:
    return (
        json.dumps({"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name}})
        + ",\n"
    )


def _operations(recording: Recording) -> Iterator[str]:
    for index, title in enumerate(recording.gpus, 1):
        yield _label("process", _PHASES_PID + index, 0, f"GPU {title}")
    kernels = recording.kernel_names
    labels = short_names(kernels.values())  # Each event repeats its name.
    openings = [
        _opening(labels[kernels[text]], "kernel")
        if kind == "kernel"
        else _opening(
            "memset" if kind == "memset" else f"copy {text}{', pageable' * (kind == 'pageable')}", "copy"
        )
        for kind, text in recording.names
    ]
    # Events on a track must not overlap, and a graph's branches do so within one stream.
    tracks: dict[int, list[str]] = {}
    free_at: dict[int, list[int]] = {}
    numbers = itertools.count(2)
    for start, end, name, _, lane, size in zip(*recording.operations, strict=True):
        ends, level = free_at.setdefault(lane, []), 0
        while level < len(ends) and ends[level] > start and level < _MOST_TRACKS_PER_STREAM:
            level += 1
        if level == len(ends):
            process, gpu, stream = lane_parts(lane)
            pid, tid = _PHASES_PID + 1 + gpu, next(numbers)
            yield _label("thread", pid, tid, f"{recording.processes[process].label}, stream {stream}")
            tracks.setdefault(lane, []).append(f',"pid":{pid},"tid":{tid},"ts":')
            ends.append(0)
        ends[level] = end
        more = f',"args":{{"bytes":{size}}}' if size else ""
        yield f'{openings[name]}{tracks[lane][level]}{start / 1e3},"dur":{(end - start) / 1e3}{more}}},\n'


def _host(process: TracedProcess) -> Iterator[str]:
    pid, calls = process.pid, process.calls
    yield _label("process", pid, 0, f"{process.program}, {process.label}")
    tracks = {}
    for tid, thread in enumerate(dict.fromkeys(calls.lane), 2):
        tracks[thread] = f',"pid":{pid},"tid":{tid},"ts":'
        yield _label("thread", pid, tid, f"CUDA calls, thread {tid - 1}")
    openings = {number: _opening(process.names[number].text, "call") for number in set(calls.name)}
    for start, end, name, thread in zip(calls.start, calls.end, calls.name, calls.lane, strict=True):
        yield f'{openings[name]}{tracks[thread]}{start / 1e3},"dur":{(end - start) / 1e3}}},\n'
    if process.samples:
        yield _label("thread", pid, 1, "Python line (sampled)")
        yield from _python_lines(pid, process.samples)


def _python_lines(pid: int, samples: Samples) -> Iterator[str]:
    """A sample stands for the time since the one before it."""
    names, start = list(map(_site_name, samples.sites)), next(iter(samples.time), 0)
    for name, run in itertools.groupby(
        zip(samples.time, samples.site, strict=True), lambda each: names[each[1]]
    ):
        end = max(time for time, _ in run)
        yield _slice(name, pid, 1, start, start := end, "python")


def _site_name(site: PythonSite) -> str:
    if site.file:
        return f"{os.path.basename(site.file)}:{site.line} {site.function}"
    return f"{os.path.basename(site.innermost_file)} {site.innermost_function}"
