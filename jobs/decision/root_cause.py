"""The conclusion that leads with a root cause, and what to do about it."""

import re
from collections.abc import Sequence

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.evidence import Finding, Suggestion
from gpudoctor.diagnosis.frames import base_name
from gpudoctor.diagnosis.library_kernels import library_of
from gpudoctor.diagnosis.observation import ToolReport
from gpudoctor.jobs.decision.assessment import FIX_AND_RERUN, HOST_FAULTS, Conclusion

_FRAMEWORK = r"\bATen\b|(?:site|dist)-packages|torchinductor_"


def conclude_from(first: Finding, report: ToolReport | None, program: Sequence[str] = ()) -> Conclusion:
    """`report` is None if no tool ran. `program` holds the words that name the program, if they are known."""
    inside = f" in {first.kernel}" if first.kernel else ""
    at = f" at {_short(*first.place())}" if first.place()[0] else ""
    message = f"{first.category}{inside}{at}{_process(first)}: {first.message}."
    step = _next_step(first, report, program)
    fix, suggestion = ("", step) if isinstance(step, Suggestion) else (step, None)
    return Conclusion("findings", "fault-found", message, fix, suggestion)


def _process(finding: Finding) -> str:
    rank = "" if finding.rank is None else f", in rank {finding.rank}"
    return f"{rank}, in the test {finding.test}" if finding.test else rank


def _short(file: str | None, line: int | None) -> str:
    """FILE:LINE, without the directories of any system's paths."""
    return f"{base_name(file or '')}:{line}"


def _next_step(first: Finding, report: ToolReport | None, program: Sequence[str]) -> str | Suggestion:
    was_stopped = bool(report and report.stops)
    if first.file and was_stopped and first.category in ("illegal-address", "out-of-bounds"):
        return Suggestion("See the address and its allocation", "sanitize")
    if _in_framework(first):
        caller = _short(first.host_file, first.host_line) if first.host_file else "your call"
        return f"This kernel is a framework's: check the arguments at {caller}."
    if not was_stopped and (stop := _stop_options(first)):
        return Suggestion("Fix it, or see that thread's values", "debug", stop)
    if first.file or (first.host_file and first.category in HOST_FAULTS):
        return FIX_AND_RERUN
    if first.threads or first.conflicts:
        compiler = catalog.recognize("lineinfo", "\n".join([report.stacks if report else "", *program]))
        return (compiler or catalog.get("lineinfo.nvcc")).fix
    if report is None or first.category not in HOST_FAULTS:
        return Suggestion("Find the line", "triage")
    return "To get the host's line, rebuild with -g and run again."


def _in_framework(finding: Finding) -> bool:
    if finding.file:
        return bool(re.search(_FRAMEWORK, finding.file))
    if finding.kernel and library_of(finding.kernel):
        return True
    # Its frames have lines, yet none was the user's: the whole kernel is the toolkit's.
    return bool(finding.host_file and finding.threads and any(" at " in frame for frame in finding.backtrace))


def _stop_options(finding: Finding) -> dict[str, str] | None:
    """The options that stop a debugger at the finding's first thread, where that would show something."""
    if not (finding.file and finding.threads) or finding.file.endswith(".py") or finding.category == "race":
        return None
    some = finding.threads.ranges[0]
    block, thread = (",".join(map(str, place)) for place in (some.first_block, some.first))
    return {"--break": _short(finding.file, finding.line), "--block": block, "--thread": thread}
