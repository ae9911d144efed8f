"""What compute-sanitizer prints, as text or as XML."""

from gpudoctor.diagnosis.parsers import Format, TranscriptParser


def _text() -> TranscriptParser:
    from gpudoctor.diagnosis.parsers.sanitizer.text import SanitizerText

    return SanitizerText()


def _xml() -> TranscriptParser:
    from gpudoctor.diagnosis.parsers.sanitizer.xml import SanitizerXml

    return SanitizerXml()


FORMATS = [
    Format({"========= ": ""}, _text, order=10),
    Format({"<ComputeSanitizerOutput": ""}, _xml, order=20),
]
