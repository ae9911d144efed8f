"""ncu's log and its metrics."""

import shlex
from typing import TYPE_CHECKING

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.evidence import Finding, Launch
from gpudoctor.diagnosis.observation import Proof, ToolReport
from gpudoctor.diagnosis.parsers.ncu.launches import LAUNCH_LIMIT, Launches
from gpudoctor.diagnosis.parsers.ncu.log import NcuLog
from gpudoctor.diagnosis.parsers.ncu.tables import TextTables
from gpudoctor.diagnosis.prefixes import PrefixRemover
from gpudoctor.diagnosis.problems_seen import cut_short
from gpudoctor.text import plural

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


class Profile:
    def __init__(self) -> None:
        self.launches = Launches()
        self.log = NcuLog()
        self.from_report = False
        """Whether the metrics came from a binary report, which cannot be read at all if it is cut."""
        self._prefixes = PrefixRemover(_ANCHOR)
        self._text = TextTables(self.launches)
        self._csv: CsvTables | None = None

    def feed(self, text: str) -> str:
        """Takes ncu's lines, and returns the others."""
        text = self.log.read(self._prefixes.remove(text))
        if not self._csv and "Process Name" in text:
            from gpudoctor.diagnosis.parsers.ncu.csv_table import CsvTables

            self._csv = CsvTables(self.launches)
        lines = text.split("\n")[:-1]
        others = self._text.read(self._csv.read(lines) if self._csv else lines)
        return "\n".join([*others, ""])

    def report(self, asserts: list[Finding], *, is_expected: bool) -> ToolReport:
        self._text.close()
        launches = self.launches.valid()
        return ToolReport(
            "profile",
            self._blocker(launches) or self._proof(launches),
            list(asserts),
            launches,
            notes=[*self.log.notes, *self._remarks(launches)],
            not_checked=self.log.not_checked,
            not_shown=(_NOT_IN_REPORT if self.from_report else _NOT_SHOWN,),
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
        stops_early = not self.from_report and launches.stops_early()
        if stops_early or launches.invocations < log.profiled or log.connected > 0:
            return cut_short("some of the launches that ncu profiled lack their metrics")
        return None if valid else catalog.get("ncu.no-metrics")

    def _proof(self, launches: list[Launch]) -> Proof:
        slowest = max(launches, key=lambda launch: launch.duration_ns)
        limit = f", bottleneck: {slowest.bottleneck}" if slowest.bottleneck else ""
        count = plural(len(launches), "launch", "launches")
        if self.launches.averaged:
            count = plural(len(launches), "kernel")
        return Proof(
            "profiled",
            f"Profiled {count}. The longest is {slowest.kernel}{limit}.",
            ("Whether the results are right: a profile looks for no faults.",),
        )

    def _remarks(self, valid: list[Launch]) -> list[str]:
        launches, notes = self.launches, []
        if launches.averaged:
            notes.append(
                f"Each kernel's figures are averages, over {launches.invocations:,} launches in all."
            )
        if valid and (void := len(launches.kept) - len(valid)):
            notes.append(f"Left out, having no valid metrics: {plural(void, 'launch', 'launches')}.")
        if launches.is_full:
            notes.append(f"Only the first {LAUNCH_LIMIT:,} of {launches.count:,} launches are listed.")
        return notes
