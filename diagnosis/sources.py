"""Finds the source files that findings name, and adds their lines."""

import dataclasses
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from gpudoctor.diagnosis.evidence import Finding, SourceLine

CONTEXT_LINES = 2
_LINE_CHARS = 300
_FILE_BYTES = 8 << 20
_SEARCH_ENTRIES = 5000
# A transcript is foreign text: it must not make a report quote a key or a password file.
_SUFFIXES = {
    *(".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inl", ".inc"),
    *(".rs", ".py", ".ptx", ".jl", ".f", ".f90", ".cuf"),
}
_SKIPPED_DIRECTORIES = {"node_modules", "target", "site-packages", "__pycache__"}


def attach_sources(findings: Iterable[Finding], roots: Sequence[str | os.PathLike[str]]) -> None:
    """Fill in the source lines of `findings` from the files at hand. Lines that are there already stay."""
    if not roots:
        return
    files = _Files([Path(root) for root in roots])
    for finding in findings:
        finding.source = finding.source or files.line(finding.file, finding.line)
        finding.host_source = finding.host_source or files.line(finding.host_file, finding.host_line)
        for conflict in finding.conflicts:
            conflict.source = conflict.source or files.line(conflict.file, conflict.line)
        name, line = finding.place()
        if name and line and not finding.context and files.line(name, line) is not None:
            path, lines = files.read(name)
            first = max(line - CONTEXT_LINES, 1)
            shown = lines[first - 1 : line + CONTEXT_LINES]
            finding.source_path = str(path).removeprefix(os.path.join(os.getcwd(), ""))
            finding.context = [
                SourceLine(first + n, text.rstrip()[:_LINE_CHARS]) for n, text in enumerate(shown)
            ]


def find_sources_here(findings: Sequence[Finding], roots: Sequence[str | os.PathLike[str]]) -> None:
    """For findings from another machine, whose `source_path` may have existed only there."""
    attach_sources(findings, roots)
    for finding in findings:
        if os.path.isabs(finding.source_path or "") and not os.path.exists(finding.source_path or ""):
            attach_sources([here := dataclasses.replace(finding, context=[])], roots)
            if here.context == finding.context:
                finding.source_path = here.source_path


class _Files:
    def __init__(self, roots: list[Path]) -> None:
        self._roots = roots
        self._latest: tuple[str, Path | None, list[str]] = ("", None, [])
        self._by_name: dict[str, set[Path]] | None = None

    def line(self, name: str | None, number: int | None) -> str | None:
        lines = self.read(name)[1] if name else []
        return lines[number - 1].strip()[:_LINE_CHARS] if number and 0 < number <= len(lines) else None

    def read(self, name: str) -> tuple[Path | None, list[str]]:
        if self._latest[0] != name:
            try:
                path = self._find(name)
                lines = path.read_text("utf-8-sig", "replace").removesuffix("\n").split("\n") if path else []
            except (OSError, ValueError):
                path, lines = None, []
            self._latest = (name, path, lines)
        return self._latest[1:]

    def _find(self, name: str) -> Path | None:
        """The file where it is said to be, else under a root by the end of its path, else by its name."""
        parts = [part for part in name.replace("\\", "/").split("/") if part][-30:]
        if not parts or Path(parts[-1]).suffix.lower() not in _SUFFIXES:
            return None
        exact = [root / name for root in self._roots]
        tails = [root.joinpath(*parts[start:]) for start in range(len(parts)) for root in self._roots]
        path = next(filter(_is_source, exact + tails), None)
        if path is None and len(namesakes := self._index()[parts[-1]]) == 1:
            path = next(filter(_is_source, namesakes), None)
        return path

    def _index(self) -> dict[str, set[Path]]:
        if self._by_name is None:
            self._by_name = defaultdict(set)
            for entry in islice(_walk(self._roots), _SEARCH_ENTRIES):
                if os.path.splitext(entry.name)[1].lower() in _SUFFIXES:
                    self._by_name[entry.name].add(Path(os.path.abspath(entry.path)))
        return self._by_name


def _is_source(path: Path) -> bool:
    real = os.path.realpath(path)
    return (
        os.path.isfile(real)
        and Path(real).suffix.lower() in _SUFFIXES
        and os.path.getsize(real) <= _FILE_BYTES
    )


def _walk(roots: list[Path]) -> Iterable[os.DirEntry[str]]:
    """Breadth first, so that a limit cuts off the deepest directories."""
    directories = deque(map(str, roots))
    while directories:
        try:
            with os.scandir(directories.popleft()) as entries:
                for entry in entries:
                    yield entry
                    wanted = not entry.name.startswith(".") and entry.name not in _SKIPPED_DIRECTORIES
                    if wanted and entry.is_dir(follow_symlinks=False):
                        directories.append(entry.path)
        except OSError:
            continue
