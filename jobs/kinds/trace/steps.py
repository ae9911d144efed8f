"""Runs the program with the recorder in each of its processes."""

import functools
import math
import sys
from time import monotonic_ns

from gpudoctor.checks.cupti import find_cupti
from gpudoctor.checks.host import Host
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kinds.trace import KIND, TRACE, window_of
from gpudoctor.jobs.kinds.trace.analysis import analyze
from gpudoctor.jobs.kinds.trace.lines import Lines
from gpudoctor.jobs.kinds.trace.perfetto import write_trace
from gpudoctor.jobs.kinds.trace.reading import read_recording
from gpudoctor.jobs.kinds.trace.recording import CALL_KINDS, RECORD_LIMIT
from gpudoctor.jobs.kinds.trace.rules import TRACE_FILE, ProcessCoverage, Traced
from gpudoctor.jobs.native import LibraryUnavailable, build_library
from gpudoctor.jobs.processes import read_start
from gpudoctor.jobs.python_hook import hook_environment
from gpudoctor.jobs.record import StepRecord
from gpudoctor.jobs.supervisor import Oversight
from gpudoctor.jobs.timeline import Timeline
from gpudoctor.jobs.watch.host_crashes import resolve_frames

WRITING_S = 2.0
"""What the recorder takes after its window to write the last records."""
_LONGEST_WRITING_S = 10.0
_LONGEST_WINDOW_S = 1e9
_INJECTION = "CUDA_INJECTION64_PATH"
_REFUSED_PROFILER = b"CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"


def observe(job: JobContext) -> None:
    begin_s, end_s = window_of(job.spec)
    # A program that reaches the timeout then leaves a whole recording.
    end_s = min(end_s, max(job.spec.timeout - WRITING_S, (begin_s + job.spec.timeout) / 2), _LONGEST_WINDOW_S)
    step, traced = StepRecord(TRACE.name, job.command, KIND.name), Traced(begin_s, end_s)
    env = _recorder_environment(job)

    def notice_other_profiler(chunk: bytes) -> None:
        traced.refused_a_profiler |= _REFUSED_PROFILER in step.output_tail + chunk

    with job.recording_processes(step) as recording:
        room = job.process_directory() / "room"
        room.write_bytes(RECORD_LIMIT.to_bytes(8, sys.byteorder))
        began_ns = monotonic_ns()
        window = [began_ns + round(seconds * 1e9) for seconds in (begin_s, end_s)]
        env |= recording | {
            "GPUDOCTOR_TRACE_ROOM": str(room),
            "GPUDOCTOR_TRACE_WINDOW": "{} {}".format(*window),
        }
        stop_at = window[1] / 1e9 if job.spec.options.get("stop_after_window") else math.inf
        oversight = Oversight(has_enough=lambda: _has_written(job, monotonic_ns() / 1e9 - stop_at))
        reader = job.run_program(step, KIND, env=env, oversight=oversight, also_feed=notice_other_profiler)
        step.seen = job.observation(reader)
        traced.is_full = (
            room.is_file() and int.from_bytes(read_start(room)[:8], sys.byteorder, signed=True) <= 0
        )
        _read_trace(job, step, traced, began_ns)
    job.record.facts.append(traced)


def _recorder_environment(job: JobContext) -> dict[str, str]:
    if other := job.env.get(_INJECTION):
        raise GpuDoctorError(
            f"Another tool is injected into CUDA programs ({_INJECTION}={other}), and only one can be.",
            f"Run gpudoctor outside of that tool, or unset {_INJECTION}.",
            reason="tool-busy",
        )
    try:
        recorder = build_library(job, "trace/recorder")
    except LibraryUnavailable as error:
        raise GpuDoctorError(
            f"The trace recorder cannot be built: {error.message}.",
            "'gpudoctor --for trace' says what to install.",
            reason="not-ready",
        ) from None
    libraries = (found.path for found in find_cupti(Host(job.env, job.workdir)))
    return hook_environment(job.env, ["sample"]) | {
        _INJECTION: recorder,
        "GPUDOCTOR_CUPTI": ":".join(libraries),
        "GPUDOCTOR_TRACE_CALLS": "|".join(CALL_KINDS.values()),
    }


def _has_written(job: JobContext, since_window_s: float) -> bool:
    if since_window_s < WRITING_S:
        return False
    statuses = (read_start(path) for _, path in job.process_files().each("status"))
    return since_window_s > _LONGEST_WRITING_S or all(b"finished yes" in status for status in statuses)


def _read_trace(job: JobContext, step: StepRecord, traced: Traced, began_ns: int) -> None:
    files, wall_ns = job.process_files(), round(step.duration_s * 1e9)
    files.read_common()
    recording = read_recording(files, began_ns, wall_ns, is_full=traced.is_full)
    traced.processes = [
        ProcessCoverage(each.label, each.status, each.launches, each.lost, each.unfinished)
        for each in recording.processes
    ]
    if not recording.operations.start:
        return
    kernels = [name.text for name in recording.names if name.kind == "kernel"]
    lines = Lines(functools.partial(resolve_frames, job), job.short_path, kernels)
    has_ended = not traced.is_cut(step)
    begin_ns, end_ns = round(traced.begin_s * 1e9), min(wall_ns, round(traced.end_s * 1e9))
    is_in_doubt = any(each.unfinished or "finished" not in each.status for each in recording.processes)
    if not has_ended and (traced.is_full or is_in_doubt):
        end_ns = begin_ns  # What follows the last record is not known to be idle.
    traced.timeline = timeline = analyze(recording, lines, begin_ns, end_ns, has_ended=has_ended)
    timeline.is_whole = has_ended and not begin_ns
    _add_sources(job, timeline)
    path = job.directory.path / TRACE_FILE
    try:
        write_trace(path, recording, timeline.phases)
    except OSError as error:
        path.unlink(missing_ok=True)
        traced.why_no_file = error.strerror


def _add_sources(job: JobContext, timeline: Timeline) -> None:
    places = [Finding("", "", host_file=each.host_file, host_line=each.host_line) for each in timeline.advice]
    job.complete(places)
    for advice, place in zip(timeline.advice, places, strict=True):
        advice.source = place.host_source
