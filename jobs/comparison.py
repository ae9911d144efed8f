"""Two profiles or two traces side by side, for the command and the web page alike."""

from gpudoctor.errors import UsageError
from gpudoctor.jobs.kinds.profile.diff import ProfileDiff, diff_profiles
from gpudoctor.jobs.kinds.trace.diff import diff_traces
from gpudoctor.jobs.result import Result

COMPARISONS = {"profile": diff_profiles, "trace": diff_traces}
"""By job kind."""


def compare_results(before: Result, after: Result, fail_above_percent: float | None = None) -> ProfileDiff:
    if before.kind != after.kind:
        raise UsageError(
            f"A {before.kind} cannot be compared with a {after.kind}: they time kernels differently.",
            "Give two profiles, or two traces.",
        )
    return COMPARISONS[before.kind](before, after, fail_above_percent)
