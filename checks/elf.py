"""What a shared library asks of the loader.

An environment has hundreds of them. pyelftools takes milliseconds for each, and longer to import than the
Python checks take to run.
"""

import os
import struct
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

_MAGIC_64_BIT_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_LOAD, _PT_DYNAMIC = 1, 2
_PF_X = 1
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 1, 5, 15, 29
_TABLE_LIMIT_BYTES = 1 << 16
_STRING_LIMIT_BYTES = 8192


class Dynamic(NamedTuple):
    needed: Sequence[str] = ()
    rpath: Sequence[str] = ()
    """Directories that the loader searches before LD_LIBRARY_PATH."""
    runpath: Sequence[str] = ()
    """Those that it searches after."""
    code_end: int = 0
    """The offset in the file at which its machine code ends. Linkers put constants after that."""


def read_dynamic(path: str, origin: str | None = None) -> Dynamic | None:
    """None for a file that is missing, cut short or no 64-bit library. `origin` replaces $ORIGIN."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            return _parse(file, origin or os.path.dirname(path))
    except (OSError, ValueError, OverflowError, StopIteration, struct.error):
        return None


def _parse(file: BinaryIO, origin: str) -> Dynamic | None:
    def read(offset: int, size: int) -> bytes:
        return os.pread(file.fileno(), min(size, _TABLE_LIMIT_BYTES), offset)

    header = read(0, 64)
    if not header.startswith(_MAGIC_64_BIT_LITTLE_ENDIAN):
        return None
    table, count = struct.unpack_from("<32xQ16xH", header)
    # Each is a type, flags, an offset in the file, an address and a size.
    segments = list(struct.iter_unpack("<IIQQ8xQ16x", read(table, 56 * count)))
    loaded = [segment[2:] for segment in segments if segment[0] == _PT_LOAD]
    if max(offset + size for offset, _, size in loaded) > os.fstat(file.fileno()).st_size:
        return None
    dynamic = next(read(offset, size) for kind, _, offset, _, size in segments if kind == _PT_DYNAMIC)
    entries = list(struct.iter_unpack("<qQ", dynamic))
    address = next(value for tag, value in entries if tag == _DT_STRTAB)
    strings = next(offset + address - start for offset, start, size in loaded if 0 <= address - start < size)

    def texts(wanted: int) -> list[str]:
        found = (read(strings + value, _STRING_LIMIT_BYTES) for tag, value in entries if tag == wanted)
        return [os.fsdecode(text.partition(b"\0")[0]) for text in found]

    def directories(wanted: int) -> list[str]:
        expanded = (text.replace("${ORIGIN}", "$ORIGIN") for text in texts(wanted))
        return [part.replace("$ORIGIN", origin) for text in expanded for part in text.split(":")]

    runpath = directories(_DT_RUNPATH)
    code_end = max((offset + size for _, flags, offset, _, size in segments if flags & _PF_X), default=0)
    return Dynamic(texts(_DT_NEEDED), [] if runpath else directories(_DT_RPATH), runpath, code_end)
