"""Faults in shared memory: reads of what nothing wrote, and overruns from one static array into the next."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.causes import attribute
from gpudoctor.diagnosis.evidence import Access, Finding
from gpudoctor.diagnosis.frames import Frame
from gpudoctor.diagnosis.kernel_names import kernel_name
from gpudoctor.jobs.races.found import KernelReport, SeenKernel, Site
from gpudoctor.jobs.races.kernel_code import KernelCode
from gpudoctor.jobs.races.kernel_races import VERBS, access_to, finding_at, threads_of
from gpudoctor.jobs.races.machine_code import Instruction, SavedModule
from gpudoctor.text import plural

UNSEEN_WRITES = ("UTMALDG", "UBLKCP", "UBLKRED", "STSM", "STAS", "REDAS", "UMEMSETS", "UTC", "UCGABAR")
"""Bulk copies, matrix stores, and the barriers of clusters, whose blocks write each other's shared memory."""
_RESERVED_BYTES = 1024
_DECLARATION = re.compile(r"\s*\.shared \.align (\d+) \.[a-z](\d+) ([\w$]+)(?:\[(\d+)\])?;")
_INSTRUCTION = re.compile(r"\s*(?:@!?%\w+\s+)?([a-z][\w.:]*)\s+([^,]+),(.*)")
_NAME = r"[%A-Za-z_$][\w$]*"


class SharedLayout(NamedTuple):
    arrays: dict[str, range]
    """By symbol."""
    ptx: Sequence[str]
    """The lines of the module's PTX."""
    body: range
    """The kernel's part of those."""


def unwritten_reads(code: KernelCode) -> list[tuple[Finding, KernelReport]]:
    """One for each line. Triton and the toolkit's templates lay out shared memory themselves."""
    by_line: dict[Frame, KernelReport] = {}
    for report in sorted(code.kernel.reports, key=lambda each: each.later.pc):
        frames = code.at(report.later.pc).frames
        owner = frames[0].file or "" if frames else kernel_name(code.kernel.symbol)
        if (
            report.is_shared
            and not code.is_tritons
            and not re.search(r"\b(?:cub|thrust|cooperative_groups)[/:]", owner)
        ):
            by_line.setdefault(code.frame_at(report.later.pc), report)
    return [(_unwritten(code, report), report) for report in by_line.values()]


def _unwritten(code: KernelCode, report: KernelReport) -> Finding:
    threads, size = threads_of(report, [report.later]), plural(report.place.size, "byte")
    message = (
        f"{threads.summary.capitalize()} {VERBS[report.later.use]} {size} of shared memory that nothing wrote"
    )
    finding = finding_at(code, report.later.pc, "uninitialized", message)
    finding.threads, finding.access = threads, access_to(report.place, report.later.use, "shared")
    return attribute(finding, catalog.get("race.shared-unwritten"))


def shared_layout(module: SavedModule, kernel: str) -> SharedLayout | None:
    """None where it cannot be recovered. -lineinfo brings the PTX, which declares the arrays."""
    if not (elf := module.elf):
        return None
    memory = elf.get_section_by_name(f".nv.shared.{kernel}")
    reserved = _RESERVED_BYTES if b".nv.reservedSmem" in module.content else 0
    if not memory or memory["sh_size"] <= reserved:
        return SharedLayout({}, (), range(0))
    if not (ptx := module.ptx):
        return None
    starts = module.ptx_function_starts
    first = next((number for number in starts if f".entry {kernel}(" in ptx[number]), len(ptx))
    body = range(first, next((number for number in starts if number > first), len(ptx)))
    arrays = _in_declared_order(ptx[body.start : body.stop], memory["sh_size"])
    return None if arrays is None else SharedLayout(arrays, ptx, body)


