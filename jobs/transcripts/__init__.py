"""The result of a saved transcript."""

import os
from collections.abc import Sequence

from gpudoctor.diagnosis.observation import Observation
from gpudoctor.diagnosis.reader import TranscriptReader
from gpudoctor.jobs.decision import decide_transcript
from gpudoctor.jobs.kinds import get_kind
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.suggestions import Origin, render_suggestions

__all__ = ["Reader", "read_file"]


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
        self.feed = self._reader.feed
        self.feed_program = self._reader.feed_program
        self.feed_report = self._reader.feed_report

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


def _result(seen: Observation, ignore_benign: bool) -> Result:
    result = decide_transcript(seen, ignore_benign=ignore_benign)
    render_suggestions(result, Origin())
    return result
