"""Compares two profiles, kernel by kernel."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from gpudoctor.jobs.result import EXIT_CODES, Result, Verdict
from gpudoctor.text import plural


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
    """Of the sum, which also grows when a kernel is launched more often."""
    too_slow: bool


@dataclass(kw_only=True)
class ProfileDiff:
    schema_version: int = 1
    kind: str = "profile-diff"
    verdict: Verdict
    message: str
    fail_above_percent: float | None
    kernels: list[KernelChange]
    notes: list[str]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


def diff_profiles(before: Result, after: Result, fail_above_percent: float | None = None) -> ProfileDiff:
    """With a limit, `clean` needs every kernel of each profile to have been compared."""
    old, new = _durations(before), _durations(after)
    kernels = [_change(name, old[name], new[name], fail_above_percent) for name in {**old, **new}]
    kernels.sort(key=lambda change: -(change.total_change_percent or 0))
    slow = [change.kernel for change in kernels if change.too_slow]
    unmatched = [change.kernel for change in kernels if change.change_percent is None]
    unsound = next((result for result in (before, after) if result.verdict != "clean"), None)
    compared = plural(len(kernels) - len(unmatched), "kernel")
    verdict: Verdict = "inconclusive"
    if unsound:
        message = (
            f"The {'first' if unsound is before else 'second'} profile proves nothing: {unsound.message}"
        )
    elif slow:
        verdict, message = "findings", f"More than {fail_above_percent:g}% slower: {', '.join(slow)}."
    elif len(unmatched) == len(kernels):
        message = "The profiles have no kernel in common."
    elif fail_above_percent is None:
        verdict, message = "clean", f"Compared {compared}; no limit was set."
    elif unmatched:
        message = f"No slow-down in {compared}, but only one profile has {', '.join(unmatched)}."
    else:
        verdict, message = "clean", f"Compared {compared}: none is more than {fail_above_percent:g}% slower."
    return ProfileDiff(
        verdict=verdict,
        message=message,
        fail_above_percent=fail_above_percent,
        kernels=kernels,
        notes=_different_gpus(before, after),
    )


def _durations(profile: Result) -> defaultdict[str, list[int]]:
    durations = defaultdict(list)
    for launch in profile.launches:
        durations[launch.kernel].append(launch.duration_ns)
    return durations


def _change(kernel: str, old: list[int], new: list[int], limit: float | None) -> KernelChange:
    before, after = (round(statistics.median(times)) if times else None for times in (old, new))
    each = total = None
    if before and after is not None:
        each, total = (after / before - 1) * 100, (sum(new) / sum(old) - 1) * 100
    too_slow = limit is not None and any(change is not None and change > limit for change in (each, total))
    return KernelChange(kernel, before, after, len(old), len(new), each, total, too_slow)


def _different_gpus(before: Result, after: Result) -> list[str]:
    old, new = (", ".join(result.machine.gpus) if result.machine else "" for result in (before, after))
    return [f"The profiles come from different GPUs: {old} and {new}."] if old and new and old != new else []
