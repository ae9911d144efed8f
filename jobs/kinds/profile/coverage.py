"""Which launches a stored profile stands for, whichever release wrote it."""

import re

from gpudoctor.diagnosis.evidence import ProfileCoverage
from gpudoctor.jobs.result import Result

# The first release said these things only in words.
_SELECTION = ("Kernels other than", "Launches outside", "The first", "Any launch after")
_DEFAULT_STOP = "Any launch after 200 launches"
_LISTED = r"Only the first 10,000 of ([\d,]{1,20}) launches"
_UNTIMED = r"Left out, having no valid metrics: ([\d,]{1,20})"


def coverage_of(result: Result) -> ProfileCoverage:
    if result.coverage:
        return result.coverage
    selection = [gap for gap in result.not_checked if gap.startswith(_SELECTION)]
    stopped_early = any(gap.startswith(_DEFAULT_STOP) for gap in selection)
    return ProfileCoverage(_count(_LISTED, result), _count(_UNTIMED, result), selection, stopped_early)


def _count(pattern: str, result: Result) -> int:
    found = re.search(pattern, " ".join(result.notes))
    return int(f"0{found[1]}".replace(",", "")) if found else 0
