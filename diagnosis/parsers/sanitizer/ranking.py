"""Puts the root cause first, and folds under each finding the API errors that only repeat it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpudoctor.diagnosis.cuda_errors import STICKY, find_error
from gpudoctor.diagnosis.evidence import Echo, Finding
from gpudoctor.diagnosis.parsers.sanitizer.hints import is_null
from gpudoctor.diagnosis.parsers.sanitizer.records import SanitizerRecord

if TYPE_CHECKING:
    from gpudoctor.diagnosis.parsers.sanitizer.groups import Group

_ECHO_LIMIT = 16
_QUOTED_LOGS = 3
_SURVIVABLE = ("race", "uninitialized", "leak", "unused-memory")
_RANKS = {"api-error": 2, "unclassified": 3, "leak": 4, "unused-memory": 4}
_DRIVER_LOG = "the driver's log"


def ranked(groups: Sequence["Group"]) -> list[Finding]:
    """`groups` are in the order of their first records."""
    findings = sorted(_fold_echoes(_fold_driver_logs(groups)), key=_rank)
    _lead_with_failed_allocation(groups, findings)
    return findings


def _rank(finding: Finding) -> int:
    return 5 if finding.benign else _RANKS.get(finding.category, 0 if finding.kernel or finding.file else 1)


def _fold_driver_logs(groups: Sequence["Group"]) -> list["Group"]:
    """Since 2026.1, what the driver logs of a failed call is a record of its own, and counts as an error."""
    kept = []
    said: dict[int, list[str]] = defaultdict(list)
    for index, group in enumerate(groups):
        logged = _call_logged(groups, index) if group.record.driver_log else None
        if logged is None:
            kept.append(group)
        else:
            call = groups[logged]
            _add_echo(call.finding, Echo(call.record.error_name, _DRIVER_LOG, group.finding.count))
            said[logged].append(group.record.driver_log.partition(", to get more information")[0])
    for index, words in said.items():
        finding = groups[index].finding
        if not finding.benign and finding.error_code not in STICKY:
            finding.hint = f"The driver says: {'. '.join(words[:_QUOTED_LOGS])}. {finding.hint or ''}".strip()
    return kept


def _call_logged(groups: Sequence["Group"], index: int) -> int | None:
    """The index of the failed call that a line of the log tells of: the next, or one from the same place."""
    log = groups[index]
    later_first: list[int] = [*range(index + 1, len(groups)), *range(index)]
    others = [at for at in later_first if not groups[at].record.driver_log]
    if log.record.driver_log.startswith("Sticky error"):
        return next((at for at in others if groups[at].record.error_code in STICKY), None)
    place = _host_lines(log.record)
    for at in others if place else [at for at in others[:1] if at > index]:
        call = groups[at]
        # A benign call must not cover for lines that some other call caused.
        too_many = call.finding.benign and log.finding.count > call.finding.count
        if call.record.call and _host_lines(call.record) == place and not too_many:
            return at
    return None


def _host_lines(record: SanitizerRecord) -> list[tuple[str, int | None]]:
    return [(frame.file, frame.line) for frame in record.host if frame.file]


def _fold_echoes(groups: Sequence["Group"]) -> list[Finding]:
    kept: list[Finding] = []
    fatal = next((group.finding for group in groups if _kills_kernel(group)), None)
    first_with_code: dict[int | None, Group] = {}
    for group in groups:
        finding, record = group.finding, group.record
        earlier = first_with_code.setdefault(record.error_code, group)
        if record.error_code in STICKY and fatal:
            _fold(group, fatal)
        elif record.error_code and earlier is not group and _repeats(record, earlier.record):
            _fold(group, earlier.finding)
        else:
            kept.append(finding)
            if record.error_code in STICKY and (error := find_error(record.error_code or 0)):
                fatal, finding.category = finding, error.problem().category or finding.category
            elif _kills_kernel(group) and fatal and fatal.echoes:
                fatal = finding
    return kept


def _kills_kernel(group: "Group") -> bool:
    return group.finding.category not in _SURVIVABLE and bool(group.record.frames)


def _repeats(record: SanitizerRecord, earlier: SanitizerRecord) -> bool:
    """Whether the call only fetched the earlier error, or is the runtime passing on the driver's."""
    if record.call in ("cudaGetLastError", "cudaPeekAtLastError"):
        return not earlier.benign_cause or record.host[-2:] == earlier.host[-2:]
    passed_on = not earlier.call.startswith("cuda") and record.call.startswith("cuda")
    return passed_on and bool(record.host) and record.host[-5:] == earlier.host[-5:]


def _fold(group: "Group", cause: Finding) -> None:
    for echo in (
        Echo(group.record.error_name, group.record.call, group.finding.count),
        *group.finding.echoes,
    ):
        _add_echo(cause, echo)


def _add_echo(cause: Finding, echo: Echo) -> None:
    counts = Counter({(each.error, each.call): each.count for each in cause.echoes})
    has_room = (echo.error, echo.call) in counts or len(counts) < _ECHO_LIMIT
    counts[echo.error, echo.call if has_room else "other calls"] += echo.count
    cause.echoes = [Echo(error, call, count) for (error, call), count in counts.items()]


def _lead_with_failed_allocation(groups: Sequence["Group"], findings: list[Finding]) -> None:
    """A null pointer that a kernel uses after an allocation failed is that failure's doing."""
    first = next((group for group in groups if group.finding in findings[:1]), None)
    if first and first.evidence.after_failed_allocation and is_null(first.finding.access):
        failed = (group.finding for group in groups if group.record.is_failed_allocation)
        if cause := next((finding for finding in failed if finding in findings), None):
            findings.remove(cause)
            findings.insert(0, cause)
            cause.hint = f"The program ignores this, and a kernel then uses the null pointer. {cause.hint}"
