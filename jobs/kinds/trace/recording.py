"""What a traced run did, as its processes recorded it.

A run has millions of records, so they stay in columns of numbers. Times count from the program's start.
"""

import functools
import itertools
import operator
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from gpudoctor.diagnosis.kernel_names import distinct_names
from gpudoctor.diagnosis.kernel_times import OTHER_KERNELS

if TYPE_CHECKING:
    Column = array[int]
else:
    Column = array

RECORD_LIMIT = 2_000_000
"""For all processes together."""
CALL_KINDS = {
    "launch": r"^cu(Launch(Kernel|CooperativeKernel|Grid)|GraphLaunch)",
    "copy": r"^cuMem(cpy|set)",
    "sync": r"^cu(Ctx|Stream|Event)Synchronize",
    "allocation": r"^cuMem(Alloc|Free|Host(Alloc|Register|Unregister)|Create|Release|Map|Unmap|SetAccess)",
    "loading": r"^cu((Module|Library)Load|LinkComplete|GraphInstantiate"
    r"|Ctx(Create|Destroy)|DevicePrimaryCtxRe)",
    "begin-capture": r"^cuStreamBeginCapture",
    "end-capture": r"^cuStreamEndCapture",
}
"""The driver's calls that are recorded. The patterns serve `regcomp` too."""


class Name(NamedTuple):
    kind: str
    text: str


class PythonSite(NamedTuple):
    """Where a Python thread was."""

    activity: str = ""
    """loader, import, compiler, or nothing."""
    file: str = ""
    line: str = ""
    function: str = ""
    """With `file` and `line`, the innermost frame of the user's."""
    caller_file: str = ""
    caller_line: str = ""
    """Where the user's code called the data loader, if that then called the frame above."""
    innermost_file: str = ""
    innermost_function: str = ""


NativeStack = tuple[str, ...]
"""Each frame's offset and module."""


def column(numbers: Iterable[int] = ()) -> Column:
    return array("q", numbers)


class Records(NamedTuple):
    start: Column
    end: Column
    name: Column
    correlation: Column
    lane: Column
    detail: Column

    def taken(self, rows: Sequence[int]) -> "Records":
        return Records(*(column(map(each.__getitem__, rows)) for each in self))

    def by_start(self) -> "Records":
        if all(map(operator.le, self.start, itertools.islice(self.start, 1, None))):
            return self
        return self.taken(column(sorted(range(len(self.start)), key=self.start.__getitem__)))


class Samples(NamedTuple):
    time: Column
    site: Column
    sites: list[PythonSite]


@dataclass
class TracedProcess:
    pid: int
    label: str
    program: str
    status: dict[str, str]
    names: list[Name]
    calls: Records
    samples: Samples | None = None
    """Of the Python thread that uses the GPU most."""
    launches: int = 0
    lost: int = 0
    """Launches whose kernels have no record, and records that CUPTI dropped."""
    unfinished: int = 0


@dataclass
class Recording:
    processes: list[TracedProcess] = field(default_factory=list)
    names: list[Name] = field(default_factory=list)
    gpus: list[str] = field(default_factory=list)
    operations: Records = field(default_factory=lambda: Records(*(column() for _ in Records._fields)))
    """By start. Its correlation is when the call that submitted it returned, or 0. See `lane_parts`."""
    loader_workers: list[Samples] = field(default_factory=list)

    @functools.cached_property
    def kernel_names(self) -> dict[str, str]:
        """By symbol."""
        symbols = (text for kind, text in self.names if kind == "kernel" and text != OTHER_KERNELS)
        return distinct_names(symbols) | {OTHER_KERNELS: OTHER_KERNELS}


def lane_parts(lane: int) -> tuple[int, int, int]:
    """An operation's process and GPU, as indices in the recording's lists, and its stream."""
    return lane >> 44, lane >> 32 & 0xFFF, lane & 0xFFFFFFFF
