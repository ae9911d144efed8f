"""ncu's metrics as CSV: one row for each metric, or on the raw page one for each launch."""

import csv
import re

from gpudoctor.diagnosis.parsers.ncu.launches import METRICS, Launches

# A summary by kernel has no ID column.
_HEADER = r'(?:[ "]*ID[ "]*[,;\t])? *("?) *Process ID[ "]*([,;\t])[ "]*Process Name'


class CsvTables:
    """A transcript may hold several tables, each with its own header."""

    def __init__(self, launches: Launches) -> None:
        self._launches = launches
        self._table: _Table | None = None

    def read(self, lines: list[str]) -> list[str]:
        """Takes the headers and rows, and returns the other lines."""
        others = []
        for line in lines:
            if self._table and self._table.take(line):
                continue
            if "Process Name" in line and (header := re.match(_HEADER, line[:100])):
                self._table = _Table(self._launches, line.strip(" "), quote=header[1], delimiter=header[2])
            else:
                others.append(line)
        return others


class _Table:
    def __init__(self, launches: Launches, header: str, quote: str, delimiter: str) -> None:
        self._launches = launches
        self._delimiter = delimiter
        self._between_cells = f'"{delimiter}"'
        self._columns = columns = {name.strip(): index for index, name in enumerate(self._cells(header))}
        self._units: list[str] = []
        self._launch: list[str] = []
        self._shared = ""
        """How the latest row starts, up to its metric's name."""
        # Rows start with numbers, unlike those of the small tables that some sections put between them.
        numbers = 2 if "ID" in columns else 1
        self._row = re.compile(" *" + rf"{quote}[\d.]*{quote}{delimiter} ?" * numbers)
        self._name_unit_value = re.compile(rf'([^"]*[^")])(?:"{delimiter}"[^"]*){{2}}"{delimiter}$')
        self._launch_cells = columns.get("Invocations", 0) + 1
        self._value = "Average" if "Average" in columns else "Metric Value"
        self._by_metric = {"Metric Name", self._value} <= columns.keys()
        self._needed = (
            max(columns["Metric Name"], columns[self._value]) + 1 if self._by_metric else len(columns)
        )

    def take(self, line: str) -> bool:
        """Whether `line` was a row of this table."""
        # Most rows start as the one before did, and end with a metric that is not wanted.
        if self._shared and line.startswith(self._shared):
            metric = self._name_unit_value.match(line, len(self._shared))
            if metric and metric[1] not in METRICS:
                self._launches.current.last_part = metric[1][:200]
                return True
        if is_row := bool(self._row.match(line)):
            self._take_row(line.strip(" "))
        return is_row

    def _take_row(self, line: str) -> None:
        cells = self._cells(line)
        if not cells or len(cells) < self._needed:
            self._launches.cut = "a row of metrics is incomplete"
        elif not cells[0]:
            self._units = self._units or cells
        else:
            if cells[: self._launch_cells] != self._launch:
                self._launch = cells[: self._launch_cells]
                described = ("Kernel Name", "Grid Size", "Block Size", "Invocations")
                self._launches.begin(*(self._cell(cells, column) for column in described))
            if self._by_metric:
                self._metric_row(cells)
                self._shared = '"' + self._between_cells.join([*cells[: self._columns["Metric Name"]], ""])
            else:
                self._launch_row(cells)

    def _cells(self, line: str) -> list[str]:
        # ncu quotes every cell, and a split is several times faster than a csv.reader for each line.
        quoted = line.removesuffix(self._delimiter)
        cells = quoted[1:-1].split(self._between_cells)
        if quoted[:1] == quoted[-1:] == '"' and quoted.count('"') == 2 * len(cells):
            return cells
        try:
            return next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            return []

    def _cell(self, cells: list[str], column: str) -> str:
        index = self._columns.get(column, len(cells))
        return cells[index].strip() if index < len(cells) else ""

    def _metric_row(self, cells: list[str]) -> None:
        if name := cells[self._columns["Metric Name"]].strip():
            self._launches.current.last_part = name[:200]
            if name[-1] == ")" and "__" in name:
                # --print-metric-name label-name gives "Duration (gpu__time_duration.sum)".
                name = name.rpartition(" (")[0]
            if name in METRICS:
                self._launches.add_metric(
                    name, self._cell(cells, "Metric Unit"), self._cell(cells, self._value)
                )
        elif self._launches.wants_advice() and self._cell(cells, "Rule Type") in ("OPT", "WRN"):
            rule, text, gain, scope = (
                self._cell(cells, column)
                for column in ("Rule Name", "Rule Description", "Estimated Speedup", "Estimated Speedup Type")
            )
            self._launches.add_advice(rule, text, gain, local=scope == "local")

    def _launch_row(self, cells: list[str]) -> None:
        for name in METRICS:
            if name in self._columns:
                self._launches.add_metric(name, self._cell(self._units, name), self._cell(cells, name))
