"""Lines that say that a process ended badly, and not why: those of a shell, a runtime or a runner."""

import re
from collections.abc import Callable
from itertools import islice

from gpudoctor.diagnosis.phrases import lines_with
from gpudoctor.diagnosis.program import marks
from gpudoctor.diagnosis.quotes import Quote

_LIMIT = 100
_LINE_CHARS = 4000
_SIGNAL = f"(?:{'|'.join(marks.SIGNALS)})"
# A shell's words follow a prefix, or whatever the program left unfinished, such as a progress bar.
_START = r"(?:^\s*(?:\d+: )?|\]:? ?|\.\.\. ?|\.\d+Z? |\dZ |^(?!\s*\|).*\| )"
_PROCESS = r"(?:: line \d+: +\d+|: tasks? [\d,-]+:|^\[\d+\][+-]?(?: +\d+)?) +"
_DEATH = (
    rf"{_START}(?:{_SIGNAL}(?:: \d+)? *$|Fatal Python error: |Signal: {_SIGNAL} \()|{_PROCESS}{_SIGNAL}"
    r"|^[^\"']*(?:\(core dumped\)|terminate called (?:after|without)|command dumped core|\*\*\*Exception: )"
    r"|^zsh: (?:segmentation fault|abort|killed|bus error|illegal hardware)"
    r"|\bon node \S+ exited on signal \d|^Command terminated by signal \d"
    # The C and C++ libraries and AddressSanitizer print these, and abort.
    r"|^(?=.*' failed).*: Assertion [`']|\*\*\* [a-z ]{1,30} detected \*\*\*: |==\d+==ERROR: \w+Sanitizer"
    r"|Fatal glibc error: |double free or corruption \(|corrupted size vs"
    r"|(?:free|alloc|_chunk)\(\): (?:invalid|double|corrupted|unaligned|unsorted|memory corruption|mismatch)"
)
PYTEST_FAILED = (
    r"(?<![a-z] )\b[1-9]\d{0,8} (?:failed|errors?)(?:, \d+ [a-z ]{1,20}){0,9} in \d[\d.]*(?:s| sec)"
)
_FAILED_BUILD = (
    r"make(?:\[\d+\])?: \*\*\* |ninja: build stopped: "
    r"|error: (?:process didn't exit successfully|could not compile `)"
)
_FAILED_TEST = (
    rf"{PYTEST_FAILED}|FAILED (?:\S{{1,300}}\.py::|\((?:failures|errors|unexpected successes)=)"
    r"|\[  FAILED  \] |% tests passed, [1-9]\d* tests failed|test result: FAILED"
    r"|SUMMARY: \w+Sanitizer: |:\d+: runtime error: "
)
_FAILED_JOB = (
    r": tasks? [\d,-]+: (?:Exited with exit code [1-9]|Terminated|Out Of Memory)"
    r"|\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED|MPI_ABORT was invoked|called MPI_Abort|BAD TERMINATION OF ONE"
    r"|(?:processes|Command) exited with non-zero status"
    r"|Process completed with exit code [1-9]|ERROR: Job failed|Finished: FAILURE"
)


class Endings:
    """The lines of one kind, by their positions."""

    def __init__(self, phrases: tuple[str, ...], pattern: str) -> None:
        self._phrases, self._pattern = phrases, pattern
        self._quotes: dict[int, Quote] = {}

    @property
    def first(self) -> Quote | None:
        return next(iter(self._quotes.values()), None)

    def feed(self, text: str, first: int, held: list[str], quote: Callable[[str, str, int], Quote]) -> None:
        """`quote` takes a line, the text, and where in that the line starts."""
        starts = lines_with(filter(held.__contains__, self._phrases), text)
        lines = ((text[start : text.find("\n", start)][-_LINE_CHARS:], start) for start in starts)
        found = (each for each in lines if re.search(self._pattern, each[0]))
        for line, start in islice(found, _LIMIT - len(self._quotes)):
            self._quotes[first + text.count("\n", 0, start)] = quote(line, text, start)

    def forget(self, positions: range) -> None:
        if len(self._quotes) < _LIMIT:  # Otherwise one outside those positions may have been left out.
            self._quotes = {at: quote for at, quote in self._quotes.items() if at not in positions}


def deaths() -> Endings:
    """By a signal, an uncaught C++ exception or a failed check of the C library's."""
    return Endings(marks.DEATHS, _DEATH)


def failed_commands() -> Endings:
    """As a build tool, a test runner, a launcher or a CI system reports them."""
    return Endings(marks.FAILED_COMMANDS, f"{_FAILED_BUILD}|{_FAILED_TEST}|{_FAILED_JOB}")
