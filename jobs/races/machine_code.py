"""A saved module's instructions, from nvdisasm. The Sanitizer API tells no lines, fences or scopes."""

import functools
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gpudoctor.diagnosis.frames import Frame
from gpudoctor.jobs.context import JobContext
from gpudoctor.process import run_child

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

TIMEOUT_S = 60.0
OUTPUT_LIMIT_BYTES = 128 << 20
_LINE = re.compile(
    r'^\s*(?:\.section\s+\.text\.(?P<function>[^,\s]+)|//## File "(?P<file>[^"\n]*)", line (?P<line>\d+)'
    r"|/\*(?P<offset>[0-9a-f]+)\*/\s+(?:@!?\w+\s+)?(?P<opcode>[A-Z][\w.]*)(?:.*`\((?P<target>[^)\n]+)\))?)",
    re.MULTILINE,
)


class Instruction(NamedTuple):
    opcode: str
    frames: tuple[Frame, ...] = ()
    """Innermost first."""
    target: str | None = None

    @property
    def name(self) -> str:
        return self.opcode.partition(".")[0]


Listing = dict[str, dict[int, Instruction]]
"""By function and offset."""


class CodeUnread(Exception):
    pass


def parse_listing(text: str) -> Listing:
    listing: Listing = {}
    frames: list[Frame] = []
    function, is_new_place = "", True
    for each in _LINE.finditer(text):
        if each["function"]:
            function, frames = each["function"], []
        elif each["line"]:
            frames = [*([] if is_new_place else frames), Frame(function, each["file"], int(each["line"]))]
        else:
            instruction = Instruction(each["opcode"], tuple(frames), each["target"])
            listing.setdefault(function, {})[int(each["offset"], 16)] = instruction
        is_new_place = not each["line"]
    return listing


def reachable_code(listing: Listing, kernel: str) -> Listing:
    """The kernel and all that it calls."""
    reached, waiting = {}, [kernel]
    while waiting:
        if (name := waiting.pop()) in listing and name not in reached:
            reached[name] = listing[name]
            waiting += [each.target for each in listing[name].values() if each.target]
    return reached


class SavedModule:
    def __init__(self, job: JobContext, path: Path) -> None:
        self._job, self.path = job, path

    @functools.cached_property
    def content(self) -> bytes:
        return self.path.read_bytes() if self.path.is_file() else b""

    @functools.cached_property
    def elf(self) -> "ELFFile | None":
        import io

        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile

        try:
            elf = ELFFile(io.BytesIO(self.content))
            list(elf.iter_sections())  # It reads lazily, and the file may be cut short.
        except ELFError:
            return None
        return elf

    @functools.cached_property
    def ptx(self) -> list[str] | None:
        """The lines that -lineinfo brings. None for a -G build too, which ties no instruction to them."""
        text = self.elf.get_section_by_name(".nv_debug_ptx_txt") if self.elf else None
        if not text or re.search(rb"\0\.target \w+, debug", self.content):
            return None
        lines: list[str] = text.data().decode(errors="replace").split("\0")
        return lines

    @functools.cached_property
    def ptx_function_starts(self) -> list[int]:
        return [
            number for number, line in enumerate(self.ptx or ()) if re.search(r"\.(?:entry|func)\b", line)
        ]

    @functools.cached_property
    def is_tritons(self) -> bool:
        """Of the compilers whose lines are Python's, only it fixes the size of a block."""
        return b".py\0" in self.content and b"\0.reqntid" in self.content

    def listing(self, functions: Collection[str], *, of_ptx: bool = False) -> Listing:
        """With `of_ptx`, each frame is a line of the PTX."""
        listing = self._disassemble(of_ptx, ["-fun", ",".join(map(str, self._symbol_numbers(functions)))])
        # A -G build calls even its intrinsics.
        is_partial = any(
            each.opcode.startswith("CALL.ABS") and f".text.{each.target}\0".encode() in self.content
            for code in listing.values()
            for each in code.values()
        )
        return self._disassemble(of_ptx, []) if is_partial else listing

    def _symbol_numbers(self, functions: Collection[str]) -> list[int]:
        table = self.elf.get_section_by_name(".symtab") if self.elf else None
        symbols = table.iter_symbols() if table and hasattr(table, "iter_symbols") else ()
        if not (numbers := [number for number, symbol in enumerate(symbols) if symbol.name in functions]):
            raise CodeUnread("its machine code could not be saved")
        return numbers

    def _disassemble(self, of_ptx: bool, selection: list[str]) -> Listing:
        if not (nvdisasm := self._job.find_tool("nvdisasm")):
            raise CodeUnread("nvdisasm is not installed")
        argv = [nvdisasm, "-c", "-gp" if of_ptx else "-gi", *selection, self.path.name]
        run = run_child(
            argv, timeout_s=TIMEOUT_S, env=self._job.env, cwd=self.path.parent, limit_bytes=OUTPUT_LIMIT_BYTES
        )
        if run.status != 0:
            raise CodeUnread(f"nvdisasm failed ({run.trouble or run.output.strip()[-200:]})")
        return parse_listing(run.output)
