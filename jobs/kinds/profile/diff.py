"""Compares two profiles, kernel by kernel. The comparison of two traces builds on it."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpudoctor.diagnosis.evidence import KernelTime, ProfileCoverage
from gpudoctor.diagnosis.kernel_names import kernel_name, short_names
from gpudoctor.diagnosis.kernel_times import OTHER_KERNELS, profile_times, total_time
from gpudoctor.jobs.formats.text import kernel_time
from gpudoctor.jobs.kinds.profile.coverage import coverage_of
from gpudoctor.jobs.result import EXIT_CODES, Result, Verdict
from gpudoctor.jobs.spec import DEFAULT_LAUNCH_COUNT
from gpudoctor.text import first_few, plural

_NAMED_KERNELS = 3


@dataclass
class KernelChange:
    """Times are the median of the kernel's launches; None where a profile lacks the kernel."""

    kernel: str
    before_ns: int | None
    after_ns: int | None
    launches_before: int
    launches_after: int
    change_percent: float | None
    """Of the median."""
    total_change_percent: float | None
    """Of the sum, which also grows when a kernel is launched more often. See `_match_by_plain_name` too."""
    too_slow: bool
    name: str = ""
    """With its template arguments."""
    label: str = ""
    total_before_ns: int = 0
    total_after_ns: int = 0

    @property
    def added_ns(self) -> int:
        return self.total_after_ns - self.total_before_ns


@dataclass
class TimeChange:
    name: str
    before_ns: int
    after_ns: int
    change_percent: float | None

    @classmethod
    def of(cls, name: str, before_ns: int, after_ns: int) -> "TimeChange":
        return cls(name, before_ns, after_ns, _percent(before_ns, after_ns))

    def __str__(self) -> str:
        change = "" if self.change_percent is None else f" ({self.change_percent:+.1f}%)"
        return f"{self.name} went from {kernel_time(self.before_ns)} to {kernel_time(self.after_ns)}{change}."


@dataclass(kw_only=True)
class ProfileDiff:
    schema_version: int = 1
    kind: str = "profile-diff"
    verdict: Verdict
    message: str
    fail_above_percent: float | None
    kernels: list[KernelChange]
    """Most added time first."""
    notes: list[str]
    summary: str = ""
    """How the total changed, and what changed it most."""
    times: list[TimeChange] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


def diff_profiles(before: Result, after: Result, fail_above_percent: float | None = None) -> ProfileDiff:
    """With a limit, `clean` needs every kernel of each profile to have been compared."""
    # The first release kept no template arguments.
    is_named = all(launch.name for result in (before, after) for launch in result.launches)
    old, new = (_times(result, is_named) for result in (before, after))
    kernels = compare_kernels(old, new, fail_above_percent)
    coverages = coverage_of(before), coverage_of(after)
    selections = [set(each.selection) for each in coverages]
    for kernel in kernels if selections[0] - selections[1] else ():
        # Its total may have grown only because more launches were selected.
        kernel.too_slow &= (kernel.change_percent or 0) > (fail_above_percent or 0)
    total = TimeChange.of("Time in kernels", total_time(old), total_time(new))
    diff = judge(before, after, kernels, fail_above_percent, f"{total} {largest_change(kernels)}".strip())
    diff.times = [total]
    diff.not_checked = list(dict.fromkeys(gap for each in coverages for gap in each.selection))
    if not is_named:
        diff.notes.append("A profile has no template arguments, so instantiations count as one kernel.")
    if diff.verdict != "clean" or fail_above_percent is None:
        return diff
    doubts = [
        f"the {side} profile {why}"
        for side, coverage, times in zip(("first", "second"), coverages, (old, new), strict=True)
        if (why := _why_partial(coverage, times))
    ]
    if doubts or selections[0] != selections[1]:
        doubts.append("the profiles selected different launches. Give both the same options.")
        diff.verdict, diff.message = "inconclusive", f"No slow-down was seen, but {doubts[0]}"
    elif selections[0]:
        diff.message += " That holds for the selected launches alone."
    return diff


def compare_kernels(
    old: Sequence[KernelTime], new: Sequence[KernelTime], limit: float | None
) -> list[KernelChange]:
    before, after = ({each.name: each for each in side} for side in (old, new))
    labels = short_names({**before, **after})
    changes = [
        _change(name, label, before.get(name), after.get(name), limit) for name, label in labels.items()
    ]
    _match_by_plain_name(changes, limit)
    return sorted(changes, key=lambda change: -change.added_ns)


