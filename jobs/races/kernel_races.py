"""Which of a kernel's unordered accesses are races, and what would fix each. Pure functions."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.causes import attribute
from gpudoctor.diagnosis.evidence import Access, Conflict, Finding, Threads
from gpudoctor.diagnosis.frames import backtrace, is_foreign
from gpudoctor.diagnosis.kernel_names import kernel_name
from gpudoctor.diagnosis.threads import describe_threads
from gpudoctor.jobs.races.found import Distance, KernelReport, MemoryUse, Place, ThreadAccess
from gpudoctor.jobs.races.kernel_code import KernelCode
from gpudoctor.text import plural

DIRECTIONS = {
    MemoryUse.READ: "read",
    MemoryUse.WRITE: "write",
    MemoryUse.ATOMIC: "atomic",
    MemoryUse.ARGUMENT: "use",
}
VERBS = {
    MemoryUse.READ: "reads",
    MemoryUse.WRITE: "writes",
    MemoryUse.ATOMIC: "atomically updates",
    MemoryUse.ARGUMENT: "is given",
}
_BLOCK_SCOPES = (".CTA", ".SM")
_WARP_VOTES = ("VOTE", "VOTEU", "REDUX", "MATCH")


class Judged(NamedTuple):
    races: list[tuple[Finding, KernelReport]]
    doubts: set[str]
    """Why some conflicts could not be judged."""


def judge_races(code: KernelCode) -> Judged:
    groups: dict[frozenset[tuple[str | None, int | None]], list[KernelReport]] = {}
    doubts = set()
    for report in code.kernel.reports:
        if report.is_shared or _is_harmless(code, report):
            continue
        if doubt := _doubt(code, report):
            doubts.add(doubt)
        else:
            lines = frozenset(code.frame_at(each.pc)[1:3] for each in (report.earlier, report.later))
            groups.setdefault(lines, []).append(report)
    everything = [report for group in groups.values() for report in group]
    races = []
    named: set[object] = set()
    for lines, group in sorted(groups.items(), key=lambda each: min(map(_rank, each[1]))):
        report = min(group, key=_rank)
        # That a line's writes meet each other adds nothing to its race with another line.
        if len(lines) > 1 or not lines <= named or report.earlier.use != report.later.use:
            races.append((_finding(code, report, _cause(report, everything)), report))
        named |= lines
    return Judged(races, doubts)


def _rank(report: KernelReport) -> tuple[bool, bool, int]:
    return report.is_same_value, report.earlier.use == report.later.use, -report.distance


def _is_harmless(code: KernelCode, report: KernelReport) -> bool:
    opcodes = [code.at(each.pc).opcode for each in (report.earlier, report.later)]
    if report.is_between_atomics:
        return all(opcodes) and not any(opcode.endswith(_BLOCK_SCOPES) for opcode in opcodes)
    if _seeds_a_swap(code, report):
        return True
    # Triton has spare threads of a program load an element too, and lets one of them store it.
    return code.is_tritons and report.distance != Distance.OTHER_BLOCK and _reads_first(report)


def _seeds_a_swap(code: KernelCode, report: KernelReport) -> bool:
    """A compare-and-swap loop starts from a plain read, and tries again if that was stale. So does the
    toolkit's atomicAdd on halves."""
    read, swap = sorted((report.earlier, report.later), key=lambda each: each.use)
    if (read.use, swap.use) != (MemoryUse.READ, MemoryUse.ATOMIC) or not (
        site := code.kernel.sites.get(read.pc)
    ):
        return False
    later = (each for at, each in code.listing.get(site.function, {}).items() if at > site.offset)
    return ".CAS" in code.at(swap.pc).opcode and any(
        ".CAS" in each.opcode or each.name == "CALL" for each in later
    )


def _reads_first(report: KernelReport) -> bool:
    """In the order of the code, which within a block is that of the program's steps."""
    first, second = sorted((report.earlier, report.later))
    return first.use == MemoryUse.READ and second.use != MemoryUse.READ


