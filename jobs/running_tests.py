"""Which test was running when something happened. A position is a time, or the length of a tool's log."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

_SPAN_LIMIT = 100_000
_CTEST = re.compile(rb"^ +Start +(\d+): (.{1,500}?)\r?$|^ *\d+/\d+ Test +#(\d+): (.*)", re.MULTILINE)


@dataclass
class RunningTest:
    test: str
    start: float
    end: float = math.inf
    pid: int | None = None
    failed: bool = False


class CtestSpans:
    """Follows ctest's output as it arrives."""

    def __init__(self, position: Callable[[], float]) -> None:
        self.spans: list[RunningTest] = []
        self._position = position
        self._running: dict[bytes, RunningTest] = {}
        self._rest = b""

    def feed(self, chunk: bytes) -> None:
        lines, _, rest = (self._rest + chunk).rpartition(b"\n")
        self._rest = rest[-1000:]
        if not (self._running or b" Start " in lines):
            return
        for started, name, ended, outcome in _CTEST.findall(lines):
            if started and len(self.spans) < _SPAN_LIMIT:
                self._running[started] = RunningTest(name.decode(errors="replace"), self._position())
                self.spans.append(self._running[started])
            elif span := self._running.pop(ended, None):
                span.end, span.failed = self._position(), b" Passed " not in outcome


def running_at(spans: Iterable[RunningTest], position: float, stack: str = "") -> RunningTest | None:
    """`stack` decides between tests that ran side by side, and names a test whose fault came late."""
    begun = sorted((span for span in spans if span.start <= position), key=lambda span: span.start)[::-1]
    running = [span for span in begun if position < span.end]
    functions = set(re.findall(r"\w+", re.sub(r"\S+\.py\b", "", stack)))  # A file may have a test's name.

    def is_on_stack(span: RunningTest) -> bool:
        return span.test.partition("[")[0].rpartition("::")[2] in functions

    on_stack, failed = list(filter(is_on_stack, running)), [span for span in running if span.failed]
    earlier = [] if on_stack else [span for span in begun if "::" in span.test and is_on_stack(span)][:1]
    return next((each[0] for each in (on_stack, earlier, running, failed) if len(each) == 1), None)
