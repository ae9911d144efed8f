"""Everything that a program's output shows of a failure, gathered line by line."""

import re
from typing import TYPE_CHECKING

from gpudoctor.diagnosis.phrases import lines_with
from gpudoctor.diagnosis.program import endings, families, marks
from gpudoctor.diagnosis.program.collectives import Ranks
from gpudoctor.diagnosis.program.mentions import is_warning, is_within_a_warning
from gpudoctor.diagnosis.program.recognition import all_phrases, clearing_words
from gpudoctor.diagnosis.program.sequels import is_retried_smaller, sequel_of
from gpudoctor.diagnosis.program.sightings import Sightings
from gpudoctor.diagnosis.program.tracebacks import Traceback, Tracebacks
from gpudoctor.diagnosis.program.trials import LINKER_WORDS
from gpudoctor.diagnosis.quotes import LineNumbers, Quote

if TYPE_CHECKING:
    from gpudoctor.diagnosis.program.asserts import Asserts
    from gpudoctor.diagnosis.program.kernel_log import LoggedXid, LoggedXids

_LINE_CHARS = 4000
_PANIC_CHARS = 1500
_READ_APART = (*marks.RANKS, marks.XID, *marks.TEST_SESSION, *marks.PYTEST_FAILED)
# pytest -q prints neither a session's heading nor these equals signs.
_ALL_PASSED = r"= \d+ passed(?:, \d+ (?:skipped|deselected|xfailed|xpassed|warnings?|subtests passed))* in \d"


class Failures:
    def __init__(self, line_numbers: LineNumbers) -> None:
        self.line_numbers = line_numbers
        self.asserts: Asserts | None = None
        self.tracebacks = Tracebacks()
        self.sightings = Sightings(self._quote_current)
        self.ranks = Ranks(self._quote)
        self.kernel_log: LoggedXids | None = None
        self.panic = ""
        """The text from the first panic on."""
        self.exception_lines: dict[Traceback, Quote] = {}
        self.deaths = endings.deaths()
        self.failed_commands = endings.failed_commands()
        self._first_header: Quote | None = None
        self._session_start: int | None = None
        self._current = "", 0
        """The block that is being read, and where the line starts."""

    @property
    def events(self) -> list["LoggedXid"]:
        return self.kernel_log.events() if self.kernel_log else []

    @property
    def unhandled_traceback(self) -> Quote | None:
        return self._first_header if self.tracebacks.headers else None

    def feed(self, text: str, first: int, held: list[str]) -> None:
        """`text` holds the phrases `held`, and its first line has the index `first`."""
        if marks.ASSERT in held:
            from gpudoctor.diagnosis.program.asserts import Asserts

            self.asserts = self.asserts or Asserts(self._quote)
            self.asserts.feed(text)
        if marks.XID in held and not self.kernel_log:
            from gpudoctor.diagnosis.program.kernel_log import LoggedXids

            self.kernel_log = LoggedXids(self._quote)
        if self.panic or marks.PANIC in held:
            start = 0 if self.panic else text.index(marks.PANIC)
            self.panic += text[start : start + _PANIC_CHARS - len(self.panic)]
        if self.tracebacks.is_within_one or any(mark in held for mark in marks.TRACEBACKS):
            self.tracebacks.feed(text, first)
            self._quote_exceptions()
        self.deaths.feed(text, first, held, self._quote_at)
        self.failed_commands.feed(text, first, held, self._quote_at)
        for words in clearing_words().intersection(held):
            self.sightings.last_clearing[words] = first + text.count("\n", 0, text.rfind(words))
        known = [phrase for phrase in held if phrase in all_phrases()]
        read_apart = [mark for mark in _READ_APART if mark in held]
        linker = LINKER_WORDS if known or self.sightings.has_trials else ()
        starts = lines_with([*known, *read_apart, *linker], text)
        if any(mark in held for mark in marks.ERRORS):
            starts = sorted({*starts, *families.possible_lines(text)})
        position, counted = first, 0
        for start in starts:
            position, counted = position + text.count("\n", counted, start), start
            self._current = text, start
            line = text[start : text.find("\n", start)]
            line = line if len(line) <= _LINE_CHARS else _around_first(line, [*known, *read_apart])
            if any(mark in line for mark in read_apart) and self._read_marked(line, position):
                continue
            if position not in self.tracebacks.source_lines:
                self._sight(line, position, known)
        self._quote_first_header(text, first)

    def _sight(self, line: str, position: int, known: list[str]) -> None:
        text, start = self._current
        if self.sightings.add_if_repeated(line, position):
            return
        is_excused = is_within_a_warning(text, start) or is_retried_smaller(line, text, start)
        for part in _unflattened(line):
            traceback = self.tracebacks.around(position, line)
            sighting = self.sightings.add(part, known, position, traceback, is_excused=is_excused)
            if sighting and sighting.line is part:
                sighting.sequel = sequel_of(part, text, start)

    def _read_marked(self, line: str, position: int) -> bool:
        """Whether nothing more is to be learned from the line."""
        if marks.TEST_SESSION[0] in line:
            self._session_start = position
        elif self._session_start is not None:
            if re.search(_ALL_PASSED, line):
                self._forget_passed_tests(range(self._session_start, position))
            elif re.search(endings.PYTEST_FAILED, line):
                self._session_start = None
        self.ranks.read(line)
        return bool(self.kernel_log and self.kernel_log.read(line))

    def _forget_passed_tests(self, session: range) -> None:
        """Tests of error handling print errors."""
        self.sightings.forget_since(session.start)
        self.tracebacks.forget(session)
        self.deaths.forget(session)
        self.failed_commands.forget(session)

    def _quote_exceptions(self) -> None:
        roots = (each.root for each in self.tracebacks.latest.values())
        self.exception_lines = {
            each: self.exception_lines.get(each) or self._quote(each.line) for each in roots
        }

    def _quote_first_header(self, text: str, first: int) -> None:
        if self.tracebacks.headers and (index := self.tracebacks.headers[0] - first) >= 0:
            rest = text.split("\n", index)[-1]
            self._first_header = self._quote_at(rest.partition("\n")[0], text, len(text) - len(rest))

    def _quote(self, line: str) -> Quote:
        return self.line_numbers.quote(line)

    def _quote_current(self, line: str) -> Quote:
        return self._quote_at(line, *self._current)

    def _quote_at(self, line: str, text: str, start: int) -> Quote:
        return self.line_numbers.quote(line, text.count(line.strip(), 0, start))


def _unflattened(line: str) -> list[str]:
    """Of a traceback whose line breaks were escaped or lost, the exceptions without the source between."""
    if "File " not in line or ", line " not in line or is_warning(line.partition("File ")[0]):
        return [line]
    return re.split(r"(?:\\n| )(?=[\w.]+(?:Error|Exception): |File \\?\")", line)


def _around_first(line: str, phrases: list[str]) -> str:
    first = min((line.find(phrase) for phrase in phrases if phrase in line), default=0)
    return line[max(first - _LINE_CHARS // 4, 0) :][:_LINE_CHARS]