def _in_declared_order(lines: Sequence[str], total_bytes: int) -> dict[str, range] | None:
    """As ptxas places them without -G. None unless they add up to what it reserved."""
    for end in (0, _RESERVED_BYTES):
        arrays = {}
        for declared in filter(None, map(_DECLARATION.match, lines)):
            start = end + -end % int(declared[1])
            end = start + int(declared[2]) // 8 * int(declared[4] or 1)
            arrays[declared[3]] = range(start, end)
        if total_bytes in (end, end + -end % 16):
            return arrays
    return None


def crossing_sites(kernel: SeenKernel, layout: SharedLayout) -> dict[int, Site]:
    """The instructions that touched more than one array, which a pointer may do rightly."""
    return {
        pc: site
        for pc, site in kernel.sites.items()
        if site.function == kernel.symbol and len(_touched(site, layout)) > 1
    }


def overruns(code: KernelCode, layout: SharedLayout, in_ptx: Mapping[int, Instruction]) -> Iterator[Finding]:
    """Where the address can come from one array alone. `in_ptx` has the instructions with PTX lines."""
    sources, lines = _sources(layout), set()
    for pc, site in sorted(crossing_sites(code.kernel, layout).items()):
        owner, touched = _only_array(in_ptx.get(site.offset), layout, sources), _touched(site, layout)
        if owner and owner in touched and code.frame_at(pc) not in lines:
            lines.add(code.frame_at(pc))
            neighbor = next(each for each in touched if each != owner)
            yield _overrun(code, pc, owner, layout.arrays[owner], neighbor)


def _only_array(
    instruction: Instruction | None, layout: SharedLayout, sources: Mapping[str, set[str]]
) -> str | None:
    if not (instruction and instruction.frames and (line := instruction.frames[0].line)):
        return None
    text = "".join(layout.ptx[line - 1 : line])
    address, is_wide = re.search(rf"\[({_NAME})", text), re.search(r"\.(?:v\d|\w64)\b", text)
    # ptxas may merge the accesses to neighboring variables into a wider one.
    if not address or (re.search(r"\.(?:64|128)\b", instruction.opcode) and not is_wide):
        return None
    owners = _origins(address[1], sources) & layout.arrays.keys()
    return owners.pop() if len(owners) == 1 else None


def _touched(site: Site, layout: SharedLayout) -> list[str]:
    low, high = site.shared.start, site.shared.stop
    return [name for name, array in layout.arrays.items() if low < array.stop and array.start < high]


def _sources(layout: SharedLayout) -> dict[str, set[str]]:
    """For each register, the registers and symbols that it is ever computed from. A load ends the trail."""
    sources = defaultdict(set)
    for parts in filter(None, (_INSTRUCTION.match(layout.ptx[number]) for number in layout.body)):
        if not parts[1].startswith(("ld", "st.", "atom", "red")):
            for target in re.findall(_NAME, parts[2]):
                sources[target].update(re.findall(_NAME, parts[3]))
    return sources


def _origins(name: str, sources: Mapping[str, set[str]]) -> set[str]:
    reached, waiting = set(), [name]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += sources.get(name, ())
    return reached


def _overrun(code: KernelCode, pc: int, owner: str, array: range, neighbor: str) -> Finding:
    touched = code.kernel.sites[pc].shared
    own, other = (kernel_name(symbol).rpartition("::")[2] for symbol in (owner, neighbor))
    is_after = touched.stop > array.stop
    excess = touched.stop - array.stop if is_after else array.start - touched.start
    side = "past the end" if is_after else "before the start"
    message = f"An access goes {plural(excess, 'byte')} {side} of the shared array {own}, into {other}"
    finding = finding_at(code, pc, "out-of-bounds", message)
    direction = "read" if code.at(pc).name.startswith("LD") and code.at(pc).name != "LDGSTS" else "write"
    first, last = (len(array), len(array) + excess - 1) if is_after else (-excess, -1)
    finding.access = Access(
        "shared", direction, allocation_bytes=len(array), first_offset=first, last_offset=last
    )
    return attribute(finding, catalog.get("race.shared-overrun"))
