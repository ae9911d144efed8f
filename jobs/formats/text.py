"""Evidence as plain text, in the same words for every format."""

from typing import TYPE_CHECKING

from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.text import printable

if TYPE_CHECKING:
    from gpudoctor.jobs.result import Result
    from gpudoctor.jobs.timeline import HostTime


def place(file: str | None, line: int | None) -> str | None:
    return f"{file}:{line}" if file else None


def split_command(advice: str) -> tuple[str, str]:
    """For layout alone: the prose, and the command that ends it, if one does."""
    prose, found, rest = advice.partition(": gpudoctor ")
    return (f"{prose}:", f"gpudoctor {rest}") if found else (advice, "")


def kernel_time(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.2f} {unit}"
    return f"{nanoseconds:.0f} ns"


def host_place(row: "HostTime") -> str:
    """Words that can follow a clause; empty where nothing is known."""
    at = place(row.host_file, row.host_line)
    words = [
        row.is_next_call and (at or row.function) and "before the CUDA call",
        at and f"at {at}",
        row.function and f"in {row.function}",
    ]
    words.append(row.called_from and f"(called from {row.called_from})")
    return " ".join(word for word in words if isinstance(word, str))


def duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.{1 if seconds < 10 else 0}f} s"


def facts(finding: Finding) -> list[tuple[str, str]]:
    """What is known besides the message and the line, each with its label."""
    threads, host = finding.threads, place(finding.host_file, finding.host_line)
    own = place(finding.file, finding.line)
    others = [
        f"{each.direction} at {place(each.file, each.line) or each.function}" for each in finding.conflicts
    ]
    echoes = [echo.call + f" ×{echo.count:,}" * (echo.count > 1) for echo in finding.echoes]
    process = {"rank": finding.rank, "pid": finding.pid}
    rows = {
        "test": finding.test,
        "process": ", ".join(f"{name} {value}" for name, value in process.items() if value is not None),
        "threads": threads and threads.summary + ("" if threads.complete else " (perhaps others too)"),
        "races with": "; ".join(others),
        "memory": _place_of_race(finding),
        "in library": own if own != place(*finding.place()) else None,
        "host": host if host != place(*finding.place()) else None,
        "echoes": f"{finding.echoes[0].error} from {', '.join(echoes)}" if echoes else None,
        "cause": finding.hint,
    }
    return [(label, text) for label, text in rows.items() if text]


def _place_of_race(finding: Finding) -> str | None:
    """Other findings have it in their message."""
    access = finding.access
    if not (finding.conflicts and access and access.allocation_bytes and access.first_offset is not None):
        return None
    return f"offset {access.first_offset:,} in an allocation of {access.allocation_bytes:,} bytes"


def describe(finding: Finding) -> str:
    kernel = f" in {finding.kernel}" if finding.kernel else ""
    return "\n".join([f"{finding.message}{kernel}", *(f"{label}: {text}" for label, text in facts(finding))])


def plain_report(result: "Result", most_findings: int) -> str:
    """The whole result, for a reader that is neither a terminal nor a program."""
    parts = [result.message]
    for finding in result.findings[:most_findings]:
        file, line = finding.place()
        where = f" at {place(finding.source_path or file, line)}" if file else ""
        source = (
            f"{'>' if each.line == line else ' '}{each.line:>6} | {each.text}" for each in finding.context
        )
        label = "probably benign" if finding.benign else finding.category
        if finding.message.rstrip(".") in result.message and finding is result.findings[0]:
            lines = [*source, *(f"{name}: {text}" for name, text in facts(finding))]
        else:
            lines = [f"{label}{where}: {describe(finding)}", *source]
        parts.append("\n".join(lines))
    if (more := len(result.findings) - most_findings) > 0:
        parts.append(f"And {more:,} more, which result.json holds.")
    if result.timeline:
        parts.append("\n".join(f"advice: {each.message} {each.fix}" for each in result.timeline.advice))
    remarks = [
        *(f"note: {text}" for text in result.notes),
        *(f"not checked: {text}" for text in result.not_checked),
        *([f"next: {result.next_step}"] if result.next_step else []),
    ]
    return printable("\n\n".join(filter(None, [*parts, "\n".join(remarks)])))
