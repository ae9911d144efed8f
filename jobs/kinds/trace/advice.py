"""What to do about a trace's main phase, ranked by the time at stake."""

import re
from collections import Counter
from dataclasses import dataclass

from gpudoctor.diagnosis.evidence import KernelTime
from gpudoctor.diagnosis.kernel_names import short_name
from gpudoctor.diagnosis.kernel_times import OTHER_KERNELS, total_time
from gpudoctor.jobs.formats.text import host_place, kernel_time
from gpudoctor.jobs.timeline import HostTime, Phase, TimelineAdvice
from gpudoctor.text import format_size, percent_of, plural

TINY_KERNEL_NS = 10_000
"""A launch costs about as much."""
_LEAST_SHARE = 0.05
_LEAST_NS = 1_000_000
_MOST_KERNELS = 3
_POOL_GROWTH_CALLS = 6
"""Fewer allocations than this, and than the loop has rounds, are a memory pool that is still growing."""

_HELD_UP_FIX = "Look for another program on this GPU (nvidia-smi), or a slow host callback in a stream."
# Each fix is for native code, and then for Python.
_FIXES = {
    "input-starvation": (
        "",
        "Prepare batches in more worker processes (DataLoader's num_workers), or make that line cheaper.",
    ),
    "host-work": (
        "Queue the GPU's next work before it, or move it to another thread or to the GPU.",
        "Queue the GPU's next work before it, or move it to a worker process or to the GPU.",
    ),
    "tiny-launches": (
        "Give each launch more work, fuse the kernels, or replay them as a CUDA graph.",
        "Work on larger batches or whole tensors, or fuse the kernels (torch.compile, jax.jit, cupy.fuse) "
        "and replay them as a CUDA graph.",
    ),
    "synchronization": (
        "Wait once, after the loop, and move many values in one copy.",
        "Keep the values on the GPU and read them once, after the loop. .item(), .cpu(), float(), print() "
        "and an if on a tensor each wait.",
    ),
    "pageable-copies": (
        "Allocate the buffer once with cudaMallocHost and use cudaMemcpyAsync, or keep the data on the GPU.",
        "Use pinned memory (pin_memory=True) with non_blocking=True, or keep the data on the GPU.",
    ),
    "allocation": (
        "Allocate once, before the loop, or use cudaMallocAsync.",
        "Reuse the buffers, keep the framework's memory pool on, and do not empty its cache in the loop.",
    ),
    "loading": (
        "Load modules and create contexts and graphs once, before the loop.",
        "Keep shapes and constants the same from step to step, so that nothing is compiled or loaded again.",
    ),
    "held-up": (_HELD_UP_FIX, _HELD_UP_FIX),
}
_GRAPH_FIX = "They already run in CUDA graphs: fuse them, or give each more work."
_COPIES_FIX = "Copy less or less often, or copy in a second stream while kernels run."
_COLLECTIVE_FIX = "A collective also waits for the slowest rank: compare the ranks in trace.json."


@dataclass
class Work:
    """What happened in the main phase."""

    phase: Phase
    host: list[HostTime]
    kernels: list[KernelTime]
    calls: Counter[str]
    """By kind."""
    copy_ns: Counter[str]
    copy_bytes: Counter[str]
    """Both of the large copies, as `pageable` or `copy`."""
    small_copies: int
    """Those that the host waits for."""
    rounds: int
    """Of the program's loop, as far as its kernels show."""
    is_python: bool


def advise(work: Work) -> list[TimelineAdvice]:
    advice = [*(_on_idle(work, cause) for cause in _FIXES), _on_copies(work), *_on_kernels(work)]
    least = max(_LEAST_SHARE * work.phase.wall_ns, _LEAST_NS)
    return sorted((each for each in advice if each.time_ns >= least), key=lambda each: -each.time_ns)


def is_collective(kernel: KernelTime) -> bool:
    return bool(re.match(r"nccl|nvshmem", kernel.name))


