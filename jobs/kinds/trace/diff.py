"""Compares two traces: the main phase, what its time went to, and the kernels."""

import statistics
from dataclasses import replace

from gpudoctor.diagnosis.evidence import KernelTime
from gpudoctor.diagnosis.kernel_times import total_time
from gpudoctor.jobs.formats.text import kernel_time
from gpudoctor.jobs.kinds.profile.diff import ProfileDiff, TimeChange, compare_kernels, judge, largest_change
from gpudoctor.jobs.kinds.trace.rules import NO_FAULTS
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.timeline import CAUSES, Phase, Timeline

_LEAST_SHARE = 0.01
"""Of all kernel time. A kernel of a few microseconds varies by more than any limit from run to run."""
_START_UP_VARIES_NS = 1_000_000_000
_NOTHING = Timeline(0, 0, [], [])


def diff_traces(before: Result, after: Result, fail_above_percent: float | None = None) -> ProfileDiff:
    old, new, limit = before.timeline or _NOTHING, after.timeline or _NOTHING, fail_above_percent
    is_whole = old.is_whole and new.is_whole
    per_round = _launch_ratio(old.main_kernels, new.main_kernels)
    # A slower program gets less done in a window, and its totals alone would look the same.
    scaled = [replace(each, total_ns=round(each.total_ns * per_round)) for each in new.main_kernels]
    sides = (old.kernels, new.kernels) if is_whole else (old.main_kernels, scaled)
    kernels, least_ns = compare_kernels(*sides, limit), _LEAST_SHARE * total_time(sides[0])
    for kernel in kernels:
        matters = kernel.added_ns >= least_ns
        kernel.too_slow = limit is not None and matters and (kernel.total_change_percent or 0) > limit
    if not (old.main and new.main):
        return judge(before, after, kernels, limit, "")
    # Two runs of the same work may also leave warm-up at different steps.
    scale = per_round if not is_whole or _launch_ratio(old.kernels, new.kernels) == 1 else 1
    main, *parts = _times(old.main, new.main, scale)
    grew = main.after_ns >= main.before_ns
    top = max(parts, key=lambda part: (part.after_ns - part.before_ns) * (1 if grew else -1))
    cause = f"Most of the change is in {top.name}: {kernel_time(abs(top.after_ns - top.before_ns))}."
    diff = judge(
        before, after, kernels, limit, f"{main} {largest_change(kernels) if top is parts[0] else cause}"
    )
    diff.times = [main, *parts]
    diff.not_checked = [
        gap for gap in dict.fromkeys([*before.not_checked, *after.not_checked]) if gap != NO_FAULTS
    ]
    if is_whole:
        diff.times.append(TimeChange.of("The whole run", old.wall_ns, new.wall_ns))
    if scale != 1:
        diff.notes.append(
            f"The second trace's times are scaled by {scale:.3g}, to as many launches as the first's."
        )
    if limit is not None and diff.summary and diff.verdict != "findings":
        _apply_limit(diff, old, new, limit)
    return diff


def _apply_limit(diff: ProfileDiff, old: Timeline, new: Timeline, limit: float) -> None:
    """No single kernel is too slow."""
    main, kernels, *_, last = diff.times

    def grew(time: TimeChange, least_ns: float) -> bool:
        return (time.change_percent or 0) > limit and time.after_ns - time.before_ns >= least_ns

    is_whole, slower = old.is_whole and new.is_whole, f"More than {limit:g}% slower"
    if old.main_phase != new.main_phase or _has_other_stage(old, new) or _has_other_stage(new, old):
        message = "The traces' main phases cover different stages of the program. Choose one with --window."
        diff.verdict, diff.message = "inconclusive", message
    elif grew(main, 0):
        diff.verdict, diff.message = "findings", f"{slower}: the {new.main_phase}."
    elif grew(kernels, _LEAST_SHARE * main.before_ns):
        diff.verdict, diff.message = "findings", f"{slower}: the kernels together."
    elif is_whole and grew(last, _START_UP_VARIES_NS):
        diff.verdict, diff.message = "inconclusive", f"The {new.main_phase} is within the limit. {last}"
    elif (
        is_whole
        and (fewer := _launch_ratio(old.kernels, new.kernels)) > 1
        and (main.after_ns * fewer > main.before_ns * (1 + limit / 100))
    ):
        message = "The second run launches fewer kernels, and is slower for each. Give both the same work."
        diff.verdict, diff.message = "inconclusive", message
    elif not is_whole and _has_other_mix(old, new):
        message = (
            "A step launches other numbers of kernels in each trace, so only whole runs can be compared."
        )
        diff.verdict, diff.message = "inconclusive", message
    elif diff.verdict == "clean":
        diff.message = (
            f"Neither the {new.main_phase} nor a kernel that matters is more than {limit:g}% slower."
        )
        diff.not_checked.append(
            "Under a second outside that phase, and a kernel that adds under 1% by itself."
        )


def _has_other_mix(old: Timeline, new: Timeline) -> bool:
    counts = {each.name: each.count for each in old.main_kernels}
    usual = _launch_ratio(old.main_kernels, new.main_kernels)
    pairs = ((counts[each.name], each.count * usual) for each in new.main_kernels if each.name in counts)
    # A window cuts through a step at each end.
    return any(abs(before - after) > 2 + 0.1 * before for before, after in pairs)


def _launch_ratio(old: list[KernelTime], new: list[KernelTime]) -> float:
    counts = {each.name: each.count for each in old}
    ratios = [counts[each.name] / each.count for each in new if each.name in counts and each.count]
    return statistics.median(ratios or [1.0])


def _has_other_stage(one: Timeline, other: Timeline) -> bool:
    """Whether much of one main phase is kernels that the other trace ran only outside of its own."""
    outside = {each.name for each in other.kernels} - {each.name for each in other.main_kernels}
    own_ns = total_time(each for each in one.main_kernels if each.name in outside)
    return 20 * own_ns > total_time(one.main_kernels)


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
