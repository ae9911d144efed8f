"""Finds the sanitizer's lines among others, and cuts them into records."""

import re
from collections import defaultdict

from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.diagnosis.observation import ToolReport
from gpudoctor.diagnosis.parsers.sanitizer.log import BANNERS, SanitizerLog

_RECORD_CHARS = 1 << 18
_RANK_LIMIT = 4096
_ALL_OPEN_CHARS = 1 << 24

# Exactly nine `=`, unless the tool's own words follow: its line may run on from a program's progress bar.
_TOOL_LINE = re.compile(
    r"=========(?:(?<!={10})|(?= (?:Target application|Error: |Warning: |(?:ERROR|RACECHECK) SUMMARY"
    r"|Internal Sanitizer|Invalid __|Program hit|Uninitialized __|COMPUTE-SANITIZER\n)))(?: (.*))?\n"
)
# A record's further lines are indented, unless a web page or a mail program has lost the spaces.
_RECORD_START = re.compile(
    r"\n(?= ?\S)(?! ?(?:at |by thread|and |Address |Access |Saved host|Host Frame|Device Frame|in "
    r"|Write Thread|Read Thread|Current Value|Uninitialized access|Not written|The application may))"
)
# How mpirun, torchrun, Ray, srun and docker compose label a process's lines.
_RANK = r"\[\d+,\d+\]|\[[A-Za-z_ ]{0,12}\d{1,5}\]|pid=\d+|(?:^|(?<= )) *\d{1,5}: $|^[\w.-]+ +\| "


class SanitizerText:
    """One transcript may hold several runs, one after another or interleaved by rank."""

    def __init__(self) -> None:
        self._log = SanitizerLog()
        self._ranks: set[str] = set()
        self._open: dict[str, str] = {}
        """Each rank's latest record, of which more lines may follow."""

    def feed(self, text: str) -> str:
        """Takes the sanitizer's lines, and returns the others."""
        parts = _TOOL_LINE.split(text)
        between, lines = parts[::2], parts[1::2]
        if lines and any(banner in text for banner in BANNERS):
            self._learn_ranks(between, lines)
        room = min(_RECORD_CHARS, _ALL_OPEN_CHARS // (len(self._ranks) + 1))
        for rank, own in self._by_rank(between, lines).items():
            *whole, last = _RECORD_START.split("\n".join([self._open.get(rank, ""), *filter(None, own)]))
            self._open[rank] = last[:room]
            for record in whole:
                self._log.add(record)
        return "\n".join(filter(None, between))

    def report(self, asserts: list[Finding], *, is_expected: bool) -> ToolReport | None:
        for record in self._open.values():
            self._log.add(record)
        self._open.clear()
        return self._log.report(asserts) if is_expected or self._log.recognized else None

    def _learn_ranks(self, between: list[str], lines: list[str]) -> None:
        for before, line in zip(between, lines, strict=False):
            if line and line.startswith(BANNERS) and len(self._ranks) < _RANK_LIMIT:
                self._ranks.add(_rank_of(before))

    def _by_rank(self, between: list[str], lines: list[str]) -> dict[str, list[str]]:
        if len(self._ranks) < 2:
            return {"": lines}
        ranks = {before: _rank_of(before) for before in set(between)}
        streams = defaultdict(list)
        for before, line in zip(between, lines, strict=False):
            streams[ranks[before] if ranks[before] in self._ranks else ""].append(line)
        return streams


def _rank_of(before: str) -> str:
    """The label of the line whose prefix ends `before`."""
    prefix = before[-200:].rpartition("\n")[2]
    return "".join(re.findall(_RANK, prefix)).strip() if prefix else ""
