"""A read that overruns into another buffer races with that buffer's writers, and is no second fault."""

import re
from collections.abc import Sequence

from gpudoctor.diagnosis.evidence import Finding


def is_stray_read(race: Finding, overruns: Sequence[Finding]) -> bool:
    """memcheck ends a kernel at its first bad read, so other lines that index the same array count too."""
    if race.problem == "race.lost-update":
        return False  # Its writes also meet each other, whoever reads.
    return any(
        (read.file, read.line) == (overrun.file, overrun.line)
        or (_arrays(read.source) & _arrays(overrun.source)) - _arrays(race.source)
        for read in race.conflicts
        for overrun in overruns
        if read.direction == "read" and overrun.line and not overrun.benign
    )


def _arrays(source: str | None) -> set[str]:
    return set(re.findall(r"\w+(?=\[)", source or ""))
