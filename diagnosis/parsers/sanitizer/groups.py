"""Gathers the sanitizer's records of one kind at one place into one finding."""

import re
from dataclasses import dataclass, field

from gpudoctor.diagnosis.causes import add_asserts, attribute
from gpudoctor.diagnosis.evidence import Access, Conflict, Finding
from gpudoctor.diagnosis.frames import (
    Frame,
    backtrace,
    fault_frame,
    host_frame,
    is_foreign,
    launch_stub,
    launched_kernel,
)
from gpudoctor.diagnosis.kernel_names import same_name
from gpudoctor.diagnosis.parsers.sanitizer.addresses import Addresses, Allocation
from gpudoctor.diagnosis.parsers.sanitizer.hints import Evidence, hint_for, known_cause, message_for
from gpudoctor.diagnosis.parsers.sanitizer.numbers import NUMBER, whole_number
from gpudoctor.diagnosis.parsers.sanitizer.ranking import ranked
from gpudoctor.diagnosis.parsers.sanitizer.records import SanitizerRecord, read_record
from gpudoctor.diagnosis.parsers.sanitizer.stacks import HOST_STACK
from gpudoctor.diagnosis.threads import POINT, describe_threads

GROUP_LIMIT = 200
# Records beyond this many are counted, but their threads and addresses are not kept.
DETAIL_LIMIT = 16_384
_CONFLICT_LIMIT = 8
_CACHE_CHARS = 1 << 22
_LAUNCH_CALLS = ("cudaLaunchKernel", "cuLibraryGetKernel")

# What differs between the records of one finding.
_VARYING = re.compile(r"\(\d+,\d+,\d+\)|0x[0-9a-f]+(?![\]0-9a-f]| in )|is \d[^b\n]{0,30}")
_HEX = "0x([0-9a-fA-F]{1,16})"
_WHO = re.compile(rf"(?:by thread|threads starting at) \(({POINT})\) in block \(({POINT})\)")
_ADDRESS = re.compile(rf"(?:Address|Access to|Access at|Uninitialized access (?:to|at)) {_HEX}")
_ALLOCATION = re.compile(rf"(?:allocation at|host access to) {_HEX} of size ({NUMBER})")


@dataclass
class Group:
    record: SanitizerRecord
    finding: Finding
    threads: set[tuple[str, str]] = field(default_factory=set)
    evidence: Evidence = field(default_factory=Evidence)
    detailed: int = 0


class Groups:
    def __init__(self) -> None:
        self.left_out = 0
        self._groups: dict[tuple[object, ...], Group] = {}
        self._detailed = 0
        self._seen: dict[tuple[object, ...], Group | None] = {}
        """Parsing is slow, and most records differ from an earlier one only in their thread and address."""
        self._seen_chars = 0

    def add_if_seen(self, text: str) -> bool:
        """Count a record, if one like it has been parsed."""
        head, _, host = text.partition(HOST_STACK)
        key = _likeness(head, host)
        if key not in self._seen:
            return False
        self._count(self._seen[key], head)
        return True

    def add_new(self, text: str) -> bool:
        """Parse a record and count it, if it is known to report a fault."""
        record = read_record(text.lstrip("\n"))
        if record.category is None:
            return False
        self._seen_chars += len(text) + 200
        if self._seen_chars > _CACHE_CHARS:
            self._seen, self._seen_chars = {}, 0
        head, _, host = text.partition(HOST_STACK)
        group = self._seen[_likeness(head, host)] = self._group_for(record)
        self._count(group, head)
        return True

    def findings(self, asserts: list[Finding], *, all_printed: bool) -> list[Finding]:
        """`asserts` are those that the program itself printed."""
        groups = _without_fragments(list(self._groups.values()))
        failed_allocation = False
        for group in groups:
            failed_allocation |= group.record.is_failed_allocation
            group.evidence.complete = all_printed and group.detailed == group.finding.count
            group.evidence.after_failed_allocation = failed_allocation
            _complete(group)
            if group.finding.category == "assert" and not group.finding.kernel:
                _name_asserting_kernel(group, asserts)
        return add_asserts(ranked(groups), asserts)

    def stacks_of(self, finding: Finding) -> str:
        """Every frame of the finding's first record."""
        records = (group.record for group in self._groups.values() if group.finding is finding)
        return "".join(
            f"{side}{frame.signature} {frame.file}:{frame.line} {frame.module}\n"
            for record in records
            for side, frames in (("", record.frames), ("host: ", record.host))
            for frame in frames
        )

    def _group_for(self, record: SanitizerRecord) -> Group | None:
        """The group of records like this one, or None if there is no room for another."""
        finding = _finding(record)
        place = (finding.file, finding.line) if finding.file else finding.function
        caller = None if record.frames else (finding.host_file, finding.host_line)
        # A line of the driver's log does not say whether its first frame is only a kernel's launch stub.
        callers = tuple(frame.line for frame in record.host if frame.file) if record.driver_log else None
        what = (record.error_code, record.call) if record.call else (record.space, record.direction)
        vague = (
            record.category in ("unclassified", "api-error", "barrier", "invalid-free") and not record.call
        )
        words = re.sub(r"0x\w+|\d+", "", record.headline) if vague else None
        key = (record.category, what, words, finding.kernel, place, caller, callers, finding.benign)
        # Half of the room is kept for a kernel's faults, which may follow a flood of leaks or API errors.
        room = GROUP_LIMIT if record.frames else GROUP_LIMIT // 2
        if key not in self._groups and len(self._groups) < room:
            self._groups[key] = Group(record, finding)
        if group := self._groups.get(key):
            _add_conflicts(group.finding, record.conflicts)
        return group

    def _count(self, group: Group | None, head: str) -> None:
        """Count one record, whose text up to the host's stack is `head`."""
        if group is None:
            self.left_out += 1
            return
        group.finding.count += 1
        if self._detailed < DETAIL_LIMIT or not group.detailed:
            self._detailed += 1
            group.detailed += 1
            _read_details(group, head)


