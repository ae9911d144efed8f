"""Two profiles or two traces on the terminal."""

from gpudoctor.cli.render.table import print_table
from gpudoctor.jobs.formats.text import kernel_time
from gpudoctor.jobs.kinds.profile.diff import KernelChange, ProfileDiff
from gpudoctor.text import printable

_SHOWN_AT_EACH_END = 15


def show_comparison(diff: ProfileDiff) -> None:
    if len(diff.times) > 1:
        rows = [
            (
                each.name,
                kernel_time(each.before_ns),
                kernel_time(each.after_ns),
                _percent(each.change_percent),
            )
            for each in diff.times
        ]
        print_table(("time", "A", "B", "change"), rows, wrapping=["time"], numeric=("A", "B", "change"))
        print()
    last = len(diff.kernels) - _SHOWN_AT_EACH_END
    shown = [
        each
        for index, each in enumerate(diff.kernels)
        if each.too_slow or not _SHOWN_AT_EACH_END <= index < last
    ]
    figures = ("A", "B", "change", "launches", "total", "added")
    too_slow = {kernel.label: "red" for kernel in shown if kernel.too_slow}
    print_table(
        ("kernel", *figures), map(_row, shown), wrapping=["kernel"], numeric=figures, colours=too_slow
    )
    if more := len(diff.kernels) - len(shown):
        print(f"… and {more:,} more that changed less: --json has them all")
    gaps = (f"Not checked: {gap}" for gap in diff.not_checked)
    print(printable("\n".join(["", *filter(None, [diff.summary, diff.message, *diff.notes, *gaps])])))


def _row(kernel: KernelChange) -> tuple[str, ...]:
    medians = ("-" if each is None else kernel_time(each) for each in (kernel.before_ns, kernel.after_ns))
    return (
        kernel.label,
        *medians,
        _percent(kernel.change_percent),
        f"{kernel.launches_before:,} → {kernel.launches_after:,}",
        _percent(kernel.total_change_percent),
        f"{'-' if kernel.added_ns < 0 else '+'}{kernel_time(abs(kernel.added_ns))}",
    )


def _percent(change: float | None) -> str:
    return "-" if change is None else f"{change:+.1f}%"
