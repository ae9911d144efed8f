"""The result of a saved transcript."""

import os
from collections.abc import Sequence
from pathlib import Path

from gpudoctor.diagnosis.observation import Observation
from gpudoctor.diagnosis.reader import TranscriptReader
from gpudoctor.errors import GpuDoctorError, from_os_error
from gpudoctor.jobs.decision.transcript import decide_transcript
from gpudoctor.jobs.kinds import get_kind
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.suggestions import Origin, render_suggestions

__all__ = ["Reader", "explain_file", "read_file"]


class Reader:
    """Takes a transcript piece by piece. `kind` names the job kind whose tool wrote it, if that is known."""

    def __init__(
        self,
        kind: str | None = None,
        *,
        ignore_benign: bool = False,
        source_roots: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        self._ignore_benign = ignore_benign
        self._reader = TranscriptReader(get_kind(kind).parsers if kind else None, source_roots=source_roots)

    def feed(self, data: bytes) -> None:
        self._reader.feed(data)

    def feed_program(self, data: bytes) -> None:
        self._reader.feed_program(data)

    def feed_report(self, path: str | os.PathLike[str], *, ncu: str | None = None) -> None:
        self._reader.feed_report(path, ncu=ncu)

    def finish(self) -> Result:
        return _result(self._reader.finish(), self._ignore_benign)


def read_file(
    path: str | os.PathLike[str] | int,
    kind: str | None = None,
    *,
    ignore_benign: bool = False,
    source_roots: Sequence[str | os.PathLike[str]] = (),
    ncu: str | None = None,
) -> Result:
    """The result for a saved transcript or .ncu-rep, gzipped or not. `path` may be an open descriptor."""
    from gpudoctor.diagnosis.files import read_stream

    parser = TranscriptReader(get_kind(kind).parsers if kind else None, source_roots=source_roots)
    with open(path, "rb", closefd=not isinstance(path, int)) as stream:
        return _result(read_stream(stream, parser, ncu), ignore_benign)


def explain_file(
    path: str | os.PathLike[str] | int, *, ignore_benign: bool, source_roots: Sequence[str | os.PathLike[str]]
) -> Result:
    """As `read_file`, with the usual places for sources, and a GpuDoctorError for every failure."""
    roots = [*source_roots, "."]
    if not isinstance(path, int):
        if os.path.isdir(path):
            raise GpuDoctorError(
                f"{path} is a directory.",
                "Name a transcript in it: a tool's log, or output.log. A job's verdict is in result.json.",
            )
        roots.append(Path(path).parent)
    try:
        return read_file(
            path, ignore_benign=ignore_benign, source_roots=list(dict.fromkeys(map(Path, roots)))
        )
    except OSError as error:
        raise from_os_error(error) from error


def _result(seen: Observation, ignore_benign: bool) -> Result:
    result = decide_transcript(seen, ignore_benign=ignore_benign)
    render_suggestions(result, Origin())
    return result
