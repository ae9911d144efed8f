"""Compares two traces: the main phase, what its time went to, and the kernels."""

import dataclasses
import statistics

from gpudoctor.diagnosis.kernel_times import total_time
from gpudoctor.jobs.formats.text import kernel_time
from gpudoctor.jobs.kinds.profile.diff import ProfileDiff, TimeChange, compare_kernels, judge, largest_change
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.timeline import CAUSES, Phase, Timeline

_LEAST_SHARE = 0.01
"""Of all kernel time. A kernel of a few microseconds varies by more than any limit from run to run."""
_NOTHING = Timeline(0, 0, [], [])


def diff_traces(before: Result, after: Result, fail_above_percent: float | None = None) -> ProfileDiff:
    old, new, limit = before.timeline or _NOTHING, after.timeline or _NOTHING, fail_above_percent
    scale = _scale(old, new)
    scaled = [dataclasses.replace(each, total_ns=round(each.total_ns * scale)) for each in new.kernels]
    kernels = compare_kernels(old.kernels, scaled, limit)
    for kernel in kernels:
        by_median = ((kernel.after_ns or 0) - (kernel.before_ns or 0)) * kernel.launches_before
        kernel.too_slow &= max(kernel.added_ns, by_median) >= _LEAST_SHARE * total_time(old.kernels)
    if not (old.main and new.main):
        return judge(before, after, kernels, limit, "")
    main, *parts = _times(old.main, new.main, scale)
    grew = main.after_ns >= main.before_ns
    top = max(parts, key=lambda part: (part.after_ns - part.before_ns) * (1 if grew else -1))
    cause = f"Most of the change is in {top.name}: {kernel_time(abs(top.after_ns - top.before_ns))}."
    diff = judge(
        before, after, kernels, limit, f"{main} {largest_change(kernels) if top is parts[0] else cause}"
    )
    diff.times = [main, *parts]
    if old.is_whole and new.is_whole:
        diff.times.append(TimeChange.of("The whole run", old.wall_ns, new.wall_ns))
    else:
        diff.notes.append(
            f"A trace covers part of its run, so the second's totals are scaled by {scale:.3g}."
        )
    if limit is None or not diff.summary or diff.verdict == "findings":
        return diff
    if old.main.name != new.main.name:
        diff.verdict, diff.message = "inconclusive", "Only one of the traces has a steady state."
    elif (main.change_percent or 0) > limit:
        diff.verdict, diff.message = "findings", f"More than {limit:g}% slower: the {new.main.name}."
    elif diff.verdict == "clean":
        diff.message = (
            f"Neither the {new.main.name} nor a kernel that matters is more than {limit:g}% slower."
        )
        diff.not_checked.append("Time outside that phase, and kernels that add under 1% to the kernel time.")
    return diff


def _scale(old: Timeline, new: Timeline) -> float:
    """A slower program gets less done in a window, and its totals alone would look the same."""
    if old.is_whole and new.is_whole:
        return 1.0
    counts = {each.name: each.count for each in old.kernels}
    ratios = [counts[each.name] / each.count for each in new.kernels if each.name in counts and each.count]
    return statistics.median(ratios or [1.0])


def _times(old: Phase, new: Phase, scale: float) -> list[TimeChange]:
    """The phase, its kernels, and then its other parts."""
    rows = {
        f"The {new.name}": (old.wall_ns, new.wall_ns),
        "kernels": (old.gpu_busy_ns, new.gpu_busy_ns),
        "copies": (old.copy_ns, new.copy_ns),
    }
    for cause, words in CAUSES.items():
        times = old.idle_ns_by_cause.get(cause, 0), new.idle_ns_by_cause.get(cause, 0)
        if max(times) >= _LEAST_SHARE * old.wall_ns:
            rows[f"idle time ({words})"] = times
    return [TimeChange.of(name, before, round(after * scale)) for name, (before, after) in rows.items()]