def _likeness(head: str, host: str) -> tuple[object, ...]:
    """A record without its threads and addresses."""
    place, by_thread, rest = head.partition("by thread (")
    if not by_thread:
        return _VARYING.sub("", head), host
    # Floods are of this form, whose numbers lie together: dropping digits is faster than the pattern.
    details, _, frames = rest.partition("Device Frame")
    return place, details.encode(errors="replace").translate(None, b"0123456789abcdef,"), frames, host


def _finding(record: SanitizerRecord) -> Finding:
    kernel = launched_kernel(record.frames, record.host)
    if record.call in _LAUNCH_CALLS:
        kernel = kernel or launch_stub(record.host)
    at, caller = fault_frame(record.frames), host_frame(record.host, kernel)
    if at.file and caller.file and is_foreign(at.file):
        # The whole kernel is the toolkit's, as CUB's are, so the line to fix is the caller's.
        at = Frame(at.signature)
    return Finding(
        record.category or "unclassified",
        record.headline.rstrip(" .:"),
        kernel,
        at.file,
        at.line,
        caller.file,
        caller.line,
        count=0,
        error_code=record.error_code,
        benign=bool(record.benign_cause),
        function=at.function,
        backtrace=backtrace(record.frames or record.host),
    )


def _add_conflicts(finding: Finding, sides: list[tuple[str, Frame]]) -> None:
    for direction, frame in sides:
        conflict = Conflict(direction, frame.function, frame.file, frame.line)
        if conflict not in finding.conflicts and len(finding.conflicts) < _CONFLICT_LIMIT:
            finding.conflicts.append(conflict)


def _read_details(group: Group, head: str) -> None:
    evidence, category = group.evidence, group.finding.category
    who = None
    if found := _WHO.search(head):
        who = (found[2], found[1])
        group.threads.add(who)
    elif category == "race" and (block := re.search(rf"in block \(({POINT})\)", head)):
        group.threads.update((block[1], thread) for thread in re.findall(rf"Thread \(({POINT})\)", head))
    if category == "leak":
        if leaked := re.match(rf"Leaked ({NUMBER}) byte", head):
            evidence.leaked_bytes += whole_number(leaked[1])
    elif address := _ADDRESS.search(head):
        around = _ALLOCATION.search(head)
        allocation = Allocation(int(around[1], 16), whole_number(around[2])) if around else None
        evidence.addresses.add(int(address[1], 16), allocation, who)


def _without_fragments(groups: list[Group]) -> list[Group]:
    """Records that lost their frames, to a cut or to another rank's lines, join their whole likes."""
    whole = {group.record.headline: group for group in reversed(groups) if group.record.frames}
    kept = []
    for group in groups:
        if not group.record.frames and group.record.headline in whole:
            whole[group.record.headline].finding.count += group.finding.count
        else:
            kept.append(group)
    return kept


def _complete(group: Group) -> None:
    finding, record, evidence = group.finding, group.record, group.evidence
    finding.threads = describe_threads(group.threads, complete=evidence.complete)
    evidence.addresses.keep_one_allocation(is_overrun=finding.category == "out-of-bounds")
    if record.space or evidence.addresses.named:
        finding.access = _access(record, evidence.addresses)
    finding.message = message_for(finding, record, evidence)
    attribute(finding, known_cause(finding, record))
    finding.hint = hint_for(finding, record, evidence) or finding.hint


def _name_asserting_kernel(group: Group, asserts: list[Finding]) -> None:
    """The record names no kernel, so only the assert's message shows that a host frame is a launch stub."""
    finding, host = group.finding, group.record.host
    if host and any(same_name(each.function or "", host[0].function or "?") for each in asserts):
        caller = host_frame(host[1:])
        finding.kernel, finding.host_file, finding.host_line = host[0].function, caller.file, caller.line


def _access(record: SanitizerRecord, addresses: Addresses) -> Access:
    access = Access(record.space, record.direction, record.size)
    if not addresses.named:
        return access
    low, high = min(addresses.named), max(addresses.named)
    access.address = hex(low)
    if addresses.allocation:
        start, size = addresses.allocation
        access.allocation_address, access.allocation_bytes = hex(start), size
        access.first_offset, access.last_offset = low - start, high - start
        gaps = (at - start if at < start else max(at - start - size + 1, 0) for at in addresses.named)
        access.distance_bytes = min(gaps, key=abs)
    return access
