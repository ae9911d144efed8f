"""A profile by kernel: its time, the launch that stands for it, and what ncu's advice could save."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpudoctor.diagnosis.evidence import Advice, KernelTime, Launch
from gpudoctor.diagnosis.kernel_names import kernel_name, short_names
from gpudoctor.diagnosis.kernel_times import profile_times, total_time


@dataclass
class KernelSummary:
    number: int
    """Its rank by time, which marks it in every chart."""
    name: str
    launches: int
    total_ns: int
    share_percent: float
    typical: Launch
    """Half of the kernel's time is in launches at least this long. Its metrics stand for the kernel."""
    median_ns: int = 0
    label: str = ""
    """Its name, shortened."""


class Saving(NamedTuple):
    kernel: KernelSummary
    advice: Advice
    time_ns: int


def summarize(launches: Sequence[Launch], totals: Sequence[KernelTime] = ()) -> list[KernelSummary]:
    """Most time first. The arguments are those of `profile_times`."""
    by_name = defaultdict(list)
    for launch in sorted(launches, key=lambda each: -each.duration_ns):
        by_name[launch.instance].append(launch)
    kernels = profile_times(launches, totals)
    whole, labels = total_time(kernels) or 1, short_names(each.name for each in kernels)
    return [
        KernelSummary(
            number,
            each.name,
            each.count,
            each.total_ns,
            100 * each.total_ns / whole,
            _typical(by_name[each.name]) or Launch(kernel_name(each.name), each.median_ns, name=each.name),
            each.median_ns,
            labels[each.name],
        )
        for number, each in enumerate(kernels, 1)
    ]


def savings(kernels: Sequence[KernelSummary]) -> list[Saving]:
    """Most time first. A gain of one hardware unit says nothing of the time, and is left out."""
    found = (
        Saving(kernel, advice, round(kernel.total_ns * min(gain, 100) / 100))
        for kernel in kernels
        for advice in kernel.typical.advice
        if (gain := advice.estimated_gain_percent or 0) > 0 and not advice.local
    )
    return sorted(found, key=lambda each: -each.time_ns)


def _typical(longest_first: list[Launch]) -> Launch | None:
    sums = list(itertools.accumulate(each.duration_ns * (each.invocations or 1) for each in longest_first))
    return next(
        (each for each, so_far in zip(longest_first, sums, strict=True) if 2 * so_far >= sums[-1]), None
    )
