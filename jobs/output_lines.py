"""Compares what two runs of a program printed, apart from what differs between any two runs."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpudoctor.jobs.context import JobContext
    from gpudoctor.jobs.record import StepRecord

QUOTE_CHARS = 160
_COMPARED_BYTES = 1 << 18
_LINE_CHARS = 1000
_ROUNDING = 1e-2
"""The relative difference that float atomics or another algorithm can explain."""
_MASK = "…"
# Repeats are bounded, since a long run of digits would otherwise take the patterns minutes.
_NUMBER = r"[-+]?(?:\d{1,30}(?:,\d{3}){0,8}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,4})?"
_MEASURE = (
    r"(?:\b|_|run|wall)tim(?:e(?!s)|ing)|elapsed|took|duration|latency|throughput|bandwidth|speed|\bperf"
    r"|flops|cycles|clocks|ticks|fps|\b(?:eta|pid|port|free|avail\w*|polls)\b|process id|thread id"
    r"|allocated|reserved|utili[sz]ation"
)
_UNITS = (
    r"[mnuµμ]?s|m?secs?|[a-z]{0,5}seconds?|min(?:ute)?s?|[a-z]{0,20}/s(?:ec)?|s/\w+|cycles|x"
    r"|[KMGT]?FLOP\w*|[KMGT]i?B|[KMG]?Hz|fps"
)
_VARYING_FORMS = (
    r"\x1b\[[\d;?]*\w",  # Colors
    r"\d{4}[-/]\d\d[-/]\d\d\w*|\b(?:mon|tue|wed|thu|fri|sat|sun) \w{3} +\d+",
    r"\b[IWEF]\d{4} [\d:.]+ +\d+|\d{1,4}:\d\d[\d:.,]*|\b1\d{9}\.\d+",  # Times, the first as glog prints it
    r"0x[0-9a-f]{6,}|\b(?=[0-9]*[a-f])[0-9a-f]{12,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    r"/tmp/\S+|\btmp\w{6,}|==\d+==|(?<=localhost):\d+",
    rf"(?<![\w.]){_NUMBER} ?(?:{_UNITS})(?!\w| \d)",
    rf"\b(?:[mnuµ]s|secs?|\w{{1,20}}/s)\b[^\d,;|]{{0,20}}[:=] *{_NUMBER}",
    rf"(?:{_MEASURE})(?:[^:=,;|]{{0,40}}[:=] *|[^\d,;|]{{0,40}}){_NUMBER}",
)
_VARYING = re.compile("|".join(_VARYING_FORMS), re.IGNORECASE)
_VALUE = rf"{_NUMBER}|-?\b(?:nan|inf|true|false|pass(?:ed)?|fail(?:ed)?|ok|wrong)\b"
_COMPLAINT = r"mismatch|\bfail|wrong|incorrect|differ|corrupt|\bnan\b"
_PROGRESS = re.compile(r"\d%\||[█▏▎▍▌▋▊▉━]|\[[=#>. -]{8,}\]|\bit/s|while waiting")
_TABLE_HEAD = re.compile(_MEASURE + r"|\b(?:[mnuµ]s|\w+/s)\b", re.IGNORECASE)


def steady_lines(text: str, pids: Sequence[int] = ()) -> list[str]:
    """Without timings, rates, dates, addresses, process ids, temporary names and progress bars."""
    own = re.compile(rf"\b(?:{'|'.join(map(str, pids))})\b") if pids else None
    lines, is_timing_table = [], False
    for whole in text.split("\n"):
        line = whole.rstrip("\r").rpartition("\r")[2][:_LINE_CHARS].strip()
        if not re.search(r"(?<!\w)\d", line):
            # Its numbers have their units in its head, which a rule may follow.
            is_timing_table = bool(_TABLE_HEAD.search(line)) or (
                is_timing_table and not re.search(r"\w|^$", line)
            )
        if line and not _PROGRESS.search(line):
            line = _VARYING.sub(_MASK, own.sub(_MASK, line) if own else line)
            is_row = is_timing_table and not re.search("[:=]", line) and len(re.findall(_NUMBER, line)) > 1
            lines.append(" ".join((re.sub(_NUMBER, _MASK, line) if is_row else line).split()))
    return lines


def lines_of(job: "JobContext", step: "StepRecord") -> list[str]:
    with job.saved_output[step.name].path.open("rb") as file:
        output = file.read(_COMPARED_BYTES)
    if len(output) == _COMPARED_BYTES:
        output = output.rpartition(b"\n")[0]
    # Small numbers may be results as well, as a sandbox's process ids are small.
    pids = [process.pid for process in step.processes if process.pid > 999]
    return steady_lines(output.decode(errors="replace"), pids)


def changed_lines(one: Sequence[str], other: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs of lines that differ only in their values. Their order does not count: threads print in any."""
    left, right = Counter(one) - Counter(other), Counter(other) - Counter(one)
    by_form: dict[str, list[str]] = {}
    for line in right.elements():
        by_form.setdefault(_form(line), []).append(line)
    partners = {form: iter(lines) for form, lines in by_form.items()}
    pairs = ((line, next(partners.get(_form(line), iter(())), None)) for line in left.elements())
    return [(line, partner) for line, partner in pairs if partner]


def result_change(
    job: "JobContext", steady: Sequence["StepRecord"], others: Sequence["StepRecord"], ignored: str = "^$"
) -> str | None:
    """What all `others` do that no run of `steady` does, by more than rounding or chance could explain.

    Lines that match the pattern `ignored` do not count.
    """

    def lines(step: "StepRecord") -> list[str]:
        return [line for line in lines_of(job, step) if not re.search(ignored, line, re.IGNORECASE)]

    if len({step.exit.code for step in steady}) > 1:
        return None
    if all(step.exit.code != 0 for step in others) and steady[0].exit.code == 0:
        return "fails"
    (first, *again), outputs = map(lines, steady), [lines(step) for step in others]
    usual = {_form(line) for output in (first, *again) for line in output}
    complaints = [
        [line for line in output if re.search(_COMPLAINT, line, re.IGNORECASE) and _form(line) not in usual]
        for output in outputs
    ]
    if all(complaints):
        return f"prints '{complaints[0][0][:QUOTE_CHARS]}'"
    unsteady = {line for output in again for line, _ in _far_apart(first, output)}
    instead = [dict(_far_apart(first, output)) for output in outputs]
    line = next(
        (line for line in first if line not in unsteady and all(line in each for each in instead)), None
    )
    return line and f"prints '{instead[0][line][:QUOTE_CHARS]}' in place of '{line[:QUOTE_CHARS]}'"


def _far_apart(one: Sequence[str], other: Sequence[str]) -> list[tuple[str, str]]:
    def is_close(pair: tuple[str, str]) -> bool:
        values = [re.findall(_VALUE, line, re.IGNORECASE) for line in pair]
        return all(a == b or _is_near(a, b) for a, b in zip(*values, strict=False))

    return [pair for pair in changed_lines(one, other) if not is_close(pair)]


def _is_near(*texts: str) -> bool:
    """Whole numbers and words are exact."""
    if not all(re.search(r"\d[.eE]|\.\d", text) for text in texts):
        return False
    one, other = (float(text.replace(",", "")) for text in texts)
    return math.isclose(one, other, rel_tol=_ROUNDING, abs_tol=1e-5)


def _form(line: str) -> str:
    return " ".join(re.sub(_VALUE, " # ", line, flags=re.IGNORECASE).split())
