"""A profile and a trace on the terminal."""

import textwrap
from collections.abc import Iterator

from gpudoctor.cli.render.lines import BLANK, Line, field, more, table
from gpudoctor.cli.render.styles import BOLD, DIM
from gpudoctor.diagnosis.kernel_names import short_names
from gpudoctor.diagnosis.kernel_summaries import KernelSummary, savings, summarize
from gpudoctor.diagnosis.kernel_times import total_time
from gpudoctor.jobs.formats.text import host_place, kernel_time
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.timeline import CAUSES, Phase, Timeline
from gpudoctor.text import percent_of

_PROFILED_KERNELS, _TRACED_KERNELS, _ADVICE, _HOST_ROWS = 15, 8, 4, 5
_LEAST_SHARE = 0.02


def profile_lines(result: Result) -> Iterator[Line]:
    kernels = summarize(result.launches, result.kernels)
    header = [
        "kernel",
        "total",
        "share",
        "launches",
        "median",
        "compute",
        "memory",
        "occupancy",
        "bottleneck",
    ]
    whole = sum(kernel.total_ns for kernel in kernels)
    yield BLANK
    yield from table(header, [_profiled(kernel, whole) for kernel in kernels[:_PROFILED_KERNELS]])
    yield from more(len(kernels), _PROFILED_KERNELS, "kernels")
    rows = [
        (kernel_time(time_ns), f"{percent_of(time_ns, whole)} of all, in {kernel.label}: {advice.text}")
        for kernel, advice, time_ns in savings(kernels)
    ] or [("-", f"In {kernels[0].label}: {advice.text}") for advice in kernels[0].typical.advice]
    if rows:
        yield BLANK
        yield "ncu's advice, by the time that it could save", BOLD
    for label, text in rows[:_ADVICE]:
        yield from field(f"  {label}", textwrap.shorten(text, 340, placeholder=" …"))


def _profiled(kernel: KernelSummary, whole_ns: int) -> list[str]:
    launch = kernel.typical
    shares = (launch.compute_percent, launch.memory_percent, launch.occupancy_percent)
    return [
        kernel.label,
        *(kernel_time(kernel.total_ns), percent_of(kernel.total_ns, whole_ns)),
        *(f"{kernel.launches:,}", kernel_time(kernel.median_ns)),
        *("-" if share is None else f"{share:.0f}%" for share in shares),
        launch.bottleneck or "-",
    ]


def timeline_lines(timeline: Timeline, result: Result) -> Iterator[Line]:
    yield BLANK
    yield from table(["phase", "time", "kernels", "copies", "idle"], list(map(_phase, timeline.phases)))
    for phase in timeline.phases:
        is_main = phase is timeline.main
        least = _LEAST_SHARE * (phase.wall_ns if is_main else 5 * timeline.wall_ns)
        rows = [
            row for row in phase.host[:_HOST_ROWS] if row.time_ns >= least and (is_main or host_place(row))
        ]
        if rows:
            yield BLANK
            yield f"While the GPU was idle, in the {phase.name}", BOLD
        for row in rows:
            words = ", ".join(filter(None, [CAUSES.get(row.cause, row.cause), host_place(row)]))
            yield from field(f"  {kernel_time(row.time_ns)}", words)
    if len(timeline.busy_ns_by_gpu) > 1:
        yield BLANK
        rows_by_gpu = [[gpu, kernel_time(busy)] for gpu, busy in timeline.busy_ns_by_gpu.items()]
        yield from table(["GPU", "in kernels"], rows_by_gpu)
    yield from _traced_kernels(timeline)
    if timeline.advice:
        yield BLANK
        yield "Advice, by the time at stake", BOLD
    for advice in timeline.advice[:_ADVICE]:
        yield from field(f"  {kernel_time(advice.time_ns)}", f"{advice.message} {advice.fix}")
        if advice.source:
            yield from field("", f"{advice.host_line} | {advice.source}", DIM)
    if (profile := timeline.profile) and profile != result.suggestion:
        yield BLANK
        yield from field("profile", f"{profile.text}: {profile.command}")


def _phase(phase: Phase) -> list[str]:
    parts = (phase.gpu_busy_ns, phase.copy_ns, phase.idle_ns)
    return [phase.name, kernel_time(phase.wall_ns), *(percent_of(part, phase.wall_ns) for part in parts)]


def _traced_kernels(timeline: Timeline) -> Iterator[Line]:
    shown, whole = timeline.kernels[:_TRACED_KERNELS], total_time(timeline.kernels)
    labels = short_names(kernel.name for kernel in shown)
    rows = [
        [
            *(labels[kernel.name], kernel_time(kernel.total_ns), percent_of(kernel.total_ns, whole)),
            *(f"{kernel.count:,}", kernel_time(kernel.median_ns)),
        ]
        for kernel in shown
    ]
    if rows:
        yield BLANK
        yield from table(["kernel, over the whole trace", "total", "share", "launches", "median"], rows)
        yield from more(len(timeline.kernels), _TRACED_KERNELS, "kernels")