def _on_idle(work: Work, cause: str) -> TimelineAdvice:
    rows = [row for row in work.host if row.cause == cause]
    time_ns, fix = sum(row.time_ns for row in rows), _FIXES[cause][work.is_python]
    top = next((row for row in rows if row.host_file or row.function), HostTime(cause, 0))
    where = host_place(top)
    if where:
        where = f", {'' if top.time_ns * 2 > time_ns else 'in part '}{where}"
    match cause:
        case "input-starvation":
            what = "The GPU waits for the data loader"
        case "host-work":
            what = "The GPU waits for work on the host"
        case "tiny-launches":
            tiny = [each for each in work.kernels if _is_tiny(each)]
            time_ns += _unoverlapped(work, total_time(tiny))
            count = sum(each.count for each in work.kernels)
            mean = kernel_time(total_time(work.kernels) / (count or 1))
            what = f"Time goes to launching {plural(count, 'kernel')} of {mean} on average"
            fix = _GRAPH_FIX if count > 10 * work.calls["launch"] else fix
        case "synchronization":
            count = max(work.calls["sync"], work.small_copies)
            what = f"The GPU is idle around {plural(count, 'synchronization')} with the host"
        case "pageable-copies":
            time_ns += _unhidden(work, "pageable")
            what = f"The program copies {format_size(work.copy_bytes['pageable'])} of pageable host memory"
        case "allocation":
            count = work.calls["allocation"]
            what = f"The GPU waits for {plural(count, 'call')} to allocate or free memory"
            time_ns *= count >= min(work.rounds, _POOL_GROWTH_CALLS)
        case "loading":
            what = "The GPU waits while code is compiled or loaded"
        case _:
            what, where, top = "Work was queued, but the GPU did not start it", "", HostTime(cause, 0)
    return TimelineAdvice(
        cause, f"{what}{where}: {_stake(work, time_ns)}.", top.host_file, top.host_line, time_ns, fix
    )


def _on_copies(work: Work) -> TimelineAdvice:
    time_ns = _unhidden(work, "copy")
    size = format_size(work.copy_bytes["copy"])
    message = f"The GPU copies {size} while no kernel runs: {_stake(work, time_ns)}."
    return TimelineAdvice("copies", message, None, None, time_ns, _COPIES_FIX)


def _on_kernels(work: Work) -> list[TimelineAdvice]:
    advice = []
    heavy = [each for each in work.kernels if not _is_tiny(each) and each.name != OTHER_KERNELS]
    for kernel in heavy[:_MOST_KERNELS]:
        time_ns = _unoverlapped(work, kernel.total_ns)
        launches = plural(kernel.count, "launch", "launches")
        message = f"The kernel {short_name(kernel.name)} runs for {_stake(work, time_ns)}, in {launches}."
        if is_collective(kernel):
            advice.append(TimelineAdvice("communication", message, None, None, time_ns, _COLLECTIVE_FIX))
        else:
            fix = "Make it faster, or give it less to do."
            advice.append(TimelineAdvice("dominant-kernel", message, None, None, time_ns, fix))
    return advice


def _is_tiny(kernel: KernelTime) -> bool:
    return kernel.total_ns < TINY_KERNEL_NS * kernel.count


def _unoverlapped(work: Work, kernel_ns: int) -> int:
    """Kernels that run side by side share the time that they take."""
    return kernel_ns * work.phase.gpu_busy_ns // max(total_time(work.kernels), work.phase.gpu_busy_ns, 1)


def _unhidden(work: Work, kind: str) -> int:
    """A copy beside a kernel costs nothing."""
    return work.copy_ns[kind] * work.phase.copy_ns // max(work.copy_ns.total(), work.phase.copy_ns, 1)


def _stake(work: Work, time_ns: int) -> str:
    return f"{kernel_time(time_ns)}, {percent_of(time_ns, work.phase.wall_ns)} of the {work.phase.name}"
