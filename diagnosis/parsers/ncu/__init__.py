"""What ncu prints, as text or as CSV, and its binary reports."""

from gpudoctor.diagnosis.parsers import Format, TranscriptParser

_SIGNS = {
    "==PROF== ": "",
    "==WARNING== ": "",
    "==ERROR== ": "",
    "Process Name": r"Process ID\W+Process Name",
    ", Context ": r", Context \d+(?: \(GC\))?, (?:Stream|Device) \d",
    ", Invocations ": r"(?:\)|, CC [\d.]+), Invocations \d",
    "nsight-compute directory": "",
}


def _profile() -> TranscriptParser:
    from gpudoctor.diagnosis.parsers.ncu.profile import Profile

    return Profile()


FORMATS = [Format(_SIGNS, _profile, order=30)]
