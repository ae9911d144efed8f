"""ncu's log and its metrics."""

import re
import shlex
from typing import TYPE_CHECKING

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.evidence import Finding, Launch, ProfileCoverage
from gpudoctor.diagnosis.kernel_summaries import KernelSummary, summarize
from gpudoctor.diagnosis.observation import Proof, ToolReport
from gpudoctor.diagnosis.parsers.ncu.launches import LAUNCH_LIMIT, Launches
from gpudoctor.diagnosis.parsers.ncu.log import NcuLog
from gpudoctor.diagnosis.parsers.ncu.tables import TextTables
from gpudoctor.diagnosis.prefixes import PrefixRemover
from gpudoctor.diagnosis.problems_seen import cut_short
from gpudoctor.text import percent_of, plural

if TYPE_CHECKING:
    from gpudoctor.diagnosis.parsers.ncu.csv_table import CsvTables

_ANCHOR = (
    r'==(?:PROF|WARNING|ERROR)==|"ID"[,;\t]|"\d+"[,;\t]"\d+"[,;\t]|ID[,;\t]Process ID|(?:    )?Section: '
)
_NOT_SHOWN = (
    "Launches and sections that filters or a cut between two of them left out, and in CSV a -G build: "
    "a transcript does not show them."
)
_NOT_IN_REPORT = "Launches and sections that ncu's options left out."
_STREAM_LIMIT = 1024


class _Stream:
    """The tables of one process, whose lines may alternate with those of others."""

    def __init__(self, launches: Launches) -> None:
        self._launches = launches
        self._current = launches.current
        self._text = TextTables(launches)
        self._csv: CsvTables | None = None

    def read(self, text: str) -> list[str]:
        if not self._csv and "Process Name" in text:
            from gpudoctor.diagnosis.parsers.ncu.csv_table import CsvTables

            self._csv = CsvTables(self._launches)
        self._launches.current, lines = self._current, text.split("\n")[:-1]
        others = self._text.read(self._csv.read(lines) if self._csv else lines)
        self._current = self._launches.current
        return others

    def close(self) -> None:
        if self._current.signature:
            self._launches.current = self._current
        self._text.close()


class Profile:
    def __init__(self) -> None:
        self.launches = Launches()
        self.log = NcuLog()
        self.from_report = False
        """Whether the metrics came from a binary report, which cannot be read at all if it is cut."""
        self._prefixes = PrefixRemover(_ANCHOR)
        self._streams: dict[str, _Stream] = {}
        self._latest = ""

    def feed(self, text: str) -> str:
        """Takes ncu's lines, and returns the others."""
        return "".join(self._feed_stream(label, lines) for label, lines in self._prefixes.split(text))

    def _feed_stream(self, label: str, text: str) -> str:
        text = self.log.read(text)
        # A label counts once a launch begins under it: any other difference may be a time or a counter.
        begins = any(words in text for words in (", Context ", ", Invocations ", "Process Name"))
        if not self._streams or (
            begins and label not in self._streams and len(self._streams) < _STREAM_LIMIT
        ):
            self._streams[label] = _Stream(self.launches)
        self._latest = label if label in self._streams else self._latest
        others = self._streams[self._latest].read(text)
        return "".join(f"{label} {line}\n" if label else f"{line}\n" for line in others)

    def report(self, asserts: list[Finding], *, is_expected: bool) -> ToolReport:
        for stream in self._streams.values():
            stream.close()
        launches, kernels = self.launches.finish()
        return ToolReport(
            "profile",
            self._blocker(launches) or self._proof(summarize(launches, kernels)),
            list(asserts),
            launches,
            notes=[*self.log.notes, *self._remarks(launches)],
            not_checked=self.log.not_checked,
            not_shown=(_NOT_IN_REPORT if self.from_report else _NOT_SHOWN,),
            kernels=kernels,
            coverage=ProfileCoverage(self.launches.invocations, self.launches.count - self.launches.timed),
        )

    def _blocker(self, valid: list[Launch]) -> KnownProblem | None:
        """Why the profile cannot be clean."""
        launches, log = self.launches, self.log
        if problem := log.problems.worst():
            return problem
        if log.none_profiled or not (launches.count or log.profiled or launches.cut or log.connected):
            choices = ", ".join(log.available_kernels)
            return catalog.get("ncu.no-kernel-matches" if choices else "ncu.no-kernels").quoting(choices)
        if log.report and not launches.count:
            return catalog.get("ncu.metrics-in-report").quoting(shlex.quote(log.report))
        if launches.debug_build:
            return catalog.get("ncu.debug-build")
        if launches.cut and not self.from_report:
            return cut_short(launches.cut)
        if re.search("(?i)nccl", log.unfinished_launch):
            return catalog.get("ncu.collective-hangs")
        stops_early = not self.from_report and launches.stops_early()
        if stops_early or launches.invocations < log.profiled or log.connected > 0:
            return cut_short("some of the launches that ncu profiled lack their metrics")
        return None if valid else catalog.get("ncu.no-metrics")

    def _proof(self, kernels: list[KernelSummary]) -> Proof:
        top = kernels[0]
        limit = f", bottleneck: {top.typical.bottleneck}" if top.typical.bottleneck else ""
        count = plural(sum(each.launches for each in kernels), "launch", "launches")
        return Proof(
            "profiled",
            f"Profiled {count} of {plural(len(kernels), 'kernel')}. "
            f"Most time goes to {top.label} ({percent_of(top.share_percent, 100)}){limit}.",
            ("Whether the results are right: a profile looks for no faults.",),
        )

    def _remarks(self, valid: list[Launch]) -> list[str]:
        launches, notes = self.launches, []
        if launches.averaged:
            notes.append(
                f"Each kernel's figures are averages, over {launches.invocations:,} launches in all."
            )
        if valid and (void := launches.count - launches.timed):
            notes.append(f"Left out, having no valid metrics: {plural(void, 'launch', 'launches')}.")
        if launches.is_full:
            listed = f"Only the first {LAUNCH_LIMIT:,} of {launches.count:,} launches are listed."
            notes.append(f"{listed} The totals cover all.")
        return notes