def _doubt(code: KernelCode, report: KernelReport) -> str | None:
    """The kernel may order the two by means for which the Sanitizer API has no hook."""
    pair = [(each.use, code.at(each.pc)) for each in (report.earlier, report.later)]
    if not all(instruction.opcode for _, instruction in pair):
        return "its instructions could not be found"
    if report.is_between_atomics:
        return None
    is_near = report.distance != Distance.OTHER_BLOCK
    atomics = {each.opcode for each in code.executed if each.name.startswith("ATOM")}
    if any(use != MemoryUse.ATOMIC and ".STRONG" in each.opcode for use, each in pair) or any(
        each.name in ("LD", "LDG") and ".STRONG" in each.opcode for each in code.executed
    ):
        return "it synchronizes by volatile or atomic flags"
    if code.has_fence(".GPU", ".SYS") and report.follows_atomic and atomics:
        return "it synchronizes by fences and atomics"
    if is_near and code.has_fence(*_BLOCK_SCOPES):
        return "it synchronizes by fences"
    if code.has_unsure_barrier(report.distance):
        return "it passes a barrier of cooperative groups that cannot be followed, as in a -G build"
    if any(".CAS" in each.opcode for _, each in pair) and any(
        re.search(r"\.[US](?:8|16)", each.opcode) for _, each in pair
    ):
        return "an atomic on part of a word swaps the whole word"
    is_plain = all(use != MemoryUse.ATOMIC for use, _ in pair)
    if is_plain and report.follows_atomic and any(".CAS" in each or ".EXCH" in each for each in atomics):
        return "it may take a lock, which would also need a __threadfence()"
    if code.kernel.uses_heap and report.follows_atomic:
        return "memory from malloc passes between its threads"
    if report.distance == Distance.SAME_WARP and _reads_first(report) and _votes_between(code, report):
        return "a warp's vote lies between a read and a write"
    return None


def _votes_between(code: KernelCode, report: KernelReport) -> bool:
    """The compiler votes by itself to merge a warp's atomics, so those do not count."""
    first, second = (code.kernel.sites[each.pc] for each in sorted((report.earlier, report.later)))
    between = (each for at, each in code.listing[first.function].items() if first.offset < at < second.offset)
    return any(
        each.name in _WARP_VOTES and not any("atomic" in (frame.file or "") for frame in each.frames[:1])
        for each in between
        if MemoryUse.ATOMIC not in (report.earlier.use, report.later.use)
    )


def _cause(report: KernelReport, others: Iterable[KernelReport]) -> str:
    uses = {report.earlier.use, report.later.use}
    if report.is_same_value:
        return "same-value"
    if MemoryUse.ATOMIC in uses:
        return "atomic-scope" if len(uses) == 1 else "partly-atomic"
    if uses == {MemoryUse.WRITE}:
        return "many-writers"
    write = next(each for each in (report.earlier, report.later) if each.use == MemoryUse.WRITE)
    if _reads_first(report) and any(each.earlier.pc == each.later.pc == write.pc for each in others):
        return "lost-update"
    if _reads_first(report):
        return "in-place"
    return ("warp-barrier", "block-barrier", "grid-barrier")[report.distance]


def _finding(code: KernelCode, report: KernelReport, cause: str) -> Finding:
    def is_secondary(access: ThreadAccess) -> tuple[bool, bool]:
        file = code.frame_at(access.pc).file
        return not file or is_foreign(file), access.use != MemoryUse.WRITE

    main, other = sorted((report.later, report.earlier), key=is_secondary)
    one, two = (threads_of(report, [each]).summary for each in (main, other))
    what = f"{plural(report.place.size, 'byte')} of global memory"
    message = f"{one.capitalize()} {VERBS[main.use]} {what} that {two} {VERBS[other.use]}"
    message += " too, with the same value" if report.is_same_value else ", and nothing orders the two"
    finding = finding_at(code, main.pc, "race", message)
    finding.threads, finding.benign = threads_of(report, [main, other]), report.is_same_value
    finding.access = access_to(report.place, main.use)
    at = code.frame_at(other.pc)
    finding.conflicts = [Conflict(DIRECTIONS[other.use], at.function or finding.kernel, at.file, at.line)]
    return attribute(finding, catalog.get(f"race.{cause}"))


def finding_at(code: KernelCode, pc: int, category: str, message: str) -> Finding:
    at = code.frame_at(pc)
    finding = Finding(category, message, kernel_name(code.kernel.symbol), at.file, at.line)
    finding.function, finding.backtrace = at.function, backtrace(code.at(pc).frames)
    return finding


def access_to(place: Place, use: MemoryUse, space: str = "global") -> Access:
    access = Access(space, DIRECTIONS[use], place.size, hex(place.address))
    if place.allocation_bytes:
        access.allocation_address, access.allocation_bytes = hex(place.allocation), place.allocation_bytes
        access.first_offset = access.last_offset = place.address - place.allocation
    return access


def threads_of(report: KernelReport, accesses: Sequence[ThreadAccess]) -> Threads:
    def point(number: int, size: Sequence[int]) -> str:
        return f"{number % size[0]},{number // size[0] % size[1]},{number // size[0] // size[1]}"

    places = (divmod(each.thread, math.prod(report.block)) for each in accesses)
    seen = [(point(block, report.grid), point(thread, report.block)) for block, thread in places]
    threads = describe_threads(seen, complete=False)
    assert threads
    return threads