def _match_by_plain_name(changes: list[KernelChange], limit: float | None) -> None:
    """An instantiation that one side lacks, as after a change of tile size, is judged with its template."""
    before, after = Counter[str](), Counter[str]()
    for change in changes:
        before[change.kernel] += change.total_before_ns
        after[change.kernel] += change.total_after_ns
    for change in changes:
        if change.total_change_percent is None and before[change.kernel] and after[change.kernel]:
            change.total_change_percent = percent = (after[change.kernel] / before[change.kernel] - 1) * 100
            change.too_slow = limit is not None and percent > limit and change.added_ns > 0


def largest_change(kernels: list[KernelChange]) -> str:
    """The table's first row, or if the total fell, its last."""
    grew = sum(each.added_ns for each in kernels) >= 0
    kernel = kernels[0 if grew else -1] if kernels else None
    if not (kernel and kernel.added_ns):
        return ""
    which = ""
    if not (kernel.launches_before and kernel.launches_after):
        which = ", which is new," if kernel.launches_after else ", which is gone,"
    return (
        f"{kernel.label}{which} {'adds' if grew else 'saves'} the most: {kernel_time(abs(kernel.added_ns))}."
    )


def judge(
    before: Result, after: Result, kernels: list[KernelChange], limit: float | None, summary: str
) -> ProfileDiff:
    slow = [change for change in kernels if change.too_slow]
    unmatched = [change for change in kernels if change.total_change_percent is None]
    unsound = next((result for result in (before, after) if result.verdict != "clean"), None)
    compared = plural(len(kernels) - len(unmatched), "kernel")
    verdict: Verdict = "inconclusive"
    if unsound:
        side = "first" if unsound is before else "second"
        message = f"The {side} {unsound.kind} proves nothing: {unsound.message}"
    elif slow:
        verdict, message = "findings", f"More than {limit:g}% slower: {_named(slow)}."
    elif len(unmatched) == len(kernels):
        message = f"The {before.kind}s have no kernel in common."
    elif limit is None:
        verdict, message = "clean", f"Compared {compared}; no limit was set."
    elif unmatched:
        message = (
            f"Only one {before.kind} has {_named(unmatched)}. The rest, {compared}, are within the limit."
        )
    else:
        verdict, message = "clean", f"Compared {compared}: none is more than {limit:g}% slower."
    return ProfileDiff(
        kind=f"{before.kind}-diff",
        verdict=verdict,
        message=message,
        fail_above_percent=limit,
        kernels=kernels,
        notes=_different_gpus(before, after),
        summary="" if unsound else summary,
    )


def _times(profile: Result, is_named: bool) -> list[KernelTime]:
    if is_named:
        return profile_times(profile.launches, profile.kernels)
    return profile_times([dataclasses.replace(launch, name=None) for launch in profile.launches], ())


def _why_partial(coverage: ProfileCoverage, compared: list[KernelTime]) -> str | None:
    """A selection that the user chose is only stated."""
    if coverage.stopped_early:
        return (
            f"stopped at its default limit of {DEFAULT_LAUNCH_COUNT} launches. "
            "Profile with --launch-count 0, or compare two traces."
        )
    if coverage.untimed:
        return "has launches without a valid duration. Profile again."
    if any(each.name == OTHER_KERNELS for each in compared):
        return "has too many kernels to keep apart. Choose some with --kernel."
    if sum(each.count for each in compared) < coverage.launches:
        return "holds only its first launches. Compare the reports themselves, or profile again."
    return None


def _percent(before: int, after: int) -> float | None:
    return (after / before - 1) * 100 if before else None


def _change(
    name: str, label: str, old: KernelTime | None, new: KernelTime | None, limit: float | None
) -> KernelChange:
    each = total = None
    if old and new:
        each, total = _percent(old.median_ns, new.median_ns), _percent(old.total_ns, new.total_ns)
    too_slow = limit is not None and any(change is not None and change > limit for change in (each, total))
    return KernelChange(
        kernel=name if name == OTHER_KERNELS else kernel_name(name.partition(" #")[0]),
        before_ns=old.median_ns if old else None,
        after_ns=new.median_ns if new else None,
        launches_before=old.count if old else 0,
        launches_after=new.count if new else 0,
        change_percent=each,
        total_change_percent=total,
        too_slow=too_slow,
        name=name,
        label=label,
        total_before_ns=old.total_ns if old else 0,
        total_after_ns=new.total_ns if new else 0,
    )


def _named(kernels: list[KernelChange]) -> str:
    return first_few([each.label for each in kernels], _NAMED_KERNELS)


def _different_gpus(before: Result, after: Result) -> list[str]:
    old, new = (", ".join(result.machine.gpus) if result.machine else "" for result in (before, after))
    return (
        [f"The {before.kind}s come from different GPUs: {old} and {new}."]
        if old and new and old != new
        else []
    )
